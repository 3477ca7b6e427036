/* The rows that line_program finds are those that libdw reads, in this program's own DWARF. */
#include <dwarf.h>
#include <fcntl.h>

#include "symbols/dwarf/line.h"
#include "symbols/dwarf/sections.h"
#include "unit.h"

struct own_dwarf {
    struct elf_file file;
    struct dwarf_sections sections;
};

static void open_own(struct own_dwarf *own)
{
    assert_null(elf_file_map(open("/proc/self/exe", O_RDONLY), "self", &own->file));
    assert_null(dwarf_sections_open(&own->file, "self", &own->sections));
}

static void close_own(struct own_dwarf *own)
{
    dwarf_sections_deinit(&own->sections);
    elf_file_deinit(&own->file);
}

static size_t compare_unit(Dwarf_Die *unit, Dwarf_Die *twin)
{
    struct dwarf_lines ours, libdw = {0};
    assert_true(dwarf_lines_init(&ours, unit, &(struct disk_cache){0}));
    assert_null(ours.rows);
    assert_int_equal(dwarf_getsrclines(twin, &libdw.rows, &libdw.row_count), 0);
    size_t count = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
        for (uint64_t address = start; start > 1 && address < end; address++, count++) {
            uint32_t line = 0, expected_line = 0;
            const char *file = dwarf_lines_find(&ours, address, &line);
            const char *expected_file = dwarf_lines_find(&libdw, address, &expected_line);
            assert_string_equal(file ? file : "", expected_file ? expected_file : "");
            assert_int_equal(line, expected_line);
        }
    }
    dwarf_lines_deinit(&ours);
    return count;
}

TEST(every_address_has_the_row_that_libdw_gives)
{
    struct own_dwarf own, twin;
    open_own(&own);
    open_own(&twin);
    size_t count = 0;
    Dwarf_Die unit, twin_unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(own.sections.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        assert_non_null(dwarf_offdie(twin.sections.dwarf, dwarf_dieoffset(&unit), &twin_unit));
        count += compare_unit(&unit, &twin_unit);
    }
    assert_true(count > 5000);
    close_own(&twin);
    close_own(&own);
}

/* clang-format off */
static const uint8_t table[] = {
    53, 0, 0, 0, 3, 0, 19, 0, 0, 0,          /* length, version, length of the header */
    1, 1, 0xfb, 14, 13,                      /* line_base is -5, and line_range 14 */
    0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0, /* operands; no directory, no file */
    0, 9, DW_LNE_set_address, 0, 0x10, 0, 0, 0, 0, 0, 0,
    DW_LNS_advance_line, 0xe3, 0, DW_LNS_copy, /* 0x1000: line 100 */
    13 + 4 * 14 + 5 + 2,                     /* 0x1004: line 102 */
    DW_LNS_advance_line, 0x76, DW_LNS_const_add_pc, DW_LNS_copy, /* 0x1015: line 92 */
    DW_LNS_fixed_advance_pc, 3, 0, DW_LNS_negate_stmt, DW_LNS_copy, /* covers nothing */
    0, 1, DW_LNE_end_sequence,
};
/* clang-format on */

TEST(a_row_lasts_until_the_next_or_the_end)
{
    static const uint32_t cases[][2] = {{0xfff, 0},    {0x1000, 100}, {0x1003, 100}, {0x1004, 102},
                                        {0x1014, 102}, {0x1015, 92},  {0x1017, 92},  {0x1018, 0}};
    struct line_program program;
    assert_true(line_program_init(&program, table, sizeof table));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct line_row row = {0};
        assert_int_equal(line_program_find(&program, cases[i][0], &row), cases[i][1] != 0);
        assert_int_equal(row.line, cases[i][1]);
    }
    line_program_deinit(&program);
}

TEST(a_damaged_table_is_refused_or_stays_in_bounds)
{
    struct line_program program;
    struct line_row row;
    for (size_t at = 0; at < sizeof table; at++) {
        assert_false(line_program_init(&program, table, at));
        line_program_deinit(&program);
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            uint8_t damaged[sizeof table];
            memcpy(damaged, table, sizeof table);
            damaged[at] = (uint8_t)byte;
            if (line_program_init(&program, damaged, sizeof damaged) &&
                line_program_find(&program, 0x1010, &row))
                assert_true(row.address <= 0x1010);
            line_program_deinit(&program);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_has_the_row_that_libdw_gives),
        cmocka_unit_test(a_row_lasts_until_the_next_or_the_end),
        cmocka_unit_test(a_damaged_table_is_refused_or_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
