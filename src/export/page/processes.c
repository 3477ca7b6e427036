#include "export/page/processes.h"

#include "analysis/memory/footprint.h"
#include "base/cleanup.h"

enum {
    MAX_POINTS = 100000, /* of all curves together */
    MAX_CURVE_POINTS = 4000,
};

/* Where there are too many readings, the highest of each run stands for it. */
static void put_curve(struct json *json, const struct process_footprint *process, uint64_t start_ns,
                      size_t most)
{
    const struct size_reading *readings = process->readings.data;
    size_t count = process->readings.size, run = count / most + 1;
    json_begin_array(json, "memory");
    for (size_t first = 0; first < count; first += run) {
        uint64_t highest = 0;
        for (size_t i = first; i < MIN(first + run, count); i++)
            highest = MAX(highest, reading_total(&readings[i]));
        json_begin_array(json, NULL);
        json_int(json, NULL, (int64_t)(readings[first].time_ns - start_ns));
        json_uint(json, NULL, highest);
        json_end_array(json);
    }
    json_end_array(json);
    json_uint(json, "peak", process->peak);
    json_int(json, "peakTime", process->peak_ns ? (int64_t)(process->peak_ns - start_ns) : 0);
}

void page_put_processes(struct json *json, const struct view *view)
{
    const struct capture *capture = view->capture;
    cleanup(footprint_deinit) struct footprint footprint;
    footprint_init(&footprint, view);
    auto_free struct process_footprint *by_id = xcalloc(capture->processes.size, sizeof *by_id);
    vector_for_each(process, &footprint.processes)
        by_id[process->process] = *process;
    size_t most = MIN(MAX_POINTS / (footprint.processes.size + 1) + 1, MAX_CURVE_POINTS);
    bool has_hosts = false;
    for (process_id id = 2; id < capture->processes.size; id++)
        has_hosts |= capture_process_host(capture, id) != capture_process_host(capture, 1);

    json_begin_array(json, "processes");
    for (process_id id = 0; id < capture->processes.size; id++) {
        json_begin_object(json, NULL);
        json_uint(json, "pid", capture->processes.data[id].pid);
        json_str(json, "host",
                 capture_string(capture, has_hosts ? capture_process_host(capture, id) : 0));
        json_uint(json, "rank", capture_process_rank(capture, id));
        put_curve(json, &by_id[id], capture->session.start_ns, most);
        json_end_object(json);
    }
    json_end_array(json);
}
