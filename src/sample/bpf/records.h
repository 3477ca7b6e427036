/* Turns what the BPF program and the perf events say into processes, code and samples. */
#pragma once

#include "sample/bpf/cpu_clocks.h"
#include "sample/bpf/waits.h"
#include "sample/bpf/walks.h"

/* Start with the first three members set. */
struct bpf_records {
    struct tracker *tracker;
    const struct sampler_object *object;
    struct bpf_waits waits;
    VECTOR(struct assembly) assemblies; /* by lane */
    struct walk_tally walks;
};

void bpf_records_deinit(struct bpf_records *records);

void bpf_records_take_piece(struct bpf_records *records, const struct ring_piece *piece);

/* Mapping events up to the record's time must have been taken. */
void bpf_records_take_event(struct bpf_records *records, const struct ring_event *event);

void bpf_records_take_mapping(struct bpf_records *records, const struct mapping_event *event);

/* Tells the BPF program how to read the process's interpreter, if there is news of that. */
void bpf_records_publish(struct bpf_records *records, struct process *process, uint64_t now_ns);

/* Both fill a process in from /proc. */
void bpf_records_add_threads(struct bpf_records *records, struct process *process, uint64_t now_ns);
void bpf_records_read_process(struct bpf_records *records, struct process *process,
                              uint64_t now_ns);
