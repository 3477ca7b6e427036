#include "base/text/source_text.h"

#include <ctype.h>
#include <iconv.h>

#include "base/cleanup.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    ENCODING_SIZE = 24,
    GROWTH_LIMIT = 4, /* bytes of UTF-8 for one byte of the file */
};

/* Looks for "coding: NAME" or "coding=NAME" in a comment on one of the first two lines. */
static void find_encoding(struct str text, char encoding[ENCODING_SIZE])
{
    for (int number = 0; number < 2; number++) {
        struct str line = str_next_piece(&text, '\n');
        const char *end = line.data + line.size, *next = line.data + strspn(line.data, " \t\f");
        if (*next != '#')
            continue;
        while ((next = memmem(next, (size_t)(end - next), "coding", strlen("coding")))) {
            next += strlen("coding");
            if (*next != ':' && *next != '=')
                continue;
            next += 1 + strspn(next + 1, " \t");
            size_t size = 0;
            for (; size < ENCODING_SIZE - 1 && *next &&
                   (isalnum((unsigned char)*next) || strchr("-_", *next));
                 next++)
                encoding[size++] = (char)(*next == '_' ? '-' : tolower((unsigned char)*next));
            encoding[size] = '\0';
            return;
        }
    }
}

static void convert(struct buffer *text, const char *encoding)
{
    /* Python's usual spelling of ISO 8859-1 is one that iconv lacks. */
    iconv_t converter = iconv_open("UTF-8", starts_with(encoding, "latin-1") ? "latin1" : encoding);
    if ((intptr_t)converter == -1)
        return;
    cleanup(buffer_deinit) struct buffer decoded = {0};
    size_t left = text->size, room = GROWTH_LIMIT * left;
    char *from = (char *)text->data, *to = (char *)buffer_extend(&decoded, room);
    if (iconv(converter, &from, &left, &to, &room) != (size_t)-1) {
        text->size = 0;
        buffer_put(text, decoded.data, decoded.size - room);
    }
    iconv_close(converter);
}

static void unify_line_ends(struct buffer *text)
{
    size_t size = 0;
    for (size_t i = 0; i < text->size; i++) {
        bool is_return = text->data[i] == '\r';
        text->data[size++] = is_return ? '\n' : text->data[i];
        i += is_return && i + 1 < text->size && text->data[i + 1] == '\n';
    }
    text->size = size;
}

void source_text_decode(struct buffer *text)
{
    unify_line_ends(text);
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    char encoding[ENCODING_SIZE] = "";
    if (starts_with(buffer_str(text).data, BYTE_ORDER_MARK))
        memmove(text->data, text->data + mark_size, text->size -= mark_size);
    else
        find_encoding(buffer_str(text), encoding);
    if (*encoding)
        convert(text, encoding);
}
