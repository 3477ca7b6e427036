#include "cpython/suspended/coroutine.h"

#include "base/cleanup.h"

enum {
    YIELD_FROM = 72,       /* the opcode, up to 3.10 */
    RESUME_PLACE_MASK = 3, /* from 3.11 its argument says what it follows */
    RESUME_AFTER_YIELD = 1,
    UNIT_SIZE = 2,                         /* of bytecode */
    TYPE_ITER_AFTER_NAME = 24 * WORD_SIZE, /* tp_iter, which tp_iternext follows */
};

/* Coroutines and both kinds of generator have one layout. */
static uint64_t frame_of(struct suspended_reader *reader, uint64_t generator)
{
    const struct python_layout *python = reader->objects.python;
    uint32_t offset = python_heap_layout(python)->generator_frame;
    if (python->minor < 11)
        return read_checked(reader, generator + offset, WORD_SIZE);
    return generator + (python->coroutine_frame ? python->coroutine_frame : offset);
}

enum suspension_place {
    NOT_SUSPENDED,
    AT_YIELD,
    AT_AWAIT, /* or `yield from` */
};

/* Up to 3.10 a frame that awaits stands just before its YIELD_FROM. */
static enum suspension_place place_by_opcode(struct suspended_reader *reader, uint64_t frame)
{
    const struct objects *objects = &reader->objects;
    const struct python_layout *python = objects->python;
    int64_t last =
        (int32_t)read_checked(reader, frame + python->frame_instruction, sizeof(int32_t));
    int8_t state = (int8_t)read_checked(reader, frame + python->frame_state, 1);
    if (last < 0 || state != (python->minor == 10 ? -1 : 0))
        return NOT_SUSPENDED;
    /* co_code, co_consts and co_names come right before co_varnames. */
    uint64_t bytecode = object_field(objects, object_field(objects, frame, python->frame_code),
                                     objects->layout->code_local_names - 3 * WORD_SIZE);
    uint64_t next = (uint64_t)last * (python->minor == 10 ? UNIT_SIZE : 1) + UNIT_SIZE;
    return memory_read_integer(objects->memory, bytecode + python->bytes_data + next, 1) ==
                   YIELD_FROM
               ? AT_AWAIT
               : AT_YIELD;
}

static enum suspension_place place_of(struct suspended_reader *reader, uint64_t generator,
                                      uint64_t frame)
{
    const struct python_layout *python = reader->objects.python;
    if (python->minor < 11)
        return place_by_opcode(reader, frame);
    bool is_published = python->minor >= 14;
    uint32_t offset =
        is_published ? python->coroutine_state : python_heap_layout(python)->generator_state;
    int8_t state = (int8_t)read_checked(reader, generator + offset, 1);
    int8_t awaiting = (int8_t)(is_published ? python->coroutine_state_awaiting : UINT8_MAX);
    if (python->minor >=
        13) { /* next to it are the state for a yield, and from 3.15 a locked one */
        if (state == awaiting || (python->minor >= 15 && state == awaiting + 1))
            return AT_AWAIT;
        return state == awaiting - 1 ? AT_YIELD : NOT_SUSPENDED;
    }
    if (state != awaiting)
        return NOT_SUSPENDED;
    uint64_t resume = read_word(reader, frame + python->frame_instruction) + UNIT_SIZE;
    uint64_t place = memory_read_integer(reader->objects.memory, resume + 1, 1) & RESUME_PLACE_MASK;
    return place > RESUME_AFTER_YIELD ? AT_AWAIT : AT_YIELD;
}

static uint64_t read_slot(struct suspended_reader *reader, uint64_t address)
{
    return object_of_reference(&reader->objects, read_checked(reader, address, WORD_SIZE));
}

/*
 * What a frame awaits is on top of its stack, or from 3.15 just below that. While the frame runs,
 * its record of the top is out of date or marked as such. Returns 0 if the stack is empty by that.
 */
static uint64_t awaited_by(struct suspended_reader *reader, uint64_t frame)
{
    const struct objects *objects = &reader->objects;
    const struct python_layout *python = objects->python;
    const struct heap_layout *heap = python_heap_layout(python);
    uint64_t top;
    if (python->minor < 10 || python->minor >= 14) {
        top = read_checked(
            reader,
            frame + (python->minor < 10 ? heap->frame_stack_top : python->frame_stack_pointer),
            WORD_SIZE);
    } else { /* 3.10 counts from f_valuestack, which follows f_locals */
        top = python->minor == 10 ? read_word(reader, frame + heap->frame_namespace + WORD_SIZE)
                                  : frame + objects->layout->frame_locals;
        int32_t depth = (int32_t)read_checked(reader, frame + heap->frame_stack_top, sizeof depth);
        top = depth > 0 ? top + (uint64_t)depth * WORD_SIZE : 0;
    }
    return top ? read_slot(reader, top - (python->minor >= 15 ? 2 * WORD_SIZE : WORD_SIZE)) : 0;
}

/*
 * The Python package runs a request's coroutine step by step, in `_follow_steps`. The first two
 * variables of that are the coroutine and its span.
 */
static uint64_t stepped_by(struct suspended_reader *reader, uint64_t frame)
{
    static const char wanted[] = "_follow_steps";
    const struct objects *objects = &reader->objects;
    uint64_t code =
        object_of_reference(objects, object_field(objects, frame, objects->python->frame_code));
    cleanup(buffer_deinit) struct buffer name = {0};
    if (!object_read_str(objects, object_field(objects, code, objects->python->code_name),
                         sizeof wanted, &name) ||
        !str_equal(buffer_str(&name), str_from(wanted)))
        return 0;
    uint64_t variables = frame + objects->layout->frame_locals;
    reader->span = read_slot(reader, variables + WORD_SIZE);
    return read_slot(reader, variables);
}

/* Nothing else can be awaited. Any other object has come in the place of a freed coroutine. */
static bool is_iterator(struct suspended_reader *reader, uint64_t object)
{
    const struct object_layout *layout = reader->objects.layout;
    uint64_t type = read_checked(reader, object + layout->type, WORD_SIZE);
    uint64_t slots = type + layout->type_name + TYPE_ITER_AFTER_NAME;
    return read_word(reader, slots) && read_word(reader, slots + WORD_SIZE);
}

bool coroutine_read_frames(struct suspended_reader *reader, uint64_t coroutine)
{
    for (size_t depth = 0; depth < SUSPENDED_DEPTH_LIMIT; depth++) {
        enum object_role role = role_of_object(reader, coroutine);
        if (role == ROLE_WRAPPER) {
            coroutine = read_checked(reader, field_after_head(reader, coroutine, 0), WORD_SIZE);
            continue;
        }
        if (role != ROLE_COROUTINE && role != ROLE_GENERATOR)
            return depth > 0 && (!coroutine || is_iterator(reader, coroutine));
        uint64_t frame = frame_of(reader, coroutine);
        enum suspension_place place = frame ? place_of(reader, coroutine, frame) : NOT_SUSPENDED;
        if (!place)
            return false;
        suspended_add_frame(reader, frame);
        coroutine = place == AT_AWAIT ? awaited_by(reader, frame) : stepped_by(reader, frame);
        if (place == AT_AWAIT && !coroutine)
            return false;
    }
    return false;
}
