#include "audit/cures.h"
#include "base/cleanup.h"
#include "base/text/json.h"
#include "inspect/audit_output.h"

static void put_usage(struct json *json, const char *key, const uint64_t counts[FP_USAGE_COUNT])
{
    static const char *const names[FP_USAGE_COUNT] = {
        [FP_UNKNOWN] = "unknown", [FP_FRAMELESS] = "frameless",   [FP_KEEPS] = "keeps",
        [FP_OMITS] = "omits",     [FP_UNWALKABLE] = "unwalkable",
    };
    json_begin_object(json, key);
    for (int usage = 0; usage < FP_USAGE_COUNT; usage++)
        json_uint(json, names[usage], counts[usage]);
    json_end_object(json);
}

static void put_module(struct json *json, const struct share *module, double threshold)
{
    bool passes = share_passes(module, threshold);
    json_begin_object(json, NULL);
    json_string(json, "path", module->path);
    json_string(json, "processor", module->arch->name);
    json_bool(json, "passed", passes);
    if (share_is_known(module))
        json_double(json, "percent", share_percent(module));
    if (module->layout)
        json_string(json, "layout", module->layout->name);
    put_usage(json, "bytes", module->bytes);
    put_usage(json, "functions", module->functions);
    json_begin_array(json, "largest_without");
    for (int i = 0; i < OFFENDER_LIMIT && module->offenders[i]; i++)
        json_string(json, NULL, module->offenders[i]);
    json_end_array(json);
    if (!passes) {
        json_begin_object(json, "cure");
        for (int system = 0; system < BUILD_SYSTEM_COUNT; system++) {
            auto_free char *cure = cure_for(module->arch, system, !share_is_known(module));
            json_string(json, build_system_key(system), cure);
        }
        json_end_object(json);
    }
    json_end_object(json);
}

static void put_stack(struct json *json, const struct walked_stack *stack)
{
    json_begin_object(json, NULL);
    json_int(json, "tid", stack->tid);
    json_uint(json, "count", stack->count);
    json_bool(json, "reaches_root", stack->reaches_root);
    json_begin_array(json, "frames");
    for (size_t i = stack->frames.size; i-- > 0;) {
        const struct walked_frame *frame = &stack->frames.data[i];
        json_begin_object(json, NULL);
        json_string(json, "name", frame->function);
        json_string(json, "module", frame->module);
        json_string(json, "class", frame_class_name(frame->class));
        json_bool(json, "found", frame->is_found);
        json_bool(json, "breaks", frame->breaks);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_process(struct json *json, const struct walked_process *process)
{
    json_begin_object(json, NULL);
    json_int(json, "pid", process->pid);
    json_known_string(json, "core", process->core);
    json_uint(json, "walked", process->stack_count);
    json_uint(json, "whole", process->whole_count);
    json_begin_object(json, "classes");
    for (int class = 0; class < CLASS_COUNT; class ++) {
        json_begin_object(json, frame_class_name(class));
        json_uint(json, "frames", process->frames[class]);
        json_uint(json, "found", process->found[class]);
        json_end_object(json);
    }
    json_end_object(json);
    json_begin_array(json, "broken_by");
    vector_for_each(breaker, &process->breakers) {
        json_begin_object(json, NULL);
        json_string(json, "module", breaker->module);
        json_string(json, "class", frame_class_name(breaker->class));
        json_string(json, "function", breaker->function);
        json_uint(json, "stacks", breaker->stacks);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "stacks");
    vector_for_each(stack, &process->stacks)
        put_stack(json, stack);
    json_end_array(json);
    json_end_object(json);
}

void write_audit_json(struct buffer *out, const struct audit *audit)
{
    struct json json = {.out = out, .line_depth = 3};
    json_begin_object(&json, NULL);
    json_string(&json, "version", PYWEFT_VERSION);
    json_double(&json, "threshold", audit->options->threshold);
    json_bool(&json, "passed", !audit_count_failures(audit));
    json_begin_array(&json, "modules");
    vector_for_each(module, &audit->modules)
        put_module(&json, module, audit->options->threshold);
    json_end_array(&json);
    json_begin_array(&json, "processes");
    vector_for_each(process, &audit->processes)
        put_process(&json, process);
    json_end_array(&json);
    json_end_object(&json);
}
