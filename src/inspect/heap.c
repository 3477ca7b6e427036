#include "inspect/heap.h"

#include "base/cleanup.h"
#include "base/files/output_file.h"
#include "base/log.h"
#include "base/text/units.h"
#include "heap/budget.h"
#include "heap/copy/core.h"
#include "heap/copy/live.h"
#include "heap/snapshot.h"
#include "heap/walk/walk.h"
#include "inspect/heap_output.h"

static void heap_deinit(struct heap *heap)
{
    graph_deinit(&heap->graph);
    paths_deinit(&heap->paths);
}

static struct error *load(const char *path, uint64_t budget, struct heap *heap)
{
    TRY(snapshot_load(path, budget, &heap->graph));
    paths_find(&heap->graph, &heap->paths);
    return NULL;
}

static struct error *save(const struct heap_graph *graph, struct output_file *file)
{
    int errnum = snapshot_write(graph, file->fd);
    return errnum ? output_error(errnum, file->path) : output_file_commit(file);
}

static struct error *read_heap(const struct heap_request *request, uint64_t budget,
                               struct heap *heap)
{
    if (request->snapshot)
        return load(request->snapshot, budget, heap);
    struct heap_facts *facts = &heap->graph.facts;
    cleanup(source_deinit) struct heap_source source;
    TRY(source_init(&source, budget, request->sysroot));
    TRY(request->core ? source_copy_core(&source, request->core, facts)
                      : source_copy_process(&source, (pid_t)request->pid, facts));
    return heap_walk(&source, request->full_keys, &heap->graph, &heap->paths);
}

static void warn_of_gaps(const struct heap_facts *facts, const char *which)
{
    if (facts->missing_bytes) {
        log_warning("%s of the memory of %s could not be read, as when a core is cut short, so "
                    "objects are missing, and what they held seems held by C code",
                    format_size(facts->missing_bytes).text, which);
    } else if (facts->broken_count) {
        log_warning("%s %s in %s led to no object: it is corrupt, or was caught in the middle of "
                    "a change",
                    format_count(facts->broken_count).text,
                    plural(facts->broken_count, "reference", "references"), which);
    }
    if (facts->has_moved) {
        log_warning("a thread woke from a system call while %s was copied, so its latest changes "
                    "may be half seen",
                    which);
    }
}

struct error *heap_print(const struct heap_request *request)
{
    cleanup(printer_deinit) struct printer printer = printer_make(standard_output());
    uint64_t budget = request->max_memory ? request->max_memory : budget_available();
    budget_volunteer();

    /* Whatever can fail without the target does so before it is held. */
    cleanup(output_file_deinit) struct output_file output = {0};
    if (request->output)
        TRY(snapshot_open_output(request->output, &output));
    cleanup(capture_deinit) struct capture capture = {0};
    if (request->capture)
        TRY(capture_open(request->capture, &capture));
    cleanup(heap_deinit) struct heap base = {0};
    if (request->base) {
        TRY(load(request->base, budget, &base));
        warn_of_gaps(&base.graph.facts, "the base");
        budget -= MIN(budget, graph_memory_needed(base.graph.nodes.size, base.graph.edges.size));
    }

    cleanup(heap_deinit) struct heap heap = {0};
    TRY(read_heap(request, budget, &heap));
    warn_of_gaps(&heap.graph.facts, "the heap");
    if (request->output)
        TRY(save(&heap.graph, &output));
    if (request->objects) {
        write_heap_objects(&printer.stream, &heap.graph);
        return stream_flush(&printer.stream);
    }

    cleanup(heap_summary_deinit) struct heap_summary summary = {0};
    size_t limit = request->limit ? request->limit : SIZE_MAX;
    heap_summarise(&heap, request->base ? &base : NULL, limit, &summary);
    if (request->capture)
        TRY(origins_find(&capture, &heap.graph, &summary.holders, &summary.origins));
    if (request->why)
        TRY(heap_summary_add_why(&summary, request->why, limit));
    if (request->json)
        write_heap_json(&printer.stream.buffer, &summary);
    else
        print_heap(&printer, &summary);
    return stream_flush(&printer.stream);
}
