#include "inject/channel.h"

#include <string.h>

static void beat_if_answering(void *context)
{
    struct trace_channel *channel = context;
    if (__atomic_load_n(&channel->is_answering, __ATOMIC_RELAXED))
        trace_channel_beat(channel);
}

struct error *trace_channel_init(struct trace_channel *channel,
                                 const struct trace_settings *settings)
{
    *channel = (struct trace_channel){0};
    struct shared_file *file = &channel->file;
    TRY(shared_file_init(
        file, (struct shared_layout){TRACE_CONTROL_SIZE, TRACE_RING_SIZE, TRACE_SLOT_COUNT}));
    struct trace_control *control = channel->control = file->control;
    control->magic = TRACE_MAGIC;
    control->window = TRACE_RING_SIZE;
    control->settings = *settings;
    for (uint32_t i = file->layout.part_count; i < TRACE_SLOT_COUNT; i++)
        control->slots[i].state = SLOT_CLAIMED;
    file->life = &control->reader;
    file->doorbell = &control->doorbell;
    file->on_beat = beat_if_answering;
    file->context = channel;
    return NULL;
}

void trace_channel_release(struct trace_channel *channel, uint32_t slot, uint64_t tail)
{
    struct trace_slot *shared = &channel->control->slots[slot];
    __atomic_store_n(&shared->tail, tail, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&shared->wants_room, 0, __ATOMIC_SEQ_CST))
        shared_file_wake(&shared->wants_room);
}

void trace_channel_reply(struct trace_channel *channel, uint32_t slot, uint32_t serial,
                         const void *reply, size_t size)
{
    struct trace_slot *shared = &channel->control->slots[slot];
    uint32_t expected = request_word(serial, REQUEST_ASKED);
    if (!__atomic_compare_exchange_n(&shared->request, &expected,
                                     request_word(serial, REQUEST_ANSWERING), false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    size = size <= TRACE_RING_SIZE ? size : 0;
    if (size)
        memcpy(channel->file.parts[slot], reply, size);
    shared->reply_size = (uint32_t)size;
    __atomic_store_n(&shared->request, request_word(serial, REQUEST_ANSWERED), __ATOMIC_RELEASE);
    shared_file_wake(&shared->request);
}
