#include "process/ending.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "capture/event_names.h"

/* By name, since numbers differ between architectures. */
static string_id name_signal(struct capture_writer *writer, int signal)
{
    static const char *const names[] = {
#define NAME(signal) [signal] = #signal
        NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGVTALRM),
        NAME(SIGPROF), NAME(SIGIO),   NAME(SIGPWR),  NAME(SIGSYS),
#undef NAME
    };
    auto_free char *number = xasprintf("signal %d", signal);
    bool has_name = (size_t)signal < ARRAY_SIZE(names) && names[signal];
    return capture_add_string(writer, str_from(has_name ? names[signal] : number));
}

void process_write_ending(struct process *process, struct ending ending)
{
    struct capture_writer *writer = process->registry->writer;
    struct thread *first =
        thread_meet(process, process->pid, (struct sighting){.kind = SIGHTING_ONGOING});
    thread_id thread = first->id ? first->id : thread_identify(first, NULL, ending.time_ns);
    struct capture_event event = event_make(writer, EVENT_EXIT, thread, ending.time_ns, 0, 0);
    int signal = WIFSIGNALED(ending.status) ? WTERMSIG(ending.status) : 0;
    if (signal)
        event_add(writer, &event, FIELD_SIGNAL, name_signal(writer, signal));
    else
        event_add(writer, &event, FIELD_EXIT_STATUS, WEXITSTATUS(ending.status));
    if (signal == SIGKILL && ending.out_of_memory) {
        event_add(writer, &event, FIELD_OUT_OF_MEMORY, true);
        event_add(writer, &event, FIELD_ESTIMATED, ending.out_of_memory == OOM_LIKELY);
    }
    capture_add_event(writer, &event);
}

void thread_write_crash(struct thread *thread, uint64_t time_ns, int signal, stack_id stack)
{
    struct capture_writer *writer = thread->process->registry->writer;
    struct capture_event event =
        event_make(writer, EVENT_CRASH, thread_identify(thread, NULL, time_ns), time_ns, 0, stack);
    event_add(writer, &event, FIELD_SIGNAL, name_signal(writer, signal));
    capture_add_event(writer, &event);
}
