#include "analysis/totals/census.h"

#include "base/cleanup.h"

static void tally_add(struct tally *tally, const struct capture_sample *sample)
{
    tally->samples[sample->state]++;
    tally->time_ns[sample->state] += sample->weight_ns;
}

/* False at damage. */
static bool add_values(struct census *census, const struct capture *capture)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    census->measures = xcalloc(capture->measures.size, sizeof *census->measures);
    for (struct capture_value value;
         capture->measures.size > 1 && capture_next_value(&events, &value);) {
        struct measure_tally *tally = &census->measures[value.measure];
        tally->values++;
        tally->amount = capture->measures.data[value.measure].kind == MEASURE_AMOUNT
                            ? tally->amount + value.amount
                            : MAX(tally->amount, value.amount);
    }
    return !events.damaged;
}

void census_init(struct census *census, const struct capture *capture)
{
    *census = (struct census){.threads = xcalloc(capture->threads.size, sizeof *census->threads)};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        tally_add(&census->all, &sample);
        tally_add(&census->threads[sample.thread], &sample);
        census->inferred += (sample.flags & SAMPLE_INFERRED) != 0;
    }
    census->complete = add_values(census, capture) && capture->complete && !events.damaged;
}

void census_deinit(struct census *census)
{
    free(census->threads);
    free(census->measures);
    *census = (struct census){0};
}

uint64_t tally_samples(const struct tally *tally)
{
    uint64_t count = 0;
    for (int state = 0; state < STATE_COUNT; state++)
        count += tally->samples[state];
    return count;
}
