#include "report/replay_fields.h"

#include <inttypes.h>

#include "analysis/frame_filter.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"

enum {
    LEAST_TID_WIDTH = 6,
};

/* A heading is as wide as its column. */
static const struct {
    const char *name, *heading;
} fields[REPLAY_FIELD_COUNT] = {
    [REPLAY_DURATION] = {"duration", " DURATION "},
    [REPLAY_TID] = {"tid", "   TID  "},
    [REPLAY_ADDRESS] = {"addr", "   ADDRESS  "},
    [REPLAY_TIME] = {"time", "     TIMESTAMP    "},
    [REPLAY_DELTA] = {"delta", " TIMEDELTA"},
    [REPLAY_ELAPSED] = {"elapsed", "  ELAPSED "},
    [REPLAY_TASK] = {"task", "      TASK NAME"},
    [REPLAY_MODULE] = {"module", "     MODULE NAME"},
};

struct error *replay_parse_fields(const char *text, unsigned *chosen)
{
    *chosen = *text == '+' ? REPLAY_DEFAULT_FIELDS : 0;
    if (strcmp(text, "all") == 0)
        *chosen = (1 << REPLAY_FIELD_COUNT) - 1;
    if (strcmp(text, "all") == 0 || strcmp(text, "none") == 0)
        return NULL;
    text += *text == '+';
    do {
        struct str name = {text, strcspn(text, ",")};
        int i = 0;
        while (i < REPLAY_FIELD_COUNT && !str_equal(name, str_from(fields[i].name)))
            i++;
        if (i == REPLAY_FIELD_COUNT)
            return error_new("expected all, none, or a list of duration, tid, addr, time, delta, "
                             "elapsed, task and module");
        *chosen |= 1u << i;
        text += name.size;
    } while (*text++);
    return NULL;
}

static size_t count_digits(uint64_t value)
{
    size_t count = 1;
    for (; value >= 10; value /= 10)
        count++;
    return count;
}

void replay_columns_init(struct replay_columns *columns, struct printer *printer,
                         const struct view *view, unsigned chosen)
{
    *columns = (struct replay_columns){printer, view, chosen, LEAST_TID_WIDTH,
                                       xcalloc(view->capture->threads.size, sizeof(uint64_t))};
    vector_for_each(thread, &view->capture->threads)
        columns->tid_width = MAX(columns->tid_width, count_digits(thread->tid));
}

void replay_columns_deinit(struct replay_columns *columns)
{
    free(columns->last_ns);
}

void replay_print_heading(const struct replay_columns *columns)
{
    if (!columns->fields)
        return;
    cleanup(buffer_deinit) struct buffer text = {0};
    for (int i = 0; i < REPLAY_FIELD_COUNT; i++) {
        if (!(columns->fields >> i & 1))
            continue;
        text_put(&text, text.size ? " " : "#");
        text_put_spaces(&text, i == REPLAY_TID ? columns->tid_width - LEAST_TID_WIDTH : 0);
        text_put(&text, fields[i].heading);
    }
    text_put(&text, "   FUNCTION");
    print_text_line(columns->printer, STYLE_BOLD, buffer_str(&text), 0);
}

static void put_number(struct buffer *out, uint64_t value, size_t width, char padding)
{
    size_t digits = count_digits(value), size = MAX(digits, width);
    uint8_t *text = buffer_extend(out, size);
    for (size_t i = 0; i < size; i++, value /= 10)
        text[size - 1 - i] = (uint8_t)(i < digits ? '0' + (int)(value % 10) : padding);
}

/* A long time stands out by the colour of its unit. */
static void put_duration(struct printer *printer, uint64_t ns)
{
    static const struct {
        uint64_t ns;
        const char *name;
        int style;
    } units[] = {
        {NS_PER_US, "us", STYLE_DIM},           {NS_PER_MS, "ms", STYLE_BOLD},
        {NS_PER_S, " s", STYLE_WARNING},        {60 * NS_PER_S, " m", STYLE_WARNING},
        {3600 * NS_PER_S, " h", STYLE_WARNING},
    };
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(units) && ns >= 1000 * units[i].ns)
        i++;
    uint64_t thousandths = i ? ns / (units[i].ns / 1000) : ns;
    struct buffer *out = &printer->stream.buffer;
    put_number(out, thousandths / 1000, 3, ' ');
    buffer_put_u8(out, '.');
    put_number(out, thousandths % 1000, 3, '0');
    buffer_put_u8(out, ' ');
    printer_put_styled(printer, units[i].style, str_from(units[i].name), out);
}

static void put_name(struct buffer *out, const char *name, size_t width)
{
    cleanup(buffer_deinit) struct buffer escaped = {0};
    text_put_escaped(&escaped, str_from(name), "");
    struct str head = text_head(buffer_str(&escaped), width);
    text_put_spaces(out, width - text_width(head));
    buffer_put(out, head.data, head.size);
}

static void put_field(struct replay_columns *columns, enum replay_field field,
                      const struct replay_line *line)
{
    const struct capture *capture = columns->view->capture;
    const struct capture_thread *thread = &capture->threads.data[line->thread];
    const struct capture_frame *frame = &capture->frames.data[line->frame];
    struct buffer *out = &columns->printer->stream.buffer;
    uint64_t last_ns = columns->last_ns[line->thread];
    if (field == REPLAY_DURATION && line->has_duration) {
        put_duration(columns->printer, line->duration_ns);
    } else if (field == REPLAY_TID) {
        buffer_put_u8(out, '[');
        put_number(out, thread->tid, columns->tid_width, ' ');
        buffer_put_u8(out, ']');
    } else if (field == REPLAY_ADDRESS && frame->address) {
        buffer_printf(out, "%12" PRIx64, frame->address);
    } else if (field == REPLAY_TIME) {
        put_number(out, line->time_ns / NS_PER_S, 8, ' ');
        buffer_put_u8(out, '.');
        put_number(out, line->time_ns % NS_PER_S, 9, '0');
    } else if (field == REPLAY_DELTA && last_ns) {
        put_duration(columns->printer, line->time_ns - last_ns);
    } else if (field == REPLAY_ELAPSED) {
        put_duration(columns->printer, capture_since_start(capture, line->time_ns));
    } else if (field == REPLAY_TASK) {
        put_name(out, capture_string(capture, thread->name).data, strlen(fields[field].heading));
    } else if (field == REPLAY_MODULE) {
        put_name(out, path_base(frame_origin(capture, frame)), strlen(fields[field].heading));
    } else {
        text_put_spaces(out, strlen(fields[field].heading));
    }
}

void replay_print_fields(struct replay_columns *columns, const struct replay_line *line)
{
    struct buffer *out = &columns->printer->stream.buffer;
    for (unsigned left = columns->fields; left; left &= left - 1) {
        buffer_put_u8(out, ' ');
        put_field(columns, (enum replay_field)__builtin_ctz(left), line);
    }
    if (columns->fields)
        text_put(out, " | ");
    columns->last_ns[line->thread] = line->time_ns;
}
