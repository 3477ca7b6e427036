#include "sample/cpu_account.h"

#include "base/clock.h"

enum {
    /* The samples may differ from the clock by a period, and by this part of their sum. */
    SLACK_SHARE = 64,
    SLACK_LIMIT_PERIODS = 8,
    SHORT_PERIODS = 4, /* a thread that runs for less may well get no sample */
    /* That this much passes with no sample of a short thread is no longer chance. */
    DEBT_LIMIT_PERIODS = 12,
    BRIEF_LIFE_NS = 50 * NS_PER_MS,
};

struct cpu_account {
    int64_t balance_ns;             /* on the clock, and in no sample yet */
    uint64_t billed_ns, nominal_ns; /* of its samples since the last rotation */
    /* The sample that fell furthest short of its nominal weight has first claim to what is left. */
    struct capture_sample most_cut;
    uint64_t cut_ns;
    uint64_t borrowed_ns; /* from the debt of short threads, and part of the balance */
    bool has_claims;      /* which take the place of borrowing and of `most_cut` */
    struct tick_claims claims;
};

/* One for the recording. */
struct short_threads {
    struct tracker *tracker;
    uint64_t debt_ns; /* that they ran, and that is in no sample yet */
    /* Samples got this on an estimate of the clock, which stolen time had made too high. */
    uint64_t overpaid_ns;
    uint64_t sampled_ns; /* a small part of this stays owed, for brief threads to borrow */
    struct capture_sample example; /* of the last that had one; or a gap, if `is_gap` */
    bool is_gap;
};

static void pay_debt(struct short_threads *shorts, uint64_t ns)
{
    if (!shorts->example.thread)
        return;
    if (shorts->is_gap)
        capture_add_loss(shorts->tracker->writer, LOSS_RUN_TOO_SHORT, 1);
    write_estimate(shorts->tracker, shorts->example, shorts->example.time_ns, ns);
    shorts->debt_ns -= ns;
}

static void add_debt(struct short_threads *shorts, uint64_t ns)
{
    shorts->debt_ns += ns;
    uint64_t offset_ns = MIN(shorts->debt_ns, shorts->overpaid_ns);
    shorts->debt_ns -= offset_ns;
    shorts->overpaid_ns -= offset_ns;
}

static void finish_short_threads(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)thread, (void)now_ns;
    struct short_threads *shorts = state;
    if (shorts->debt_ns)
        pay_debt(shorts, shorts->debt_ns);
}

static struct short_threads *short_threads_of(struct tracker *tracker)
{
    static const struct slot_type type = {sizeof(struct short_threads),
                                          .finish = finish_short_threads};
    struct short_threads *shorts = registry_slot(tracker->registry, &type);
    shorts->tracker = tracker;
    return shorts;
}

static struct capture_sample gap_sample(struct tracker *tracker, struct thread *thread,
                                        uint64_t now_ns)
{
    return (struct capture_sample){
        .time_ns = now_ns,
        .thread = thread_identify(thread, NULL, now_ns),
        .stack = decoder_unknown_stack(tracker->decoder, LOSS_RUN_TOO_SHORT).stack};
}

/*
 * Were such a thread's samples made to add up to its own clock, a lone sample would weigh more than
 * each of two, and lone samples fall in the middle of a life. So brief threads share one account.
 */
static bool is_brief(const struct cpu_account *account, struct thread *thread, uint64_t now_ns)
{
    return now_ns < thread->since_ns + BRIEF_LIFE_NS &&
           account->billed_ns < SHORT_PERIODS * thread_tracker(thread)->period_ns;
}

static void set_loan(struct cpu_account *account, struct tracker *tracker, uint64_t wanted_ns)
{
    if (wanted_ns == account->borrowed_ns || account->has_claims)
        return;
    struct short_threads *shorts = short_threads_of(tracker);
    uint64_t available_ns = shorts->debt_ns + account->borrowed_ns;
    uint64_t loan_ns = MIN(wanted_ns, available_ns);
    account->balance_ns += (int64_t)loan_ns - (int64_t)account->borrowed_ns;
    account->borrowed_ns = loan_ns;
    shorts->debt_ns = available_ns - loan_ns;
}

static void finish_unsampled(struct tracker *tracker, struct thread *thread, uint64_t ran_ns,
                             uint64_t now_ns)
{
    if (ran_ns >= SHORT_PERIODS * tracker->period_ns) {
        capture_add_loss(tracker->writer, LOSS_RUN_TOO_SHORT, 1);
        write_estimate(tracker, gap_sample(tracker, thread, now_ns), now_ns, ran_ns);
        return;
    }
    struct short_threads *shorts = short_threads_of(tracker);
    add_debt(shorts, ran_ns);
    if (!shorts->example.thread && shorts->debt_ns >= tracker->period_ns) {
        shorts->example = gap_sample(tracker, thread, now_ns);
        shorts->is_gap = true;
    }
    if (shorts->debt_ns >= DEBT_LIMIT_PERIODS * tracker->period_ns && !shorts->is_gap)
        pay_debt(shorts, shorts->debt_ns);
}

static void finish_claims(struct cpu_account *account, struct thread *thread, uint64_t *left_ns,
                          uint64_t now_ns)
{
    struct tracker *tracker = thread_tracker(thread);
    uint64_t gap_ns = tick_claims_finish(&account->claims, thread, account->billed_ns + *left_ns,
                                         now_ns, left_ns, &short_threads_of(tracker)->debt_ns);
    if (!gap_ns)
        return;
    capture_add_loss(tracker->writer, LOSS_RUN_TOO_SHORT, 1);
    write_estimate(tracker, gap_sample(tracker, thread, now_ns), now_ns, gap_ns);
}

static void finish_account(void *state, struct thread *thread, uint64_t now_ns)
{
    struct cpu_account *account = state;
    struct tracker *tracker = thread_tracker(thread);
    bool shares = is_brief(account, thread, now_ns);
    if (!shares)
        set_loan(account, tracker,
                 account->borrowed_ns -
                     MIN(account->borrowed_ns, (uint64_t)MAX(account->balance_ns, 0)));
    uint64_t left_ns = (uint64_t)MAX(account->balance_ns, 0);
    if (account->has_claims || (tracker->mixed_tick_ns && !account->billed_ns))
        finish_claims(account, thread, &left_ns, now_ns);
    bool is_young = account->billed_ns < SLACK_SHARE * tracker->period_ns;
    struct capture_sample like =
        is_young && account->most_cut.thread ? account->most_cut : history_of(thread)->last_running;
    if (!like.thread) {
        finish_unsampled(tracker, thread, left_ns, now_ns);
        return;
    }
    uint64_t own_ns = shares ? MIN(left_ns, account->cut_ns) : left_ns;
    write_estimate(tracker, like, account->billed_ns ? like.time_ns : now_ns, own_ns);
    if (account->balance_ns < 0 && is_young)
        short_threads_of(tracker)->overpaid_ns += (uint64_t)-account->balance_ns;
    /* It had more samples than its time was worth, as others had none. */
    bool is_owed =
        account->billed_ns + own_ns < MIN(account->nominal_ns, SHORT_PERIODS * tracker->period_ns);
    if (!shares && !is_owed)
        return;
    struct short_threads *shorts = short_threads_of(tracker);
    shorts->example = like;
    shorts->is_gap = false;
    add_debt(shorts, left_ns - own_ns);
    shorts->sampled_ns += account->billed_ns;
    uint64_t kept_ns =
        MIN(shorts->sampled_ns / SLACK_SHARE, SLACK_LIMIT_PERIODS * tracker->period_ns);
    pay_debt(shorts, shorts->debt_ns - MIN(shorts->debt_ns, kept_ns));
}

static void rotate_account(void *state, struct thread *thread, struct capture_copy *copy)
{
    (void)thread, (void)copy;
    struct cpu_account *account = state;
    tick_claims_deinit(&account->claims);
    *account = (struct cpu_account){.balance_ns = account->balance_ns,
                                    .claims.missed_ns = account->claims.missed_ns};
}

static void deinit_account(void *state)
{
    tick_claims_deinit(&((struct cpu_account *)state)->claims);
}

static struct cpu_account *account_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct cpu_account), .finish = finish_account,
                                          .rotate = rotate_account, .deinit = deinit_account};
    return thread_slot(thread, &type);
}

void cpu_account_add(struct thread *thread, int64_t ran_ns)
{
    account_of(thread)->balance_ns += ran_ns;
}

void cpu_account_write(struct thread *thread, struct observation *observation, uint64_t nominal_ns,
                       uint64_t reserved_ns)
{
    struct cpu_account *account = account_of(thread);
    struct tracker *tracker = thread_tracker(thread);
    struct capture_sample *sample = &observation->sample;
    uint64_t lacking_ns =
        (uint64_t)MAX((int64_t)(nominal_ns + reserved_ns) - account->balance_ns, 0);
    set_loan(account, tracker,
             is_brief(account, thread, sample->time_ns) ? account->borrowed_ns + lacking_ns : 0);
    int64_t period = (int64_t)tracker->period_ns, due = account->balance_ns - (int64_t)reserved_ns;
    int64_t slack = MIN((int64_t)account->billed_ns / SLACK_SHARE, SLACK_LIMIT_PERIODS * period);
    int64_t weight = MIN(MAX((int64_t)nominal_ns, due - period - slack), due + slack);
    sample->weight_ns = (uint64_t)MAX(weight, 1); /* the capture has no place for a weight of 0 */
    account->balance_ns -= (int64_t)sample->weight_ns;
    account->billed_ns += sample->weight_ns;
    account->nominal_ns += nominal_ns;
    if (!account->has_claims && sample->weight_ns + account->cut_ns < nominal_ns) {
        account->most_cut = *sample;
        account->cut_ns = nominal_ns - sample->weight_ns;
    }
    observation_write(tracker, thread, observation);
}

void cpu_account_write_mixed(struct thread *thread, struct observation *observation,
                             struct mixed_sample mixed)
{
    struct cpu_account *account = account_of(thread);
    struct tracker *tracker = thread_tracker(thread);
    if (!tracker->mixed_tick_ns) {
        cpu_account_write(thread, observation, mixed.nominal_ns, mixed.reserved_ns);
        return;
    }
    account->has_claims = true;
    int64_t spare_ns = account->balance_ns - (int64_t)(mixed.nominal_ns + mixed.reserved_ns);
    uint64_t paid_ns =
        tick_claims_meet(&account->claims, thread, mixed, (uint64_t)MAX(spare_ns, 0));
    account->balance_ns -= (int64_t)paid_ns;
    account->billed_ns += paid_ns;
    cpu_account_write(thread, observation, mixed.nominal_ns,
                      mixed.reserved_ns + account->claims.missed_ns);
    tick_claims_note(&account->claims, thread, mixed, observation);
}
