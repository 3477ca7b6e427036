#include "sample/bpf/object.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "sample/bpf/refusal.h"

/* The build defines BPF_OBJECT_PATH. */
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "embedded_object:\n"
        ".incbin \"" BPF_OBJECT_PATH "\"\n"
        "embedded_object_end:\n"
        ".popsection\n");
extern const char embedded_object[] __attribute__((visibility("hidden")));
extern const char embedded_object_end[] __attribute__((visibility("hidden")));

#define STEP_TABLE_SIZE (STEP_TABLE_SLOTS * sizeof(struct step_slot))
#define SPAN_THREADS_SIZE (SPAN_THREAD_SLOTS * sizeof(uint64_t))
#define INITIAL_PID_NAMESPACE 0xeffffffcu /* PROC_PID_INIT_INO */

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && log_enabled(LOG_DEBUG) ? vfprintf(stderr, format, arguments) : 0;
}

static int map_fd(const struct sampler_object *object, const char *name)
{
    return bpf_object__find_map_fd_by_name(object->object, name);
}

static void *map_into_memory(const struct sampler_object *object, const char *name, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd(object, name), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool is_for_faults(const struct bpf_program *program)
{
    return strcmp(bpf_program__name(program), "on_fault") == 0;
}

static struct error *attach_hooks(struct sampler_object *object)
{
    size_t count = 0;
    struct bpf_program *program = NULL;
    while ((program = bpf_object__next_program(object->object, program))) {
        if (is_for_faults(program))
            object->fault_program = bpf_program__fd(program);
        else if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT)
            object->tick_program = bpf_program__fd(program);
        else if (bpf_program__type(program) == BPF_PROG_TYPE_SYSCALL)
            object->name_program = bpf_program__fd(program);
        else if (bpf_program__autoload(program) &&
                 (count == ARRAY_SIZE(object->links) ||
                  !(object->links[count++] = bpf_program__attach(program))))
            return error_errno(errno, "cannot attach %s", bpf_program__section_name(program));
    }
    program = bpf_object__find_program_by_name(object->object, "on_switch");
    object->crash_link = bpf_program__attach_raw_tracepoint(program, "signal_deliver");
    return object->crash_link ? NULL : error_errno(errno, "cannot attach to signal_deliver");
}

/* Opens the embedded file so that either its probes or its other programs will be loaded. */
static struct bpf_object *open_object(const struct sampler_settings *settings, bool for_probes)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "pyweft");
    struct bpf_object *object = bpf_object__open_mem(
        embedded_object, (uintptr_t)embedded_object_end - (uintptr_t)embedded_object, &options);
    if (!object)
        return NULL;
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"), settings,
                               sizeof *settings);
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
        bpf_program__set_autoload(program, (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE) ==
                                                   for_probes &&
                                               (settings->least_jump || !is_for_faults(program)));
    return object;
}

struct bpf_object *sampler_object_load_probes(const struct sampler_object *shared)
{
    struct bpf_object *object = open_object(&shared->settings, true);
    bool is_sound = object;
    for (struct bpf_map *map = NULL; is_sound && (map = bpf_object__next_map(object, map));) {
        if (!strstr(bpf_map__name(map), ".rodata"))
            is_sound = bpf_map__reuse_fd(map, map_fd(shared, bpf_map__name(map))) == 0;
    }
    if (is_sound && bpf_object__load(object) == 0)
        return object;
    bpf_object__close(object);
    return NULL;
}

struct error *sampler_object_load(struct sampler_object *object, uint64_t period_ns,
                                  bool follow_children, bool samples_faults,
                                  enum unwind_method method)
{
    const char *dropped = getenv("PYWEFT_TEST_DROP_SWITCHES");
    *object =
        (struct sampler_object){.settings = {period_ns, .follow_children = follow_children, method,
                                             dropped ? strtoull(dropped, NULL, 10) : 0}};
    /* The count is kept on each CPU, and the kernel adds it up in batches of 2 pages a CPU. */
    if (samples_faults)
        object->settings.least_jump = MAX(384, 2 * libbpf_num_possible_cpus() + 64);
    TRY(bpf_check_rights());
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != INITIAL_PID_NAMESPACE)
        object->settings.pid_namespace = (uint32_t) namespace.st_ino;

    libbpf_set_print(print_libbpf);
    object->object = open_object(&object->settings, false);
    if (!object->object)
        return error_errno(errno, "cannot open the BPF program");
    if (bpf_object__load(object->object) < 0)
        return bpf_load_error(errno);

    object->ring = map_fd(object, "ring");
    object->processes = map_fd(object, "processes");
    object->threads = map_fd(object, "threads");
    object->interpreters = map_fd(object, "interpreters");
    object->steps = map_into_memory(object, "steps", STEP_TABLE_SIZE);
    object->span_threads = map_into_memory(object, "span_threads", SPAN_THREADS_SIZE);
    object->counters = map_into_memory(object, ".data.counters", sizeof *object->counters);
    object->tick_ns = map_into_memory(object, ".data.tick", sizeof *object->tick_ns);
    if (!object->steps || !object->span_threads || !object->counters || !object->tick_ns)
        return error_errno(errno, "cannot map the BPF program's tables");
    *object->tick_ns = period_ns;
    return attach_hooks(object);
}

void sampler_object_set_paused(const struct sampler_object *object, bool paused)
{
    bpf_map_update_elem(map_fd(object, ".data.paused"), &(uint32_t){0}, &(uint32_t){paused},
                        BPF_ANY);
}

static void unmap(volatile void *memory, size_t size)
{
    if (memory)
        munmap((void *)memory, size);
}

void sampler_object_deinit(struct sampler_object *object)
{
    for (size_t i = 0; i < ARRAY_SIZE(object->links); i++)
        bpf_link__destroy(object->links[i]);
    bpf_link__destroy(object->crash_link);
    unmap(object->steps, STEP_TABLE_SIZE);
    unmap(object->span_threads, SPAN_THREADS_SIZE);
    unmap(object->counters, sizeof *object->counters);
    unmap(object->tick_ns, sizeof *object->tick_ns);
    bpf_object__close(object->object);
    *object = (struct sampler_object){0};
}

bool sampler_object_name_address(const struct sampler_object *object, struct kernel_name *query)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = query, .ctx_size_in = sizeof *query);
    if (bpf_prog_test_run_opts(object->name_program, &run) < 0)
        return false;
    query->name[KERNEL_NAME_SIZE - 1] = '\0';
    return *query->name && strncmp(query->name, "0x", 2) != 0;
}
