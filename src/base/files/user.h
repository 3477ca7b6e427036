/* Whose behalf pyweft acts on. docs/reference/safety.md gives the rules. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct user_ids {
    uid_t uid;
    gid_t gid;
};

/* Owns nothing, and so may read what everyone may. */
#define USER_STRANGER ((struct user_ids){(uid_t)(-2), (gid_t)(-2)})

/* Root, pyweft's own user, or the one behind sudo. */
bool user_is_ours(uid_t uid);

/* By the mode alone. `right` is R_OK, W_OK or X_OK. */
bool user_has_right(struct user_ids user, const struct stat *status, int right);

/*
 * Under sudo, gives a file or directory that pyweft has just made in `directory` to the caller, if
 * it is private or the caller could have made it there.
 */
void user_give_to_caller(int fd, int directory);
