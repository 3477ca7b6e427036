/* The parsers of foreign files, at every cut and with every byte spoilt, and the worker's namer. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "import/gperftools.h"
#include "naming/native.h"
#include "symbols/jit_symbols.h"
#include "symbols/search/content_id.h"
#include "unit.h"

static bool load_jit(const void *contents, size_t size, struct jit_symbols *symbols)
{
    auto_close int fd = memfd_create("jit", MFD_CLOEXEC);
    assert_true(file_write_all(fd, contents, size));
    struct error *error = jit_symbols_load(symbols, fd, "jit");
    bool whole = !error;
    error_destroy(error);
    return whole;
}

static const char *jit_name(const struct jit_symbols *symbols, uint64_t address)
{
    bool reused = false;
    const struct jit_function *function = jit_symbols_find(symbols, address, &reused);
    return function ? function->name : reused ? "reused" : "none";
}

TEST(a_perf_map_keeps_its_good_lines)
{
    const char text[] = "0x1000 100 big one\nnonsense\n2000 10 a\n2008 10 b\n3000 8 c\n3000 8 c\n"
                        "ffffffffffffffff 10 wraps\n4000 10 cut sho";
    cleanup(jit_symbols_deinit) struct jit_symbols symbols = {0};
    assert_false(load_jit(text, strlen(text), &symbols));
    assert_string_equal(jit_name(&symbols, 0x10ff), "big one");
    assert_string_equal(jit_name(&symbols, 0x1100), "none");
    assert_string_equal(jit_name(&symbols, 0x2007), "a");
    assert_string_equal(jit_name(&symbols, 0x2008), "reused");
    assert_string_equal(jit_name(&symbols, 0x3000), "c");
    assert_string_equal(jit_name(&symbols, 0x4000), "none");
}

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_put_le(out, words[i], 8);
}

#define PUT_WORDS(out, ...)                                                                        \
    put_words(out, (uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__})))
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

/* A function with one line, loaded at 0x1000 and moved to 0x2000. */
static struct buffer example_jitdump(void)
{
    struct buffer dump = {0};
    PUT_WORDS(&dump, PAIR(0x4a695444, 1), PAIR(40, 62), 0, 0, 0);
    PUT_WORDS(&dump, PAIR(2, 53), 0, 0x1000, 1, 0x1004, 7);
    buffer_put(&dump, "a.js", 5);
    PUT_WORDS(&dump, PAIR(0, 58), 0, 0, 0x1000, 0x1000, 16, 9);
    buffer_put(&dump, "f", 2);
    PUT_WORDS(&dump, PAIR(1, 64), 0, 0, 0x2000, 0x1000, 0x2000, 16, 9);
    return dump;
}

TEST(moved_code_keeps_its_name_and_lines)
{
    cleanup(buffer_deinit) struct buffer dump = example_jitdump();
    cleanup(jit_symbols_deinit) struct jit_symbols symbols = {0};
    assert_true(load_jit(dump.data, dump.size, &symbols));
    const struct jit_function *function = jit_symbols_find(&symbols, 0x2004, &(bool){false});
    assert_string_equal(function->name, "f");
    assert_int_equal(jit_symbols_line(&symbols, function, 0x2004)->line, 7);
    assert_null(jit_symbols_line(&symbols, function, 0x2003));
}

static void mistreat(struct buffer *contents, void (*parse)(struct str))
{
    for (size_t i = 0; i < contents->size; i++) {
        auto_free char *cut = xmemdup(contents->data, i + 1); /* of its exact size, for ASan */
        parse((struct str){cut, i + 1});
        uint8_t kept = contents->data[i];
        for (int value = 0; value < 256; value += 51) {
            contents->data[i] = (uint8_t)value;
            parse(buffer_str(contents));
        }
        contents->data[i] = kept;
    }
}

static void parse_jit(struct str contents)
{
    cleanup(jit_symbols_deinit) struct jit_symbols symbols = {0};
    load_jit(contents.data, contents.size, &symbols);
    const struct jit_function *function = jit_symbols_find(&symbols, 0x2004, &(bool){false});
    if (function)
        jit_symbols_line(&symbols, function, 0x2004);
}

TEST(a_jitdump_file_survives_any_damage)
{
    cleanup(buffer_deinit) struct buffer dump = example_jitdump();
    mistreat(&dump, parse_jit);
}

static void parse_profile(struct str contents)
{
    cleanup(gperftools_profile_deinit) struct gperftools_profile profile = {0};
    error_destroy(gperftools_parse(contents, "profile", &profile));
    vector_for_each(record, &profile.records)
        assert_true(record->first + record->depth <= profile.addresses.size);
    gperftools_mapping_at(&profile, 0x1234);
}

TEST(a_profile_survives_any_damage)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    PUT_WORDS(&contents, 0, 3, 0, 10000, 0, 5, 2, 0x1234, 0x1300, 0, 1, 0);
    buffer_printf(&contents, "build=/a\n1000-2000 r-xp 00000000 00:00 7  $build/b (deleted)\n");
    mistreat(&contents, parse_profile);
}

/* The end-to-end tests run it in a worker, where the sanitizers would not see it. */
TEST(the_namer_reads_this_program)
{
    cleanup(elf_file_deinit) struct elf_file self = {0};
    assert_null(elf_file_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", &self));
    auto_free char *content_id = content_id_compute(&self);
    cleanup(naming_job_deinit) struct naming_job job = {
        .module = {.path = "self", .build_id = "", .content_id = content_id}};
    vector_push(&job.held, (struct held_file){.fd = self.fd});
    GElf_Shdr text;
    GElf_Sym function;
    assert_non_null(elf_file_section(&self, ".text", &text));
    assert_true(elf_file_find_symbol(&self, SHT_SYMTAB, "content_id_matches", &function));
    vector_push(&job.queries, (struct naming_query){1, function.st_value, "?", true});
    for (uint64_t address = 0; address < text.sh_addr + text.sh_size; address += 37)
        vector_push(&job.queries, (struct naming_query){2, address, "?", true});

    name_native_code(&job, &(struct debug_search){0});
    assert_int_equal(naming_job_verdict(&job).quality, SYMBOLS_LINES);
    struct cursor answer = cursor_make(job.answer.data, job.answer.size);
    named_frames chain = {0};
    size_t count = 0;
    for (const struct naming_query *query; (query = answer_next_chain(&job, &answer, &chain));) {
        count++;
        if (query->frame == 1) {
            assert_string_equal(chain.data[0].name, "content_id_matches");
            assert_string_equal(path_base(chain.data[0].file), "content_id.c");
        }
    }
    assert_int_equal(count, job.queries.size);
    vector_deinit(&chain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_map_keeps_its_good_lines),
        cmocka_unit_test(moved_code_keeps_its_name_and_lines),
        cmocka_unit_test(a_jitdump_file_survives_any_damage),
        cmocka_unit_test(a_profile_survives_any_damage),
        cmocka_unit_test(the_namer_reads_this_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
