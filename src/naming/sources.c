#include "naming/sources.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "symbols/search/debug_package.h"

static void find_binary(struct module_sources *sources, const struct naming_job *job,
                        const struct debug_search *search)
{
    int fd = job->held.size ? held_file_open(&job->held.data[0]) : -1;
    if (fd < 0 || !debug_accept_binary(fd, &job->module, &sources->binary))
        debug_find_binary(search, &job->module, &sources->binary);
}

void module_sources_init(struct module_sources *sources, const struct naming_job *job,
                         const struct debug_search *search)
{
    *sources = (struct module_sources){0};
    find_binary(sources, job, search);
    struct found_file *binary = &sources->binary, *separate = &sources->separate;
    if (binary->path)
        symbol_table_load(&sources->symbols, &binary->elf);
    if (binary->path && elf_file_has_dwarf(&binary->elf)) {
        debug_info_open(&sources->debug, binary, search);
    } else if (debug_find_separate(search, &job->module, binary, separate)) {
        symbol_table_load(&sources->symbols, &separate->elf);
        if (elf_file_has_dwarf(&separate->elf))
            debug_info_open(&sources->debug, separate, search);
    }
    if (binary->path && !sources->symbols.has_symtab && debug_unpack_mini(binary, &sources->mini))
        symbol_table_load(&sources->symbols, &sources->mini.elf);
}

void module_sources_deinit(struct module_sources *sources)
{
    debug_info_deinit(&sources->debug);
    symbol_table_deinit(&sources->symbols);
    found_file_deinit(&sources->mini);
    found_file_deinit(&sources->separate);
    found_file_deinit(&sources->binary);
}

static enum symbol_quality quality_of(const struct module_sources *sources)
{
    if (debug_info_is_open(&sources->debug))
        return SYMBOLS_LINES;
    if (sources->symbols.has_symtab)
        return SYMBOLS_NAMES;
    return sources->binary.path ? SYMBOLS_EXPORTS : SYMBOLS_NO_FILE;
}

static char *cure_for(const struct naming_job *job, enum symbol_quality quality)
{
    if (strcmp(job->module.path, "[vdso]") == 0) {
        return xstrdup(*job->module.build_id ? "install the debug package of the kernel"
                                             : "use 'pyweft record', which reads it from memory");
    }
    if (quality != SYMBOLS_NO_FILE)
        return debug_package_advice(job->module.path);
    if (!*job->module.build_id && !*job->module.content_id)
        return xstrdup("import or record again where it is, or with its directory in --debug-dir");
    return xstrdup("run 'pyweft symbolize --debug-dir DIR' with a copy of it in DIR");
}

void module_sources_put_verdict(struct module_sources *sources, struct naming_job *job)
{
    static const char *const problems[SYMBOLS_QUALITY_COUNT] = {
        [SYMBOLS_NO_FILE] = "was not found",
        [SYMBOLS_EXPORTS] = "is stripped",
        [SYMBOLS_NAMES] = "has no debug information",
    };
    struct module_verdict verdict = {quality_of(sources), "", ""};
    auto_free char *cure = NULL;
    const struct error *trouble = debug_info_trouble(&sources->debug);
    if (trouble) {
        log_warning("%s; lines and inlined frames may be missing", trouble->message);
        verdict.problem = "has damaged or incomplete debug information";
        verdict.cure = trouble->cure ? trouble->cure : "build or install it again";
    } else if (problems[verdict.quality]) {
        verdict.problem = problems[verdict.quality];
        verdict.cure = cure = cure_for(job, verdict.quality);
    }
    answer_put_verdict(&job->answer, &verdict);
}
