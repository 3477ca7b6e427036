#include "export/page/measures.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"
#include "capture/memory.h"

enum {
    MAX_MEASURES = 8 /* each has its own stacks and source text */
};

static bool has(const page_measure_list *list, const char *name)
{
    vector_for_each(known, list) {
        if (strcmp(known->name, name) == 0)
            return true;
    }
    return false;
}

static void add(page_measure_list *list, const struct capture *capture, struct view_options options)
{
    cleanup(measure_deinit) struct measure measure;
    measure_init(&measure, capture, &options);
    const char *name = measure.source == SOURCE_VALUES  ? measure.name
                       : measure.source == SOURCE_CALLS ? "traced calls"
                                                        : "sampled time";
    if (list->size < MAX_MEASURES && !has(list, name))
        vector_push(list, (struct page_measure){name, options});
}

void page_find_measures(page_measure_list *list, const struct capture *capture,
                        const struct view_options *chosen)
{
    struct view_options options = *chosen;
    add(list, capture, options);
    options.measure = NULL;
    options.mode_given = false;
    if (capture_is_trace(capture))
        add(list, capture, options);
    options.mode_given = true;
    if (capture->session.period_ns)
        add(list, capture, options);

    bool has_blocks = capture_has_blocks(capture);
    for (enum memory_mode mode = MEMORY_ALLOCATED; has_blocks && mode <= MEMORY_PEAK; mode++) {
        options.measure = memory_mode_name(mode);
        add(list, capture, options);
    }
    cleanup(block_pass_deinit) struct block_pass blocks;
    block_pass_init(&blocks, capture);
    for (measure_id id = 1; id < capture->measures.size; id++) {
        options.measure = capture_string(capture, capture->measures.data[id].name).data;
        if (capture->measures.data[id].kind == MEASURE_AMOUNT && !block_pass_reads(&blocks, id))
            add(list, capture, options);
    }
}

void page_share_measures(page_measure_list *list, const struct capture *base)
{
    auto_vector page_measure_list others = {0};
    page_find_measures(&others, base, &list->data[0].options);
    size_t kept = 1;
    for (size_t i = 1; i < list->size; i++) {
        if (has(&others, list->data[i].name))
            list->data[kept++] = list->data[i];
    }
    list->size = kept;
}
