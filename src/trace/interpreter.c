#include "trace/interpreter.h"

#include "abi/trace/trace_python.h"
#include "base/cleanup.h"
#include "cpython/binary.h"
#include "trace/threads.h"

/* The mapping of the address that the question begins with, or NULL. */
static const struct mapping *take_code(struct trace_session *session, struct traced_thread *thread,
                                       struct str *question)
{
    uint64_t address;
    if (question->size < sizeof address)
        return NULL;
    memcpy(&address, question->data, sizeof address);
    *question = (struct str){question->data + sizeof address, question->size - sizeof address};
    return trace_find_code(session, thread, address);
}

void trace_answer_interpreter(struct trace_session *session, struct traced_thread *thread,
                              struct str question, struct buffer *reply)
{
    const struct mapping *mapping = take_code(session, thread, &question);
    const struct python_binary *binary = mapping ? python_binary_of(mapping->module) : NULL;
    struct traced_process *process = thread->process;
    session->has_seen_python = true;
    if (!binary || !binary->is_interpreter || binary->why_unreadable) {
        trace_warn(session, "Python calls are not traced: %s",
                   binary && binary->why_unreadable ? binary->why_unreadable
                                                    : "the interpreter's file cannot be read");
        return;
    }
    process->python_version = capture_add_string(session->writer, str_from(binary->version));
    trace_describe_process(process);
    struct trace_interpreter interpreter = {binary->layout, binary->objects};
    buffer_put(reply, &interpreter, sizeof interpreter);
}

void trace_answer_symbols(struct trace_session *session, struct traced_thread *thread,
                          struct str question, struct buffer *reply)
{
    const struct mapping *mapping = take_code(session, thread, &question);
    if (!mapping || !python_binary_of(mapping->module)->is_interpreter)
        return;
    cleanup(intern_deinit) struct intern_table names = {0};
    auto_vector VECTOR(uint32_t) wanted = {0};
    while (question.size)
        vector_push(&wanted, intern(&names, str_next_piece(&question, '\0'), NULL));

    cleanup(map_deinit) struct map addresses = {0};
    static const uint32_t tables[] = {SHT_SYMTAB, SHT_DYNSYM};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        struct elf_symbols symbols;
        GElf_Sym symbol;
        elf_symbols_init(&symbols, &mapping->module->file, tables[i]);
        for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
            if (starts_with(name + (*name == '_'), "Py") && symbol.st_value)
                map_put(&addresses, intern(&names, str_from(name), NULL),
                        mapping->bias + symbol.st_value);
        }
    }
    vector_for_each(id, &wanted)
        buffer_put(reply, &(uint64_t){map_get(&addresses, *id)}, sizeof(uint64_t));
}
