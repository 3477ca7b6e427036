/* An extension whose `scale` forgets to free its scratch space. */
#include <Python.h>

static PyObject *scale(PyObject *self, PyObject *number)
{
    (void)self;
    volatile long *scratch = malloc(8000);
    if (!scratch)
        return PyErr_NoMemory();
    scratch[0] = 2 * PyLong_AsLong(number);
    return PyLong_FromLong(scratch[0]); /* NOLINT(clang-analyzer-unix.Malloc): the leak */
}

static PyMethodDef methods[] = {{"scale", scale, METH_O, NULL}, {0}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "leaky", .m_methods = methods};

PyMODINIT_FUNC PyInit_leaky(void)
{
    return PyModule_Create(&module);
}
