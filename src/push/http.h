/* POST requests through libcurl, which is loaded only when it is needed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct http_options {
    uint64_t timeout_ns;
    const char *ca_file, *client_certificate, *client_key; /* or NULL */
};

typedef VECTOR(const char *) header_list;

struct http_answer {
    long status;
    uint64_t retry_after_ns; /* or 0 */
    struct buffer body;      /* its start, if it is long */
};

void http_answer_deinit(struct http_answer *answer);

/*
 * Fails only if there is no libcurl. `*problem` is NULL or completes "the URL", and quotes none of
 * it. The caller frees `*host`.
 */
struct error *http_check_url(const char *url, const char **problem, char **host) must_check;

struct http_client;

/* `options` must outlive it. */
struct error *http_client_create(const struct http_options *options, struct http_client **result)
    must_check;
void http_client_destroy(struct http_client *client);

/* Fails if no answer comes. Follows no redirect. An error quotes nothing of the request. */
struct error *http_post(struct http_client *client, const char *url, const header_list *headers,
                        struct str body, struct http_answer *answer) must_check;
