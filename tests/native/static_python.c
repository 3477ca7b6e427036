/* Usage: static_python CODE. Runs that in the CPython that is linked into this file. */
#include <Python.h>

int main(int argc, char **argv)
{
    (void)argc;
    Py_Initialize();
    return PyRun_SimpleString(argv[1]) || Py_FinalizeEx();
}
