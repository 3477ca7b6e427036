#include "sample/bpf/wait_examples.h"

#include "base/clock.h"
#include "capture/copy.h"

enum {
    KEY_LIMIT = 32768, /* in one process */
    MEMORY = 256,      /* sightings of a class, after which one counts about a third */
};

void wait_examples_deinit(struct wait_examples *examples)
{
    vector_deinit(&examples->list);
}

void wait_examples_rotate(struct wait_examples *examples, struct capture_copy *copy)
{
    vector_for_each(example, &examples->list) {
        example->sample.stack = copy_stack(copy, example->sample.stack);
        example->sample.syscall = copy_string(copy, example->sample.syscall);
        example->sample.labels = copy_labels(copy, example->sample.labels);
    }
}

static float total_seen(const struct wait_example *example)
{
    float total = 0;
    for (int i = 0; i < WAIT_CLASSES; i++)
        total += example->seen[i];
    return total;
}

void wait_examples_add(struct wait_examples *examples, const struct capture_sample *wait,
                       unsigned length_class)
{
    struct wait_example *found = NULL, *rarest = NULL;
    vector_for_each(example, &examples->list) {
        const struct capture_sample *sample = &example->sample;
        example->seen[length_class] *= 1 - 1.0F / MEMORY;
        if (sample->stack == wait->stack && sample->state == wait->state &&
            sample->flags == wait->flags)
            found = example;
        if (!rarest || total_seen(example) < total_seen(rarest))
            rarest = example;
    }
    if (!found && (!rarest || examples->list.size < WAIT_EXAMPLE_LIMIT)) {
        vector_push(&examples->list, (struct wait_example){0});
        rarest = vector_last(&examples->list);
    }
    if (!found)
        *(found = rarest) = (struct wait_example){.sample = *wait};
    if (wait->labels) /* a lock may not be known for one at first */
        found->sample.labels = wait->labels;
    found->seen[length_class]++;
    examples->added_ns = wait->time_ns;
}

static double seen_in_class(const struct wait_examples *examples, int length_class)
{
    double total = 0;
    vector_for_each(example, &examples->list)
        total += length_class >= 0 && length_class < WAIT_CLASSES ? example->seen[length_class] : 0;
    return total;
}

void wait_examples_divide(const struct wait_examples *examples, const uint64_t ns[WAIT_CLASSES],
                          uint64_t shares[WAIT_EXAMPLE_LIMIT])
{
    memset(shares, 0, WAIT_EXAMPLE_LIMIT * sizeof *shares);
    for (int length_class = 0; length_class < WAIT_CLASSES; length_class++) {
        double total = 0;
        int nearest = length_class;
        for (int i = 0; ns[length_class] && total == 0 && i < 2 * WAIT_CLASSES; i++) {
            nearest = i % 2 ? length_class + (i + 1) / 2 : length_class - i / 2;
            total = seen_in_class(examples, nearest);
        }
        for (size_t i = 0; total > 0 && i < examples->list.size; i++)
            shares[i] +=
                (uint64_t)((double)ns[length_class] * examples->list.data[i].seen[nearest] / total);
    }
}

/* Forgets the keys that have had no snapshot since then. */
static void forget_keys(struct map *keys, uint64_t before_ns)
{
    struct map kept = {0};
    map_for_each(entry, keys) {
        struct wait_examples *examples = entry->pointer;
        if (examples->added_ns >= before_ns) {
            map_put_pointer(&kept, entry->key, examples);
        } else {
            wait_examples_deinit(examples);
            free(examples);
        }
    }
    map_deinit(keys);
    *keys = kept;
}

static uint64_t ago(uint64_t now_ns, uint64_t age_ns)
{
    return now_ns - MIN(now_ns, age_ns);
}

static void rotate_keys(void *state, struct thread *thread, struct capture_copy *copy)
{
    (void)thread;
    forget_keys(state, ago(clock_now(), 2 * WAIT_KEY_LIFE_NS));
    map_for_each(entry, (struct map *)state)
        wait_examples_rotate(entry->pointer, copy);
}

static void deinit_keys(void *state)
{
    forget_keys(state, UINT64_MAX);
    map_deinit(state);
}

static struct map *keys_of(struct process *process)
{
    /* A pause does not make the kernel forget which keys have had a snapshot. */
    static const struct slot_type type = {sizeof(struct map), .rotate = rotate_keys,
                                          .deinit = deinit_keys, .is_permanent = true};
    return process_slot(process, &type);
}

struct wait_examples *wait_examples_find(struct process *process, uint64_t key)
{
    return map_get_pointer(keys_of(process), key);
}

struct wait_examples *wait_examples_get(struct process *process, uint64_t key, uint64_t now_ns)
{
    struct map *keys = keys_of(process);
    struct wait_examples *examples = map_get_pointer(keys, key);
    if (examples)
        return examples;
    if (keys->size >= KEY_LIMIT) {
        for (uint64_t age = 2 * WAIT_KEY_LIFE_NS; age && keys->size > KEY_LIMIT / 2; age /= 2)
            forget_keys(keys, ago(now_ns, age));
    }
    examples = xcalloc(1, sizeof *examples);
    map_put_pointer(keys, key, examples);
    return examples;
}
