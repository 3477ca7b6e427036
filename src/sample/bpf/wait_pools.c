#include "sample/bpf/wait_pools.h"

#include "base/clock.h"
#include "capture/copy.h"
#include "sample/bpf/wait_examples.h"

enum {
    RECENT_NS = 100 * NS_PER_MS, /* a CPU sample this old still says where a thread is preempted */
    RECENT_COUNT = 16,           /* of such samples that are kept */
    ACCOUNT_LIMIT = 256,         /* for one thread */
    DEBT_LIMIT = 4096,           /* likewise */
    LONG_WAIT_COUNT = 8,         /* more than fit into the time for which the kernel keeps a pool */
    MERGED_DEBTS = 64,           /* how far back a debt of the same kind is looked for */
    PATIENCE_NS = 1000 * NS_PER_MS, /* for a snapshot of a key, which its next wait will get */
    MEMORY_NS = 1000 * NS_PER_MS,   /* of a place's measured time, after which it is halved */
};

/* One thread's waits with one key and one subject. */
struct account {
    uint64_t key; /* without a class */
    label_set_id subject;
    uint64_t used_ns;
    uint64_t measured_ns[WAIT_CLASSES]; /* with or without a snapshot */
    uint64_t passed_ns[WAIT_CLASSES];   /* its part of the debt that is being passed on */
    struct wait_examples own;           /* if the key has no callers, and the subject is 0 */
};

/* Time that has yet to get a stack. */
struct debt {
    struct pooled_waits waits; /* the key has no class */
    uint64_t since_ns;
    uint64_t ns[WAIT_CLASSES];
};

struct wait_pools {
    VECTOR(struct account) accounts;
    VECTOR(struct debt) debts;
    uint64_t end_ns; /* of the time that is owed */
    struct long_wait {
        uint64_t start_ns, end_ns;
    } long_waits[LONG_WAIT_COUNT];               /* the latest first */
    struct capture_sample running[RECENT_COUNT]; /* the latest CPU samples, as a ring */
    uint64_t running_count;
    uint64_t halved_ns;
    uint64_t unknown_ns; /* will get no stack */
};

static void rotate_pools(void *state, struct thread *thread, struct capture_copy *copy)
{
    struct wait_pools *pools = state;
    for (int i = 0; i < RECENT_COUNT; i++)
        sample_rotate(&pools->running[i], thread, copy);
    vector_for_each(account, &pools->accounts) {
        wait_examples_rotate(&account->own, copy);
        account->subject = copy_labels(copy, account->subject);
    }
    vector_for_each(debt, &pools->debts)
        debt->waits.subject = copy_labels(copy, debt->waits.subject);
}

static void deinit_pools(void *state)
{
    struct wait_pools *pools = state;
    vector_for_each(account, &pools->accounts)
        wait_examples_deinit(&account->own);
    vector_deinit(&pools->accounts);
    vector_deinit(&pools->debts);
}

static struct wait_pools *pools_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct wait_pools), .rotate = rotate_pools,
                                          .deinit = deinit_pools};
    return thread_slot(thread, &type);
}

static uint64_t place_of(uint64_t key)
{
    return key >> WAIT_PLACE_SHIFT;
}

static bool has_callers(uint64_t key)
{
    return place_of(key) && (key & ((UINT64_C(1) << WAIT_PLACE_SHIFT) - 1)) >> WAIT_CLASS_BITS;
}

static unsigned class_of(uint64_t key)
{
    return key % WAIT_CLASSES;
}

static uint64_t sum(const uint64_t ns[WAIT_CLASSES])
{
    uint64_t total = 0;
    for (int i = 0; i < WAIT_CLASSES; i++)
        total += ns[i];
    return total;
}

/* Finds or adds it. In a full table the one that has been idle longest makes room. */
static struct account *get_account(struct thread *thread, uint64_t key, label_set_id subject,
                                   uint64_t now_ns)
{
    struct wait_pools *pools = pools_of(thread);
    struct account *oldest = NULL;
    key -= class_of(key);
    vector_for_each(account, &pools->accounts) {
        if (account->key == key && account->subject == subject) {
            account->used_ns = now_ns;
            return account;
        }
        if (!oldest || account->used_ns < oldest->used_ns)
            oldest = account;
    }
    if (!oldest || pools->accounts.size < ACCOUNT_LIMIT) {
        vector_push(&pools->accounts, (struct account){0});
        oldest = vector_last(&pools->accounts);
    }
    wait_examples_deinit(&oldest->own);
    *oldest = (struct account){key, subject, .used_ns = now_ns};
    return oldest;
}

void wait_pools_add_example(struct thread *thread, uint64_t key, bool has_subject,
                            const struct capture_sample *wait, uint64_t length_ns)
{
    if (!place_of(key) || wait_key_is_ready(key) != !!(wait->flags & SAMPLE_READY))
        return; /* the switch that began it was missed */
    struct capture_sample example = *wait;
    example.labels = has_subject ? 0 : wait->labels;
    uint64_t now_ns = wait->time_ns;
    get_account(thread, key, has_subject ? wait->labels : 0, now_ns)->measured_ns[class_of(key)] +=
        length_ns;
    wait_examples_add(has_callers(key)
                          ? wait_examples_get(thread->process, key - class_of(key), now_ns)
                          : &get_account(thread, key, 0, now_ns)->own,
                      &example, class_of(key));
}

static struct debt *get_debt(struct thread *thread, struct pooled_waits waits, uint64_t now_ns)
{
    struct wait_pools *pools = pools_of(thread);
    waits.key -= class_of(waits.key);
    for (size_t back = 1; back <= MIN(pools->debts.size, MERGED_DEBTS); back++) {
        struct debt *debt = &pools->debts.data[pools->debts.size - back];
        if (debt->waits.key == waits.key && debt->waits.subject == waits.subject &&
            debt->waits.span_ns == waits.span_ns)
            return debt;
    }
    if (pools->debts.size >= DEBT_LIMIT)
        wait_pools_close(thread, now_ns);
    vector_push(&pools->debts, (struct debt){waits, .since_ns = now_ns});
    return vector_last(&pools->debts);
}

void wait_pools_add_time(struct thread *thread, struct pooled_waits waits, uint64_t ns,
                         uint64_t end_ns)
{
    struct wait_pools *pools = pools_of(thread);
    get_account(thread, waits.key, waits.subject, end_ns)->measured_ns[class_of(waits.key)] += ns;
    get_debt(thread, waits, end_ns)->ns[class_of(waits.key)] += ns;
    pools->end_ns = MAX(pools->end_ns, end_ns);
}

void wait_pools_add_long_wait(struct thread *thread, uint64_t start_ns, uint64_t end_ns)
{
    struct long_wait *waits = pools_of(thread)->long_waits;
    memmove(waits + 1, waits, (LONG_WAIT_COUNT - 1) * sizeof *waits);
    waits[0] = (struct long_wait){start_ns, end_ns};
}

void wait_pools_add_running(struct thread *thread, const struct capture_sample *sample)
{
    struct wait_pools *pools = pools_of(thread);
    pools->running[pools->running_count++ % RECENT_COUNT] = *sample;
}

struct estimate {
    struct capture_sample like;
    uint64_t span_ns;
};

/* Lays estimates end to end, backwards. Brief ones are merged, and one stands for them by lot. */
struct estimates {
    struct thread *thread;
    uint64_t end_ns;
    struct estimate drawn;
    uint64_t drawn_ns; /* of them all */
};

static void write_part(struct estimates *estimates, struct estimate estimate, uint64_t ns)
{
    if (!ns)
        return;
    estimate.like.thread = thread_identify(estimates->thread, NULL, estimates->end_ns);
    write_estimate_in_span(thread_tracker(estimates->thread), estimate.like, estimate.span_ns,
                           estimates->end_ns, ns);
    estimates->end_ns -= ns;
}

/* Fills the room between the thread's long waits. */
static void write_now(struct estimates *estimates, struct estimate estimate, uint64_t ns)
{
    const struct long_wait *wait = pools_of(estimates->thread)->long_waits;
    for (int i = 0; i < LONG_WAIT_COUNT && ns; i++, wait++) {
        if (estimates->end_ns <= wait->start_ns || estimates->end_ns >= wait->end_ns + ns)
            continue;
        uint64_t room_ns = estimates->end_ns - MIN(estimates->end_ns, wait->end_ns);
        write_part(estimates, estimate, room_ns);
        ns -= room_ns;
        estimates->end_ns = wait->start_ns;
    }
    write_part(estimates, estimate, ns);
}

static void write_drawn(struct estimates *estimates)
{
    write_now(estimates, estimates->drawn, estimates->drawn_ns);
    estimates->drawn_ns = 0;
}

static void add_estimate(struct estimates *estimates, const struct debt *debt,
                         struct capture_sample like, uint64_t ns)
{
    uint64_t period_ns = thread_tracker(estimates->thread)->period_ns;
    struct estimate estimate = {like, debt->waits.span_ns};
    if (debt->waits.subject)
        estimate.like.labels = debt->waits.subject;
    if (ns >= period_ns / 2) {
        write_now(estimates, estimate, ns);
    } else if (ns) {
        estimates->drawn_ns += ns;
        if ((uint64_t)lrand48() % estimates->drawn_ns < ns)
            estimates->drawn = estimate;
        if (estimates->drawn_ns >= period_ns / 2)
            write_drawn(estimates);
    }
}

/* Pays `ns` of a debt with the stacks of examples. False if there are none. */
static bool pay(struct estimates *estimates, const struct debt *debt,
                const struct wait_examples *examples, const uint64_t ns[WAIT_CLASSES])
{
    if (!examples || !examples->list.size)
        return false;
    uint64_t shares[WAIT_EXAMPLE_LIMIT];
    wait_examples_divide(examples, ns, shares);
    for (size_t i = 0; i < examples->list.size; i++)
        add_estimate(estimates, debt, examples->list.data[i].sample, shares[i]);
    return true;
}

/* How like a debt the time must be that lays claim to it, from the most alike down. */
enum likeness {
    SAME_SUBJECT_AND_CLASS,
    SAME_SUBJECT,
    SAME_CLASS,
    SAME_PLACE,
    LIKENESS_COUNT,
};

static uint64_t claim_of(const struct debt *debt, const struct account *account,
                         unsigned length_class, enum likeness likeness)
{
    if (likeness <= SAME_SUBJECT && account->subject != debt->waits.subject)
        return 0;
    return likeness == SAME_SUBJECT_AND_CLASS || likeness == SAME_CLASS
               ? account->measured_ns[length_class]
               : sum(account->measured_ns);
}

static void divide_class(const struct debt *debt, unsigned length_class,
                         struct account *const *claimants, size_t count)
{
    uint64_t left_ns = debt->ns[length_class];
    for (enum likeness likeness = 0; left_ns && likeness < LIKENESS_COUNT; likeness++) {
        uint64_t total = 0;
        for (size_t i = 0; i < count; i++)
            total += claim_of(debt, claimants[i], length_class, likeness);
        for (size_t i = 0; i < count && total; i++) {
            uint64_t claim = claim_of(debt, claimants[i], length_class, likeness);
            uint64_t part = (uint64_t)((unsigned __int128)left_ns * claim / total);
            claimants[i]->passed_ns[length_class] = part;
            left_ns -= part;
            total -= claim;
        }
    }
}

/* Hands a debt to the other callers of its place. False if it has none. */
static bool pass_on(struct estimates *estimates, const struct debt *debt)
{
    struct process *process = estimates->thread->process;
    struct account *claimants[ACCOUNT_LIMIT];
    size_t count = 0;
    vector_for_each(account, &pools_of(estimates->thread)->accounts) {
        if (place_of(account->key) == place_of(debt->waits.key) && has_callers(account->key) &&
            sum(account->measured_ns) && wait_examples_find(process, account->key))
            claimants[count++] = account;
    }
    for (unsigned length_class = 0; length_class < WAIT_CLASSES; length_class++)
        divide_class(debt, length_class, claimants, count);
    for (size_t i = 0; i < count; i++) {
        if (sum(claimants[i]->passed_ns))
            pay(estimates, debt, wait_examples_find(process, claimants[i]->key),
                claimants[i]->passed_ns);
        memset(claimants[i]->passed_ns, 0, sizeof claimants[i]->passed_ns);
    }
    return count > 0;
}

static bool pay_with_stacks(struct estimates *estimates, const struct debt *debt, bool is_due)
{
    struct thread *thread = estimates->thread;
    uint64_t key = debt->waits.key;
    if (has_callers(key))
        return pay(estimates, debt, wait_examples_find(thread->process, key), debt->ns) ||
               (is_due && pass_on(estimates, debt));
    return pass_on(estimates, debt) ||
           pay(estimates, debt, &get_account(thread, key, 0, debt->since_ns)->own, debt->ns);
}

/*
 * A debt can be worth dozens of samples, so the recent ones share it. The latest alone may be in
 * code that ran for a moment, such as the thread's exit.
 */
static void pay_with_running(struct estimates *estimates, const struct debt *debt,
                             struct capture_sample latest)
{
    const struct capture_sample *running = pools_of(estimates->thread)->running;
    uint64_t from_ns = latest.time_ns - MIN(latest.time_ns, RECENT_NS), left_ns = sum(debt->ns);
    const struct capture_sample *recent[RECENT_COUNT];
    size_t count = 0;
    for (int i = 0; i < RECENT_COUNT; i++) {
        if (running[i].thread && running[i].time_ns >= from_ns)
            recent[count++] = &running[i];
    }
    for (; count; count--) {
        uint64_t part_ns = left_ns / count;
        add_estimate(estimates, debt, sample_as_ready(*recent[count - 1]), part_ns);
        left_ns -= part_ns;
    }
    add_estimate(estimates, debt, sample_as_ready(latest), left_ns);
}

/* False if the time should wait for a snapshot. */
static bool settle(struct estimates *estimates, const struct debt *debt, bool is_due)
{
    struct thread *thread = estimates->thread;
    const struct history *history = history_of(thread);
    bool has_run = history->last_running.time_ns + RECENT_NS >= history->last_waiting.time_ns;
    struct capture_sample latest = has_run ? history->last_running : history->last_waiting;
    uint64_t key = debt->waits.key;
    if (pay_with_stacks(estimates, debt, is_due))
        return true;
    if (wait_key_is_ready(key) && latest.thread)
        pay_with_running(estimates, debt, latest);
    else if (!is_due && key != WAIT_KEY_UNKNOWN)
        return false;
    else if (!wait_key_is_ready(key))
        pools_of(thread)->unknown_ns += sum(debt->ns);
    return true;
}

/* Debts that began before `due_ns` are settled in any case. */
static bool share(struct thread *thread, uint64_t due_ns, uint64_t now_ns)
{
    struct wait_pools *pools = pools_of(thread);
    struct tracker *tracker = thread_tracker(thread);
    struct estimates estimates = {thread, .end_ns = pools->end_ns};
    size_t kept = 0;
    vector_for_each(debt, &pools->debts) {
        if (!settle(&estimates, debt, debt->since_ns < due_ns))
            pools->debts.data[kept++] = *debt;
    }
    pools->debts.size = kept;
    write_drawn(&estimates);
    if (now_ns >= pools->halved_ns + MEMORY_NS) {
        pools->halved_ns = now_ns;
        vector_for_each(account, &pools->accounts) {
            for (int i = 0; i < WAIT_CLASSES; i++)
                account->measured_ns[i] = (account->measured_ns[i] + 1) / 2;
        }
    }
    if (pools->unknown_ns >= tracker->period_ns) {
        struct estimate unknown = {.like = observe_unknown_wait(tracker, thread, now_ns).sample};
        write_now(&estimates, unknown, pools->unknown_ns);
        pools->unknown_ns = 0;
    }
    return !kept;
}

bool wait_pools_share(struct thread *thread, uint64_t now_ns)
{
    return share(thread, now_ns - MIN(now_ns, PATIENCE_NS), now_ns);
}

void wait_pools_close(struct thread *thread, uint64_t now_ns)
{
    share(thread, UINT64_MAX, now_ns);
}
