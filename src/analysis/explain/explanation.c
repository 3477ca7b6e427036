#include "analysis/explain/explanation.h"

#include "analysis/explain/memory_findings.h"
#include "analysis/topics/deadlock.h"
#include "base/clock.h"
#include "base/text/text.h"

/* What a cause is a share of. */
enum whole {
    OF_CPU,
    OF_RUNNABLE,
    OF_ACTIVE,
};

/* A cause is a finding from `least_percent` of its whole and `least_ms`. */
static const struct rule {
    const char *kind;
    enum whole whole;
    unsigned least_percent, least_ms;
    const char *what, *next, *flags;
    const char *in_a_line; /* if a line's row should name it */
} rules[CAUSE_COUNT] = {
    [CAUSE_EXIT] = {"exit", OF_CPU, 15, 100, "is the interpreter's exit, which frees every object",
                    .next = "flush your files and end with os._exit(0)"},
    [CAUSE_JIT] =
        {"jit", OF_CPU, 15, 100, "is JIT compilation",
         "cache the compiled code, as with Numba's cache=True, or keep the process running",
         .in_a_line = "JIT compilation"},
    [CAUSE_IMPORT] = {"imports", OF_CPU, 25, 200, "is importing modules",
                      "import what is seldom used inside the function that needs it",
                      .flags = "--imports"},
    [CAUSE_GC] = {"gc", OF_CPU, 10, 50, "is garbage collection",
                  "keep fewer small objects alive, or call gc.freeze() or raise gc.set_threshold()",
                  "--gc", "GC"},
    [CAUSE_SPINNING] =
        {"spinning", OF_CPU, 15, 100, "is threads that spin while they wait",
         "set OMP_NUM_THREADS and OPENBLAS_NUM_THREADS lower, or OMP_WAIT_POLICY=passive",
         .in_a_line = "spinning"},
    [CAUSE_PAGE_FAULT] = {"page_faults", OF_CPU, 15, 100, "is first touch of new memory",
                          "reuse buffers, as with out=, and make fewer large temporary copies",
                          .in_a_line = "page faults"},
    [CAUSE_NO_CPU] = {"too_few_cpus", OF_RUNNABLE, 40, 500, "went to waiting for a CPU",
                      .next = "use fewer threads, or check the machine's load and the CPU limit"},
    [CAUSE_GIL] = {"gil", OF_ACTIVE, 15, 100, "went to waiting for the GIL",
                   "move the work to processes, or to code that releases the GIL",
                   .flags = "--gil"},
    [CAUSE_WORLD_STOPPED] = {"stop_the_world", OF_ACTIVE, 15, 100, "went to stop-the-world pauses",
                             "collect garbage less often, with gc.freeze() or gc.set_threshold()",
                             .flags = "--gil"},
    [CAUSE_LOCK] = {"locks", OF_ACTIVE, 20, 100, "went to waiting for locks",
                    "hold the lock for less time, or split it", .flags = "--locks"},
    [CAUSE_PEER] = {"slow_peer", OF_ACTIVE, 25, 100,
                    "went to waiting for the other end of a socket",
                    "send fewer requests or overlap them, or profile the peer", .flags = "--waits"},
};

enum {
    LINE_CAUSE_PERCENT = 25,
    LINE_CAUSE_SAMPLES = 10, /* fewer would make the share a matter of chance */
};

static void find_cause(struct explanation *explanation, enum cause cause)
{
    static const char *const whole_names[] = {
        [OF_CPU] = "the CPU time",
        [OF_RUNNABLE] = "the time that threads could run",
        [OF_ACTIVE] = "the active time",
    };
    const struct causes *causes = &explanation->causes;
    const struct view *view = &explanation->profile->view;
    const struct rule *rule = &rules[cause];
    const struct cause_time *time = &causes->times[cause];
    uint64_t runnable_ns = causes->cpu_ns + causes->times[CAUSE_NO_CPU].ns;
    const uint64_t wholes[] = {causes->cpu_ns, runnable_ns, causes->active_ns};
    double share = percent(time->ns, wholes[rule->whole]);
    if (share < rule->least_percent || time->ns < rule->least_ms * NS_PER_MS)
        return;
    /* A reader in the background does not hold up a program that is busy all the time. */
    if (cause == CAUSE_PEER && percent(runnable_ns, causes->elapsed_ns) > 100 - rule->least_percent)
        return;
    /* Nor does a busy machine hold up one that mostly waits for something else. */
    if (cause == CAUSE_NO_CPU && time->ns < causes->elapsed_ns / 4)
        return;

    struct buffer text = {0};
    buffer_printf(&text, "%.0f%% of %s %s", share, whole_names[rule->whole], rule->what);
    site_id site = (site_id)map_largest(&time->by_site).key;
    if (site) {
        double part = percent(cause_time_at(time, view, site), time->ns);
        if (part > 50)
            text_put(&text, ", mostly at ");
        else
            buffer_printf(&text, ", %.0f%% of it at ", part);
        site_put_location(&view->sites, site, &text);
    }
    struct map_entry most = map_largest(&time->by_subject);
    string_id subject = (string_id)most.key;
    if (subject)
        buffer_printf(&text, "; %.0f%% of it was on %s", percent(most.value, time->ns),
                      capture_string(view->capture, subject).data);
    const char *next = rule->next;
    if (cause == CAUSE_LOCK && ends_in_deadlock(view)) {
        text_put(&text, "; some threads are in a deadlock, each waiting for the next");
        next = "take the locks in one order everywhere";
    }
    vector_push(&explanation->findings,
                (struct finding){rule->kind, share / 100, site, (char *)buffer_str(&text).data,
                                 next, rule->flags, subject});
}

static void find_causes_of_time(struct explanation *explanation)
{
    if (explanation->profile->view.measure.source == SOURCE_VALUES)
        return;
    causes_init(&explanation->causes, &explanation->profile->view);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        find_cause(explanation, cause);
}

static void find_uses_of_memory(struct explanation *explanation)
{
    memory_findings_add(&explanation->profile->view, &explanation->findings);
}

static finder *const finders[] = {
    find_causes_of_time,
    find_uses_of_memory,
};

DEFINE_ORDER(compare_findings, struct finding,
             COMPARE(b->share, a->share) ?: strcmp(a->kind, b->kind))

void explanation_init(struct explanation *explanation, struct profile *profile)
{
    *explanation = (struct explanation){.profile = profile};
    explained_lines_init(&explanation->lines, profile);
    for (size_t i = 0; i < ARRAY_SIZE(finders); i++)
        finders[i](explanation);
    vector_sort(&explanation->findings, compare_findings);
}

void explanation_deinit(struct explanation *explanation)
{
    explained_lines_deinit(&explanation->lines);
    causes_deinit(&explanation->causes);
    vector_for_each(finding, &explanation->findings)
        free(finding->text);
    vector_deinit(&explanation->findings);
}

const char *explanation_line_cause(const struct explanation *explanation,
                                   const struct explained_line *line, double *share)
{
    const struct view *view = &explanation->profile->view;
    if (view->measure.source != SOURCE_SAMPLES || view->options->mode == MODE_GIL)
        return NULL;
    const char *name = NULL;
    uint64_t most_ns =
        MAX(line->amount / (100 / LINE_CAUSE_PERCENT), LINE_CAUSE_SAMPLES * view->measure.period);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        uint64_t ns = cause_time_at(&explanation->causes.times[cause], view, line->site);
        if (rules[cause].in_a_line && ns >= most_ns) {
            most_ns = ns;
            name = rules[cause].in_a_line;
        }
    }
    *share = percent(most_ns, line->amount) / 100;
    return name;
}
