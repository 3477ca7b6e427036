/*
 * An injected call returns into sigreturn, whose first instruction overwrites the result. But
 * dlerror has asprintf store the message's address in a local variable. That is still in the dead
 * part of the stack while the thread is held at its sigreturn.
 */
#include "inject/loader_error.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/str.h"

enum {
    FRAME_WORDS = 32, /* more than dlerror's frame has */
    MESSAGE_LIMIT = 1024,
};

/* Each starts with the name of a file, as in "libx.so: invalid ELF header". */
static bool is_message(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return false;
    }
    const char *name = starts_with(text, "/proc/") ? text : strstr(text, ".so");
    return name && strstr(name, ": ");
}

char *loader_error_fetch(struct injector *injector, uint64_t dlerror)
{
    uint64_t sp = injector_call_and_hold(injector, dlerror);
    struct memory memory = memory_of(injector->tid);
    for (int word = 1; sp && word <= FRAME_WORDS; word++) {
        char text[MESSAGE_LIMIT + 1] = "";
        uint64_t address = memory_follow(memory, sp, -word * (int64_t)sizeof address);
        if (memory_read_sparse(memory, address, text, MESSAGE_LIMIT) && is_message(text))
            return xstrdup(text);
    }
    return NULL;
}
