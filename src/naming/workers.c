#include "naming/workers.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "naming/jit.h"
#include "naming/native.h"

enum {
    WORKER_LIMIT = 4,
    CPU_SECONDS_LIMIT = 300, /* several gigabytes of DWARF take less */
    READ_SIZE = 64 << 10,
};

struct pool {
    size_t size;
    struct pollfd pipes[WORKER_LIMIT];
    pid_t pids[WORKER_LIMIT];
    struct naming_job *jobs[WORKER_LIMIT];
};

static void answer_job(struct naming_job *job, const struct debug_search *search)
{
    if (job->is_jit)
        name_jit_code(job, search);
    else
        name_native_code(job, search);
}

static _Noreturn void work(struct naming_job *job, const struct debug_search *search, int pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_LIMIT, CPU_SECONDS_LIMIT});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Ctrl-C gives up on a slow module, whatever the recorder has done with that signal. */
    sigset_t none;
    sigemptyset(&none);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);

    answer_job(job, search);
    _exit(file_write_all(pipe, job->answer.data, job->answer.size) ? 0 : 1);
}

static void start(struct pool *pool, struct naming_job *job, const struct debug_search *search)
{
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    auto_close int reading = ends[0];
    auto_close int writing = ends[1];
    if (pid == 0) {
        close(reading); /* should pyweft have died already, nothing else would end a long write */
        work(job, search, writing);
    }
    if (pid < 0) {
        log_warning("cannot start a process to read %s: %s", job->module.path, strerror(errno));
        return;
    }
    pool->pipes[pool->size] = (struct pollfd){.fd = take_fd(&reading), .events = POLLIN};
    pool->pids[pool->size] = pid;
    pool->jobs[pool->size++] = job;
}

static void finish(struct pool *pool, size_t slot)
{
    struct naming_job *job = pool->jobs[slot];
    int status = 0; /* stays so if SIGCHLD is ignored; a cut answer is then noticed when read */
    close(pool->pipes[slot].fd);
    TEMP_FAILURE_RETRY(waitpid(pool->pids[slot], &status, 0));
    if (status) {
        log_warning("gave up on the symbols of %s: %s", job->module.path,
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "its reader failed");
        job->answer.size = 0;
    }
    pool->size--;
    pool->pipes[slot] = pool->pipes[pool->size];
    pool->pids[slot] = pool->pids[pool->size];
    pool->jobs[slot] = pool->jobs[pool->size];
}

static void collect(struct pool *pool)
{
    if (poll(pool->pipes, pool->size, -1) < 0)
        return;
    for (size_t slot = pool->size; slot-- > 0;) {
        if (!pool->pipes[slot].revents)
            continue;
        struct buffer *answer = &pool->jobs[slot]->answer;
        uint8_t *space = buffer_extend(answer, READ_SIZE);
        ssize_t count = TEMP_FAILURE_RETRY(read(pool->pipes[slot].fd, space, READ_SIZE));
        answer->size -= READ_SIZE - (size_t)MAX(count, 0);
        if (count <= 0)
            finish(pool, slot);
    }
}

void naming_run_jobs(struct naming_job *jobs, size_t count, const struct debug_search *search)
{
    cpu_set_t cpus;
    int available = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : WORKER_LIMIT;
    size_t width = (size_t)MIN(available, WORKER_LIMIT);
    struct pool pool = {0};
    for (size_t next = 0; next < count || pool.size;) {
        if (next < count && pool.size < width)
            start(&pool, &jobs[next++], search);
        else
            collect(&pool);
    }
}
