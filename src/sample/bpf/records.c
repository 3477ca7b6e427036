#include "sample/bpf/records.h"

#include "process/ending.h"
#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "sample/bpf/retakes.h"
#include "sample/bpf/subjects.h"
#include "sample/bpf/wait_pools.h"
#include "sample/cpu_account.h"
#include "sample/faults.h"
#include "sample/kernel_stack.h"
#include "sample/python/collections.h"

/* The pieces that one lane has sent ahead of its next record. */
struct assembly {
    struct buffer slots[SLOT_COUNT];
};

void bpf_records_deinit(struct bpf_records *records)
{
    vector_for_each(assembly, &records->assemblies) {
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            buffer_deinit(&assembly->slots[slot]);
    }
    vector_deinit(&records->assemblies);
    bpf_waits_deinit(&records->waits);
}

static struct buffer *slots_of(struct bpf_records *records, uint32_t lane)
{
    while (records->assemblies.size <= lane)
        vector_push(&records->assemblies, (struct assembly){0});
    return records->assemblies.data[lane].slots;
}

void bpf_records_take_piece(struct bpf_records *records, const struct ring_piece *piece)
{
    /* The first piece of anything replaces what was left of a sample that did not fit the ring. */
    struct buffer *slot = &slots_of(records, piece->lane)[piece->slot];
    slot->size = MIN(slot->size, piece->offset);
    buffer_put(slot, piece->data, piece->size);
}

void bpf_records_publish(struct bpf_records *records, struct process *process, uint64_t now_ns)
{
    /* Another source may have been the first to look for the interpreter. */
    static const struct slot_type type = {sizeof(struct python_process), .is_permanent = true};
    struct python_process *published = process_slot(process, &type);
    const struct python_process *python = &process->interpreter.process;
    if (!tracker_update_python(records->tracker, process, now_ns) &&
        python->runtime == published->runtime &&
        (!python->runtime || python->salt == published->salt))
        return;
    *published = *python;
    if (process->interpreter.process.runtime)
        bpf_map_update_elem(records->object->interpreters, &process->image,
                            &process->interpreter.process, BPF_ANY);
    else
        bpf_map_delete_elem(records->object->interpreters, &process->image);
}

/* The BPF program has deleted it already, unless pyweft added it too late. */
static void withdraw(struct bpf_records *records, const struct process *process)
{
    if (process->interpreter.process.runtime)
        bpf_map_delete_elem(records->object->interpreters, &process->image);
}

void bpf_records_add_threads(struct bpf_records *records, struct process *process, uint64_t now_ns)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    struct process_status status;
    procfs_threads(process->pid, &threads);
    bool first_is_gone =
        threads.size > 1 && procfs_status(process->pid, &status) && status.state == 'Z';
    vector_for_each(tid, &threads) {
        if (*tid != process->pid || !first_is_gone)
            bpf_waits_follow(&records->waits, thread_add(process, *tid, now_ns), false, now_ns);
    }
}

void bpf_records_read_process(struct bpf_records *records, struct process *process, uint64_t now_ns)
{
    bpf_records_add_threads(records, process, now_ns);
    process_read(process);
    bpf_records_publish(records, process, now_ns);
}

void bpf_records_take_mapping(struct bpf_records *records, const struct mapping_event *event)
{
    struct process *process = registry_process(records->tracker->registry, event->pid);
    if (!process)
        return;
    if (event->is_exec) {
        withdraw(records, process);
        process_begin_exec(process, event->time_ns);
    } else {
        address_space_add(&process->space, &records->tracker->registry->modules, process->pid,
                          &event->line);
        bpf_records_publish(records, process, event->time_ns);
    }
}

static void on_fork(struct bpf_records *records, const struct ring_fork *fork)
{
    struct tracker *tracker = records->tracker;
    const struct ring_event *event = &fork->event;
    struct process *parent = registry_process(tracker->registry, (pid_t)fork->parent_pid),
                   *child = parent;
    if (parent && event->pid != fork->parent_pid) {
        child = process_add(tracker->registry, (pid_t)event->pid, parent->pid, event->image);
        process_inherit(child, parent);
        /* The parent's interpreter may have been found only after the fork. */
        if (child->interpreter.process.runtime)
            bpf_map_update_elem(records->object->interpreters, &child->image,
                                &child->interpreter.process, BPF_NOEXIST);
    }
    if (child) {
        struct thread *thread = thread_add(child, (pid_t)event->tid, event->time_ns);
        thread->thread_pointer = fork->thread_pointer;
        thread->active_until_ns = event->time_ns + LONG_WAIT_NS;
    }
}

static void on_exec(struct bpf_records *records, struct process *process,
                    const struct ring_exec *exec)
{
    struct tracker *tracker = records->tracker;
    if (process->has_program) { /* the perf event for its start was lost */
        withdraw(records, process);
        process_begin_exec(process, exec->event.time_ns);
        address_space_refresh(&process->space, &tracker->registry->modules, process->pid,
                              process->pid);
    }
    process->space.main_stack_top = exec->main_stack_top;
    process_end_exec(process, exec->event.image, (struct str){exec->command, exec->command_size});
    bpf_records_publish(records, process, exec->event.time_ns);
}

static void on_end(struct bpf_records *records, const struct ring_exit *end)
{
    struct tracker *tracker = records->tracker;
    struct process *process = registry_process(tracker->registry, (pid_t)end->event.pid);
    struct thread *thread = registry_thread(tracker->registry, (pid_t)end->event.tid);
    if (thread && !tracker->registry->is_paused)
        cpu_account_add(thread, end->unsampled_ns);
    if (process && end->is_last) {
        capture_add_user(tracker->writer, (struct capture_user){end->uid, end->gid});
        withdraw(records, process);
        process_remove(process, end->event.time_ns);
        process_write_ending(process, (struct ending){end->event.time_ns, end->status,
                                                      end->is_oom_victim ? OOM_CERTAIN : OOM_NO});
    } else if (thread) {
        if (thread->tid == thread->process->pid) /* the probes go with it */
            collection_probes_lost(thread->process);
        thread_remove(thread, end->event.time_ns);
    }
}

static void on_code(struct bpf_records *records, struct process *process,
                    const struct ring_code *record)
{
    struct buffer *contents = slots_of(records, record->event.lane) + SLOT_CODE;
    const struct python_process *python = &process->interpreter.process;
    struct python_code code = record->code;
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        contents[part].size = MIN(contents[part].size, code.parts[part].size);
        /* An interrupt cannot page in. Such a part is old, mostly frozen into the interpreter. */
        if (!code.parts[part].width &&
            !walker_read_part(records->tracker->walker, python, process_reader(process), &code,
                              part, &contents[part]))
            return;
    }
    code_table_add(&process->codes, &code, contents);
}

/* For the collection whose record comes next. */
static stack_id *collector_stack_of(struct thread *thread)
{
    static const struct slot_type type = {.size = sizeof(stack_id)};
    return thread_slot(thread, &type);
}

static void on_collection(struct bpf_records *records, const struct ring_collection *record)
{
    struct thread *thread = registry_thread(records->tracker->registry, (pid_t)record->event.tid);
    if (!thread)
        return;
    struct collection collection = {record->start_ns, record->event.time_ns - record->start_ns,
                                    record->has_snapshot ? *collector_stack_of(thread) : 0,
                                    record->generation, record->collected};
    collection_write_exact(thread, &collection);
}

/* A jump also holds the few ordinary pages that the kernel had yet to add to its count. */
static void on_fault(struct thread *thread, const struct ring_sample *record, stack_id stack)
{
    uint64_t huge = (uint64_t)getpagesize() / sizeof(uint64_t), jump = record->fault_jump;
    uint64_t pages = jump ? (jump + huge / 2) / huge * huge : FAULT_PERIOD;
    fault_write(thread, &(struct fault_sample){record->event.time_ns, record->fault_address, pages,
                                               jump != 0, stack});
}

static void on_sample(struct bpf_records *records, struct process *process,
                      const struct ring_sample *record)
{
    struct tracker *tracker = records->tracker;
    struct buffer *slots = slots_of(records, record->event.lane), *python = &slots[SLOT_PYTHON];
    const struct stepped_frame *walked = (const struct stepped_frame *)(record + 1);
    const uint64_t *addresses =
        (const uint64_t *)(walked + record->walked_count); /* the kernel's */
    frame_id kernel[KERNEL_DEPTH_LIMIT];
    struct snapshot snapshot = {.kernel = kernel};
    snapshot.kernel_count =
        kernel_stack_name(tracker, records->object, addresses, record->kernel_count,
                          record->event.kind == RING_WAIT, kernel);
    if (process->has_program) { /* inside exec, the registers are those of a program that is gone */
        snapshot.registers = record->registers;
        snapshot.notes = record->notes;
        snapshot.walked = walked;
        snapshot.walked_count = record->walked_count;
        snapshot.walked_fp = record->walked_fp;
        for (int i = 0; i < 2; i++) {
            const struct buffer *copy = &slots[SLOT_STACK + i];
            snapshot.stacks[i] = (struct stack_copy){
                record->stacks[i].start, MIN(record->stacks[i].size, copy->size), copy->data};
        }
        python->size = MIN(python->size, record->early_entries * sizeof *snapshot.python);
        buffer_put(python, addresses + record->kernel_count,
                   record->late_entries * sizeof *snapshot.python);
        snapshot.python = (const struct python_entry *)python->data;
        snapshot.python_count = python->size / sizeof *snapshot.python;
    }

    uint64_t time = record->event.time_ns;
    struct thread *thread = thread_add(process, (pid_t)record->event.tid, time);
    thread->thread_pointer = snapshot.registers.thread_pointer;
    walks_unwind(&records->walks, records->object->steps, tracker->decoder, process, &snapshot,
                 record->needed_size);
    struct decoded decoded = tracker_decode_uncounted(tracker, process, &snapshot);
    thread_identify(thread, record->name, time);
    struct tick_share share = {0};
    if (record->event.kind == RING_SAMPLE) {
        cpu_account_add(thread, record->unsampled_ns);
        if (!retakes_accept(thread, record, decoded.loss, &share)) {
            bpf_waits_saw_running(thread, time);
            return;
        }
    }
    tracker_count_loss(tracker, process, &snapshot, decoded.loss);
    if (record->event.kind == RING_COLLECTOR) {
        *collector_stack_of(thread) = decoded.stack;
        return;
    }
    if (record->event.kind == RING_CRASH) {
        thread_write_crash(thread, time, record->event.signal, decoded.stack);
        return;
    }
    if (record->event.kind == RING_FAULT) {
        on_fault(thread, record, decoded.stack);
        bpf_records_publish(records, process, time);
        return;
    }
    bpf_waits_saw_running(thread, time);
    struct observation observation = observe(tracker, thread, &snapshot, decoded, time);
    if (record->event.kind == RING_SAMPLE) {
        observation.ready_ns = share.ready_ns;
        wait_pools_add_running(thread, &observation.sample);
        cpu_account_write(thread, &observation, share.nominal_ns, record->reserved_ns);
    } else {
        if (wait_key_is_ready(record->wait_key))
            observation.sample = sample_as_ready(observation.sample);
        else
            observe_wait(tracker, thread, &snapshot, record->system_call, &observation);
        bpf_waits_begin(&records->waits, thread, &observation, record);
    }
    bpf_records_publish(records, process, time);
}

/* The process of a sample or of code. If its fork or exec was lost, /proc makes up for that. */
static struct process *process_of(struct bpf_records *records, const struct ring_event *event)
{
    struct process *process = registry_process(records->tracker->registry, (pid_t)event->pid);
    struct process_status status;
    if (process && (process->image == event->image || event->kind == RING_EXEC))
        return process;
    if (!procfs_status((pid_t)event->pid, &status))
        return NULL;
    process = process_add(records->tracker->registry, status.pid, status.parent, event->image);
    bpf_records_read_process(records, process, event->time_ns);
    return process;
}

void bpf_records_take_event(struct bpf_records *records, const struct ring_event *event)
{
    struct process *process = NULL;
    bool is_time = event->kind == RING_SAMPLE || event->kind >= RING_WAIT;
    if (is_time && records->tracker->registry->is_paused)
        return;
    if (event->kind == RING_FORK)
        on_fork(records, (const struct ring_fork *)event);
    else if (event->kind == RING_EXIT)
        on_end(records, (const struct ring_exit *)event);
    else if (event->kind == RING_WAKE)
        bpf_waits_take_wake(&records->waits, (const struct ring_wake *)event);
    else if (event->kind == RING_BRIEF_WAKE)
        bpf_waits_take_brief_wake(&records->waits, (const struct ring_wake *)event);
    else if (event->kind == RING_DESCRIPTORS)
        subjects_add(records->tracker, (const struct ring_descriptors *)event);
    else if (event->kind == RING_POOL)
        bpf_waits_take_pool(&records->waits, (const struct ring_pool *)event);
    else if (event->kind == RING_COLLECTION)
        on_collection(records, (const struct ring_collection *)event);
    else if (!(process = process_of(records, event)))
        capture_add_loss(records->tracker->writer, LOSS_EVENTS, 1);
    else if (event->kind == RING_EXEC)
        on_exec(records, process, (const struct ring_exec *)event);
    else if (event->kind == RING_CODE)
        on_code(records, process, (const struct ring_code *)event);
    else
        on_sample(records, process, (const struct ring_sample *)event);
}
