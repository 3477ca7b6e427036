#include "import/gperftools.h"

#include <ctype.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/map.h"

enum {
    HEADER_SLOTS = 3, /* that follow the header's first two */
    PERIOD_LIMIT_US = 1 << 30,
    DEPTH_LIMIT = 1 << 16, /* libprofiler's own is 254 */
    LINE_LIMIT = 8192,
};

#define HEAP_AMOUNT_LIMIT (UINT64_C(1) << 56)

struct slots {
    struct cursor cursor;
    size_t size;
    bool big_endian;
};

static uint64_t read_slot(struct slots *slots)
{
    uint64_t value = cursor_le(&slots->cursor, slots->size);
    return slots->big_endian ? __builtin_bswap64(value) >> (64 - 8 * slots->size) : value;
}

/* The header is 0, 3, 0, the period and 0, which reads right in only one size and byte order. */
static bool read_header(struct str contents, struct slots *slots, uint64_t *period_us)
{
    for (int form = 0; form < 4; form++) {
        *slots =
            (struct slots){cursor_make(contents.data, contents.size), form & 1 ? 4 : 8, form & 2};
        uint64_t header[2 + HEADER_SLOTS];
        for (size_t i = 0; i < ARRAY_SIZE(header); i++)
            header[i] = read_slot(slots);
        *period_us = header[3];
        if (!slots->cursor.failed && !header[0] && header[1] == HEADER_SLOTS && !header[2] &&
            *period_us && *period_us < PERIOD_LIMIT_US)
            return true;
    }
    return false;
}

/* Returns whether it reached the trailer, which is a record with a count of 0. */
static bool read_records(struct slots *slots, struct gperftools_profile *profile)
{
    for (;;) {
        struct gperftools_record record = {read_slot(slots), .first = profile->addresses.size};
        uint64_t depth = read_slot(slots);
        if (!depth || depth > DEPTH_LIMIT || depth > slots->cursor.left / slots->size ||
            record.count > UINT32_MAX)
            return false;
        if (!record.count)
            return depth == 1 && !read_slot(slots);
        for (; record.depth < depth; record.depth++)
            vector_push(&profile->addresses, read_slot(slots));
        vector_push(&profile->records, record);
    }
}

static bool read_number(char **text, int base, char separator, uint64_t *value)
{
    char *start = *text;
    *value = strtoull(start, text, base);
    return *text != start && *(*text)++ == separator;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH. `build` stands for $build in the path. */
static void read_mapping(struct gperftools_profile *profile, char *line, const char *build)
{
    struct gperftools_mapping mapping;
    uint64_t device;
    if (!read_number(&line, 16, '-', &mapping.start) ||
        !read_number(&line, 16, ' ', &mapping.end) || mapping.start >= mapping.end ||
        strnlen(line, 5) < 5 || line[2] != 'x')
        return;
    line += 5;
    if (!read_number(&line, 16, ' ', &mapping.offset) || !read_number(&line, 16, ':', &device) ||
        !read_number(&line, 16, ' ', &device))
        return;
    mapping.inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    if (ends_with(line, " (deleted)"))
        line[strlen(line) - strlen(" (deleted)")] = '\0';
    mapping.path = build && starts_with(line, "$build")
                       ? xasprintf("%s%s", build, line + strlen("$build"))
                       : xstrdup(line);
    vector_push(&profile->mappings, mapping);
}

DEFINE_ORDER(compare_mappings, struct gperftools_mapping, COMPARE(a->start, b->start))

/* The next whole line, to free, without its end; or NULL. */
static char *take_line(struct cursor *text)
{
    const uint8_t *end = text->left ? memchr(text->position, '\n', text->left) : NULL;
    if (!end)
        return NULL;
    size_t size = (size_t)(end - text->position);
    const char *start = (const char *)cursor_take(text, size + 1);
    size -= size && start[size - 1] == '\r';
    return xasprintf("%.*s", (int)MIN(size, LINE_LIMIT), start);
}

/* Returns whether the text ends with a whole line. */
static bool read_mappings(struct cursor text, struct gperftools_profile *profile)
{
    auto_free char *build = NULL;
    for (char *line; (line = take_line(&text)); free(line)) {
        const char *word = line + strspn(line, " ");
        if (starts_with(word, "build=")) {
            free(build);
            build = xstrdup(word + strlen("build="));
        } else {
            read_mapping(profile, line, build);
        }
    }
    vector_sort(&profile->mappings, compare_mappings);
    return !text.left;
}

static bool skip_word(const char **text, const char *word)
{
    *text += strspn(*text, " ");
    bool is_there = starts_with(*text, word);
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool read_count(const char **text, uint64_t *count)
{
    *text += strspn(*text, " ");
    const char *start = *text;
    *count = strtoull(start, (char **)text, 10);
    return isdigit((unsigned char)*start) && *count < HEAP_AMOUNT_LIMIT;
}

/* "1: 2048 [ 3: 6144] @": the blocks and bytes that are live, and all that were allocated. */
static bool read_amounts(const char **text, struct gperftools_record *record)
{
    return read_count(text, &record->live.count) && skip_word(text, ":") &&
           read_count(text, &record->live.bytes) && skip_word(text, "[") &&
           read_count(text, &record->allocated.count) && skip_word(text, ":") &&
           read_count(text, &record->allocated.bytes) && skip_word(text, "]") &&
           skip_word(text, "@");
}

static bool read_heap_record(const char *line, struct gperftools_profile *profile)
{
    struct gperftools_record record = {.first = profile->addresses.size};
    if (!read_amounts(&line, &record))
        return false;
    for (; record.depth < DEPTH_LIMIT && skip_word(&line, "0x"); record.depth++)
        vector_push(&profile->addresses, strtoull(line, (char **)&line, 16));
    vector_push(&profile->records, record);
    return !line[strspn(line, " ")];
}

/* False if it is no heap profile. */
static bool read_heap(struct cursor text, struct gperftools_profile *profile)
{
    auto_free char *header = take_line(&text);
    const char *rest = header;
    if (!header || !skip_word(&rest, "heap profile:") ||
        !read_amounts(&rest, &(struct gperftools_record){0}))
        return false;
    if (skip_word(&rest, "heap_v2/") && !read_count(&rest, &profile->interval))
        return false;
    bool is_sound = true, has_maps = false;
    while (!has_maps) {
        auto_free char *line = take_line(&text);
        if (!line)
            break;
        has_maps = strcmp(line, "MAPPED_LIBRARIES:") == 0;
        is_sound &= has_maps || !*line || read_heap_record(line, profile);
    }
    profile->complete = read_mappings(text, profile) && is_sound && profile->mappings.size;
    return true;
}

struct error *gperftools_parse(struct str contents, const char *path,
                               struct gperftools_profile *profile)
{
    if (read_heap(cursor_make(contents.data, contents.size), profile))
        return NULL;
    struct slots slots;
    if (!read_header(contents, &slots, &profile->period_us)) {
        return error_cure(error_new("%s is not a gperftools CPU or heap profile", path),
                          GPERFTOOLS_CURE);
    }
    /* After damage among the records, the text is still found: it is read line by line. */
    bool has_trailer = read_records(&slots, profile);
    profile->complete =
        read_mappings(slots.cursor, profile) && has_trailer && profile->mappings.size;
    return NULL;
}

void gperftools_profile_deinit(struct gperftools_profile *profile)
{
    vector_for_each(mapping, &profile->mappings)
        free(mapping->path);
    vector_deinit(&profile->mappings);
    vector_deinit(&profile->addresses);
    vector_deinit(&profile->records);
}

const struct gperftools_mapping *gperftools_mapping_at(const struct gperftools_profile *profile,
                                                       uint64_t address)
{
    const struct gperftools_mapping *mappings = profile->mappings.data;
    size_t after = partition_point(i, profile->mappings.size, mappings[i].start <= address);
    return after && address < mappings[after - 1].end ? &mappings[after - 1] : NULL;
}

static uint64_t address_at(const struct gperftools_profile *profile,
                           const struct gperftools_record *record, size_t depth)
{
    return depth < record->depth ? profile->addresses.data[record->first + depth] : 0;
}

uint64_t gperftools_usual_address(const struct gperftools_profile *profile, size_t depth)
{
    enum {
        ONE_EXCEPTION_IN = 32 /* as pprof allows */
    };
    cleanup(map_deinit) struct map counts = {0};
    size_t needed = profile->records.size - profile->records.size / ONE_EXCEPTION_IN;
    vector_for_each(record, &profile->records) {
        uint64_t address = address_at(profile, record, depth),
                 count = map_get(&counts, address) + 1;
        if (count >= needed)
            return address;
        map_put(&counts, address, count);
    }
    return 0;
}

void gperftools_drop_callers(struct gperftools_profile *profile, size_t depth, uint64_t address)
{
    vector_for_each(record, &profile->records) {
        uint64_t leaf = address_at(profile, record, 0);
        size_t dropped = address_at(profile, record, depth) == address ? depth : 0;
        dropped += dropped + 1 < record->depth && address_at(profile, record, dropped + 1) == leaf;
        record->first += dropped;
        record->depth -= dropped;
        profile->addresses.data[record->first] = leaf;
    }
}
