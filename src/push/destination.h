/* A server that profiles are pushed to. */
#pragma once

#include "push/credentials.h"
#include "push/protocol.h"

struct destination {
    const struct protocol *protocol;
    char *url;
    char *name; /* for messages: without the path, which may hold a secret */
    struct credentials credentials;
};

/*
 * Checks the URL and the credentials, and quotes neither. `destination` needs destination_deinit
 * either way.
 */
struct error *destination_init(struct destination *destination, const struct protocol *protocol,
                               const char *url) must_check;

/* Accepts a zeroed one. */
void destination_deinit(struct destination *destination);

/* The label that KEY=VALUE gives, unless a protocol would refuse it. An error quotes no value. */
struct error *identity_add_label(struct identity *identity, char *text) must_check;

bool is_service_character(char character);
