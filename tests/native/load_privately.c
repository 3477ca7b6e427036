/* Usage: load_privately LIBRARY CODE. Runs that in a library whose symbols nobody else can see. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    (void)argc;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    void (*initialize)(void) = dlsym(library, "Py_Initialize");
    int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
    initialize();
    return run(argv[2]);
}
