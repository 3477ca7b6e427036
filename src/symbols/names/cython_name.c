#include "symbols/names/cython_name.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "symbols/names/punycode.h"

#define DIGITS "0123456789"
#define WRAPPER_PREFIX "__pyx_pw_"
#define UNICODE_PREFIX "__pyx_U"
#define LAMBDA_PREFIX "__pyx_lambda_funcdef_"
#define GENERATOR_PREFIX "__pyx_gb_"
#define MEMORYVIEW_SCOPE "15View_dot_MemoryView_" /* its length counts a dot as one character */

/* A name is PREFIX, then scopes as LENGTH NAME _, perhaps a serial number, and the last part. */
struct form {
    const char *prefix;
    unsigned wrapping;
    bool numbered;
    const char *suffix;
};

static const struct form forms[] = {
    {WRAPPER_PREFIX, 2, true, ""},
    {"__pyx_pf_", 1, true, ""},
    {"__pyx_f_", 0, false, ""},
    {GENERATOR_PREFIX, 0, true, ""},
    {LAMBDA_PREFIX, 1, false, ""},
    {"__pyx_getprop_", 3, false, ".__get__"},
    {"__pyx_setprop_", 3, false, ".__set__"},
    {"__pyx_tp_new_", 3, false, ".__new__"},
    {"__pyx_tp_new__initialisation_", 2, false, ".__new__"},
    {"__pyx_tp_new_vectorcall_", 3, false, ".__new__"},
    {"__pyx_tp_dealloc_", 3, false, ".__dealloc__"},
    {"__pyx_tp_traverse_", 3, false, ".__traverse__"},
    {"__pyx_tp_clear_", 3, false, ".__clear__"},
};

void cython_names_init(struct cython_names *names, const char *path,
                       const struct symbol_table *symbols)
{
    const char *base = path_base(path);
    *names = (struct cython_names){.module = xasprintf("%.*s", (int)strcspn(base, "."), base)};
    vector_for_each(symbol, &symbols->symbols) {
        if (*symbol->name != '_') /* most symbols, which need not be measured */
            continue;
        struct str name = symbol_plain_name(symbol->name);
        if (starts_with(name.data, "_ZL")) { /* a static function, compiled as C++ */
            char *start;
            unsigned long size = strtoul(name.data + 3, &start, 10);
            name = (struct str){start, strnlen(start, size)};
        }
        if (starts_with(name.data, "__pyx_"))
            vector_push(&names->symbols, xasprintf("%.*s", (int)name.size, name.data));
    }
}

void cython_names_deinit(struct cython_names *names)
{
    vector_for_each(symbol, &names->symbols)
        free(*symbol);
    vector_deinit(&names->symbols);
    free(names->module);
}

static const char *skip_digits(const char *text)
{
    return text + strspn(text, DIGITS);
}

/* A specialisation of a fused function has a prefix such as __pyx_fuse_0_1. */
static const char *skip_fused(const char *text)
{
    if (!starts_with(text, "__pyx_fuse_"))
        return text;
    text = skip_digits(text + strlen("__pyx_fuse_"));
    while (text[0] == '_' && isdigit((unsigned char)text[1]))
        text = skip_digits(text + 1);
    return text;
}

/* `scopes` gets what follows the prefix. */
static const struct form *find_form(const char *symbol, const char **scopes)
{
    symbol = skip_fused(symbol);
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        if (!starts_with(symbol, forms[i].prefix))
            continue;
        *scopes = symbol + strlen(forms[i].prefix);
        if (isdigit((unsigned char)**scopes))
            return &forms[i];
    }
    return NULL;
}

/* If `text` could start with a scope, gives its name and returns what follows. Or else NULL. */
static const char *read_scope(const char *text, struct str *scope)
{
    char *start;
    if (!isdigit((unsigned char)*text))
        return NULL;
    if (starts_with(text, MEMORYVIEW_SCOPE)) {
        *scope = str_from("View.MemoryView");
        return text + strlen(MEMORYVIEW_SCOPE);
    }
    size_t size = strtoul(text, &start, 10);
    if (!size || size >= strlen(start) || start[size] != '_' || !start[size + 1])
        return NULL;
    *scope = (struct str){start, size};
    return start + size + 1;
}

/* Where the packages and the module end. */
static const char *skip_module(const struct cython_names *names, const char *scopes)
{
    struct str scope;
    for (const char *rest = scopes; (rest = read_scope(rest, &scope));) {
        if (str_equal(scope, str_from(names->module)))
            return rest;
    }
    return read_scope(scopes, &scope);
}

/* Whether the scopes `outer` hold a function or a type called `name`. */
static bool is_defined(const struct cython_names *names, struct str outer, struct str name)
{
    vector_for_each(symbol, &names->symbols) {
        const char *scopes;
        if (find_form(*symbol, &scopes) && strncmp(scopes, outer.data, outer.size) == 0 &&
            str_equal(str_from(skip_digits(scopes + outer.size)), name))
            return true;
    }
    return false;
}

/* The first def of a class or function has a wrapper with the serial number 1. */
static bool has_first_def(const struct cython_names *names, struct str outer, struct str scope)
{
    auto_free char *start = xasprintf(WRAPPER_PREFIX "%.*s%zu%.*s_1", (int)outer.size, outer.data,
                                      scope.size, (int)scope.size, scope.data);
    vector_for_each(symbol, &names->symbols) {
        const char *name = starts_with(*symbol, start) ? *symbol + strlen(start) : "";
        /* One letter after the 1 is more likely the end of a name such as solve_1d. */
        if (name[0] && name[1] && !isdigit((unsigned char)name[0]))
            return true;
    }
    return false;
}

static bool is_scope(const struct cython_names *names, struct str outer, struct str scope,
                     const char *rest)
{
    /* A Python class or an inlined function has no symbol, so go by how such names look too. */
    const char *inner = skip_digits(rest);
    return isupper((unsigned char)scope.data[strspn(scope.data, "_")]) ||
           (starts_with(inner, "__") && ends_with(inner, "__")) || starts_with(inner, "genexpr") ||
           is_defined(names, outer, scope) || has_first_def(names, outer, scope);
}

/* Appends each scope and a dot to `name`, and returns the rest. */
static const char *put_scopes(const struct cython_names *names, const struct form *form,
                              const char *scopes, struct buffer *name)
{
    const char *module_end = skip_module(names, scopes), *position = scopes;
    struct str scope;
    for (const char *rest; (rest = read_scope(position, &scope)); position = rest) {
        struct str outer = {scopes, (size_t)(position - scopes)};
        bool certain =
            !form->numbered || rest <= module_end || (strcmp(form->prefix, GENERATOR_PREFIX) == 0);
        if (!certain && !is_scope(names, outer, scope, rest))
            break;
        buffer_printf(name, "%.*s.", (int)scope.size, scope.data);
    }
    return position;
}

/* A generator's body is numbered right after its def's wrapper. An expression has none. */
static const char *generator_name(const struct cython_names *names, const char *scopes,
                                  const char *last)
{
    auto_free char *start = xasprintf(WRAPPER_PREFIX "%.*s%lu", (int)(last - scopes), scopes,
                                      strtoul(last, NULL, 10) - 1);
    vector_for_each(symbol, &names->symbols) {
        const char *wrapper = skip_fused(*symbol);
        if (!starts_with(wrapper, start))
            continue;
        const char *name = wrapper + strlen(start), *rest;
        struct str scope;
        /* The number may instead be the length of a scope's name. */
        rest = read_scope(wrapper + strlen(WRAPPER_PREFIX) + (last - scopes), &scope);
        if (!isdigit((unsigned char)*name) && !(rest && isdigit((unsigned char)*rest)))
            return name;
    }
    return "genexpr";
}

/* A lambda's body may bear only a number, unique in the module. Its wrapper has the scopes. */
static const char *lambda_wrapper(const struct cython_names *names, const char *lambda)
{
    vector_for_each(symbol, &names->symbols) {
        if (starts_with(*symbol, WRAPPER_PREFIX) && ends_with(*symbol, lambda))
            return *symbol;
    }
    return NULL;
}

/* The last part may itself be a generated name, as for a lambda or a fused function in Cython 3. */
static const char *plain_last_part(const struct cython_names *names, const char *last)
{
    last = skip_fused(last);
    if (starts_with(last, LAMBDA_PREFIX "lambda"))
        return last + strlen(LAMBDA_PREFIX);
    const char *scopes;
    const struct form *form = find_form(last, &scopes);
    cleanup(buffer_deinit) struct buffer ignored = {0};
    return form ? put_scopes(names, form, scopes, &ignored) : last;
}

/* A name that is not ASCII is punycode as a whole, with a U in its prefix and _ as the delimiter.
 */
static const char *decode_unicode(const char *symbol, struct buffer *decoded)
{
    if (!starts_with(symbol, UNICODE_PREFIX))
        return symbol;
    const char *rest = symbol + strlen(UNICODE_PREFIX), *delimiter = strrchr(rest, '_');
    auto_free char *basic = xasprintf("__pyx_%.*s", delimiter ? (int)(delimiter - rest) : 0, rest);
    bool is_valid = delimiter && punycode_decode(str_from(basic), delimiter + 1, decoded);
    return is_valid ? buffer_str(decoded).data : symbol;
}

bool cython_demangle(const struct cython_names *names, const char *symbol, struct buffer *name,
                     unsigned *wrapping)
{
    if (!starts_with(symbol, "__pyx_"))
        return false;
    cleanup(buffer_deinit) struct buffer decoded = {0};
    symbol = decode_unicode(symbol, &decoded);
    name->size = 0;
    *wrapping = 0;
    if (starts_with(symbol, "__pyx_pymod_exec_")) {
        buffer_printf(name, "%s.<module>", symbol + strlen("__pyx_pymod_exec_"));
        return true;
    }
    bool is_lambda = starts_with(symbol, LAMBDA_PREFIX "lambda");
    if (is_lambda)
        symbol = lambda_wrapper(names, symbol + strlen(LAMBDA_PREFIX));

    /* The methods of memoryviews have their type's prefix in front. */
    const char *scopes, *inner = symbol ? strstr(symbol, "__pyx_pf_" MEMORYVIEW_SCOPE) : NULL;
    const struct form *form = symbol ? find_form(inner ? inner : symbol, &scopes) : NULL;
    if (!form)
        return false;
    const char *last = put_scopes(names, form, scopes, name);
    if (!name->size)
        return false;
    if (strcmp(form->prefix, GENERATOR_PREFIX) == 0)
        last = generator_name(names, scopes, last);
    else if (form->numbered)
        last = skip_digits(last);
    buffer_printf(name, "%s%s", plain_last_part(names, last), form->suffix);
    *wrapping = is_lambda ? 1 : form->wrapping;
    return true;
}
