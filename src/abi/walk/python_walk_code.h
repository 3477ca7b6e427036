/* The walker's reading of objects, and its identification of code. See python_walk.h. */
#pragma once

#include "abi/walk/python_walk_hooks.h"

abi_inline uint64_t head_u64(const uint8_t *head, uint32_t size, uint64_t offset)
{
    return *(const uint64_t *)(head + (offset & (size - 8)));
}

abi_inline int32_t head_i32(const uint8_t *head, uint32_t size, uint64_t offset)
{
    return *(const int32_t *)(head + (offset & (size - 4)));
}

/* An includer that may meet another byte order or size of word defines all three of these. */
#ifndef WALK_READ_WORD
#define WALK_READ_WORD(walk, address) walk_read(walk, &(walk)->word, sizeof(walk)->word, address)
#define WALK_HEAD_WORD(walk, head, size, offset) head_u64(head, size, offset)
#define WALK_HEAD_INT(walk, head, size, offset) head_i32(head, size, offset)
#endif

/* A statement for the includer to run before each PYTHON_FRAME, which is at `walk->at.frame`. */
#ifndef WALK_NOTE_FRAME
#define WALK_NOTE_FRAME(walk) (void)(walk)
#endif

#define HEAD_SIZE(walk, head) (sizeof((walk)->head) - 8)
#define HEAD_U64(walk, head, field)                                                                \
    WALK_HEAD_WORD(walk, (walk)->head, HEAD_SIZE(walk, head), (walk)->process.layout.field)
#define HEAD_I32(walk, head, field)                                                                \
    WALK_HEAD_INT(walk, (walk)->head, HEAD_SIZE(walk, head), (walk)->process.layout.field)
#define HEAD_U8(walk, head, field)                                                                 \
    ((walk)->head[(walk)->process.layout.field & (HEAD_SIZE(walk, head) - 1)])

abi_inline bool walk_read_bounded(struct python_walk *walk, void *to, uint64_t size, uint64_t limit,
                                  uint64_t address)
{
    abi_opaque(size);
    return size <= limit && walk_read(walk, to, (uint32_t)size, address);
}

#define READ_HEAD(walk, head, address)                                                             \
    walk_read_bounded(walk, (walk)->head, (walk)->process.head, HEAD_SIZE(walk, head), address)

/* Reads into `walk->word`. */
abi_inline bool walk_read_word(struct python_walk *walk, uint64_t address)
{
    return WALK_READ_WORD(walk, address);
}

/* Fetches in one read the fields of `interpreter` that every walk needs. */
abi_inline void walk_copy_interpreter(struct python_walk *walk, uint64_t interpreter)
{
    uint64_t start = interpreter + walk->process.layout.interpreter_next;
    walk->copy_start = start;
    walk->copy_size = READ_HEAD(walk, interpreter_head, start) ? walk->process.interpreter_head : 0;
}

/* As walk_read_word, for a word that may be among those. */
abi_inline bool walk_read_interpreter_word(struct python_walk *walk, uint64_t address)
{
    uint64_t offset = address - walk->copy_start;
    if (offset >= walk->copy_size || offset % sizeof walk->word)
        return walk_read_word(walk, address);
    walk->word = WALK_HEAD_WORD(walk, walk->interpreter_head, PYTHON_INTERPRETER_HEAD, offset);
    return true;
}

/* enum _frameowner */
enum {
    OWNED_BY_THREAD = 0,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_EVAL_CALL = 3,
};

abi_inline uint64_t frame_code_of(uint64_t reference)
{
    return reference & ~UINT64_C(3); /* tagged from 3.14 */
}

/* Of the frame whose head was read last. */
abi_inline uint64_t walk_frame_code(struct python_walk *walk)
{
    return frame_code_of(HEAD_U64(walk, frame_head, frame_code));
}

abi_inline uint64_t walk_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ull; /* 2^64 over the golden ratio */
    return hash ^ (hash >> 32);
}

/* Fills in `span` from its `object`, and leaves the object's head in `walk->object_head`. */
abi_inline void walk_find_span(struct python_walk *walk, struct python_span *span, bool is_string)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t length, width = 1, head = is_string ? layout->string_ascii_data : layout->bytes_data;
    span->width = span->size = 0;
    span->address = span->object + head;
    if (!walk_read_bounded(walk, walk->object_head, head, PYTHON_OBJECT_HEAD, span->object))
        return;

    if (is_string) {
        uint32_t state = (uint32_t)HEAD_I32(walk, object_head, string_state);
        length = HEAD_U64(walk, object_head, string_length);
        width = (state >> layout->string_kind_bit) & 7;
        if (!((state >> layout->string_compact_bit) & 1)) { /* of a subclass of str */
            if (!walk_read_word(walk, span->object + layout->string_pointer))
                return;
            span->address = walk->word;
        } else if (!((state >> layout->string_ascii_bit) & 1)) {
            span->address = span->object + layout->string_compact_data;
        }
    } else {
        length = HEAD_U64(walk, object_head, bytes_size);
    }
    if ((width == 1 || width == 2 || width == 4) && length <= PYTHON_SPAN_LIMIT &&
        length * width <= PYTHON_SPAN_LIMIT) {
        span->size = (uint32_t)(length * width);
        span->width = (uint32_t)width;
    }
}

/* Mixes an object's contents into `hash`: CPython's own hash if it has one, or else their end. */
abi_inline uint64_t walk_mix_contents(struct python_walk *walk, uint64_t hash,
                                      struct python_span *span, bool is_string)
{
    walk_find_span(walk, span, is_string);
    if (!span->width)
        return hash;
    hash = walk_mix(hash, span->size);
    if (is_string && HEAD_U64(walk, object_head, string_hash) != UINT64_MAX)
        return walk_mix(hash, HEAD_U64(walk, object_head, string_hash));

    uint64_t size = span->size < WALK_TAIL ? span->size : WALK_TAIL;
    __builtin_memset(walk->tail, 0, sizeof walk->tail);
    if (!walk_read_bounded(walk, walk->tail, size, WALK_TAIL, span->address + span->size - size))
        return hash;
    for (int i = 0; i < WALK_TAIL / 8; i += 2)
        hash = walk_mix(hash + walk->tail[i + 1], walk->tail[i]);
    return hash;
}

/*
 * A freed code object's address is soon reused, often with its strings' addresses too. From 3.12
 * `co_version` tells the two apart; before that, only the contents of the strings do.
 */
abi_inline uint64_t walk_code_id(struct python_walk *walk, uint64_t address)
{
    struct python_span *parts = walk->code.parts;
    uint64_t id = walk_mix(walk->process.salt, address);
    id = walk_mix(id, (uint64_t)walk->code.first_line);
    id = walk_mix(id, parts[CODE_NAME].object);
    id = walk_mix(id, parts[CODE_FILE].object);
    id = walk_mix(id, parts[CODE_LINES].object);
    if (walk->process.layout.code_version && HEAD_I32(walk, code_head, code_version))
        return walk_mix(id, (uint32_t)HEAD_I32(walk, code_head, code_version)) | 1;
    abi_rolled
    for (uint64_t part = 0; part < CODE_PART_COUNT; part++)
        id = walk_mix_contents(walk, id, &parts[part], part != CODE_LINES);
    return id | 1;
}

abi_inline struct walk_memo *walk_memo_of(struct python_walk *walk, uint64_t address)
{
    return &walk->memo[walk_mix(0, address) & (WALK_MEMO - 1)];
}

/* Fills in the memo of the code object at `address`, and has it described if it is new. */
abi_inline bool walk_identify_code(struct python_walk *walk, uint64_t address)
{
    if (!READ_HEAD(walk, code_head, address))
        return false;
    struct python_code *code = &walk->code;
    code->first_line = HEAD_I32(walk, code_head, code_first_line);
    code->parts[CODE_NAME].object = HEAD_U64(walk, code_head, code_name);
    code->parts[CODE_FILE].object = HEAD_U64(walk, code_head, code_file);
    code->parts[CODE_LINES].object = HEAD_U64(walk, code_head, code_lines);
    code->id = walk_code_id(walk, address);

    struct walk_memo *memo = walk_memo_of(walk, address);
    memo->address = address;
    memo->id = code->id;
    memo->tlbc = HEAD_U64(walk, code_head, code_tlbc);
    memo->size = (int64_t)(2 * HEAD_U64(walk, code_head, code_units));
    memo->first_traceable = 2 * (int64_t)HEAD_I32(walk, code_head, code_first_traceable);
    walk->steps += 2;

    if (!walk_knows_code(walk, code->id)) {
        code->minor = walk->process.layout.minor;
        abi_rolled
        for (uint64_t part = 0; part < CODE_PART_COUNT; part++)
            walk_find_span(walk, &code->parts[part], part != CODE_LINES);
        walk_describe_code(walk);
    }
    return true;
}
