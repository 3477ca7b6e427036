#include "cpython/line_table.h"

enum {
    NO_LINE = 0
};

/* 3.8 and 3.9: each pair is a step in the bytecode, and the step in lines that is taken there. */
static int64_t search_steps(struct cursor table, int64_t line, int64_t position)
{
    while (table.left >= 2 && (position -= cursor_u8(&table)) >= 0)
        line += (int8_t)cursor_u8(&table);
    return line;
}

/* 3.10: each pair is the length of a range of bytecode, and the step in lines to that range. */
static int64_t search_ranges(struct cursor table, int64_t line, int64_t position)
{
    while (table.left >= 2) {
        position -= cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        line += step == INT8_MIN ? 0 : step;
        if (position < 0)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits a byte, low ones first. */
static uint64_t read_unsigned(struct cursor *table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value;
}

/* The lowest bit is the sign. */
static int64_t read_signed(struct cursor *table)
{
    uint64_t value = read_unsigned(table);
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* The kinds of entries from 3.11. Those below ONE_LINE hold the high bits of a column. */
enum {
    ONE_LINE = 10,
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15
};

static void read_columns(struct cursor table, unsigned kind, struct line_table_place *place)
{
    if (kind < ONE_LINE) {
        uint8_t byte = cursor_u8(&table);
        place->column = kind * 8 + (byte >> 4) + 1;
        place->end_column = place->column + (byte & 15);
    } else if (kind < NO_COLUMNS) {
        place->column = cursor_u8(&table) + 1U;
        place->end_column = cursor_u8(&table) + 1U;
    } else if (kind == LONG_FORM) {
        place->extra_lines = (uint32_t)read_unsigned(&table);
        place->column = (uint32_t)read_unsigned(&table);
        place->end_column = (uint32_t)read_unsigned(&table);
    }
}

/* From 3.11: only an entry's first byte has its top bit set, and it holds the kind and length. */
static int64_t search_locations(unsigned minor, struct cursor table, int64_t line, int64_t position,
                                struct line_table_place *place)
{
    for (int64_t start = 0; table.left;) {
        uint8_t first = cursor_u8(&table);
        if (!(first & 0x80))
            continue;
        unsigned kind = (first >> 3) & 15;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_signed(&table);
        else if (kind >= ONE_LINE && kind != NO_LOCATION)
            line += kind - ONE_LINE;
        int64_t end = start + 2 * (int64_t)((first & 7) + 1);
        if (position < end) {
            read_columns(table, kind, place);
            if (minor == 11) /* later versions join neighbours that have the same place */
                place->start = start;
            return kind == NO_LOCATION ? NO_LINE : line;
        }
        start = end;
    }
    return NO_LINE;
}

struct line_table_place line_table_find(unsigned minor, struct cursor table, int64_t first_line,
                                        int64_t position)
{
    struct line_table_place place = {.start = position};
    int64_t line = position < 0  ? first_line
                   : minor < 10  ? search_steps(table, first_line, position)
                   : minor == 10 ? search_ranges(table, first_line, position)
                                 : search_locations(minor, table, first_line, position, &place);
    place.line = line > 0 && line <= INT32_MAX ? (uint32_t)line : NO_LINE;
    return place;
}
