#include "agent/sample/snapshot.h"

#include <pthread.h>

#include "abi/walk/budget.h"
#include "abi/walk/python_walk_impl.h"

enum {
    COST_FACTOR = 2, /* a deep stack takes this many times as long to copy here as under BPF */
};

static struct snapshotter *self_of(struct python_walk *walk)
{
    return (struct snapshotter *)walk;
}

/* A chain of frames is walked right after the entry that says whose it is. */
static bool begins_chain_under_gil(const struct python_walk *walk)
{
    const struct python_entry *begin = &walk->entries[(walk->count - 1) % WALK_BATCH];
    return begin->kind == PYTHON_BEGIN && begin->flags == PYTHON_HOLDS_GIL;
}

abi_inline void walk_repeat(struct python_walk *walk, uint32_t limit, walk_turn *turn)
{
    struct reader *reader = &self_of(walk)->reader;
    bool was_direct = reader->is_direct;
    reader->is_direct |= turn == walk_frame_turn && begins_chain_under_gil(walk);
    for (uint32_t index = 0; index < limit && turn(index, &walk) == WALK_GO_ON;)
        index++;
    reader->is_direct = was_direct;
}

abi_inline bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    return reader_read(&self_of(walk)->reader, to, address, size);
}

abi_inline const uint8_t *walk_head_at_hand(struct python_walk *walk, uint64_t address)
{
    const uint8_t *head = reader_find(&self_of(walk)->reader, address, PYTHON_FRAME_HEAD);
    return head ? head : READ_HEAD(walk, frame_head, address) ? walk->frame_head : NULL;
}

abi_inline void walk_deliver(struct python_walk *walk)
{
    size_t size = (walk->count < WALK_BATCH ? walk->count : WALK_BATCH) * sizeof *walk->entries;
    void *room = buffer_add(self_of(walk)->buffer, RECORD_ENTRIES, size);
    if (room)
        bytes_copy(room, walk->entries, size);
}

static uint64_t *pair_of(struct python_walk *walk, uint64_t id)
{
    return self_of(walk)->known_codes[(id >> 32) % KNOWN_CODE_PAIRS];
}

abi_inline bool walk_knows_code(struct python_walk *walk, uint64_t id)
{
    const uint64_t *pair = pair_of(walk, id);
    return pair[0] == id || pair[1] == id;
}

abi_inline void walk_describe_code(struct python_walk *walk)
{
    struct snapshotter *self = self_of(walk);
    const struct python_span *parts = walk->code.parts;
    size_t size = sizeof walk->code;
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        if (!parts[part].width)
            return;
        size += parts[part].size;
    }
    /* Code must not crowd out its sample. What is left out now goes with a later one. */
    size_t before = self->buffer->end;
    if (before + size > SAMPLER_BUFFER_SIZE / 2)
        return;
    uint8_t *room = buffer_add(self->buffer, RECORD_CODE, size);
    if (!room)
        return;
    bytes_copy(room, &walk->code, sizeof walk->code);
    room += sizeof walk->code;
    for (int part = 0; part < CODE_PART_COUNT; room += parts[part++].size) {
        uint64_t address = parts[part].address;
        size = parts[part].size;
        if (size <= TARGET_PAGE_SIZE ? !reader_read(&self->reader, room, address, size)
                                     : reader_copy(&self->reader, room, address, size) != size) {
            self->buffer->end = before;
            return;
        }
    }
    uint64_t *pair = pair_of(walk, walk->code.id);
    pair[1] = pair[0];
    pair[0] = walk->code.id;
}

static void forget_codes(struct snapshotter *self)
{
    for (size_t i = 0; i < KNOWN_CODE_PAIRS; i++)
        self->known_codes[i][0] = self->known_codes[i][1] = 0;
    self->lost_samples = self->buffer->lost_samples;
}

void snapshotter_init(struct snapshotter *self, struct sample_buffer *buffer, pid_t tid)
{
    self->buffer = buffer;
    self->python_version = 0;
    self->has_been_deep = false;
    self->walk.process.runtime = 0;
    self->walk.hint = (struct python_hint){0};
    self->walk.registers.thread_pointer = (uintptr_t)pthread_self();
    reader_init(&self->reader, tid);
    forget_codes(self);
}

static uint64_t python_depth(struct snapshotter *self)
{
    const struct python_layout *layout = &self->walk.process.layout;
    uint64_t state = self->walk.hint.state;
    int32_t counts[2] = {0};
    if (!self->has_been_deep || !state ||
        !reader_copy(&self->reader, counts, state + layout->thread_recursion, sizeof counts))
        return 0;
    return python_depth_of(layout, counts);
}

/* A range may be a guess, and reach past either end of the stack. What is not there reads as 0. */
static void copy_range(const struct reader *reader, uint8_t *to, struct stack_range range)
{
    for (size_t done = 0; done < range.size;) {
        done += reader_copy(reader, to + done, range.start + done, range.size - done);
        size_t hole_end = done + TARGET_PAGE_SIZE - (range.start + done) % TARGET_PAGE_SIZE;
        for (; done < range.size && done < hole_end; done++)
            to[done] = 0;
    }
}

static void find_stacks(const struct snapshotter *self, const struct registers *registers,
                        struct stack_range ranges[2])
{
    stack_ranges(registers->value[REGISTER_SP], self->walk.registers.thread_pointer,
                 session.main_stack_top, self->reader.tid == session.pid, ranges);
}

struct forecast snapshot_foresee(struct snapshotter *self, const struct registers *registers,
                                 uint64_t period_ns)
{
    struct stack_range ranges[2];
    find_stacks(self, registers, ranges);
    return budget_forecast(ranges[0].size + ranges[1].size, python_depth(self),
                           period_ns / COST_FACTOR);
}

static void walk_python(struct snapshotter *self, uint64_t stack_size)
{
    struct python_walk *walk = &self->walk;
    walk->notes = (struct python_notes){0};
    session_read_python(&walk->process, &self->python_version);
    if (!walk->process.runtime)
        return;
    python_walk(walk);
    walk_deliver(walk);
    self->has_been_deep |=
        budget_stride(stack_size, walk->steps, session.control->period_ns / COST_FACTOR) > 1;
}

void snapshot_take(struct snapshotter *self, const struct registers *registers)
{
    struct stack_range ranges[2];
    uint64_t now_ns = kernel_clock(CLOCK_MONOTONIC);
    find_stacks(self, registers, ranges);
    bytes_copy(self->walk.registers.value, registers->value, sizeof registers->value);
    self->walk.registers.known = registers->known;
    /* The codes that went with a lost sample have not arrived. */
    if (self->lost_samples != self->buffer->lost_samples)
        forget_codes(self);

    uint64_t stack_size = ranges[0].size + ranges[1].size;
    const uint8_t *stack = reader_begin(&self->reader, ranges[0]);
    walk_python(self, stack_size);
    struct snapshot_record *record =
        buffer_add(self->buffer, RECORD_SNAPSHOT, sizeof *record + stack_size);
    if (!record)
        return;
    record->time_ns = now_ns;
    bytes_copy(&record->registers, &self->walk.registers, sizeof *registers);
    bytes_copy(record->stacks, ranges, sizeof ranges);
    record->notes = self->walk.notes;
    uint8_t *bytes = (uint8_t *)(record + 1);
    if (stack)
        bytes_copy(bytes, stack, ranges[0].size);
    else
        copy_range(&self->reader, bytes, ranges[0]);
    copy_range(&self->reader, bytes + ranges[0].size, ranges[1]);
}
