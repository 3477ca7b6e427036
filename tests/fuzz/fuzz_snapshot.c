/*
 * Snapshots, through unwinding, the search for callers and weaving. All addresses are small, so
 * that a register or a word of the stack takes two bytes of the input, and mutations hit something.
 */
#include "fuzz.h"
#include "tiny_elf.h"
#include "unwind/decoder.h"

enum {
    LIBRARY_START = 0x1000,
    JIT_START = 0x3000,
    STACK_START = 0x8000,
    CODE_ID = 1,
};

/* What lasts from one input to the next, as it does from one sample to the next. */
struct process {
    struct module_table modules;
    struct address_space space;
    struct python_binary binary;
    struct interpreter interpreter;
    struct code_table codes;
};

static void keep(void *data)
{
    (void)data;
}

static struct process *the_process(void)
{
    static struct process process;
    if (process.interpreter.module)
        return &process;
    cleanup(buffer_deinit) struct buffer image = {0};
    tiny_elf_build(&image, NULL);
    struct module *library = module_table_add(&process.modules, "tiny.so");
    if (elf_file_open_image(image.data, image.size, library->path, &library->file))
        abort();
    process.binary =
        (struct python_binary){.is_interpreter = true,
                               .eval = TINY_CODE_START + TINY_EVAL * TINY_FUNCTION_SIZE,
                               .eval_size = TINY_FUNCTION_SIZE};
    library->python = (struct module_cache){&process.binary, keep};
    process.interpreter = (struct interpreter){&process.binary, library, {.runtime = 1}, true};
    address_space_map(&process.space, library, LIBRARY_START, LIBRARY_START + 0x1000, 0);

    struct module *jit = module_table_add(&process.modules, "[jit]");
    jit->is_anonymous = true;
    address_space_map(&process.space, jit, JIT_START, JIT_START + 0x100, 0);

    struct python_code code = {CODE_ID, 1, 11, {{.width = 1}, {.width = 1}, {.width = 1}}};
    struct buffer part = {(uint8_t *)"ab", 2, 2};
    code_table_add(&process.codes, &code, (struct buffer[]){part, part, part});
    return &process;
}

/* The highest ones stand for the top of the address space. */
static uint64_t take_word(struct cursor *input)
{
    uint64_t word = cursor_le(input, 2);
    return word >= 0xff00 ? word | ~UINT64_C(0xffff) : word;
}

static void decode(struct process *process, enum unwind_method method,
                   const struct snapshot *snapshot)
{
    struct capture_writer *writer = capture_writer_create(STDOUT_FILENO, "nowhere");
    struct decoder *decoder = decoder_create(writer);
    decoder_set_method(decoder, method);
    const struct native_stack *native = decoder_unwind(decoder, &process->space, snapshot);
    assert(native->frames.size <=
           8 * (snapshot->stacks[0].size / 8 + 2)); /* no cycle is followed */
    struct decode_context context = {&process->interpreter, &process->codes};
    enum loss_cause loss = native->loss;
    struct decoded decoded = decoder_finish(decoder, &context, snapshot);
    assert(decoded.stack || (!loss && !native->frames.size));
    for (size_t i = 0; i < snapshot->python_count; i++)
        decoder_cfa_of(decoder, i);
    decoder_destroy(decoder);
    capture_writer_destroy(writer);

    code_table_forget_frames(&process->codes);
    vector_for_each(module, &process->modules.modules) {
        location_forget_all(*module);
        (*module)->capture_id = 0;
    }
}

static void run(struct cursor input)
{
    struct process *process = the_process();
    uint8_t setting = cursor_u8(&input), knowledge = cursor_u8(&input);
    unsigned minor = 8 + setting % 8;
    process->interpreter.process.layout = (struct python_layout){
        .minor = minor, .thread_cframe = minor >= 10 && minor <= 12, .cframe_previous = 8};

    struct snapshot snapshot = {0};
    struct registers *registers = &snapshot.registers;
    const uint64_t blocked = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    registers->known = (uint64_t[]){REGISTERS_ALL, blocked, 0}[knowledge % 3];
    registers->value[REGISTER_PC] = take_word(&input);
    registers->value[REGISTER_SP] = take_word(&input);
    registers->value[REGISTER_FP] = take_word(&input);

    snapshot.python_count = cursor_u8(&input) % 64;
    auto_free struct python_entry *entries = xcalloc(snapshot.python_count, sizeof *entries);
    for (struct python_entry *entry = entries; entry < entries + snapshot.python_count; entry++) {
        uint8_t shape = cursor_u8(&input);
        *entry =
            (struct python_entry){.kind = shape % 8 % (PYTHON_END + 1), .flags = shape / 8 % 8};
        entry->value = take_word(&input);
    }
    snapshot.python = entries;

    snapshot.walked_count = knowledge / 32;
    snapshot.walked_fp = registers->value[REGISTER_FP];
    auto_free struct stepped_frame *walked = xcalloc(snapshot.walked_count, sizeof *walked);
    for (size_t i = 0; i < snapshot.walked_count; i++) {
        walked[i].pc = take_word(&input);
        walked[i].cfa = (uint32_t)take_word(&input);
        walked[i].step = (frame_step)cursor_le(&input, 4);
    }
    snapshot.walked = walked;

    size_t count = input.left / 2;
    auto_free uint64_t *words = xcalloc(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = take_word(&input);
    snapshot.stacks[0] = (struct stack_copy){STACK_START, count * 8, (uint8_t *)words};
    decode(process, setting / 8 % (UNWIND_CHECK + 1), &snapshot);
}

/* The leaf is a function of each kind in turn, under two calls of the eval function. */
static void seed(unsigned number, struct buffer *input)
{
    static const enum tiny_function callers[] = {TINY_EVAL, TINY_PLAIN, TINY_EVAL, TINY_ROOT};
    static const uint16_t entries[][2] = {
        {PYTHON_BEGIN, STACK_START + TINY_FRAME_SIZE},      {PYTHON_FRAME, CODE_ID},
        {PYTHON_MARKER, STACK_START + TINY_FRAME_SIZE},     {PYTHON_FRAME, CODE_ID},
        {PYTHON_MARKER, STACK_START + 3 * TINY_FRAME_SIZE}, {PYTHON_END, 0},
    };
    buffer_put_u8(input, (uint8_t)(number / TINY_FUNCTION_COUNT));
    buffer_put_u8(input, 0);
    buffer_put_le(input, LIBRARY_START + tiny_address(number % TINY_FUNCTION_COUNT), 2);
    buffer_put_le(input, STACK_START, 2);
    buffer_put_le(input, STACK_START + 16, 2);
    buffer_put_u8(input, ARRAY_SIZE(entries));
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        buffer_put_u8(input, (uint8_t)entries[i][0]);
        buffer_put_le(input, entries[i][1], 2);
    }
    for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
        buffer_put_le(input, STACK_START + (i + 1) * TINY_FRAME_SIZE, 6);
        buffer_put_le(input, LIBRARY_START + tiny_address(callers[i]), 2);
    }
}

const struct fuzz_target snapshot_target = {"snapshot", run, seed, 6 * TINY_FUNCTION_COUNT, 3000};
