#include "export/ctf/writer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"

#define PACKET_MAGIC 0xc1fc1fc1

enum {
    PACKET_SIZE = 256 << 10,
    PACKET_HEAD_SIZE = 3 * 4 + 4 * 8,
};

void ctf_writer_deinit(struct ctf_writer *writer)
{
    intern_deinit(&writer->classes);
    buffer_deinit(&writer->packet);
}

uint32_t ctf_class(struct ctf_writer *writer, const char *name, const char *fields)
{
    auto_free char *text = xasprintf("name = \"%s\"; fields := struct { %s };", name, fields);
    return intern(&writer->classes, str_from(text), NULL) - 1;
}

void ctf_put_identifier(struct buffer *out, struct str text)
{
    for (size_t i = 0; i < text.size; i++)
        buffer_put_u8(out, isalnum((uint8_t)text.data[i]) ? (uint8_t)text.data[i] : '_');
}

static void end_packet(struct ctf_writer *writer)
{
    if (!writer->packet.size)
        return;
    struct buffer *out = &writer->out->buffer;
    uint64_t bits = 8 * (PACKET_HEAD_SIZE + writer->packet.size);
    buffer_put_le(out, PACKET_MAGIC, 4);
    buffer_put_le(out, 0, 4);
    buffer_put_le(out, writer->stream_number, 4);
    buffer_put_le(out, writer->first_ns, 8);
    buffer_put_le(out, writer->last_ns, 8);
    buffer_put_le(out, bits, 8);
    buffer_put_le(out, bits, 8);
    buffer_put(out, writer->packet.data, writer->packet.size);
    writer->packet.size = 0;
    stream_poll(writer->out);
}

void ctf_begin_stream(struct ctf_writer *writer, struct stream *out)
{
    writer->out = out;
    writer->last_ns = 0;
}

void ctf_end_stream(struct ctf_writer *writer)
{
    end_packet(writer);
    writer->stream_number++;
}

void ctf_begin_event(struct ctf_writer *writer, uint32_t class, uint64_t time_ns, thread_id thread)
{
    if (writer->packet.size >= PACKET_SIZE)
        end_packet(writer);
    writer->last_ns = MAX(writer->last_ns, time_ns);
    if (!writer->packet.size)
        writer->first_ns = writer->last_ns;
    const struct capture_thread *owner = &writer->capture->threads.data[thread];
    ctf_put_integer(writer, class, 4);
    ctf_put_integer(writer, writer->last_ns, 8);
    ctf_put_integer(writer, writer->capture->processes.data[owner->process].pid, 4);
    ctf_put_integer(writer, owner->tid, 4);
}

void ctf_put_integer(struct ctf_writer *writer, uint64_t value, size_t size)
{
    buffer_put_le(&writer->packet, value, size);
}

void ctf_put_string(struct ctf_writer *writer, struct str text)
{
    text_put_escaped(&writer->packet, text, "");
    buffer_put_u8(&writer->packet, 0);
}

/* As LTTng's, the clock is CLOCK_MONOTONIC with its offset from 1970, so readers merge the two. */
void ctf_put_metadata(const struct ctf_writer *writer, struct buffer *out)
{
    int64_t offset_ns = writer->capture->session.wall_offset_ns, second = (int64_t)NS_PER_S;
    int64_t seconds = offset_ns / second - (offset_ns % second < 0);
    buffer_printf(
        out,
        "/* CTF 1.8 */\n"
        "typealias integer { size = 32; align = 8; signed = false; } := u32;\n"
        "typealias integer { size = 64; align = 8; signed = false; } := u64;\n"
        "typealias integer { size = 32; align = 8; signed = true; } := i32;\n"
        "typealias integer { size = 64; align = 8; signed = true; } := i64;\n"
        "trace {\n"
        "    major = 1; minor = 8; byte_order = le;\n"
        "    packet.header := struct { u32 magic; u32 stream_id; u32 stream_instance_id; };\n"
        "};\n"
        "env { tracer_name = \"pyweft\"; };\n"
        "clock {\n"
        "    name = monotonic; freq = 1000000000; absolute = TRUE;\n"
        "    offset_s = %" PRId64 "; offset = %" PRId64 ";\n"
        "};\n"
        "typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time;\n"
        "stream {\n"
        "    id = 0;\n"
        "    packet.context := struct {\n"
        "        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;\n"
        "    };\n"
        "    event.header := struct { u32 id; time timestamp; };\n"
        "    event.context := struct { i32 _vpid; i32 _vtid; };\n"
        "};\n",
        seconds, (offset_ns % second + second) % second);
    for (uint32_t id = 0; id < writer->classes.items.size; id++)
        buffer_printf(out, "event { id = %u; stream_id = 0; %s };\n", id,
                      intern_get(&writer->classes, id + 1).data);
}
