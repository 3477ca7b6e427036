#include "base/files/user.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    if (!text || !isdigit((unsigned char)*text))
        return false;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *id = (uint32_t)number;
    return !*end && number < UINT32_MAX;
}

/* Whether pyweft is root through sudo, and then for whom. */
static bool user_behind_sudo(struct user_ids *caller)
{
    return geteuid() == 0 && read_id("SUDO_UID", &caller->uid) &&
           read_id("SUDO_GID", &caller->gid) && caller->uid != 0;
}

bool user_is_ours(uid_t uid)
{
    struct user_ids caller;
    return uid == 0 || uid == geteuid() || (user_behind_sudo(&caller) && uid == caller.uid);
}

bool user_has_right(struct user_ids user, const struct stat *status, int right)
{
    int shift = user.uid == status->st_uid ? 6 : user.gid == status->st_gid ? 3 : 0;
    return user.uid == 0 || (status->st_mode >> shift & (mode_t)right);
}

void user_give_to_caller(int fd, int directory)
{
    struct user_ids caller;
    struct stat made, place;
    if (!user_behind_sudo(&caller) || fstat(fd, &made) < 0 || fstat(directory, &place) < 0 ||
        made.st_uid != 0)
        return;
    bool is_private = !(made.st_mode & (S_IRWXG | S_IRWXO));
    if ((is_private || user_has_right(caller, &place, W_OK)) &&
        fchownat(fd, "", caller.uid, caller.gid, AT_EMPTY_PATH) < 0)
        log_debug("cannot give a file to user %u: %s", caller.uid, strerror(errno));
}
