#include "naming/pass.h"

#include "base/cleanup.h"
#include "base/files/output_file.h"
#include "capture/read/reader.h"
#include "capture/write/writer.h"
#include "naming/cache.h"
#include "naming/workers.h"

struct pass {
    struct capture capture;
    VECTOR(struct naming_job) jobs;
    struct capture_writer *writer;
    named_frames named;
    VECTOR(frame_id) chain;
};

static void pass_deinit(struct pass *pass)
{
    vector_deinit(&pass->chain);
    vector_deinit(&pass->named);
    capture_writer_destroy(pass->writer);
    vector_for_each(job, &pass->jobs)
        naming_job_deinit(job);
    vector_deinit(&pass->jobs);
    capture_deinit(&pass->capture);
}

static const char *text_of(const struct pass *pass, string_id id)
{
    return capture_string(&pass->capture, id).data;
}

static void add_job(struct pass *pass, const struct capture_frame *frame,
                    const struct naming_options *options)
{
    const struct capture_module *module = &pass->capture.modules.data[frame->module];
    struct naming_job job = {
        .module = {.path = text_of(pass, module->path),
                   .build_id = text_of(pass, module->build_id),
                   .content_id = text_of(pass, module->content_id)},
        .is_jit = frame->kind == FRAME_JIT,
    };
    if (options->find_held)
        options->find_held(options->context, frame->module, &job.held);
    vector_push(&pass->jobs, job);
}

/* The busiest module is likely to take longest, so it starts first. */
DEFINE_ORDER(compare_jobs, struct naming_job, COMPARE(b->queries.size, a->queries.size))

/* The recorded frames are those that stacks refer to. The rest come from earlier passes. */
static void plan_jobs(struct pass *pass, const struct naming_options *options)
{
    const struct capture *capture = &pass->capture;
    auto_free bool *seen = xcalloc(capture->frames.size, sizeof *seen);
    auto_free size_t *job_numbers = xcalloc(capture->modules.size, sizeof *job_numbers);
    vector_for_each(stack, &capture->stacks) {
        const struct capture_frame *frame = &capture->frames.data[stack->frame];
        bool wanted =
            frame->kind == FRAME_JIT || (frame->kind == FRAME_NATIVE && !options->jit_only);
        if (!wanted || !frame->module || seen[stack->frame])
            continue;
        seen[stack->frame] = true;
        if (!job_numbers[frame->module]) {
            add_job(pass, frame, options);
            job_numbers[frame->module] = pass->jobs.size;
        }
        struct naming_job *job = &pass->jobs.data[job_numbers[frame->module] - 1];
        vector_push(&job->queries,
                    (struct naming_query){stack->frame, frame->address, text_of(pass, frame->name),
                                          frame->flags & FRAME_UNNAMED});
    }
    vector_sort(&pass->jobs, compare_jobs);
}

static bool is_worse(const struct module_verdict *verdict,
                     const struct capture_module_symbols *earlier)
{
    if (verdict->quality != earlier->quality)
        return verdict->quality < earlier->quality;
    return *verdict->problem && !earlier->problem;
}

static bool is_replaced_by(const struct capture *capture, frame_id recorded, const frame_id *chain,
                           size_t count)
{
    size_t start = map_get(&capture->replacements, recorded);
    if (!start)
        return count == 1 && chain[0] == recorded;
    /* A chain ends with 0, which no frame of the new one equals. */
    const frame_id *earlier = &capture->chains.data[start];
    for (size_t i = 0; i < count; i++) {
        if (earlier[i] != chain[i])
            return false;
    }
    return !earlier[count];
}

static void write_chain(struct pass *pass, frame_id id)
{
    /* With only its debug file at hand, a module's stubs cannot be named a second time. */
    if ((pass->named.data[0].flags & FRAME_UNNAMED) && map_get(&pass->capture.replacements, id))
        return;
    const struct capture_frame *recorded = &pass->capture.frames.data[id];
    pass->chain.size = 0;
    vector_for_each(named, &pass->named) {
        struct capture_frame frame = *recorded;
        frame.flags = named->flags | (pass->chain.size ? 0 : recorded->flags & FRAME_EVAL);
        frame.name = capture_add_string(pass->writer, str_from(named->name));
        frame.file = capture_add_string(pass->writer, str_from(named->file));
        frame.line = named->line;
        frame.first_line = named->first_line;
        vector_push(&pass->chain, capture_add_frame(pass->writer, &frame));
    }
    if (!is_replaced_by(&pass->capture, id, pass->chain.data, pass->chain.size))
        capture_replace_frame(pass->writer, id, pass->chain.data, pass->chain.size);
}

static void write_job(struct pass *pass, const struct naming_job *job)
{
    if (!job->queries.size)
        return;
    module_id module = pass->capture.frames.data[job->queries.data[0].frame].module;
    struct module_verdict verdict = naming_job_verdict(job);
    if (is_worse(&verdict, &pass->capture.module_symbols.data[module]))
        return;
    struct cursor answer = cursor_make(job->answer.data, job->answer.size);
    for (const struct naming_query *query; (query = answer_next_chain(job, &answer, &pass->named));)
        write_chain(pass, query->frame);

    struct capture_module_symbols symbols = {.quality = verdict.quality};
    symbols.problem = capture_add_string(pass->writer, str_from(verdict.problem));
    symbols.cure = capture_add_string(pass->writer, str_from(verdict.cure));
    capture_set_module_symbols(pass->writer, module, &symbols);
}

struct error *naming_pass(int fd, const char *path, const struct naming_options *options)
{
    cleanup(pass_deinit) struct pass pass = {0};
    TRY(capture_open_recorded(fd, path, &pass.capture));
    plan_jobs(&pass, options);
    if (!pass.jobs.size)
        return NULL;

    cleanup(debug_search_deinit) struct debug_search search;
    debug_search_init(&search, &options->debug_directories);
    if (options->cache)
        naming_cache_run_jobs(options->cache, pass.jobs.data, pass.jobs.size, &search);
    else
        naming_run_jobs(pass.jobs.data, pass.jobs.size, &search);

    if (lseek(fd, (off_t)pass.capture.file_size, SEEK_SET) < 0)
        return output_error(errno, path);
    pass.writer = capture_writer_resume(fd, &pass.capture);
    vector_for_each(job, &pass.jobs)
        write_job(&pass, job);
    return capture_writer_flush(pass.writer, pass.capture.end_ns);
}
