/* The Common Trace Format 1.8: streams of packets, and the metadata that describes their events. */
#pragma once

#include "base/files/stream.h"
#include "base/intern.h"
#include "capture/read/reader.h"

struct ctf_writer {
    const struct capture *capture;
    struct intern_table classes; /* each as its declaration; an id is one less than its number */

    /* Of the stream that is being written. */
    struct stream *out;
    uint32_t stream_number;
    struct buffer packet;
    uint64_t first_ns, last_ns;
};

void ctf_writer_deinit(struct ctf_writer *writer);

/*
 * The id of a class of events. `name` and `fields` go into the metadata as they are; the types of
 * fields are `string`, `i32` and `i64`.
 */
uint32_t ctf_class(struct ctf_writer *writer, const char *name, const char *fields);

/* Appends `text` with what may not be in a name made an underscore. */
void ctf_put_identifier(struct buffer *out, struct str text);

void ctf_begin_stream(struct ctf_writer *writer, struct stream *out);
void ctf_end_stream(struct ctf_writer *writer);

/* Its fields follow. A time that runs backwards, which readers refuse, is taken as the last. */
void ctf_begin_event(struct ctf_writer *writer, uint32_t class, uint64_t time_ns, thread_id thread);
void ctf_put_integer(struct ctf_writer *writer, uint64_t value, size_t size);
void ctf_put_string(struct ctf_writer *writer, struct str text);

/* After the streams. */
void ctf_put_metadata(const struct ctf_writer *writer, struct buffer *out);
