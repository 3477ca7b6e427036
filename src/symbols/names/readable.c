#include "symbols/names/readable.h"

#include "base/text/text.h"

/* mypyc writes a dot as three underscores, and three underscores as ___3_. */
static bool from_mypyc(const char *symbol, struct buffer *name, bool *is_wrapper)
{
    *is_wrapper = starts_with(symbol, "CPyPy_");
    if (!*is_wrapper && !starts_with(symbol, "CPyDef_"))
        return false;
    const char *start = strchr(symbol, '_') + 1;
    for (const char *at = start; *at;) {
        bool is_escape = starts_with(at, "___3_");
        if (is_escape || (at > start && starts_with(at, "___") && at[3])) {
            text_put(name, is_escape ? "___" : ".");
            at += is_escape ? 5 : 3;
            start = at;
        } else {
            buffer_put(name, at++, 1);
        }
    }
    return name->size;
}

/* gfortran has __module_MOD_procedure, and flang _QMmodulePprocedure. Both names are lower case. */
static bool from_fortran(const char *symbol, struct buffer *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
    bool is_flang = starts_with(symbol, "_QM");
    if (!is_flang && !starts_with(symbol, "__"))
        return false;
    const char *module = symbol + (is_flang ? 3 : 2), *joint = is_flang ? "P" : "_MOD_";
    const char *end = strstr(module, joint);
    if (!end || end == module || module + strspn(module, letters) < end)
        return false;
    buffer_printf(name, "%.*s::%s", (int)(end - module), module, end + strlen(joint));
    return true;
}

/* A body has its function's name, as gcc's has. Before clang 17 it has none. */
static bool from_openmp(const char *symbol, struct buffer *name)
{
    const char *suffix = strstr(symbol, ".omp_outlined") ?: strstr(symbol, ".extracted");
    if (suffix == symbol)
        text_put(name, "[OpenMP region]");
    else if (suffix)
        buffer_put(name, symbol, (size_t)(suffix - symbol));
    return suffix;
}

/* Its name holds only an address, which differs in each run. */
static bool from_numba(const char *symbol, struct buffer *name, bool *is_wrapper)
{
    if (!strstr(symbol, "__numba_parfor_gufunc_"))
        return false;
    *is_wrapper = starts_with(symbol, "__gufunc__.");
    text_put(name, "[parallel loop]");
    return true;
}

bool readable_name(const char *symbol, struct buffer *name, bool *is_wrapper)
{
    name->size = 0;
    return from_mypyc(symbol, name, is_wrapper) || from_fortran(symbol, name) ||
           from_openmp(symbol, name) || from_numba(symbol, name, is_wrapper);
}
