#include "naming/jit.h"

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "symbols/jit_symbols.h"
#include "symbols/names/demangle.h"
#include "symbols/names/readable.h"

static void load(struct jit_symbols *symbols, int fd, const char *path)
{
    struct error *error = jit_symbols_load(symbols, fd, path);
    if (error)
        log_warning("%s; some JIT code may stay unnamed", error->message);
    error_destroy(error);
}

static void load_by_name(struct jit_symbols *symbols, const char *directory, const char *prefix,
                         unsigned long pid, const char *suffix)
{
    auto_free char *path = xasprintf("%s/%s%lu%s", directory, prefix, pid, suffix);
    auto_close int fd = file_open_regular(path);
    if (fd >= 0)
        load(symbols, fd, path);
}

static void load_files(struct jit_symbols *symbols, const struct naming_job *job,
                       const struct debug_search *search)
{
    vector_for_each(file, &job->held) {
        auto_close int fd = held_file_open(file);
        load(symbols, fd, file->path);
    }
    if (job->held.size || !starts_with(job->module.path, "[jit:"))
        return;
    unsigned long pid = strtoul(job->module.path + strlen("[jit:"), NULL, 10);
    for (size_t i = 0; i < search->user_count; i++) {
        load_by_name(symbols, search->directories.data[i], "perf-", pid, ".map");
        load_by_name(symbols, search->directories.data[i], "jit-", pid, ".dump");
    }
}

static struct module_verdict judge(const struct jit_symbols *symbols, bool reused, bool unlisted)
{
    if (!symbols->functions.size) {
        return (struct module_verdict){SYMBOLS_NO_FILE,
                                       "is JIT code without a perf map or jitdump file",
                                       "switch on its compiler's support for perf"};
    }
    enum symbol_quality quality = symbols->lines.size ? SYMBOLS_LINES : SYMBOLS_NAMES;
    if (reused) {
        return (struct module_verdict){quality, "put different functions at one address",
                                       "keep its compiler from freeing code"};
    }
    if (unlisted) {
        return (struct module_verdict){quality,
                                       "has code that its perf map or jitdump file does not list",
                                       "switch on support for perf in each of its compilers"};
    }
    return (struct module_verdict){quality, "", ""};
}

void name_jit_code(struct naming_job *job, const struct debug_search *search)
{
    cleanup(jit_symbols_deinit) struct jit_symbols symbols = {0};
    cleanup(buffer_deinit) struct buffer name = {0};
    cleanup(buffer_deinit) struct buffer readable = {0};
    load_files(&symbols, job, search);

    bool reused = false, unlisted = false;
    vector_for_each(query, &job->queries) {
        const struct jit_function *function = jit_symbols_find(&symbols, query->address, &reused);
        unlisted |= !function;
        if (!function)
            continue;
        /* A name that is not mangled is free text, in which a dot or an @ starts no suffix. */
        const struct jit_line *line = jit_symbols_line(&symbols, function, query->address);
        struct named_frame frame = {
            .name = demangle(function->name, &name) ? buffer_str(&name).data : function->name,
            .file = line ? line->file : "",
            .line = line ? line->line : 0,
        };
        bool is_wrapper;
        if (readable_name(frame.name, &readable, &is_wrapper)) {
            frame.name = buffer_str(&readable).data;
            frame.flags = is_wrapper ? FRAME_WRAPPING_UNIT : 0;
        }
        answer_put_chain(job, query, &frame, 1);
    }
    struct module_verdict verdict = judge(&symbols, reused, unlisted);
    answer_put_verdict(&job->answer, &verdict);
}
