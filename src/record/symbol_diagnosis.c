#include "record/symbol_diagnosis.h"

#include "base/cleanup.h"
#include "naming/workers.h"
#include "record/symbols.h"
#include "symbols/search/content_id.h"

static void add_finding(struct diagnosis *diagnosis, const struct naming_job *job)
{
    struct module_verdict verdict = naming_job_verdict(job);
    if (!*verdict.problem || (diagnosis->pid && verdict.quality == SYMBOLS_NAMES))
        return;
    struct error *finding = error_new("%s %s", job->module.path, verdict.problem);
    vector_push(&diagnosis->findings, error_cure(finding, "%s", verdict.cure));
    diagnosis->symbol_findings++;
}

void diagnose_symbols(struct diagnosis *diagnosis)
{
    size_t limit = diagnosis->modules.modules.size + 1, count = 0;
    auto_free struct naming_job *jobs = xcalloc(limit, sizeof *jobs);
    auto_free char **content_ids = xcalloc(limit, sizeof *content_ids);
    vector_for_each(entry, &diagnosis->modules.modules) {
        const struct module *module = *entry;
        if (!module->file.elf || module->path[0] == '[')
            continue;
        const char *build_id = module->file.build_id;
        char *content_id = content_ids[count] = build_id ? NULL : content_id_compute(&module->file);
        struct naming_job *job = &jobs[count++];
        job->module = (struct module_identity){.path = module->path,
                                               .build_id = build_id ? build_id : "",
                                               .content_id = content_id ? content_id : ""};
        vector_push(&job->held, held_file_of(module));
    }

    cleanup(debug_search_deinit) struct debug_search search;
    debug_search_init(&search, &(directory_list){0});
    naming_run_jobs(jobs, count, &search);
    for (size_t i = 0; i < count; i++) {
        add_finding(diagnosis, &jobs[i]);
        naming_job_deinit(&jobs[i]);
        free(content_ids[i]);
    }
}
