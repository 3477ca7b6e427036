#include "push/destination.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/text.h"

enum {
    LABEL_LIMIT = 20, /* Pyroscope allows a series 30, and adds some itself */
    LABEL_SIZE_LIMIT = 1024,
};

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (starts_with(host, "127.") && !host[strspn(host, "0123456789.")]);
}

static struct error *take_url(struct destination *destination, const char *url, char **host)
{
    const struct protocol *protocol = destination->protocol;
    if (strpbrk(url, "@?#")) {
        return error_cure(
            error_new("the URL of --%s has a user, a query or a fragment", protocol->name),
            "leave that out, and put credentials in %s_BASIC_AUTH or %s_TOKEN",
            protocol->environment, protocol->environment);
    }
    const char *problem;
    TRY(http_check_url(url, &problem, host));
    if (!starts_with(url, "http://") && !starts_with(url, "https://"))
        problem = "does not start with http:// or https://";
    else if (strstr(url, "//")[2] == '/') /* libcurl would take the path for the host */
        problem = "has no valid host";
    if (problem) {
        return error_cure(error_new("the URL of --%s %s", protocol->name, problem),
                          "give one such as %s", protocol->example_url);
    }
    const char *path = strchrnul(strstr(url, "//") + 2, '/');
    size_t size = strlen(url);
    while (url[size - 1] == '/')
        size--;
    auto_free char *base = xasprintf("%.*s", (int)size, url);
    bool is_whole = *path && ends_with(base + (path - url), protocol->path);
    destination->url = xasprintf("%s%s", base, is_whole ? "" : protocol->path);
    destination->name = xasprintf("%s at %.*s", protocol->title, (int)(path - url), url);
    return NULL;
}

struct error *destination_init(struct destination *destination, const struct protocol *protocol,
                               const char *url)
{
    *destination = (struct destination){.protocol = protocol};
    struct credentials *credentials = &destination->credentials;
    credentials_init(credentials, protocol->environment);
    auto_free char *host = NULL;
    TRY(take_url(destination, url, &host));
    TRY(credentials_read(credentials));
    bool authorizes = false;
    vector_for_each(header, &credentials->headers)
        authorizes |= strncasecmp(*header, "Authorization:", strlen("Authorization:")) == 0;
    if (authorizes && starts_with(url, "http://") && (!host || !is_loopback(host)))
        log_warning("credentials go unencrypted to %s; use https://", destination->name);
    return NULL;
}

void destination_deinit(struct destination *destination)
{
    credentials_deinit(&destination->credentials);
    free(destination->url);
    free(destination->name);
}

static bool is_sound_value(struct str value)
{
    if (!value.size || value.size > LABEL_SIZE_LIMIT || strpbrk(value.data, ",={}"))
        return false;
    while (value.size) {
        if (!text_is_printable(text_next(&value)))
            return false;
    }
    return true;
}

struct error *identity_add_label(struct identity *identity, char *text)
{
    size_t number = identity->labels.size + 1, size = strspn(text, LABEL_KEY_CHARACTERS);
    if (number > LABEL_LIMIT)
        return error_cure(error_new("there are too many labels"), "give %d at most", LABEL_LIMIT);
    if (!size || size > LABEL_SIZE_LIMIT || text[size] != '=' || isdigit((unsigned char)*text)) {
        return error_cure(error_new("--label number %zu has no valid key", number),
                          "write KEY=VALUE, with a letter and then letters, digits, _ or . as KEY");
    }
    text[size] = '\0';
    struct label label = {str_from(text), str_from(text + size + 1)};
    if (starts_with(text, "__") || !strcmp(text, "service_name") || !strcmp(text, "service.name")) {
        return error_cure(error_new("the label %s is reserved", text),
                          "choose another key; --service names the service");
    }
    if (!is_sound_value(label.value)) {
        return error_cure(error_new("the label %s has no valid value", text),
                          "give 1 to %d bytes of printable text without a comma, =, { or }",
                          LABEL_SIZE_LIMIT);
    }
    vector_for_each(earlier, &identity->labels) {
        if (str_equal(earlier->key, label.key))
            return error_cure(error_new("the label %s is given twice", text), "leave one out");
    }
    vector_push(&identity->labels, label);
    return NULL;
}

bool is_service_character(char character)
{
    return character && strchr(LABEL_KEY_CHARACTERS "-/", character);
}
