/*
 * str's concatenation slot cannot extend its left operand, which may move, because the interpreter
 * still holds the old address. So the slot returns that operand as it is, and asks for a trace
 * event at the next instruction, the STORE_FAST. The trace function does the appending. No other
 * code runs in between, and the GIL is not released.
 */
#include "agent/python/concat.h"

#include "agent/python/python.h"

enum {
    LEAST_LENGTH = 2048, /* a shorter string is copied faster than the event is delivered */
    EVENT_OPCODE = 7,

    /* Of CPython 3.11: opcodes, and the indexes of slots in PyNumberMethods and PySequenceMethods.
     */
    BINARY_OP = 122,
    BINARY_OP_ADAPTIVE = 3, /* the specializations for addition follow */
    BINARY_OP_INPLACE_ADD_UNICODE = 7,
    STORE_FAST = 125,
    STORE_FAST_LOAD_FAST = 161,
    STORE_FAST_STORE_FAST = 167,
    NB_ADD = 0,
    NB_INPLACE_ADD = 19,
    SQ_CONCAT = 1,
};

struct instruction {
    uint8_t opcode, argument;
};

struct frame_object_body { /* PyFrameObject */
    void *back, *frame, *trace;
    int line;
    char traces_lines, traces_opcodes;
};

static void *(*original_concat)(void *left, void *right);

static struct {
    void **local, **operand; /* both hold the left string */
    void *right;
    profile_function *trace; /* the thread's own */
    char traces_opcodes;
} pending;

static int finish_append(void *object, void *frame_object, int event, void *argument)
{
    const struct python_api *api = &python.api;
    hooks_of(api->thread_state())->trace = pending.trace;
    BODY(struct frame_object_body, frame_object)->traces_opcodes = pending.traces_opcodes;
    /* Any other event is for an exception, which has dropped the operand. */
    bool is_stored = event == EVENT_LINE || event == EVENT_OPCODE;
    if (is_stored) {
        api->release(*pending.local);
        api->append_string(pending.operand, pending.right);
        api->retain(*pending.local = *pending.operand);
    }
    api->release(pending.right);
    if (is_stored && !*pending.local)
        return -1;
    bool is_extra = event == EVENT_OPCODE && !pending.traces_opcodes;
    return pending.trace && !is_extra ? pending.trace(object, frame_object, event, argument) : 0;
}

/* The local variable that the running addition is stored in, or NULL. */
static void **destination_of(void *frame)
{
    const struct instruction *add = FIELD(void *, frame, python.layout.frame_instruction);
    if (add->opcode != BINARY_OP &&
        (add->opcode < BINARY_OP_ADAPTIVE || add->opcode > BINARY_OP_INPLACE_ADD_UNICODE))
        return NULL;
    const struct instruction *store = add + 2; /* after one cache entry */
    if (store->opcode != STORE_FAST && store->opcode != STORE_FAST_LOAD_FAST &&
        store->opcode != STORE_FAST_STORE_FAST)
        return NULL;
    return &FIELD(void *, frame, python.objects.frame_locals) + store->argument;
}

/* Leaves out int, of which an exception handler keeps one on the stack. */
static bool can_be_added(const void *object)
{
    const struct type_body *type = type_body_of(object);
    return type_of(object) != python.api.int_type &&
           ((type->as_number && (type->as_number[NB_ADD] || type->as_number[NB_INPLACE_ADD])) ||
            (type->as_sequence && type->as_sequence[SQ_CONCAT]));
}

/*
 * The call may come from C code that adds up other operands, such as NumPy's arrays of objects. The
 * stack pointer is not saved, but in a statement the operands have only iterators and the like
 * beneath them. So they are the first values that can be added.
 */
static void **find_left_operand(void *frame)
{
    const void *names = FIELD(void *, frame_code(frame), python.objects.code_local_names);
    void **slot = &FIELD(void *, frame, python.objects.frame_locals) +
                  FIELD(intptr_t, names, python.objects.size);
    while (!*slot || !can_be_added(*slot))
        slot++;
    return slot;
}

static __attribute__((noinline)) bool defer_append(void *left, void *right)
{
    const struct python_api *api = &python.api;
    void *state = api->thread_state(), *frame = python_current_frame(state);
    struct hooks *hooks = hooks_of(state);
    bool is_traced = *FIELD(uint8_t *, state, python.layout.thread_cframe);
    void **local = is_traced && frame ? destination_of(frame) : NULL;
    if (!local || *local != left || type_of(left) != api->str_type ||
        type_of(right) != api->str_type)
        return false;
    void *frame_object =
        api->current_frame_object(); /* which may run a collection, so it is first */
    void **operand = find_left_operand(frame);
    intptr_t references = FIELD(intptr_t, left, python.objects.type - sizeof references);
    if (!frame_object || *local != left || references != 2 || operand[0] != left ||
        operand[1] != right)
        return false;
    char *traces_opcodes = &BODY(struct frame_object_body, frame_object)->traces_opcodes;
    pending = (__typeof__(pending)){local, operand, right, hooks->trace, *traces_opcodes};
    api->retain(right);
    hooks->trace = finish_append;
    *traces_opcodes = true;
    return true;
}

static void *concat(void *left, void *right)
{
    if (likely(FIELD(intptr_t, left, python.layout.string_length) < LEAST_LENGTH) ||
        !defer_append(left, right))
        return original_concat(left, right);
    python.api.retain(left);
    return left;
}

void concat_start(void)
{
    if (python.layout.minor != 11 || original_concat)
        return;
    void **slot = &BODY(struct type_body, python.api.str_type)->as_sequence[SQ_CONCAT];
    original_concat = *slot;
    *slot = concat;
}
