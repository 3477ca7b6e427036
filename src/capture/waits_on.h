/* The label by which a wait says what it is on. docs/reference/waiting.md lists its values. */
#pragma once

#include "capture/read/reader.h"

#define WAITS_ON_LABEL "pyweft.waits_on"
#define WAITS_ON_KEY "waits_on" /* what users call it */

/* Such as "tcp 127.0.0.1:5432", for a sample's labels; or 0. */
string_id waits_on(const struct capture *capture, label_set_id labels);

enum subject_kind {
    SUBJECT_NONE,
    SUBJECT_PEER,     /* the other end of a socket */
    SUBJECT_LISTENER, /* a socket that waits for clients, alone or among other descriptors */
    SUBJECT_FILE,     /* or a pipe, or a socket with no address */
    SUBJECT_FILE_LOCK,
    SUBJECT_LOCK, /* in memory. Unlike the others, its name says nothing of the machine */
};

enum subject_kind subject_kind_of(struct str name);

static inline enum subject_kind subject_kind_in(const struct capture *capture, label_set_id labels)
{
    return labels ? subject_kind_of(capture_string(capture, waits_on(capture, labels)))
                  : SUBJECT_NONE;
}

static inline bool subject_is_lock(enum subject_kind kind)
{
    return kind == SUBJECT_FILE_LOCK || kind == SUBJECT_LOCK;
}

/* The words that a name starts with, such as "tcp" or "file lock". Empty if it has none. */
const char *subject_prefix(struct str name);
