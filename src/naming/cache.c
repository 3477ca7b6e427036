#include "naming/cache.h"

#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "naming/workers.h"

enum {
    NAMING_SHARE = 800, /* one part in this many of a core */
    FIRST_CREDIT_NS = 1000 * NS_PER_MS,
    FRAME_LIMIT = 200000, /* about 20 MB; past it, all is forgotten */
    MODULE_LIMIT = 4096,
};

struct cached_module {
    struct module_verdict verdict; /* its strings are NULL until the module has been read */
    struct map chains;             /* address -> (start in `frames` + 1) << 32 | count */
    named_frames frames;
};

void naming_cache_init(struct naming_cache *cache)
{
    *cache = (struct naming_cache){.credit_ns = FIRST_CREDIT_NS, .credited_ns = clock_now()};
}

static void naming_cache_deinit(struct naming_cache *cache)
{
    vector_for_each(module, &cache->modules) {
        map_deinit(&module->chains);
        vector_deinit(&module->frames);
    }
    vector_deinit(&cache->modules);
    intern_deinit(&cache->identities);
    intern_deinit(&cache->texts);
    *cache =
        (struct naming_cache){.credit_ns = cache->credit_ns, .credited_ns = cache->credited_ns};
}

/* Moves the modules in memory. */
static struct cached_module *module_of(struct naming_cache *cache, const struct naming_job *job)
{
    auto_free char *identity =
        xasprintf("%s %s %s", job->module.build_id, job->module.content_id, job->module.path);
    bool added;
    uint32_t id = intern(&cache->identities, str_from(identity), &added);
    if (added)
        vector_push(&cache->modules, (struct cached_module){0});
    return &cache->modules.data[id - 1];
}

static uint64_t children_cpu_ns(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static void run_job(struct naming_cache *cache, struct naming_job *job,
                    const struct debug_search *search)
{
    uint64_t before_ns = children_cpu_ns();
    naming_run_jobs(job, 1, search);
    cache->credit_ns -= (int64_t)(children_cpu_ns() - before_ns);
}

static void learn(struct naming_cache *cache, struct cached_module *module,
                  const struct naming_job *job)
{
    if (!job->answer.size) /* its worker failed */
        return;
    vector_for_each(query, &job->queries)
        map_put(&module->chains, query->address, UINT64_C(1) << 32);
    cache->frame_count += job->queries.size;

    struct cursor answer = cursor_make(job->answer.data, job->answer.size);
    auto_vector named_frames chain = {0};
    for (const struct naming_query *query; (query = answer_next_chain(job, &answer, &chain));) {
        map_put(&module->chains, query->address, (module->frames.size + 1) << 32 | chain.size);
        vector_for_each(frame, &chain) {
            frame->name = intern_text(&cache->texts, frame->name);
            frame->file = intern_text(&cache->texts, frame->file);
            vector_push(&module->frames, *frame);
        }
        cache->frame_count += chain.size;
    }
    module->verdict = naming_job_verdict(job);
    module->verdict.problem = intern_text(&cache->texts, module->verdict.problem);
    module->verdict.cure = intern_text(&cache->texts, module->verdict.cure);
}

static void ask_about_new(struct naming_cache *cache, const struct naming_job *job,
                          const struct debug_search *search)
{
    struct cached_module *module = module_of(cache, job);
    cleanup(naming_job_deinit) struct naming_job fresh = {.module = job->module};
    vector_for_each(query, &job->queries) {
        if (!map_get(&module->chains, query->address))
            vector_push(&fresh.queries, *query);
    }
    if (!fresh.queries.size || cache->credit_ns <= 0)
        return;
    vector_for_each(file, &job->held)
        vector_push(&fresh.held, *file);
    run_job(cache, &fresh, search);
    learn(cache, module, &fresh);
}

static void answer_from_memory(struct naming_cache *cache, struct naming_job *job)
{
    const struct cached_module *module = module_of(cache, job);
    if (!module->verdict.problem) {
        job->queries.size = 0;
        return;
    }
    vector_for_each(query, &job->queries) {
        uint64_t chain = map_get(&module->chains, query->address);
        if ((uint32_t)chain)
            answer_put_chain(job, query, &module->frames.data[(chain >> 32) - 1], (uint32_t)chain);
    }
    answer_put_verdict(&job->answer, &module->verdict);
}

void naming_cache_run_jobs(struct naming_cache *cache, struct naming_job *jobs, size_t count,
                           const struct debug_search *search)
{
    if (cache->frame_count > FRAME_LIMIT || cache->modules.size > MODULE_LIMIT)
        naming_cache_deinit(cache);
    uint64_t now_ns = clock_now();
    cache->credit_ns += (int64_t)((now_ns - cache->credited_ns) / NAMING_SHARE);
    cache->credit_ns = MIN(cache->credit_ns, (int64_t)FIRST_CREDIT_NS);
    cache->credited_ns = now_ns;

    /* A module that has never been read comes before a busy one, which always has news. */
    for (struct naming_job *job = jobs; job < jobs + count; job++) {
        if (!job->is_jit && !module_of(cache, job)->verdict.problem)
            ask_about_new(cache, job, search);
    }
    for (struct naming_job *job = jobs; job < jobs + count; job++) {
        if (job->is_jit) { /* its names cannot wait, and its addresses are used again */
            run_job(cache, job, search);
        } else {
            ask_about_new(cache, job, search);
            answer_from_memory(cache, job);
        }
    }
}
