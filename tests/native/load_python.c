/* Usage: load_python LIBPYTHON ARGUMENT... Loads the interpreter as a server loads a plug-in. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    int (*python_main)(int, char **) =
        dlsym(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
    return python_main(argc - 1, argv + 1);
}
