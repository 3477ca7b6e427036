#include <math.h>

#include "base/cleanup.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "unit.h"

/* Also empties the buffer. */
#define assert_wrote(out, expected)                                                                \
    (assert_string_equal(buffer_str(out).data, expected), (out)->size = 0)

TEST(escapes_all_that_is_not_plain_text)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x94\xa5", "caf\xc3\xa9 \xf0\x9f\x94\xa5"},
        {"a;\n\033[m\x7f", "a\\x3b\\x0a\\x1b[m\\x7f"},
        {"\xc2\x9b\xe2\x80\xa8", "\\x9b\\u2028"},
        {"\xed\xb3\xbf", "\\udcff"},                          /* a lone surrogate */
        {"\xff\xc3", "\\udcff\\udcc3"},                       /* a bad byte, and a cut sequence */
        {"\xc0\x8a", "\\udcc0\\udc8a"},                       /* an overlong newline */
        {"\xf4\x90\x80\x80", "\\udcf4\\udc90\\udc80\\udc80"}, /* past U+10FFFF */
    };
    cleanup(buffer_deinit) struct buffer out = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        text_put_escaped(&out, str_from(cases[i][0]), ";");
        assert_wrote(&out, cases[i][1]);
    }
    text_put_xml(&out, (struct str){"<&\">\0\xef\xbf\xbf", 8});
    assert_wrote(&out, "&lt;&amp;&quot;&gt;\\x00\\uffff");
}

TEST(quotes_for_a_shell)
{
    cleanup(buffer_deinit) struct buffer out = {0};
    text_put_shell_word(&out, str_from("--out=a/b.py"));
    assert_wrote(&out, "--out=a/b.py");
    text_put_shell_word(&out, str_from("it's"));
    assert_wrote(&out, "'it'\\''s'");
    text_put_shell_word(&out, str_from(""));
    assert_wrote(&out, "''");
}

TEST(measures_and_clips_by_column)
{
    struct str wide = str_from("\u51fd\u6570e\u0301");
    assert_int_equal(text_width(wide), 5);
    assert_int_equal(text_head(wide, 3).size, 3);

    cleanup(buffer_deinit) struct buffer out = {0};
    text_put_clipped(&out, str_from("abcdefghi"), 9);
    assert_wrote(&out, "abcdefghi");
    text_put_clipped(&out, str_from("abcdefghij"), 9);
    assert_wrote(&out, "abcd...ij");
}

TEST(formats_quantities)
{
    assert_string_equal(format_duration(999).text, "999 ns");
    assert_string_equal(format_duration(9996).text, "10.0 us");
    assert_string_equal(format_duration(999600000).text, "1.00 s");
    assert_string_equal(format_duration(7200000000000).text, "7200 s");
    assert_string_equal(format_size(1500).text, "1.50 kB");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(parses_durations)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {{"0", 0},   {"1.5", 1500000000}, {".3s", 300000000},  {"200ms", 200000000},
                {"7ns", 7}, {"2us", 2000},       {"2m", 120000000000}};
    static const char *const bad[] = {"",    "ms",  "-1",   " 1",    "1 s",         "1e3",
                                      "inf", "0x1", "1.2.", "1days", "99999999999h"};
    uint64_t ns;
    for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
        assert_true(parse_duration(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(parse_duration(bad[i], &ns));
}

static void write_document(struct json *json)
{
    json_begin_object(json, NULL);
    json_str(json, "s\n", (struct str){"\"\\\0\xc3\xa9\xff", 6});
    json_known_str(json, "unknown", str_from(""));
    json_begin_array(json, "list");
    json_int(json, NULL, INT64_MIN);
    json_double(json, NULL, 0.25);
    json_double(json, NULL, NAN);
    json_bool(json, NULL, true);
    json_end_array(json);
    json_begin_object(json, "empty");
    json_end_object(json);
    json_end_object(json);
}

TEST(writes_json)
{
    cleanup(buffer_deinit) struct buffer out = {0};
    struct json json = {.out = &out};
    write_document(&json);
    assert_wrote(&out, "{\"s\\u000a\":\"\\\"\\\\\\u0000\xc3\xa9\\udcff\","
                       "\"list\":[-9223372036854775808,0.25,null,true],\"empty\":{}}\n");
    json.line_depth = 1;
    write_document(&json);
    assert_wrote(&out, "{\n"
                       "  \"s\\u000a\": \"\\\"\\\\\\u0000\xc3\xa9\\udcff\",\n"
                       "  \"list\": [-9223372036854775808, 0.25, null, true],\n"
                       "  \"empty\": {}\n"
                       "}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_all_that_is_not_plain_text),
        cmocka_unit_test(quotes_for_a_shell),
        cmocka_unit_test(measures_and_clips_by_column),
        cmocka_unit_test(formats_quantities),
        cmocka_unit_test(parses_durations),
        cmocka_unit_test(writes_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
