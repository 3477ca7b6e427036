#include "symbols/dwarf/line.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#include "abi/search.h"
#include "base/cleanup.h"

/* From the unit's table to the end of its section, or NULL. */
static uint8_t *find_table(Dwarf_Die *unit, Dwarf_Attribute *attribute, size_t *size)
{
    struct elf_file file = {.elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu))};
    Elf_Data *data = elf_getdata(elf_file_section(&file, ".debug_line", &(GElf_Shdr){0}), NULL);
    Dwarf_Word offset;
    if (dwarf_formudata(attribute, &offset) != 0 || !data || !data->d_buf || offset >= data->d_size)
        return NULL;
    *size = data->d_size - offset;
    return (uint8_t *)data->d_buf + offset;
}

/* libdw gives the files only by reading all the rows, so it is shown a table that has none. */
static bool read_files_alone(struct dwarf_lines *lines, Dwarf_Die *unit, uint8_t *table)
{
    uint32_t length, cut = htole32((uint32_t)(lines->program.header_size - sizeof length));
    memcpy(&length, table, sizeof length);
    memcpy(table, &cut, sizeof cut);
    bool is_read = dwarf_getsrcfiles(unit, &lines->files, NULL) == 0;
    memcpy(table, &length, sizeof length);
    return is_read;
}

static bool index_rows(struct line_program *program, Dwarf_Die *unit, const uint8_t *table,
                       size_t size, const struct disk_cache *cache)
{
    cleanup(disk_cache_unmap) struct str known =
        disk_cache_map(cache, "lines", dwarf_dieoffset(unit));
    if (known.size)
        return line_program_restore(program, table, size, known);
    if (!line_program_init(program, table, size))
        return false;
    cleanup(buffer_deinit) struct buffer saved = {0};
    line_program_save(program, &saved);
    disk_cache_store(cache, "lines", dwarf_dieoffset(unit), buffer_str(&saved));
    return true;
}

bool dwarf_lines_init(struct dwarf_lines *lines, Dwarf_Die *unit, const struct disk_cache *cache)
{
    *lines = (struct dwarf_lines){0};
    Dwarf_Attribute attribute;
    if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
        return true;
    size_t size;
    uint8_t *table = find_table(unit, &attribute, &size);
    if (table && index_rows(&lines->program, unit, table, size, cache))
        return read_files_alone(lines, unit, table);
    line_program_deinit(&lines->program);
    return dwarf_getsrclines(unit, &lines->rows, &lines->row_count) == 0 &&
           dwarf_getsrcfiles(unit, &lines->files, NULL) == 0;
}

void dwarf_lines_deinit(struct dwarf_lines *lines)
{
    line_program_deinit(&lines->program);
}

static uint64_t row_address(Dwarf_Line *row)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(row, &address);
    return address;
}

static bool ends_sequence(Dwarf_Line *row)
{
    bool ends = true;
    dwarf_lineendsequence(row, &ends);
    return ends;
}

static bool same_place(Dwarf_Line *a, Dwarf_Line *b)
{
    int places[2][2] = {0};
    dwarf_lineno(a, &places[0][0]);
    dwarf_linecol(a, &places[0][1]);
    dwarf_lineno(b, &places[1][0]);
    dwarf_linecol(b, &places[1][1]);
    return memcmp(places[0], places[1], sizeof places[0]) == 0;
}

/*
 * gcc may end a sequence with a row that covers no code. libdw sorts that row after the end of its
 * sequence, where it would claim what follows. The end repeats its line and column.
 */
static bool is_past_its_end(Dwarf_Lines *rows, size_t position)
{
    Dwarf_Line *row = dwarf_onesrcline(rows, position);
    while (position--) {
        Dwarf_Line *earlier = dwarf_onesrcline(rows, position);
        if (row_address(earlier) != row_address(row))
            break;
        if (ends_sequence(earlier) && same_place(earlier, row))
            return true;
    }
    return false;
}

static const char *find_in_rows(Dwarf_Lines *rows, size_t count, uint64_t address, uint32_t *line)
{
    size_t after = partition_point(i, count, row_address(dwarf_onesrcline(rows, i)) <= address);
    Dwarf_Line *row = after ? dwarf_onesrcline(rows, after - 1) : NULL;
    int number;
    if (!row || ends_sequence(row) || is_past_its_end(rows, after - 1) ||
        dwarf_lineno(row, &number) != 0)
        return NULL;
    *line = number > 0 ? (uint32_t)number : 0;
    return dwarf_linesrc(row, NULL, NULL);
}

const char *dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address, uint32_t *line)
{
    struct line_row row;
    if (lines->rows)
        return find_in_rows(lines->rows, lines->row_count, address, line);
    if (!lines->files || !line_program_find(&lines->program, address, &row))
        return NULL;
    *line = row.line <= INT32_MAX ? row.line : 0;
    return dwarf_filesrc(lines->files, row.file, NULL, NULL);
}
