/* Arguments and results. A value that does not fit is left out, with all that follow it. */
#pragma once

#include "agent/thread.h"

enum {
    VALUE_STRING_LIMIT = 96 /* characters kept of one string */
};

/* Copies from an address that may be bad. Returns how many bytes could be read. */
size_t agent_read(void *to, uintptr_t from, size_t size);

abi_inline struct agent_values *values_begin(struct agent_thread *thread)
{
    thread->values.size = 0;
    thread->values.is_full = false;
    return &thread->values;
}

void values_put(struct agent_values *values, enum trace_value_kind kind, const void *bytes,
                size_t size, bool is_cut);

abi_inline void values_put_word(struct agent_values *values, enum trace_value_kind kind,
                                uint64_t word)
{
    values_put(values, kind, &word, sizeof word, false);
}

void values_put_text(struct agent_values *values, const char *text);

/* A bad pointer is shown as its address. */
void values_put_c_string(struct agent_values *values, uintptr_t address);
