/*
 * The interpreter reports the return of a C call only if it reported the call to someone. With the
 * agent it has, so a function given to sys.setprofile would hear of that very call's return, which
 * it does not otherwise. The `profile` module fails on that.
 */
#include "agent/python/setprofile.h"

#include "agent/python/evaluator.h"

static struct method_definition wrapper;
static void *(*original_setprofile)(void *module, void *function);
static profile_function *original_profile; /* the one of `sys`, which calls the program's */
static agent_thread_local bool expects_extra_return;

static int skip_extra_return(void *object, void *frame, int event, void *argument)
{
    bool is_extra = expects_extra_return && event == EVENT_C_RETURN &&
                    type_of(argument) == python.api.builtin_type &&
                    BODY(struct builtin_body, argument)->definition == &wrapper;
    expects_extra_return = false;
    return is_extra ? 0 : original_profile(object, frame, event, argument);
}

static void *setprofile(void *module, void *function)
{
    void *state = python.api.thread_state();
    struct hooks *hooks = hooks_of(state);
    bool had_none = !hooks->profile || evaluator_is_alone(state);
    void *result = original_setprofile(module, function);
    if (result && had_none && hooks->profile_object == function &&
        (!original_profile || original_profile == hooks->profile)) {
        original_profile = hooks->profile;
        hooks->profile = skip_extra_return;
        expects_extra_return = true;
    }
    if (python.layout.minor < 12)
        evaluator_restore_profile(NULL);
    return result;
}

void setprofile_wrap(void)
{
    void *function = python.api.sys_object("setprofile");
    if (!function || type_of(function) != python.api.builtin_type)
        return;
    struct builtin_body *builtin = BODY(struct builtin_body, function);
    if (!original_setprofile) {
        wrapper = *builtin->definition;
        original_setprofile = wrapper.function;
        wrapper.function = setprofile;
    }
    if (builtin->definition->function == (void *)original_setprofile)
        builtin->definition = &wrapper;
}
