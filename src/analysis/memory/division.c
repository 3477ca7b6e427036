#include "analysis/memory/division.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"

/* An allocator gives a block of this size a mapping of its own, which goes when it is freed. */
#define ALWAYS_RETURNED_SIZE (UINT64_C(32) << 20)

struct division division_of(const struct view *view, process_id process,
                            struct size_reading reading)
{
    const struct capture *capture = view->capture;
    struct view whole = {capture, &(struct view_options){0}, .to_ns = UINT64_MAX};
    uint64_t peak_ns = live_peak_find(&whole, process, reading.time_ns).time_ns;
    struct division division = {.reading = reading};
    uint64_t small_now = 0, small_at_peak = 0;
    cleanup(block_pass_deinit) struct block_pass pass;
    block_pass_init(&pass, capture);
    for (struct block block; block_pass_next(&pass, &block);) {
        if (capture->threads.data[block.value.thread].process != process)
            continue;
        uint64_t small = block.value.size < ALWAYS_RETURNED_SIZE ? block.value.amount : 0;
        small_at_peak += block_is_present(&block, peak_ns) ? small : 0;
        if (block_is_present(&block, reading.time_ns)) {
            small_now += small;
            division.live.amount += block.value.amount;
            division.live.variance += value_variance(capture, &block.value);
        }
    }
    uint64_t room = reading.anonymous + reading.shared;
    division.untouched = division.live.amount - MIN(division.live.amount, room);
    division.live.amount -= division.untouched;
    room -= division.live.amount;
    division.held = MIN(room, small_at_peak - MIN(small_at_peak, small_now));
    division.other = room - division.held;
    return division;
}
