#include "symbols/names/demangle.h"

#include <setjmp.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "symbols/symbol_table.h"

/* Its header would bring in all of libiberty.h, whose allocators clash with those of base/. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

/* Substitutions let a short symbol expand exponentially. */
enum {
    NAME_SIZE_LIMIT = 8192
};

struct sink {
    struct buffer *name;
    jmp_buf too_long;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref callback, void *sink);

static void collect(const char *text, size_t size, void *opaque)
{
    struct sink *sink = opaque;
    if (sink->name->size + size > NAME_SIZE_LIMIT)
        longjmp(sink->too_long, 1);
    buffer_put(sink->name, text, size);
}

static bool run(demangler *function, const char *symbol, struct buffer *name)
{
    struct sink sink = {.name = name};
    name->size = 0;
    if (setjmp(sink.too_long))
        return false;
    return function(symbol, DMGL_ANSI, collect, &sink) && name->size;
}

static void remove_abi_tags(struct buffer *name)
{
    buffer_str(name);
    char *text = (char *)name->data;
    for (char *tag = text, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    name->size = strlen(text);
}

bool demangle(const char *symbol, struct buffer *name)
{
    struct str plain = symbol_plain_name(symbol);
    if (starts_with(symbol, "_Z") || starts_with(symbol, "_R")) {
        auto_free char *mangled = xasprintf("%.*s", (int)plain.size, plain.data);
        /* Rust goes first: its older names are valid C++ too. */
        if (run(rust_demangle_callback, mangled, name) ||
            run(cplus_demangle_v3_callback, mangled, name)) {
            remove_abi_tags(name);
            return true;
        }
    }
    name->size = 0;
    buffer_put(name, plain.data, plain.size);
    return false;
}
