#include "analysis/source/source_extent.h"

#include <ctype.h>

enum {
    LINE_LIMIT = 2000, /* of a function */
};

/* Every line is followed by a newline or a NUL, so these stop at its end. */
static size_t indent_of(struct str line)
{
    return strspn(line.data, " \t\f");
}

static const char *after_keyword(const char *text, const char *keyword)
{
    size_t size = strlen(keyword);
    return starts_with(text, keyword) && isblank((unsigned char)text[size])
               ? text + size + strspn(text + size, " \t")
               : NULL;
}

/* Given the quote of the triple-quoted string that is open before the line, or 0: that after it. */
static char long_string_after(struct str line, char open)
{
    char short_open = 0;
    for (const char *c = line.data, *end = c + line.size; c < end; c++) {
        bool is_quote = *c == '"' || *c == '\'';
        if (*c == '\\') {
            c++;
        } else if (short_open) {
            short_open = (char)(*c == short_open ? 0 : short_open);
        } else if (is_quote && end - c >= 3 && c[1] == *c && c[2] == *c && (!open || open == *c)) {
            open = (char)(open ? 0 : *c);
            c += 2;
        } else if (!open && is_quote) {
            short_open = *c;
        } else if (!open && *c == '#') {
            break;
        }
    }
    return open;
}

/* The last line of the statement that starts at `first`, with all that is indented under it. */
static uint32_t statement_end(const struct source_file *source, uint32_t first, size_t limit)
{
    size_t indent = indent_of(source_file_line(source, first));
    uint32_t last = first;
    char open = 0;
    for (uint32_t number = first; number <= limit; number++) {
        struct str line = source_file_line(source, number);
        size_t own = indent_of(line);
        if (!open && (own == line.size || line.data[own] == '#'))
            continue;
        if (!open && number > first && own <= indent && !strchr(")]}", line.data[own]))
            break;
        open = long_string_after(line, open);
        last = number;
    }
    return last;
}

/* Python normalises names that are not ASCII, so those are taken on trust. */
static bool defines(const char *text, struct str name)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return (unsigned char)text[size] >= 0x80 || str_equal((struct str){text, size}, name);
}

enum definition source_python_extent(const struct source_file *source, struct str name,
                                     uint32_t first_line, uint32_t *last_line)
{
    name = str_after_last(name, '.');
    if (!first_line || !name.size || name.data[0] == '<' ||
        str_equal(name, str_from("__annotate__")))
        return DEFINITION_OTHER;

    size_t limit = MIN(source->lines.size, (size_t)first_line + LINE_LIMIT);
    for (uint32_t number = first_line; number <= limit; number++) {
        struct str line = source_file_line(source, number);
        const char *text = line.data + indent_of(line), *rest;
        if (number > first_line && (text == line.data + line.size || *text == '#'))
            continue;
        if (*text == '@') {
            number = statement_end(source, number, limit);
            continue;
        }
        if ((rest = after_keyword(text, "class")) || (rest = after_keyword(text, "type")))
            return defines(rest, name) ? DEFINITION_OTHER : DEFINITION_MISMATCH;
        if ((rest = after_keyword(text, "async")))
            text = rest;
        bool is_cython = (after_keyword(text, "cdef") || after_keyword(text, "cpdef")) &&
                         memchr(line.data, '(', line.size) &&
                         memmem(line.data, line.size, name.data, name.size);
        if (!is_cython && !((rest = after_keyword(text, "def")) && defines(rest, name)))
            break;
        *last_line = statement_end(source, number, limit);
        return DEFINITION_FUNCTION;
    }
    return DEFINITION_MISMATCH;
}

uint32_t source_python_def_end(const struct source_file *source, uint32_t number, uint32_t limit)
{
    struct str line = source_file_line(source, number);
    const char *text = line.data + indent_of(line);
    return after_keyword(after_keyword(text, "async") ?: text, "def")
               ? statement_end(source, number, limit)
               : 0;
}

uint32_t source_braces_extent(const struct source_file *source, uint32_t first_line,
                              uint32_t known_line)
{
    size_t limit = MIN(source->lines.size, (size_t)first_line + LINE_LIMIT);
    size_t indent = indent_of(source_file_line(source, first_line));
    long depth = 0;
    for (uint32_t number = first_line; number <= limit; number++) {
        struct str line = source_file_line(source, number);
        for (size_t i = 0; i < line.size; i++)
            depth += (line.data[i] == '{') - (line.data[i] == '}');
        /* A brace in a string or a comment upsets the count, but not the indentation. */
        bool closes = indent_of(line) <= indent && line.data[indent_of(line)] == '}';
        if (number >= known_line && (depth <= 0 || closes))
            return number;
    }
    return known_line;
}
