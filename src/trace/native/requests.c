#include "trace/native/requests.h"

#include <errno.h>

#include "abi/trace/patch_plan.h"
#include "base/cursor.h"
#include "trace/native/planner.h"
#include "trace/threads.h"

static struct plan_offer offer_plan(struct native_tracer *tracer, struct module *module,
                                    bool is_program)
{
    size_t i = 0;
    while (i < tracer->modules.size && (tracer->modules.data[i]->module != module ||
                                        tracer->modules.data[i]->is_program != is_program))
        i++;
    if (i == tracer->modules.size) {
        struct planned_module *planned = xcalloc(1, sizeof *planned);
        *planned = (struct planned_module){.module = module, .is_program = is_program};
        module->users++; /* it must outlast its mappings */
        vector_push(&tracer->modules, planned);
        plan_module(tracer, planned);
    }
    struct planned_module *planned = tracer->modules.data[i];
    if (!planned->takers++ && planned->counts.patchable)
        capture_set_patches(tracer->session->writer, &planned->counts);
    return (struct plan_offer){(uint32_t)i + 1, (uint32_t)planned->plan.size};
}

static void offer_plans(struct native_tracer *tracer, struct traced_thread *thread,
                        struct str question, struct buffer *answer)
{
    struct plan_query query;
    for (size_t at = 0; at + sizeof query <= question.size; at += sizeof query) {
        memcpy(&query, question.data + at, sizeof query);
        const struct mapping *mapping = at ? address_space_find(&thread->process->space, query.code)
                                           : trace_find_code(tracer->session, thread, query.code);
        struct plan_offer offer = {0};
        if (mapping && mapping->module->file.elf) {
            offer = offer_plan(tracer, mapping->module, query.is_program);
        } else if (query.code && native_rules_have(tracer->rules, RULE_PATCH)) {
            trace_warn(tracer->session,
                       "a module of process %d cannot be read, so it is not patched; if the "
                       "process has changed its user, trace as root",
                       thread->process->pid);
        }
        buffer_put(answer, &offer, sizeof offer);
    }
}

static void note_failure(struct native_tracer *tracer, struct planned_module *planned, int errnum)
{
    const char *name = path_base(planned->module->path);
    if (errnum == EILSEQ) {
        trace_warn(tracer->session,
                   "%s is not traced: its code in memory differs from its file; remove "
                   "breakpoints and uprobes from it",
                   name);
    } else {
        trace_warn(tracer->session, "%s is not traced: %s%s", name, strerror(errnum),
                   errnum == EACCES || errnum == EPERM
                       ? "; a security policy forbids changing code, so build it with -pg"
                       : "");
    }
    if (planned->takers && !--planned->takers && planned->counts.patchable) {
        struct capture_patches none = {planned->counts.module, planned->counts.patchable, 0};
        capture_set_patches(tracer->session->writer, &none);
    }
}

void native_tracer_answer(struct native_tracer *tracer, struct traced_thread *thread,
                          uint32_t request, struct str question, struct buffer *answer)
{
    if (request == ASK_PLANS) {
        offer_plans(tracer, thread, question, answer);
        return;
    }
    struct cursor cursor = cursor_make(question.data, question.size);
    struct planned_module *planned =
        native_tracer_module(tracer, cursor_le(&cursor, sizeof(uint32_t)));
    uint32_t number = (uint32_t)cursor_le(&cursor, sizeof number);
    if (!planned || cursor.failed)
        return;
    if (request == ASK_PLAN_BYTES && number < planned->plan.size)
        buffer_put(answer, planned->plan.data + number,
                   MIN(planned->plan.size - number, TRACE_RING_SIZE));
    else if (request == ASK_PLAN_FAILED)
        note_failure(tracer, planned, (int)number);
}
