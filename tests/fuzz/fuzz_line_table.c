/* CPython's three forms of line table, and the names beside them in a code object. */
#include "cpython/code_table.h"
#include "cpython/line_table.h"
#include "fuzz.h"

static void run(struct cursor input)
{
    unsigned minor = 8 + cursor_u8(&input) % 8;
    struct python_code code = {1, (int32_t)cursor_le(&input, 4), .minor = minor};
    struct buffer contents[CODE_PART_COUNT];
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        uint8_t shape = cursor_u8(&input);
        size_t size = part == CODE_LINES ? input.left : MIN((size_t)shape / 4, input.left);
        code.parts[part].width = 1u << shape % 4 % 3;
        contents[part] = (struct buffer){(uint8_t *)cursor_take(&input, size), size, size};
    }
    cleanup(code_table_deinit) struct code_table table = {0};
    code_table_add(&table, &code, contents);
    struct str kept = code_table_part(&table, code.id, CODE_LINES);
    assert(str_equal(kept,
                     (struct str){(char *)contents[CODE_LINES].data, contents[CODE_LINES].size}));

    static const int32_t positions[] = {-2, 0, 1, 2, 6, 16, 40, 300, 5000, INT32_MAX};
    struct cursor lines = cursor_make(contents[CODE_LINES].data, contents[CODE_LINES].size);
    for (size_t i = 0; i < ARRAY_SIZE(positions); i++) {
        uint32_t line = line_table_find(minor, lines, code.first_line, positions[i]).line;
        assert(line <= INT32_MAX);
    }
}

static void seed(unsigned number, struct buffer *input)
{
    static const char head[] = "\x0a\0\0\0"
                               "\x10main"
                               "\x11\xe9\0\xff\xdc"
                               "\0";
    static const char *const tables[] = {
        "\x02\x01\x06\x02\xff\xfe", "\x04\x01\x02\x80\xfe\xff",
        "\x80\x01\xd8\x04\x09\xe8\x43\x01\xf0\x05\x01\x02\x03\xf8"};
    buffer_put_u8(input, (uint8_t)(1 + number));
    buffer_put(input, head, sizeof head - 1);
    buffer_put(input, tables[number], strlen(tables[number]));
}

const struct fuzz_target line_table_target = {"line_table", run, seed, 3, 20000};
