/*
 * Usage: linked_frames PLACE [wait]. Runs burn under a Python frame, `compiled`, that it links
 * itself as Nuitka's code does: from main, below `caller`, or around `callee`. With the place
 * `fiber` it links nothing, and `caller` calls `callee` on another stack.
 */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <ucontext.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "burn.h"

static const char *place;
static int waits;

static PyObject *work(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    if (waits) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    burn(0.15);
    _exit(0);
}

static void call_callee(void)
{
    PyObject_CallMethod(PyImport_AddModule("__main__"), "callee", NULL);
}

FRAME void link_frame(void)
{
    PyThreadState *state = PyThreadState_Get();
    PyCodeObject *code = PyCode_NewEmpty("app.py", "compiled", 1);
    PyFrameObject *object = PyFrame_New(state, code, PyDict_New(), NULL);
#if PY_MINOR_VERSION < 11
    state->frame = object;
#else
#if PY_MINOR_VERSION < 13
    _PyInterpreterFrame **current = &state->cframe->current_frame;
#else
    _PyInterpreterFrame **current = &state->current_frame;
#endif
    object->f_frame->previous = *current;
    *current = object->f_frame;
#endif
}

static __attribute__((noinline)) PyObject *body(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    ucontext_t context;
    if (strcmp(place, "fiber") == 0) {
        getcontext(&context);
        context.uc_stack = (stack_t){malloc(1 << 20), .ss_size = 1 << 20};
        makecontext(&context, call_callee, 0);
        setcontext(&context);
    }
    link_frame();
    if (strcmp(place, "around") == 0)
        call_callee();
    return work(module, unused);
}

int main(int argc, char **argv)
{
    static PyMethodDef methods[] = {
        {"body", body, METH_NOARGS, NULL}, {"work", work, METH_NOARGS, NULL}, {0}};
    place = argv[1];
    waits = argc > 2;
    Py_Initialize();
    PyModule_AddFunctions(PyImport_AddModule("__main__"), methods);
    PyRun_SimpleString("def caller(): body()\ndef callee(): work()");
    if (strcmp(place, "below") == 0 || strcmp(place, "fiber") == 0)
        PyRun_SimpleString("caller()");
    return !body(NULL, NULL);
}
