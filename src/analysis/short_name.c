#include "analysis/short_name.h"

#include <ctype.h>

#include "base/text/text.h"

enum {
    LONGEST_WHOLE_NAME = 120,
    LONGEST_WHOLE_GROUP = 24, /* which spares "(anonymous namespace)" and "<double>" */
};

static bool follows(const char *start, const char *at, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(at - start) >= size && memcmp(at - size, word, size) == 0;
}

/* 1 for a bracket that opens, -1 for one that closes, and 0 for the rest, as in operator<<. */
static int bracket(const char *start, const char *at)
{
    if (*at == '(' || *at == ')')
        return *at == '(' ? 1 : -1;
    if ((*at != '<' && *at != '>') || at[1] == '=' || follows(start, at, "-") ||
        follows(start, at, "operator") ||
        follows(start, at, *at == '<' ? "operator<" : "operator>"))
        return 0;
    return *at == '<' ? 1 : -1;
}

/* Just past the bracket that closes the one at `at`, or `end`. */
static const char *group_end(const char *start, const char *at, const char *end)
{
    for (int depth = 0; at < end;) {
        depth += bracket(start, at++);
        if (!depth)
            break;
    }
    return at;
}

/* The function around the first lambda or closure in `group`, or an empty string. */
static struct str lambda_owner(struct str group)
{
    const char *start = group.data, *end = memmem(start, group.size, "::{", 3);
    if (!end)
        return (struct str){0};
    end -= follows(start, end, " const") ? strlen(" const") : 0;
    for (int depth = 0; end > start && (depth || bracket(start, end - 1) < 0);)
        depth += bracket(start, --end);
    const char *first = end;
    while (first > start &&
           (isalnum((unsigned char)first[-1]) || first[-1] == '_' || first[-1] == ':'))
        first--;
    while (first < end && *first == ':')
        first++;
    return (struct str){first, (size_t)(end - first)};
}

bool shorten_name(struct str name, struct buffer *out)
{
    if (name.size <= LONGEST_WHOLE_NAME || !memchr(name.data, '<', name.size))
        return false;
    const char *start = name.data, *end = start + name.size;
    for (const char *at = start; at < end;) {
        /* Rust's <Type as Trait>::method starts with a bracket that holds no arguments. */
        bool opens = at > start && bracket(start, at) > 0;
        struct str piece = {at, (size_t)((opens ? group_end(start, at, end) : at + 1) - at)};
        at += piece.size;
        if (piece.size <= LONGEST_WHOLE_GROUP) {
            buffer_put(out, piece.data, piece.size);
            continue;
        }
        struct str owner = lambda_owner(piece);
        buffer_printf(out, "%c...", piece.data[0]);
        if (owner.size)
            buffer_printf(out, "%.*s...", (int)owner.size, owner.data);
        text_put(out, piece.data[0] == '<' ? ">" : ")");
    }
    return true;
}
