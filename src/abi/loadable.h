/*
 * Whether a preloaded library can go into a program. pyweft asks of its command, and the library of
 * each program that its process executes. This uses libc, but allocates nothing and takes no lock,
 * so it may run between vfork and exec.
 */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "abi/machine.h"

/*
 * glibc expands $LIB, and the rest leads back to the root. Other loaders find no such file, and go
 * on silently. So with this before its path, a library can stay in LD_PRELOAD for the descendants
 * of a static or musl program.
 */
#define GLIBC_ONLY_PREFIX "/$LIB" BACK_TO_ROOT
#define BACK_TO_ROOT "/../../../.."

enum load_obstacle {
    OBSTACLE_NONE,    /* or none that can be seen */
    OBSTACLE_NO_FILE, /* which is for the exec to report */
    OBSTACLE_STATIC,
    OBSTACLE_OTHER_LIBC,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_SETUID,
    OBSTACLE_SETGID,
    OBSTACLE_CAPABILITIES,
    OBSTACLE_SECCOMP, /* a filter, not the file; see abi/seccomp.h */
};

/* Searches PATH as execvp does. Leaves `path` empty if the program is nowhere. */
static inline void find_program(const char *program, char path[PATH_MAX])
{
    const char *list = strchr(program, '/') ? "" : getenv("PATH");
    for (const char *rest = list ? list : "/bin:/usr/bin";; rest++) {
        size_t size = strcspn(rest, ":");
        struct stat status;
        if (size + 1 + strlen(program) < PATH_MAX) {
            stpcpy(stpcpy(mempcpy(path, rest, size), size ? "/" : ""), program);
            if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
                return;
        }
        if (!*(rest += size))
            break;
    }
    path[0] = '\0';
}

static inline enum load_obstacle privilege_obstacle(const char *path, const struct stat *status)
{
    enum load_obstacle obstacle = OBSTACLE_NONE;
    if (status->st_mode & S_ISUID && status->st_uid != getuid())
        obstacle = OBSTACLE_SETUID;
    else if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid())
        obstacle = OBSTACLE_SETGID;
    else if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
        obstacle = OBSTACLE_CAPABILITIES;
    struct statvfs volume;
    return obstacle && statvfs(path, &volume) == 0 && volume.f_flag & ST_NOSUID ? OBSTACLE_NONE
                                                                                : obstacle;
}

static inline bool is_glibc_loader(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strncmp(name, "ld", 2) == 0 && strstr(name, ".so") && !strstr(name, "musl") &&
           !strstr(name, "uClibc");
}

static inline enum load_obstacle elf_obstacle(int fd, const Elf64_Ehdr *header, const char *path)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ELF_MACHINE)
        return OBSTACLE_OTHER_MACHINE;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        char end[64] = ""; /* of the loader's path */
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
            sizeof segment)
            return OBSTACLE_NONE;
        if (segment.p_type != PT_INTERP)
            continue;
        size_t size = segment.p_filesz < sizeof end ? segment.p_filesz : sizeof end - 1;
        bool is_read =
            pread(fd, end, size, (off_t)(segment.p_offset + segment.p_filesz - size)) > 0;
        return is_read && !is_glibc_loader(end) ? OBSTACLE_OTHER_LIBC : OBSTACLE_NONE;
    }
    return is_glibc_loader(path) ? OBSTACLE_NONE : OBSTACLE_STATIC; /* a loader can be run itself */
}

/* For a script, `path` becomes that of its interpreter. */
static inline enum load_obstacle program_obstacle(char path[PATH_MAX])
{
    enum {
        SCRIPT_DEPTH_LIMIT = 4, /* these two are the kernel's */
        SCRIPT_HEAD_SIZE = 256,
    };
    for (int depth = 0; depth <= SCRIPT_DEPTH_LIMIT; depth++) {
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
            return OBSTACLE_NO_FILE;
        union {
            char text[SCRIPT_HEAD_SIZE];
            Elf64_Ehdr elf;
        } head = {""};
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        bool is_read = fd >= 0 && pread(fd, head.text, sizeof head.text - 1, 0) > 0;
        bool is_script = is_read && memcmp(head.text, "#!", 2) == 0;
        enum load_obstacle obstacle = is_script ? OBSTACLE_NONE : privilege_obstacle(path, &status);
        if (!obstacle && memcmp(head.text, ELFMAG, SELFMAG) == 0)
            obstacle = elf_obstacle(fd, &head.elf, path);
        if (fd >= 0)
            close(fd);
        if (!is_script)
            return obstacle;
        const char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        *(char *)mempcpy(path, interpreter, strcspn(interpreter, " \t\n")) = '\0';
    }
    return OBSTACLE_NO_FILE;
}
