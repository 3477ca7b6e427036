#include "push/credentials.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/text/text.h"

enum {
    FILE_LIMIT = 64 << 10,
    TELLING_SIZE = 4, /* of a piece of a secret */
};

static const char *const kind_names[SECRET_KIND_COUNT] = {"TOKEN", "BASIC_AUTH", "HEADERS"};

static char *take_variable(const char *prefix, const char *kind, const char *suffix)
{
    auto_free char *name = xasprintf("%s_%s%s", prefix, kind, suffix);
    const char *value = getenv(name);
    char *copy = value && *value ? xstrdup(value) : NULL;
    unsetenv(name);
    return copy;
}

void credentials_init(struct credentials *credentials, const char *prefix)
{
    *credentials = (struct credentials){.prefix = prefix};
    for (int kind = 0; kind < SECRET_KIND_COUNT; kind++) {
        credentials->values[kind] = take_variable(prefix, kind_names[kind], "");
        credentials->paths[kind] = take_variable(prefix, kind_names[kind], "_FILE");
    }
}

void credentials_withhold(const char *prefix)
{
    cleanup(credentials_deinit) struct credentials unused;
    credentials_init(&unused, prefix);
}

static void forget_headers(struct credentials *credentials)
{
    vector_deinit(&credentials->headers);
    vector_deinit(&credentials->secrets);
    intern_deinit(&credentials->texts);
    credentials->texts = (struct intern_table){0};
}

void credentials_deinit(struct credentials *credentials)
{
    forget_headers(credentials);
    for (int kind = 0; kind < SECRET_KIND_COUNT; kind++) {
        free(credentials->values[kind]);
        free(credentials->paths[kind]);
    }
}

static void add_header(struct credentials *credentials, const char *start, const char *secret)
{
    auto_free char *header = xasprintf("%s %s", start, secret);
    vector_push(&credentials->headers, intern_text(&credentials->texts, header));
    vector_push(&credentials->secrets, intern_text(&credentials->texts, secret));
}

static char *trim(char *text)
{
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n", text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, " \t\r\n");
}

static bool has_controls(const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return true;
    }
    return false;
}

/* Each of these returns what was expected, or NULL if that is what it got. */
static const char *add_token(struct credentials *credentials, char *text)
{
    if (!*text || has_controls(text) || strchr(text, ' '))
        return "the token alone, on one line and without spaces";
    add_header(credentials, "Authorization: Bearer", text);
    return NULL;
}

static const char *add_basic_auth(struct credentials *credentials, char *text)
{
    if (has_controls(text) || !strchr(text, ':'))
        return "USER:PASSWORD, on one line";
    cleanup(buffer_deinit) struct buffer encoded = {0};
    text_put_base64(&encoded, str_from(text));
    add_header(credentials, "Authorization: Basic", buffer_str(&encoded).data);
    vector_push(&credentials->secrets, intern_text(&credentials->texts, strchr(text, ':') + 1));
    return NULL;
}

static const char *add_headers(struct credentials *credentials, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        line = trim(line);
        if (!*line)
            continue;
        char *colon = line;
        while (isalnum((unsigned char)*colon) || *colon == '-' || *colon == '_')
            colon++;
        if (colon == line || *colon != ':' || !*trim(colon + 1) || has_controls(line))
            return "one 'Name: value' a line";
        auto_free char *start = xasprintf("%.*s:", (int)(colon - line), line);
        add_header(credentials, start, trim(colon + 1));
    }
    return NULL;
}

static struct error *read_kind(struct credentials *credentials, enum secret_kind kind)
{
    static const char *(*const adders[])(struct credentials *, char *) = {add_token, add_basic_auth,
                                                                          add_headers};
    const char *value = credentials->values[kind], *path = credentials->paths[kind];
    auto_free char *name = xasprintf("%s_%s", credentials->prefix, kind_names[kind]);
    if (value && path)
        return error_cure(error_new("both %s and %s_FILE are set", name, name), "unset one");

    cleanup(buffer_deinit) struct buffer contents = {0};
    auto_close int fd = path ? file_open_regular(path) : -1;
    /* Not even the path is shown: the secret itself may have been put there by mistake. */
    if (path && (fd < 0 || !file_read_all(fd, FILE_LIMIT, &contents))) {
        return error_cure(error_errno(errno, "cannot read the file that %s_FILE names", name),
                          "give the path of an ordinary file that holds the secret");
    }
    auto_free char *text = xstrdup(value ? value : buffer_str(&contents).data);
    const char *expected = adders[kind](credentials, trim(text));
    if (!expected)
        return NULL;
    return error_cure(
        error_new(path ? "the file that %s_FILE names is malformed" : "%s is malformed", name),
        "it must hold %s", expected);
}

static bool is_given(const struct credentials *credentials, enum secret_kind kind)
{
    return credentials->values[kind] || credentials->paths[kind];
}

struct error *credentials_read(struct credentials *credentials)
{
    forget_headers(credentials);
    if (is_given(credentials, SECRET_TOKEN) && is_given(credentials, SECRET_BASIC_AUTH)) {
        return error_cure(error_new("both %s_TOKEN and %s_BASIC_AUTH are given",
                                    credentials->prefix, credentials->prefix),
                          "unset one");
    }
    for (int kind = 0; kind < SECRET_KIND_COUNT; kind++) {
        if (is_given(credentials, kind))
            TRY(read_kind(credentials, kind));
    }
    return NULL;
}

bool credentials_appear_in(const struct credentials *credentials, struct str text)
{
    vector_for_each(secret, &credentials->secrets) {
        size_t size = strlen(*secret), piece = MIN(size, TELLING_SIZE);
        for (size_t at = 0; piece && text.size && at + piece <= size; at++) {
            if (memmem(text.data, text.size, *secret + at, piece))
                return true;
        }
    }
    return false;
}
