/*
 * Pyroscope's /ingest, with pprof. Unlike the export, it does not label samples with their process
 * and thread, since the server would make a series of each.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "export/pprof_encoder.h"
#include "push/protocol.h"
#include "push/series.h"

static void put_query(const struct batch *batch, struct buffer *query)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s{", batch->identity.service.data);
    bool has_host = false;
    vector_for_each(label, &batch->identity.labels) {
        buffer_printf(&name, "%s=%s,", label->key.data, label->value.data);
        has_host |= str_equal(label->key, str_from("hostname"));
    }
    if (!has_host && batch->host.size) {
        text_put(&name, "hostname=");
        text_put_escaped(&name, batch->host, ",={}");
    }
    name.size -= name.data[name.size - 1] == ',';
    buffer_put_u8(&name, '}');

    text_put(query, "?name=");
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        buffer_printf(query, byte < 0x80 && isalnum(byte) ? "%c" : "%%%02X", byte);
    }
    buffer_printf(query, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=pyweft",
                  batch->start_ns / NS_PER_S,
                  (batch->start_ns + batch->duration_ns + NS_PER_S - 1) / NS_PER_S);
}

static struct pprof_frame describe_frame(const void *context, uint32_t index)
{
    const struct batch *batch = context;
    const struct batch_frame *frame = &batch->frames.data[index];
    return (struct pprof_frame){frame->name, frame->file,
                                frame->module.size ? frame->module : str_from("[python]"),
                                frame->line, frame->first_line};
}

static void encode(const struct batch *batch, struct buffer *body, struct buffer *query)
{
    cleanup(pprof_deinit) struct pprof pprof = {
        .out = body, .describe = describe_frame, .context = batch};
    pprof_begin(&pprof, batch->start_ns, batch->duration_ns);
    struct batch_type sample = batch_sample_type(batch), period = batch_period_type(batch);
    pprof_add_type(&pprof, sample.name, sample.unit);
    pprof_set_period(&pprof, period.name, period.unit, batch->period);
    vector_for_each(row, &batch->rows) {
        for (size_t i = 0; i < row->depth; i++)
            pprof_add_frame(&pprof, batch->stacks.data[row->first + i], false);
        pprof_add_value(&pprof, row->amount);
        struct str rest = row->labels;
        for (struct label label; batch_next_label(&rest, &label);) {
            /* The server keeps a span's id with the sample, but would make a series of a trace. */
            if (!str_equal(label.key, str_from(LABEL_TRACE_ID)))
                pprof_add_label(&pprof, label.key, label.value);
        }
        pprof_end_sample(&pprof);
    }
    put_query(batch, query);
}

/* The API has no rule. What says nothing against the profile itself is tried again. */
static enum outcome judge(long status, struct str complaint)
{
    (void)complaint;
    if (status / 100 == 2)
        return OUTCOME_ACCEPTED;
    if (status == 413)
        return OUTCOME_TOO_LARGE;
    if (status == 422) /* which older servers also give for their rate limit */
        return OUTCOME_DOUBTFUL;
    return status == 400 ? OUTCOME_REFUSED : OUTCOME_RETRY;
}

static struct str complaint(long status, struct str body)
{
    return status / 100 == 2 ? (struct str){0} : body;
}

const struct protocol pyroscope_protocol = {
    .name = "pyroscope",
    .title = "Pyroscope",
    .environment = "PYWEFT_PYROSCOPE",
    .path = "/ingest",
    .example_url = "http://localhost:4040",
    .headers = {"Content-Type: application/octet-stream"},
    .encode = encode,
    .judge = judge,
    .complaint = complaint,
};
