#include "cpython/walker.h"

struct python_walk;
static void note_frame(struct python_walk *walk);
static inline bool read_word(struct python_walk *walk, uint64_t address);
static inline uint64_t head_word(struct python_walk *walk, const uint8_t *head, uint32_t size,
                                 uint64_t offset);
static inline int32_t head_int(struct python_walk *walk, const uint8_t *head, uint32_t size,
                               uint64_t offset);
#define WALK_NOTE_FRAME note_frame
#define WALK_READ_WORD read_word
#define WALK_HEAD_WORD head_word
#define WALK_HEAD_INT head_int
#include "abi/walk/python_walk_impl.h"

enum {
    CODE_BYTES_PER_STEP = 64 /* to read and to keep, for the budget */
};

struct walker {
    struct python_walk walk; /* first, so that the hooks can find the rest */
    struct memory source;
    struct memory_cache *memory; /* NULL to read directly */
    struct code_table *codes;
    python_entries *entries;
    VECTOR(uint64_t) frames;
    struct buffer contents[CODE_PART_COUNT];
};

static struct walker *walker_of(struct python_walk *walk)
{
    return (struct walker *)walk;
}

static void note_frame(struct python_walk *walk)
{
    vector_push(&walker_of(walk)->frames, walk->at.frame);
}

abi_inline void walk_repeat(struct python_walk *walk, uint32_t limit, walk_turn *turn)
{
    for (uint32_t index = 0; index < limit && turn(index, &walk) == WALK_GO_ON;)
        index++;
}

abi_inline bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    struct walker *walker = walker_of(walk);
    return walker->memory ? memory_cache_read(walker->memory, address, to, size)
                          : memory_read(walker->source, address, to, size);
}

/* Only a core can be of another architecture. */
static inline uint64_t head_word(struct python_walk *walk, const uint8_t *head, uint32_t size,
                                 uint64_t offset)
{
    struct memory source = walker_of(walk)->source;
    return source.core ? memory_integer(source, head + offset % size, memory_word_size(source))
                       : head_u64(head, size, offset);
}

static inline int32_t head_int(struct python_walk *walk, const uint8_t *head, uint32_t size,
                               uint64_t offset)
{
    struct memory source = walker_of(walk)->source;
    return source.core ? (int32_t)memory_integer(source, head + offset % size, sizeof(int32_t))
                       : head_i32(head, size, offset);
}

static inline bool read_word(struct python_walk *walk, uint64_t address)
{
    struct memory source = walker_of(walk)->source;
    return source.core ? memory_read_words(source, address, &walk->word, 1)
                       : walk_read(walk, &walk->word, sizeof walk->word, address);
}

abi_inline const uint8_t *walk_head_at_hand(struct python_walk *walk, uint64_t address)
{
    return !walker_of(walk)->source.core && READ_HEAD(walk, frame_head, address) ? walk->frame_head
                                                                                 : NULL;
}

abi_inline void walk_deliver(struct python_walk *walk)
{
    for (size_t i = 0; i < walk->count; i++)
        vector_push(walker_of(walk)->entries, walk->entries[i]);
}

abi_inline bool walk_knows_code(struct python_walk *walk, uint64_t id)
{
    return !code_table_wants(walker_of(walk)->codes, id);
}

static bool read_span(struct memory source, const struct python_span *span, struct buffer *contents)
{
    contents->size = 0;
    if (!span->width ||
        !memory_read(source, span->address, buffer_extend(contents, span->size), span->size))
        return false;
    /* Characters are kept with their lowest byte first. */
    for (size_t at = 0; source.core && span->width > 1 && at < span->size; at += span->width) {
        uint64_t character = memory_integer(source, contents->data + at, span->width);
        memcpy(contents->data + at, &character, span->width);
    }
    return true;
}

abi_inline void walk_describe_code(struct python_walk *walk)
{
    struct walker *walker = walker_of(walk);
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        if (!read_span(walker->source, &walk->code.parts[part], &walker->contents[part]))
            return;
        walk->steps += walker->contents[part].size / CODE_BYTES_PER_STEP;
    }
    code_table_add(walker->codes, &walk->code, walker->contents);
}

struct walker *walker_create(void)
{
    return xcalloc(1, sizeof(struct walker));
}

void walker_destroy(struct walker *walker)
{
    if (!walker)
        return;
    for (int part = 0; part < CODE_PART_COUNT; part++)
        buffer_deinit(&walker->contents[part]);
    vector_deinit(&walker->frames);
    free(walker);
}

uint64_t walker_walk(struct walker *walker, const struct python_process *process,
                     const struct registers *registers, struct python_hint *hint,
                     struct memory_cache *memory, struct code_table *codes, python_entries *entries)
{
    struct python_walk *walk = &walker->walk;
    walker->source = memory->source;
    walker->memory = memory;
    walker->codes = codes;
    walker->entries = entries;
    walk->process = *process;
    walk->registers = *registers;
    walk->hint = *hint;

    entries->size = walker->frames.size = 0;
    python_walk(walk);
    walk_deliver(walk);
    *hint = walk->hint;
    return walk->steps;
}

const uint64_t *walker_frame_addresses(const struct walker *walker)
{
    return walker->frames.data;
}

struct python_notes walker_notes(const struct walker *walker)
{
    return walker->walk.notes;
}

static struct python_walk *aim(struct walker *walker, const struct python_process *process,
                               struct memory_cache *memory)
{
    walker->source = memory->source;
    walker->memory = memory;
    walker->walk.process = *process;
    return &walker->walk;
}

bool walker_read_frame(struct walker *walker, const struct python_process *process,
                       struct memory_cache *memory, struct code_table *codes, uint64_t address,
                       struct python_entry *entry)
{
    struct python_walk *walk = aim(walker, process, memory);
    walker->codes = codes;
    walk->count = 0;
    walk->mode = WALK_LEAF;
    for (int i = 0; i < WALK_MEMO; i++)
        walk->memo[i].address = 0;
    if (!READ_HEAD(walk, frame_head, address) || !walk_list_frame(walk) || !walk->count)
        return false;
    *entry = walk->entries[0];
    return true;
}

bool walker_read_part(struct walker *walker, const struct python_process *process, pid_t id,
                      struct python_code *code, enum python_code_part part, struct buffer *contents)
{
    walker->source = memory_of(id);
    walker->memory = NULL;
    walker->walk.process = *process;
    walk_find_span(&walker->walk, &code->parts[part], part != CODE_LINES);
    return read_span(walker->source, &code->parts[part], contents);
}
