#include "agent/exec.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sandbox.h"

#define PRELOAD "LD_PRELOAD="
#define exported __attribute__((visibility("default")))

enum {
    /* The copy is on the stack, since nothing can be allocated or freed after a vfork. */
    VARIABLE_LIMIT = 2048,
    PRELOAD_LIMIT = 4096,
    COMMAND_LIMIT = 16384,
};

typedef int spawn_function(pid_t *, const char *, const posix_spawn_file_actions_t *,
                           const posix_spawnattr_t *, char *const[], char *const[]);

static struct {
    int (*execve)(const char *, char *const[], char *const[]);
    int (*execvpe)(const char *, char *const[], char *const[]);
    int (*fexecve)(int, char *const[], char *const[]);
    spawn_function *spawn, *spawnp;
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
} next;

static const struct exec_client *client; /* NULL unless this process is followed */
static const char *own_path;
static char setting[160], shared_path[sizeof setting]; /* VARIABLE=PATH:NAME, and PATH */

__attribute__((constructor)) static void find_next(void)
{
    if (next.execve)
        return;
    next.execvpe = dlsym(RTLD_NEXT, "execvpe");
    next.fexecve = dlsym(RTLD_NEXT, "fexecve");
    next.spawn = dlsym(RTLD_NEXT, "posix_spawn");
    next.spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
    next.system = dlsym(RTLD_NEXT, "system");
    next.popen = dlsym(RTLD_NEXT, "popen");
    next.execve = dlsym(RTLD_NEXT, "execve");
}

const char *exec_own_path(void)
{
    Dl_info info;
    if (!dladdr(setting, &info))
        return NULL;
    const char *prefix_end = strstr(info.dli_fname, BACK_TO_ROOT);
    return prefix_end ? prefix_end + strlen(BACK_TO_ROOT) : info.dli_fname;
}

void exec_start(const struct exec_client *new_client, const char *value)
{
    if (!value || strlen(new_client->variable) + 1 + strlen(value) >= sizeof setting ||
        !(own_path = exec_own_path()))
        return;
    stpcpy(stpcpy(stpcpy(setting, new_client->variable), "="), value);
    *(char *)mempcpy(shared_path, value, strcspn(value, ":")) = '\0';
    client = new_client;
}

static void count_refusal(void)
{
    if (client->count_refusal)
        client->count_refusal();
}

static void prepare_exec(void)
{
    if (client && client->prepare_exec)
        client->prepare_exec();
}

/* What an environment has, and what it should have. */
struct plan {
    size_t count;
    const char *preload;     /* the value of LD_PRELOAD, or NULL */
    char *setting;           /* the client's whole variable, or NULL */
    const char *own_entry;   /* in `preload`, with any prefix; or NULL */
    const char *path_prefix; /* for the library in the new program; NULL to leave it out */
};

static bool is_preload(const char *variable)
{
    return strncmp(variable, PRELOAD, strlen(PRELOAD)) == 0;
}

static bool is_setting(const char *variable)
{
    return strncmp(variable, setting, strlen(client->variable) + 1) == 0;
}

static enum load_obstacle find_obstacle(const char *program, bool searches)
{
    char path[PATH_MAX];
    if (!sandbox_allows_all(client->calls))
        return OBSTACLE_SECCOMP;
    if (searches)
        find_program(program, path);
    else
        *(char *)mempcpy(path, program, strnlen(program, sizeof path - 1)) = '\0';
    return program_obstacle(path);
}

static const char *choose_prefix(const char *program, bool searches)
{
    if (!client->is_wanted())
        return NULL;
    enum load_obstacle obstacle = program ? find_obstacle(program, searches) : OBSTACLE_NO_FILE;
    /* As another user, or in another root, the loader would complain on the program's stderr. */
    bool is_in_reach = obstacle != OBSTACLE_SECCOMP && access(own_path, R_OK) == 0 &&
                       access(shared_path, W_OK) == 0;
    if (is_in_reach && obstacle <= OBSTACLE_NO_FILE)
        return "";
    /* A search of PATH tries many times for one program. */
    static long counted;
    long pid = agent_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
    if (obstacle != OBSTACLE_NO_FILE && (obstacle != OBSTACLE_SECCOMP || counted != pid))
        count_refusal();
    counted = pid;
    bool passes_on = obstacle == OBSTACLE_STATIC || obstacle == OBSTACLE_OTHER_LIBC;
    return is_in_reach && passes_on && access("/lib", X_OK) == 0 ? GLIBC_ONLY_PREFIX : NULL;
}

/* How many bytes a rewritten copy needs: 0 if the environment is to stay as it is. */
static size_t plan_environment(const char *program, bool searches, char *const *environment,
                               struct plan *plan)
{
    find_next();
    *plan = (struct plan){0};
    if (!client)
        return 0;
    for (; environment && environment[plan->count]; plan->count++) {
        char *variable = environment[plan->count];
        if (is_setting(variable))
            plan->setting = variable;
        if (is_preload(variable))
            plan->preload = variable + strlen(PRELOAD);
    }
    size_t size = plan->preload ? strlen(plan->preload) : 0;
    bool is_for_another_pyweft = plan->setting && strcmp(plan->setting, setting) != 0;
    if (is_for_another_pyweft || plan->count > VARIABLE_LIMIT || size > PRELOAD_LIMIT)
        return 0;
    const char *own = plan->own_entry = plan->preload ? strstr(plan->preload, own_path) : NULL;
    while (own && plan->own_entry > plan->preload && !strchr(": ", plan->own_entry[-1]))
        plan->own_entry--;
    int saved_errno = errno;
    const char *prefix = plan->path_prefix = choose_prefix(program, searches);
    errno = saved_errno;
    if (prefix ? own && plan->setting && (own != plan->own_entry) == (*prefix != '\0')
               : !own && !plan->setting)
        return 0;
    return (plan->count + 3) * sizeof(char *) + sizeof PRELOAD + size + sizeof GLIBC_ONLY_PREFIX +
           strlen(own_path);
}

static char *const *rewrite(char *const *environment, const struct plan *plan, char **copy)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (!is_preload(environment[i]) && !is_setting(environment[i]))
            copy[count++] = environment[i];
    }
    char *preload = (char *)(copy + plan->count + 3), *list = stpcpy(preload, PRELOAD);
    char *end = list;
    if (plan->own_entry) {
        size_t before = (size_t)(plan->own_entry - plan->preload);
        end = mempcpy(end, plan->preload, before - (before > 0));
        end = stpcpy(end, strstr(plan->own_entry, own_path) + strlen(own_path));
    } else if (plan->preload) {
        end = stpcpy(end, plan->preload);
    }
    if (plan->path_prefix) {
        end = stpcpy(stpcpy(stpcpy(end, end > list ? ":" : ""), plan->path_prefix), own_path);
        copy[count++] = setting;
    }
    if (end > list)
        copy[count++] = preload;
    copy[count] = NULL;
    return copy;
}

#define REWRITE(environment, program, searches)                                                    \
    do {                                                                                           \
        struct plan plan;                                                                          \
        size_t size = plan_environment(program, searches, environment, &plan);                     \
        if (size)                                                                                  \
            (environment) = rewrite(environment, &plan, alloca(size));                             \
    } while (0)

exported int execve(const char *path, char *const argv[], char *const envp[])
{
    REWRITE(envp, path, false);
    prepare_exec();
    return next.execve(path, argv, envp);
}

exported int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

exported int execvpe(const char *file, char *const argv[], char *const envp[])
{
    REWRITE(envp, file, true);
    prepare_exec();
    return next.execvpe(file, argv, envp);
}

exported int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): clang 14 misses va_start after one file */

/* Declares `argv`, and leaves `list` open after its NULL. */
#define COLLECT(first, list, argv)                                                                 \
    va_list list;                                                                                  \
    size_t count = 1;                                                                              \
    va_start(list, first);                                                                         \
    for (const char *word = first; word; word = va_arg(list, const char *))                        \
        count++;                                                                                   \
    va_end(list);                                                                                  \
    char **argv = alloca(count * sizeof *argv);                                                    \
    va_start(list, first);                                                                         \
    for (size_t i = 0; i < count; i++)                                                             \
    argv[i] = i ? va_arg(list, char *) : (char *)first

exported int execl(const char *path, const char *arg, ...)
{
    COLLECT(arg, list, argv);
    va_end(list);
    return execve(path, argv, environ);
}

exported int execlp(const char *file, const char *arg, ...)
{
    COLLECT(arg, list, argv);
    va_end(list);
    return execvpe(file, argv, environ);
}

exported int execle(const char *path, const char *arg, ...)
{
    COLLECT(arg, list, argv);
    char *const *envp = va_arg(list, char *const *);
    va_end(list);
    return execve(path, argv, envp);
}

/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

/*
 * system and popen take `environ`, which other threads share, so a first shell sets the variables.
 * The command runs in a second, which has the library, and so keeps it out of programs that it
 * harms.
 */
#define SHELL_FORMAT "export '%s' LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\"'%s'; exec /bin/sh -c '"
#define SHELL_END "' sh"
#define QUOTED_QUOTE "'\\''"
#define REWRITE_COMMAND(command)                                                                   \
    do {                                                                                           \
        size_t size = size_of_new_command(command);                                                \
        if (size)                                                                                  \
            (command) = write_new_command(command, alloca(size), size);                            \
    } while (0)

static const char *write_new_command(const char *command, char *room, size_t size)
{
    char *end = room + snprintf(room, size, SHELL_FORMAT, setting, own_path);
    for (; *command; command++)
        end = *command == '\'' ? stpcpy(end, QUOTED_QUOTE) : mempcpy(end, command, 1);
    stpcpy(end, SHELL_END);
    return room;
}

static size_t size_of_new_command(const char *command)
{
    struct plan plan;
    if (!command || !plan_environment("/bin/sh", false, environ, &plan))
        return 0;
    /* The shell will load the library. With an empty setting, that makes no system call. */
    if (plan.setting && !sandbox_allows_all(client->calls))
        plan.setting[strlen(client->variable) + 1] = '\0';
    if (!plan.path_prefix || *plan.path_prefix)
        return 0;
    size_t size = 0;
    for (; *command; command++)
        size += *command == '\'' ? strlen(QUOTED_QUOTE) : 1;
    if (size <= COMMAND_LIMIT && !strchr(own_path, '\''))
        return sizeof SHELL_FORMAT SHELL_END + strlen(setting) + strlen(own_path) + size;
    count_refusal();
    return 0;
}

exported int system(const char *command)
{
    REWRITE_COMMAND(command);
    return next.system(command);
}

exported FILE *popen(const char *command, const char *modes)
{
    REWRITE_COMMAND(command);
    return next.popen(command, modes);
}

exported int fexecve(int fd, char *const argv[], char *const envp[])
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    REWRITE(envp, path, false);
    prepare_exec();
    return next.fexecve(fd, argv, envp);
}

exported int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    REWRITE(envp, path, false);
    return next.spawn(pid, path, file_actions, attrp, argv, envp);
}

exported int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    REWRITE(envp, file, true);
    return next.spawnp(pid, file, file_actions, attrp, argv, envp);
}

/* AddressSanitizer ends a program in which its library is not the first, unless this says so. */
exported const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
