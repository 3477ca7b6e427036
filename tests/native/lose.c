/* An extension whose one function forgets a Py_DECREF. */
#include <Python.h>

static PyObject *lose(PyObject *module, PyObject *object)
{
    (void)module;
    Py_INCREF(object);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"lose", lose, METH_O, NULL}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "lose", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit_lose(void);

PyMODINIT_FUNC PyInit_lose(void)
{
    return PyModule_Create(&definition);
}
