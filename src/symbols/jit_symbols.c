#include "symbols/jit_symbols.h"

#include <ctype.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/files/file.h"

/* The jitdump numbers are from tools/perf/Documentation/jitdump-specification.txt in Linux. */
enum {
    FILE_SIZE_LIMIT = 1 << 30,
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16,
    JITDUMP_CODE_LOAD = 0,
    JITDUMP_CODE_MOVE = 1,
    JITDUMP_DEBUG_INFO = 2,
};

struct jitdump {
    struct jit_symbols *symbols;
    struct map by_index;    /* the compiler's number for a function -> its position + 1 */
    uint64_t lines_address; /* lines come before the function that they describe */
    size_t first_line;
};

void jit_symbols_deinit(struct jit_symbols *symbols)
{
    intern_deinit(&symbols->strings);
    vector_deinit(&symbols->functions);
    vector_deinit(&symbols->lines);
}

static bool read_hex(char **text, uint64_t *value)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *value = strtoull(*text, text, 16);
    size_t spaces = strspn(*text, " \t");
    *text += spaces;
    return spaces > 0;
}

/* Each line is START SIZE NAME. One without its newline may have lost part of the name. */
static bool load_perf_map(struct jit_symbols *symbols, char *text, size_t size)
{
    bool whole = true;
    char *end = text + size;
    for (char *newline; (newline = memchr(text, '\n', (size_t)(end - text))); text = newline + 1) {
        *newline = '\0';
        uint64_t start, length;
        if (text == newline)
            continue;
        if (!read_hex(&text, &start) || !read_hex(&text, &length) || !*text ||
            start + length < start) {
            whole = false;
            continue;
        }
        struct jit_function function = {start, start + length,
                                        .name = intern_text(&symbols->strings, text)};
        vector_push(&symbols->functions, function);
    }
    return whole && text == end;
}

static const char *read_string(struct jit_symbols *symbols, struct cursor *body)
{
    const char *text = cursor_string(body);
    return text ? intern_text(&symbols->strings, text) : NULL;
}

static void read_load(struct jitdump *dump, struct cursor *body)
{
    struct jit_symbols *symbols = dump->symbols;
    cursor_take(body, 16); /* pid, tid, vma */
    struct jit_function function = {.start = cursor_le(body, 8)};
    function.end = function.start + cursor_le(body, 8);
    uint64_t index = cursor_le(body, 8);
    function.name = read_string(symbols, body);
    if (body->failed)
        return;
    if (dump->lines_address == function.start) {
        function.first_line = dump->first_line;
        function.line_count = symbols->lines.size - dump->first_line;
    }
    dump->lines_address = 0;
    vector_push(&symbols->functions, function);
    map_put(&dump->by_index, index, symbols->functions.size);
}

static void read_move(struct jitdump *dump, struct cursor *body)
{
    cursor_take(body, 24); /* pid, tid, vma, the old address */
    uint64_t start = cursor_le(body, 8), size = cursor_le(body, 8);
    uint64_t position = map_get(&dump->by_index, cursor_le(body, 8));
    if (body->failed || !position)
        return;
    struct jit_function function = dump->symbols->functions.data[position - 1];
    function.start = start;
    function.end = start + size;
    vector_push(&dump->symbols->functions, function);
}

static void read_lines(struct jitdump *dump, struct cursor *body)
{
    dump->lines_address = cursor_le(body, 8);
    dump->first_line = dump->symbols->lines.size;
    for (uint64_t count = cursor_le(body, 8); count && !body->failed; count--) {
        struct jit_line line = {.offset = cursor_le(body, 8) - dump->lines_address};
        line.line = (uint32_t)cursor_le(body, 4);
        cursor_take(body, 4); /* discriminator */
        line.file = read_string(dump->symbols, body);
        if (body->failed)
            return;
        if (strcmp(line.file, "\xff") == 0 && dump->symbols->lines.size > dump->first_line)
            line.file = vector_last(&dump->symbols->lines)->file; /* "the same as before" */
        vector_push(&dump->symbols->lines, line);
    }
}

static bool load_jitdump(struct jit_symbols *symbols, struct cursor file)
{
    struct cursor header = file;
    cursor_take(&header, 8); /* magic, version */
    uint64_t header_size = cursor_le(&header, 4);
    cursor_take(&file, MAX(header_size, JITDUMP_HEADER_SIZE));

    struct jitdump dump = {.symbols = symbols};
    bool whole = !file.failed;
    while (whole && file.left) {
        uint64_t kind = cursor_le(&file, 4), size = cursor_le(&file, 4);
        cursor_take(&file, 8); /* timestamp */
        struct cursor body = cursor_slice(&file, size - JITDUMP_RECORD_HEADER_SIZE);
        if (kind == JITDUMP_CODE_LOAD)
            read_load(&dump, &body);
        else if (kind == JITDUMP_CODE_MOVE)
            read_move(&dump, &body);
        else if (kind == JITDUMP_DEBUG_INFO)
            read_lines(&dump, &body);
        whole = !body.failed;
    }
    map_deinit(&dump.by_index);
    return whole;
}

DEFINE_ORDER(compare_functions, struct jit_function, COMPARE(a->start, b->start))

struct error *jit_symbols_load(struct jit_symbols *symbols, int fd, const char *path)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    if (lseek(fd, 0, SEEK_SET) < 0 || !file_read_all(fd, FILE_SIZE_LIMIT, &contents))
        return error_errno(errno, "cannot read %s", path);
    buffer_str(&contents);
    struct cursor file = cursor_make(contents.data, contents.size), magic = file;
    bool whole = cursor_le(&magic, 4) == JITDUMP_MAGIC
                     ? load_jitdump(symbols, file)
                     : load_perf_map(symbols, (char *)contents.data, contents.size);

    vector_sort(&symbols->functions, compare_functions);
    uint64_t reach = 0;
    vector_for_each(function, &symbols->functions)
        function->reach = reach = MAX(reach, function->end);
    return whole ? NULL : error_new("%s is cut short or damaged", path);
}

const struct jit_function *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address,
                                            bool *reused)
{
    const struct jit_function *functions = symbols->functions.data, *found = NULL;
    size_t after = partition_point(i, symbols->functions.size, functions[i].start <= address);
    while (after-- && functions[after].reach > address) {
        if (functions[after].end <= address)
            continue;
        if (found && found->name != functions[after].name) {
            *reused = true;
            return NULL;
        }
        if (!found || functions[after].line_count)
            found = &functions[after];
    }
    return found;
}

const struct jit_line *jit_symbols_line(const struct jit_symbols *symbols,
                                        const struct jit_function *function, uint64_t address)
{
    const struct jit_line *best = NULL;
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jit_line *line = &symbols->lines.data[function->first_line + i];
        if (line->offset <= address - function->start && (!best || line->offset >= best->offset))
            best = line;
    }
    return best;
}
