#include "push/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    ANSWER_LIMIT = 64 << 10,
    RETRY_AFTER_LIMIT_S = 3600,
};

/* These pointers have the types and the names of libcurl's functions, without the prefix. */
/* clang-format off */
#define CURL_FUNCTIONS(X) X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_getinfo) \
    X(easy_perform) X(easy_strerror) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
/* clang-format on */
#define DECLARE(name) __typeof__(curl_##name) *(name);
#define BIND(name) &&(curl->name = (__typeof__(curl->name))dlsym(curl->library, "curl_" #name))

struct curl {
    void *library;
    CURL_FUNCTIONS(DECLARE)
};

struct http_client {
    struct curl curl;
    CURL *handle;
};

void http_answer_deinit(struct http_answer *answer)
{
    buffer_deinit(&answer->body);
}

static void unload(struct curl *curl)
{
    if (curl->library)
        dlclose(curl->library);
}

static bool load(struct curl *curl)
{
    curl->library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!curl->library)
        curl->library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
    return curl->library CURL_FUNCTIONS(BIND);
}

static struct error *missing_library(void)
{
    return error_cure(error_new("pushing needs libcurl.so.4, which cannot be loaded"),
                      "install libcurl4");
}

struct error *http_check_url(const char *url, const char **problem, char **host)
{
    cleanup(unload) struct curl curl;
    if (!load(&curl))
        return missing_library();
    CURLU *parsed = curl.url();
    CURLUcode code = curl.url_set(parsed, CURLUPART_URL, url, 0);
    char *name = NULL;
    if (!code)
        code = curl.url_get(parsed, CURLUPART_HOST, &name, 0);
    *host = xstrdup(name ? name : "");
    curl.free(name);
    curl.url_cleanup(parsed);
    *problem = code == CURLUE_OK                ? NULL
               : code == CURLUE_BAD_PORT_NUMBER ? "has no valid port"
               : code == CURLUE_BAD_IPV6        ? "has a malformed IPv6 address"
               : code == CURLUE_NO_HOST || code == CURLUE_BAD_HOSTNAME
                   ? "has no valid host"
                   : "has a space or another character that must be written as %XX";
    return NULL;
}

static size_t take_body(const char *data, size_t size, size_t count, void *context)
{
    struct buffer *body = context;
    buffer_put(body, data, MIN(size * count, ANSWER_LIMIT - body->size));
    return size * count;
}

struct error *http_client_create(const struct http_options *options, struct http_client **result)
{
    struct curl curl;
    if (!load(&curl))
        return missing_library();
    CURL *handle = curl.easy_init();
    if (!handle)
        return error_cure(error_new("libcurl does not start"), "install libcurl4 again");
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1));
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "pyweft/" PYWEFT_VERSION);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.easy_setopt(handle, CURLOPT_SSLCERT, options->client_certificate);
    curl.easy_setopt(handle, CURLOPT_SSLKEY, options->client_key);
    if (options->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL); /* or the system's would count too */
    }
    *result = xmemdup(&(struct http_client){curl, handle}, sizeof **result);
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    client->curl.easy_cleanup(client->handle);
    free(client);
}

/* libcurl's longer messages are left out: they may quote a proxy's password. */
static struct error *transfer_error(const struct http_client *client, CURLcode code)
{
    struct error *error = error_new("%s", client->curl.easy_strerror(code));
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return error_cure(error, "if the server is only slow, raise --push-timeout");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return error_cure(error, "give the server's authority, as PEM, with --ca-file");
    case CURLE_SSL_CERTPROBLEM:
        return error_cure(error, "give --client-cert and --client-key as unencrypted PEM");
    case CURLE_SSL_CONNECT_ERROR:
        return error_cure(error, "check that the server speaks TLS on that port");
    default:
        return error_cure(error, "check the URL and the server");
    }
}

struct error *http_post(struct http_client *client, const char *url, const header_list *headers,
                        struct str body, struct http_answer *answer)
{
    auto_free struct curl_slist *list = xcalloc(headers->size + 1, sizeof *list);
    for (size_t i = 0; i < headers->size; i++)
        list[i] = (struct curl_slist){(char *)headers->data[i], &list[i + 1]};
    /* Disable `Expect: 100-continue`, which delays large bodies. */
    list[headers->size].data = "Expect:";

    CURL *handle = client->handle;
    client->curl.easy_setopt(handle, CURLOPT_URL, url);
    client->curl.easy_setopt(handle, CURLOPT_HTTPHEADER, list);
    client->curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE, (long)body.size);
    client->curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body.data);
    client->curl.easy_setopt(handle, CURLOPT_WRITEDATA, &answer->body);
    CURLcode code = client->curl.easy_perform(handle);
    client->curl.easy_setopt(handle, CURLOPT_HTTPHEADER, NULL);

    /* A status stands even if the body after it was cut: the server has decided. */
    curl_off_t seconds = 0;
    client->curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    client->curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
    answer->retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), RETRY_AFTER_LIMIT_S) * NS_PER_S;
    return answer->status < 200 ? transfer_error(client, code) : NULL;
}
