#include "unwind/location.h"

#include <inttypes.h>

#include "abi/trace/patch_thunks.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "cpython/binary.h"
#include "symbols/function_ranges.h"
#include "symbols/search/content_id.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind_tables.h"
#include "unwind/musl.h"
#include "unwind/steps.h"

enum {
    EVAL_SIZE_LIMIT = 4 << 20,
    /* The dynamic loader's entry point has no unwind rules, and is about 60 bytes long. */
    ENTRY_CODE_SIZE = 128,
};

struct module_locations {
    Dwarf_CFI *tables;
    struct function_ranges ranges;
    struct symbol_table symbols;
    struct table_names added_names;
    bool has_added_names, is_musl;
    struct map eval_parts;         /* the starts of its functions */
    struct map locations;          /* address -> struct location */
    GElf_Shdr thunks, thunk_table; /* zero but in the agent */
    uint64_t jit_entry;            /* _PyJIT_Entry, or 0 */
    frame_step jit_step;           /* in its body */
};

static void forget_locations(struct module_locations *known)
{
    map_for_each(entry, &known->locations)
        rule_deinit(&((struct location *)entry->pointer)->rule);
    map_deinit_and_free(&known->locations);
}

void location_forget_all(struct module *module)
{
    if (module->unwind.data)
        forget_locations(module->unwind.data);
}

static void module_locations_destroy(void *data)
{
    struct module_locations *known = data;
    forget_locations(known);
    map_deinit(&known->eval_parts);
    table_names_deinit(&known->added_names);
    symbol_table_deinit(&known->symbols);
    function_ranges_deinit(&known->ranges);
    dwarf_cfi_end(known->tables);
    free(known);
}

/* Whether the same frame, with more than a return address in it, is on the stack at both. */
static bool share_a_frame(Dwarf_CFI *tables, uint64_t first, uint64_t second)
{
    cleanup(rule_deinit) struct rule a;
    cleanup(rule_deinit) struct rule b;
    rule_init(&a, tables, first);
    rule_init(&b, tables, second);
    return a.kind == RULE_SIMPLE && b.kind == RULE_SIMPLE && a.cfa_offset > RETURN_SLOT &&
           a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset &&
           memcmp(a.saved, b.saved, sizeof a.saved) == 0;
}

/*
 * The compiler moves rare paths into a separate cold part, which has no name once stripped. It is
 * the code that the eval function jumps to many times, and that has the same frame.
 */
static void find_eval_parts(struct module_locations *known, struct module *module)
{
    enum {
        ENOUGH_JUMPS = 4
    };
    const struct python_binary *binary = python_binary_of(module);
    if (!binary->eval || binary->eval_size > EVAL_SIZE_LIMIT)
        return;
    map_put(&known->eval_parts, binary->eval, true);

    auto_vector far_jumps jumps = {0};
    cleanup(map_deinit) struct map counts = {0};
    arch_far_jumps(&module->file, binary->eval, binary->eval_size, &jumps);
    vector_for_each(jump, &jumps) {
        uint64_t part = function_ranges_start(&known->ranges, jump->to);
        uint64_t count = map_get(&counts, part) + 1;
        map_put(&counts, part, count);
        if (part && count % ENOUGH_JUMPS == 0 && !map_get(&known->eval_parts, part) &&
            share_a_frame(known->tables, jump->from, jump->to))
            map_put(&known->eval_parts, part, true);
    }
}

static void find_jit_entry(struct module_locations *known, struct module *module)
{
    GElf_Sym symbol;
    if (!python_binary_of(module)->eval ||
        !elf_file_find_symbol(&module->file, SHT_DYNSYM, "_PyJIT_Entry", &symbol))
        return;
    cleanup(rule_deinit) struct rule rule;
    rule_init(&rule, known->tables, symbol.st_value + symbol.st_size / 2);
    known->jit_entry = symbol.st_value;
    known->jit_step = step_by_record(step_of_rule(&rule));
}

/* Alpine calls it ld-musl-ARCH.so.1, and Debian libc.so, which for glibc is no library. */
static bool is_musl(const struct module *module)
{
    const char *name = path_base(module->path);
    return starts_with(name, "ld-musl-") || strcmp(name, "libc.so") == 0;
}

static struct module_locations *locations_of(struct module *module)
{
    if (module->unwind.data)
        return module->unwind.data;
    struct module_locations *known = xcalloc(1, sizeof *known);
    module->unwind = (struct module_cache){known, module_locations_destroy};
    if (!module->file.elf)
        return known;
    symbol_table_load(&known->symbols, &module->file);
    if (module->file.header.e_machine == ELF_MACHINE) {
        known->tables = unwind_tables_open(&module->file);
        function_ranges_load(&known->ranges, &module->file);
        find_eval_parts(known, module);
        find_jit_entry(known, module);
        known->is_musl = is_musl(module);
        if (!elf_file_section(&module->file, THUNK_SECTION, &known->thunks) ||
            !elf_file_section(&module->file, THUNK_TABLE_SECTION, &known->thunk_table))
            known->thunks.sh_size = 0;
    }
    return known;
}

static const struct symbol *symbol_of(const struct module_locations *known,
                                      const struct location *location)
{
    /* A signal handler returns to the first byte of its trampoline, which no call precedes. */
    uint64_t address = location->address + location->rule.is_signal_frame;
    return symbol_table_find(&known->symbols, address,
                             location->function + location->rule.is_signal_frame);
}

bool location_find_thunk(struct module *module, uint64_t address, uint64_t *table, uint64_t *offset)
{
    const struct module_locations *known = locations_of(module);
    *table = known->thunk_table.sh_addr;
    *offset = address - known->thunks.sh_addr;
    return *offset < known->thunks.sh_size;
}

/* If the rule counts from FP, it tells what was pushed, and the prologue what lies below that. */
uint32_t location_frame_size(const struct location *location)
{
    if (location->rule.cfa_register == REGISTER_SP)
        return (uint32_t)location->rule.cfa_offset;
    int pushed = 0;
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++)
        pushed = MAX(pushed, -location->rule.saved[i]);
    struct module *module = location->module;
    uint64_t start = location->in_eval ? python_binary_of(module)->eval : location->function;
    return (uint32_t)pushed + (uint32_t)arch_locals_size(&module->file, start);
}

/* In a tail-call interpreter each opcode has a function, and these two run the JIT's code. */
static bool is_jit_handler(const struct module_locations *known, const struct location *location)
{
    const struct symbol *symbol =
        python_binary_of(location->module)->eval ? symbol_of(known, location) : NULL;
    return symbol && (starts_with(symbol->name, "_TAIL_CALL_ENTER_EXECUTOR") ||
                      starts_with(symbol->name, "_TAIL_CALL_JUMP_BACKWARD_JIT"));
}

static void note_call_of_jit(const struct module_locations *known, struct location *location)
{
    struct module *module = location->module;
    uint64_t target;
    if (!known->jit_entry && !location->in_eval && !is_jit_handler(known, location))
        return;
    enum call_kind call = arch_call_before(&module->file, location->address + 1, &target);
    if (known->jit_entry && call == CALL_DIRECT && target == known->jit_entry)
        location->jit_step = known->jit_step;
    if (!known->jit_entry && call == CALL_INDIRECT && location->step &&
        python_binary_of(module)->layout.minor >= FIRST_MINOR_WITH_JIT)
        location->eval_frame_size = location_frame_size(location);
}

struct location *location_get(struct module *module, uint64_t address)
{
    struct module_locations *known = locations_of(module);
    struct location *location = map_get_pointer(&known->locations, address);
    if (location)
        return location;

    location = xcalloc(1, sizeof *location);
    location->module = module;
    location->address = address;
    rule_init(&location->rule, known->tables, address);
    uint64_t entry = module->file.header.e_entry;
    if (location->rule.kind != RULE_NONE) {
        location->function = function_ranges_start(&known->ranges, address);
    } else if (entry && address - entry < ENTRY_CODE_SIZE &&
               function_ranges_start(&known->ranges, address) <= entry &&
               (!elf_file_section(&module->file, ".init", &(GElf_Shdr){0}) ||
                elf_file_segment(&module->file, PT_INTERP))) {
        /* An ordinary library's "entry point" is just its first code, which is start-up glue. */
        location->rule.kind = RULE_ROOT;
        location->function = entry;
    }
    const struct symbol *symbol = location->function ? NULL : symbol_of(known, location);
    if (symbol)
        location->function = symbol->address;
    if (known->is_musl && location->rule.kind == RULE_NONE)
        musl_supply_rule(&module->file, address, &location->rule);
    arch_supply_rule(&module->file, address, &location->rule);
    location->step = step_of_rule(&location->rule);
    location->in_eval = map_get(&known->eval_parts, location->function);
    note_call_of_jit(known, location);
    location->ends_before_function =
        function_ranges_start(&known->ranges, address + 1) == address + 1;
    location->is_not_a_call =
        module->file.elf && !location->rule.is_signal_frame &&
        (location->rule.kind == RULE_NONE || location->ends_before_function) &&
        arch_call_before(&module->file, address + 1, &(uint64_t){0}) == CALL_NONE;
    location->is_thunk = address - known->thunks.sh_addr < known->thunks.sh_size;
    map_put_pointer(&known->locations, address, location);
    return location;
}

static module_id describe_module(struct module *module, const struct module_locations *known,
                                 struct capture_writer *writer)
{
    const char *build_id = module->file.build_id;
    auto_free char *content_id = build_id ? NULL : content_id_compute(&module->file);
    struct capture_module description = {
        .flags = (python_binary_of(module)->is_interpreter ? MODULE_INTERPRETER : 0) |
                 (known->symbols.has_symtab ? MODULE_HAS_SYMTAB : 0),
        .path = capture_add_string(writer, str_from(module->path)),
        .build_id = capture_add_string(writer, str_from(build_id ? build_id : "")),
        .file_size = module->file.size,
        .content_id = capture_add_string(writer, str_from(content_id ? content_id : "")),
    };
    return capture_add_module(writer, &description);
}

module_id location_module_id(struct module *module, struct capture_writer *writer)
{
    if (!module->capture_id)
        module->capture_id = describe_module(module, locations_of(module), writer);
    return module->capture_id;
}

frame_id location_name(struct location *location, struct capture_writer *writer, bool is_eval)
{
    struct module *module = location->module;
    struct module_locations *known = locations_of(module);
    struct capture_frame frame = {
        .kind = module->is_anonymous ? FRAME_JIT : FRAME_NATIVE,
        .flags = is_eval ? FRAME_EVAL : 0,
        .module = location_module_id(module, writer),
        .address = location->address,
    };
    const struct symbol *symbol = symbol_of(known, location);
    const char *added = table_names_find(&known->added_names, location->function);
    if (symbol) {
        location->leads_to_jit = (known->jit_entry && location->function == known->jit_entry) ||
                                 starts_with(symbol->name, "_TAIL_CALL_");
        frame.name = capture_add_string(writer, symbol_plain_name(symbol->name));
    } else if (added) {
        frame.name = capture_add_string(writer, str_from(added));
    } else {
        auto_free char *name =
            xasprintf("%s+0x%" PRIx64, path_base(module->path),
                      location->function ? location->function : location->address);
        frame.name = capture_add_string(writer, str_from(name));
        frame.flags |= FRAME_UNNAMED;
    }
    return location->frames[is_eval] = capture_add_frame(writer, &frame);
}

bool location_wants_names(struct module *module)
{
    const struct module_locations *known = locations_of(module);
    return !known->symbols.has_symtab && !known->has_added_names;
}

void location_add_names(struct module *module, struct capture_writer *writer,
                        struct table_names *names)
{
    struct module_locations *known = locations_of(module);
    known->added_names = *names;
    known->has_added_names = true;
    *names = (struct table_names){0};
    map_for_each(entry, &known->locations) {
        struct location *location = entry->pointer;
        frame_id written = location->frames[false];
        frame_id named = written ? location_name(location, writer, false) : 0;
        if (named != written)
            capture_replace_frame(writer, written, &named, 1);
    }
}
