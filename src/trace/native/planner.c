#include "trace/native/planner.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/log.h"
#include "cpython/binary.h"
#include "symbols/search/debug_package.h"
#include "trace/functions.h"
#include "trace/native/plan_writer.h"
#include "trace/native/refusal.h"
#include "trace/native/selection.h"
#include "trace/native/signatures.h"
#include "unwind/location.h"

/* What has become of one function. */
struct outcome {
    bool is_patched, loops, mutes, guards;
    enum refusal refusal;
    size_t stub;
    struct trace_function traced; /* its id is 0 if it is not */
};

struct planner {
    struct native_tracer *tracer;
    struct planned_module *planned;
    unsigned hooks; /* enum compiler_hook */
    struct native_binary binary;
    struct selection selection;
    struct module_code code;
    struct outcome *outcomes;
    struct plan_writer writer;

    struct signatures signatures;
    bool has_tried_signatures;
    struct intern_table whole_names;
    VECTOR(uint32_t) whole_ids; /* by the number of the name, less 1 */
};

static void planner_deinit(struct planner *planner)
{
    vector_deinit(&planner->whole_ids);
    intern_deinit(&planner->whole_names);
    signatures_deinit(&planner->signatures);
    plan_writer_deinit(&planner->writer);
    free(planner->outcomes);
    module_code_deinit(&planner->code);
    selection_deinit(&planner->selection);
    native_binary_deinit(&planner->binary);
}

static const char *module_name(const struct planner *planner)
{
    return path_base(planner->planned->module->path);
}

/* Returns whether any function is to be patched. */
static bool choose_functions_with_room(struct planner *planner)
{
    bool is_any = false;
    for (size_t i = 0; i < planner->binary.functions.size; i++) {
        const struct native_function *function = &planner->binary.functions.data[i];
        uint8_t *choice = &planner->selection.choices[i];
        if ((planner->hooks & HOOK_NOPS) && *choice == CHOICE_NONE && !function->is_part &&
            !native_binary_is_glue(&planner->binary, function) &&
            arch_starts_with_nops(&planner->code, function))
            *choice = CHOICE_PATCH;
        is_any |= *choice == CHOICE_PATCH;
    }
    return is_any;
}

/*
 * The agent's own dlopen and the like are passed over by a library that is loaded with
 * RTLD_DEEPBIND, and by all code in a process that pyweft has attached to.
 */
static bool needs_guards(const struct planner *planner)
{
    return native_rules_have(planner->tracer->rules, RULE_PATCH) &&
           (starts_with(module_name(planner), "libc.so") ||
            starts_with(module_name(planner), "libdl-"));
}

static void choose_guards(struct planner *planner)
{
    static const char *const names[] = {"dlopen", "dlmopen", "dlsym", "dlvsym"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        GElf_Sym symbol;
        const struct native_function *function =
            elf_file_find_symbol(planner->binary.file, SHT_DYNSYM, names[i], &symbol)
                ? native_binary_at(&planner->binary, symbol.st_value)
                : NULL;
        if (function)
            planner->outcomes[function - planner->binary.functions.data].guards = true;
    }
}

static void try_patch(struct planner *planner, size_t index, bool borrowing)
{
    const struct native_function *function = &planner->binary.functions.data[index];
    struct outcome *outcome = &planner->outcomes[index];
    outcome->refusal = refusal_of_function(&planner->code, function);
    /* The hook takes the return address as an argument, and makes nothing of it. */
    if (outcome->refusal == REFUSAL_READS_RETURN &&
        (outcome->guards || planner->hooks & HOOK_INSTRUMENT))
        outcome->refusal = REFUSAL_NONE;
    struct patch patch;
    if (!outcome->refusal) {
        outcome->refusal = arch_make_patch(
            &planner->code, function, plan_writer_stub_offset(&planner->writer), borrowing, &patch);
    }
    if (outcome->refusal)
        return;
    outcome->is_patched = true;
    outcome->loops = patch.loops;
    outcome->stub = plan_writer_add_patch(&planner->writer, &patch);
}

static void make_patches(struct planner *planner)
{
    arch_mark_code(&planner->code);
    for (int borrowing = false; borrowing <= true; borrowing++) {
        for (size_t i = 0; i < planner->binary.functions.size; i++) {
            const struct outcome *outcome = &planner->outcomes[i];
            if ((planner->selection.choices[i] == CHOICE_PATCH || outcome->guards) &&
                !outcome->is_patched)
                try_patch(planner, i, borrowing);
        }
    }
}

static void report_patches(struct planner *planner)
{
    struct capture_writer *writer = planner->tracer->session->writer;
    struct capture_patches *counts = &planner->planned->counts;
    counts->module = location_module_id(planner->planned->module, writer);
    for (size_t i = 0; i < planner->binary.functions.size; i++) {
        const struct outcome *outcome = &planner->outcomes[i];
        enum refusal refusal = outcome->mutes    ? REFUSAL_CALLS_HOOKS
                               : outcome->guards ? REFUSAL_READS_RETURN
                                                 : outcome->refusal;
        if (planner->selection.choices[i] != CHOICE_PATCH)
            continue;
        counts->patchable++;
        counts->patched += !refusal;
        if (!refusal)
            continue;
        struct capture_unpatched function = {
            counts->module,
            capture_add_string(writer, str_from(planner->selection.names[i])),
            capture_add_string(writer, str_from(refusal_text(refusal))),
        };
        capture_add_unpatched(writer, &function);
    }
}

static bool calls_hooks(const struct planner *planner)
{
    return planner->hooks & (HOOK_MCOUNT | HOOK_INSTRUMENT);
}

/* gcc inlines the start of a function, and calls the rest by a name with this in it. */
static bool is_rest(const struct native_function *function)
{
    return function->symbol && strstr(function->symbol, ".part.");
}

static bool is_traced(const struct planner *planner, size_t index)
{
    const struct native_function *function = &planner->binary.functions.data[index];
    return planner->outcomes[index].is_patched ||
           (calls_hooks(planner) && planner->selection.choices[index] != CHOICE_LEAVE &&
            !function->is_part && !function_switches_stacks(function));
}

static void number_functions(struct planner *planner)
{
    struct module *module = planner->planned->module;
    bool is_interpreter = python_binary_of(module)->is_interpreter;
    for (size_t i = 0; i < planner->binary.functions.size; i++) {
        const struct native_function *function = &planner->binary.functions.data[i];
        const char *name = planner->selection.names[i];
        struct outcome *outcome = &planner->outcomes[i];
        outcome->mutes =
            is_interpreter && is_traced(planner, i) && function_calls_python_hooks(name);
        if (outcome->mutes || outcome->guards || !is_traced(planner, i))
            continue;
        outcome->traced =
            trace_add_function(planner->tracer->session, name, module, function->address);
        bool is_new = false;
        if (function->symbol && !is_rest(function))
            intern(&planner->whole_names, symbol_plain_name(function->symbol), &is_new);
        if (is_new)
            vector_push(&planner->whole_ids, outcome->traced.id);
    }
}

static uint32_t owner_of(struct planner *planner, const struct native_function *function)
{
    if (!is_rest(function))
        return 0;
    uint32_t number = intern(&planner->whole_names, symbol_plain_name(function->symbol), NULL);
    return number <= planner->whole_ids.size ? planner->whole_ids.data[number - 1] : 0;
}

static bool find_signature(struct planner *planner, size_t index, struct value_list *found)
{
    struct native_tracer *tracer = planner->tracer;
    if (!planner->has_tried_signatures) {
        planner->has_tried_signatures = true;
        struct error *error = signatures_open(&planner->signatures, &planner->binary,
                                              &tracer->search, &tracer->enums);
        if (error) {
            trace_warn(tracer->session,
                       "%s, so the arguments of its functions are unknown; build it with -g, give "
                       "--debug-dir, or name them as in -A NAME@arg1/s",
                       error->message);
        }
        error_destroy(error);
    }
    const struct native_function *function = &planner->binary.functions.data[index];
    uint64_t body = arch_body_start(&planner->code, function, planner->hooks & HOOK_MCOUNT);
    return signatures_find(&planner->signatures, function, body, found);
}

static void plan_values(struct planner *planner, size_t index, struct planned_function *function)
{
    struct value_request request;
    struct value_list found;
    selection_values(&planner->selection, index, &request);
    bool is_found = request.finds_arguments || request.finds_result;
    bool has_arguments = request.values.argument_count;
    if (!is_found && !request.is_by_name)
        return;
    if (!planner->outcomes[index].is_patched && !(planner->hooks & HOOK_MCOUNT)) {
        trace_warn(planner->tracer->session,
                   "the hooks of -finstrument-functions in %s are not given arguments or results; "
                   "%s",
                   module_name(planner),
                   arch_patches_any_code ? "pick the functions with -P as well"
                                         : "build it with -fpatchable-function-entry=1 instead");
        return;
    }
    is_found = is_found && find_signature(planner, index, &found);
    if (is_found && request.finds_arguments) {
        memcpy(request.values.arguments, found.arguments, sizeof found.arguments);
        request.values.argument_count = found.argument_count;
        has_arguments = true;
    }
    if (is_found && request.finds_result) {
        request.values.result = found.result;
        request.values.has_result = found.has_result;
    }
    if (has_arguments && !planner->outcomes[index].is_patched && !arch_mcount_has_arguments) {
        trace_warn(planner->tracer->session,
                   "on " ARCH_NAME " the hook of -pg in %s is given results but no arguments; "
                   "build it with -fpatchable-function-entry=1 instead",
                   module_name(planner));
        request.values.argument_count = has_arguments = false;
    }
    plan_writer_add_values(&planner->writer, &request.values, has_arguments, function);
}

/* A patched function may call a compiler's hook as well, which then must do nothing. */
static void write_function(struct planner *planner, size_t index)
{
    const struct native_function *function = &planner->binary.functions.data[index];
    const struct outcome *outcome = &planner->outcomes[index];
    struct planned_function planned = {
        .id = outcome->traced.id,
        .marks = (uint8_t)outcome->traced.marks,
        .flags = (outcome->loops ? TRACED_LOOPS : 0) | (outcome->mutes ? TRACED_MUTES : 0) |
                 (outcome->guards ? TRACED_GUARDS : 0),
    };
    if (planned.id) {
        planned.owner = owner_of(planner, function);
        plan_values(planner, index, &planned);
    }
    if (outcome->is_patched)
        planner->writer.stubs.data[outcome->stub].function = planned;
    if (!calls_hooks(planner))
        return;
    struct hooked_function hooked = {.start = function->address, .size = (uint32_t)function->size};
    if (!outcome->is_patched)
        hooked.function = planned;
    hooked.frame_base = arch_frame_base(&planner->code, function);
    vector_push(&planner->writer.hooked, hooked);
}

/* Debug files are worth a search only where the user has pointed. */
static bool is_wanted(const struct planner *planner, bool is_main, bool *is_pointed_at)
{
    const char *path = planner->planned->module->path;
    bool wanted = planner->hooks || needs_guards(planner);
    *is_pointed_at = planner->hooks;
    vector_for_each(rule, &planner->tracer->rules->list) {
        bool looks_here = rule_patches_in(rule, path, is_main);
        wanted |= looks_here;
        *is_pointed_at |= looks_here && (is_main || rule->pattern.module);
    }
    return wanted;
}

static bool is_refused(const struct planner *planner, bool is_main)
{
    const struct module *module = planner->planned->module;
    const char *reason = refusal_of_module(&module->file, module->path);
    bool is_meant = is_main || planner->hooks;
    vector_for_each(rule, &planner->tracer->rules->list) {
        is_meant |= rule->pattern.module && !strpbrk(rule->pattern.module, "*?") &&
                    rule_patches_in(rule, module->path, is_main);
    }
    if (reason && is_meant)
        trace_warn(planner->tracer->session, "%s is not traced: it %s", module_name(planner),
                   reason);
    return reason;
}

static void select_functions(struct planner *planner, bool is_main, bool with_debug_files)
{
    const struct module *module = planner->planned->module;
    selection_deinit(&planner->selection);
    native_binary_deinit(&planner->binary);
    native_binary_load(&planner->binary, module,
                       with_debug_files ? &planner->tracer->search : NULL);
    selection_init(&planner->selection, planner->tracer, &planner->binary, is_main);
}

static bool patches_any(const struct planner *planner)
{
    return memchr(planner->selection.choices, CHOICE_PATCH, planner->binary.functions.size);
}

/* Otherwise "99% patched" would be taken for 99% of its code. */
static void warn_if_stripped(const struct planner *planner, bool is_main)
{
    const char *path = planner->planned->module->path;
    bool has_wildcard = false;
    vector_for_each(rule, &planner->tracer->rules->list)
        has_wildcard |= !rule->is_one_name && rule_patches_in(rule, path, is_main);
    if (planner->binary.names.has_symtab || !has_wildcard)
        return;
    auto_free char *advice = debug_package_advice(path);
    trace_warn(planner->tracer->session, "%s is stripped, so -P finds only what it exports; %s",
               module_name(planner), advice);
}

void plan_module(struct native_tracer *tracer, struct planned_module *planned)
{
    struct module *module = planned->module;
    cleanup(planner_deinit) struct planner planner = {
        .tracer = tracer,
        .planned = planned,
        .hooks = native_binary_hooks(&module->file),
    };
    bool is_main = planned->is_program || (native_rules_have(tracer->rules, RULE_PATCH) &&
                                           python_binary_of(module)->is_interpreter);
    bool is_pointed_at;
    if (!is_wanted(&planner, is_main, &is_pointed_at) || is_refused(&planner, is_main))
        return;
    select_functions(&planner, is_main, is_pointed_at);
    if (!is_pointed_at && patches_any(&planner))
        select_functions(&planner, is_main, true);
    size_t count = planner.binary.functions.size;
    if (!count || (!planner.hooks && !patches_any(&planner) && !needs_guards(&planner)))
        return;
    if (!planner.hooks)
        warn_if_stripped(&planner, is_main);
    if (!module_code_load(&planner.code, &planner.binary)) {
        trace_warn(tracer->session, "%s is not traced: its code is cut short, or larger than 1 GB",
                   module_name(&planner));
        return;
    }

    planner.outcomes = xcalloc(count, sizeof *planner.outcomes);
    bool is_patching = choose_functions_with_room(&planner);
    if (needs_guards(&planner))
        choose_guards(&planner);
    if (is_patching || needs_guards(&planner))
        make_patches(&planner);
    number_functions(&planner);
    for (size_t i = 0; i < count; i++)
        write_function(&planner, i);
    plan_writer_finish(&planner.writer, &planned->plan);
    if (is_patching)
        report_patches(&planner);
    log_debug("%s: %zu functions patched, %zu that may call hooks", module->path,
              planner.writer.stubs.size, planner.writer.hooked.size);
}
