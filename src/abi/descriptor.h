/* What a blocked system call waits on, as the BPF program and pyweft's polls both find it. */
#pragma once

#include <asm/unistd.h>

#include "abi/types.h"

enum {
    DESCRIPTOR_LIMIT = 4, /* a poll or a select of more is left unnamed */
    DESCRIPTOR_PATH_SIZE = 256,
    SELECT_LIMIT = 1024, /* FD_SETSIZE */
};

enum descriptor_use {
    USES_NONE,
    USES_FIRST,  /* its first argument */
    USES_SOCKET, /* the same, which must be a socket */
    USES_LOCK,   /* the same, to lock that file */
    USES_POLL,
    USES_SELECT,
};

/* Calls with two descriptors, such as sendfile, do not say which one keeps them waiting. */
abi_inline enum descriptor_use descriptor_use_of(long number, uint64_t second_argument)
{
    enum {
        SET_LOCK_AND_WAIT = 7,      /* F_SETLKW */
        SET_OFD_LOCK_AND_WAIT = 38, /* F_OFD_SETLKW */
    };
    switch (number) {
    case __NR_accept:
    case __NR_accept4:
    case __NR_connect:
    case __NR_recvfrom:
    case __NR_recvmmsg:
    case __NR_recvmsg:
    case __NR_sendmmsg:
    case __NR_sendmsg:
    case __NR_sendto:
        return USES_SOCKET;
    case __NR_fallocate:
    case __NR_fdatasync:
    case __NR_fsync:
    case __NR_ftruncate:
    case __NR_getdents64:
    case __NR_pread64:
    case __NR_preadv:
    case __NR_preadv2:
    case __NR_pwrite64:
    case __NR_pwritev:
    case __NR_pwritev2:
    case __NR_read:
    case __NR_readv:
    case __NR_write:
    case __NR_writev:
        return USES_FIRST;
    case __NR_flock:
        return USES_LOCK;
    case __NR_fcntl:
        return (uint32_t)second_argument == SET_LOCK_AND_WAIT ||
                       (uint32_t)second_argument == SET_OFD_LOCK_AND_WAIT
                   ? USES_LOCK
                   : USES_NONE;
#ifdef __NR_poll
    case __NR_poll:
#endif
    case __NR_ppoll:
        return USES_POLL;
#ifdef __NR_select
    case __NR_select:
#endif
    case __NR_pselect6:
        return USES_SELECT;
    default:
        return USES_NONE;
    }
}

/* One open file. What is not known, or does not apply, is 0. */
struct descriptor {
    uint64_t inode;
    uint16_t mode; /* as from stat; no type stands for an eventfd or the like */

    uint16_t family, protocol;
    uint8_t is_listening;
    uint8_t is_own_path; /* of a Unix socket: its peer has none */
    uint16_t peer_port, own_port;
    uint32_t path_size;
    uint8_t address[16]; /* the peer's, or a listener's own */

    /* That of an abstract socket starts with a NUL. One that is too long starts with "...". */
    char path[DESCRIPTOR_PATH_SIZE];
};

struct descriptors {
    uint32_t use; /* enum descriptor_use */
    uint32_t count;
    struct descriptor list[DESCRIPTOR_LIMIT];
};
