#include <fcntl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/output_file.h"
#include "base/files/stream.h"
#include "unit.h"

static int enter_new_directory(void **state)
{
    *state = xasprintf("%s/pyweft-test-XXXXXX", P_tmpdir);
    return mkdtemp(*state) ? chdir(*state) : -1;
}

/* Fails if a test left a temporary file behind. */
static int remove_directory(void **state)
{
    auto_free char *directory = *state;
    unlink("out");
    unlink("other");
    return chdir("/") == 0 ? rmdir(directory) : -1;
}

static void assert_holds(const char *path, const char *expected)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    assert_true(file_read_path(path, 100, &contents));
    assert_string_equal(buffer_str(&contents).data, expected);
}

static void write_output(const char *text, bool commit)
{
    cleanup(output_file_deinit) struct output_file file = {0};
    assert_null(output_file_open("out", 0600, &file));
    assert_true(file_write_all(file.fd, text, strlen(text)));
    if (commit)
        assert_null(output_file_commit(&file));
}

TEST(an_older_file_survives_until_the_commit)
{
    write_output("first", true);
    write_output("abandoned", false);
    assert_holds("out", "first");
    write_output("second", true);
    assert_holds("out", "second");
}

TEST(a_new_name_is_never_taken_from_another_file)
{
    write_output("first", true);
    cleanup(output_file_deinit) struct output_file file = {0};
    assert_null(output_file_open("./out", 0600, &file));
    assert_true(file_write_all(file.fd, "second", 6));
    struct error *error = output_file_commit_new(&file, "out");
    assert_true(error && error->errnum == EEXIST);
    error_destroy(error);
    assert_null(output_file_commit_new(&file, "other"));
    assert_string_equal(file.path, "./other");
    assert_holds("out", "first");
    assert_holds("other", "second");
}

static bool is_removed_at_the_check;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int faccessat(int directory, const char *path, int mode, int flags)
{
    (void)flags;
    if (is_removed_at_the_check)
        unlink(path);
    return (int)syscall(SYS_faccessat, directory, path, mode);
}

TEST(an_older_file_may_be_removed_meanwhile)
{
    write_output("first", true);
    is_removed_at_the_check = true;
    write_output("second", true);
    is_removed_at_the_check = false;
    assert_holds("out", "second");
}

TEST(an_impossible_path_fails_at_once_with_a_cure)
{
    static const char *const paths[] = {"missing/out", ".", ""};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        cleanup(output_file_deinit) struct output_file file = {0};
        struct error *error = output_file_open(paths[i], 0600, &file);
        assert_true(error && error->cure);
        error_destroy(error);
    }
}

TEST(reads_are_whole_and_bounded)
{
    write_output("12345", true);
    cleanup(buffer_deinit) struct buffer contents = {0};
    assert_true(file_read_path("out", 5, &contents));
    assert_false(file_read_path("out", 4, &contents));
    assert_int_equal(errno, EFBIG);

    auto_close int fd = open("out", O_RDONLY | O_CLOEXEC);
    char bytes[3];
    assert_true(file_read_at(fd, 2, bytes, 3));
    assert_memory_equal(bytes, "345", 3);
    assert_false(file_read_at(fd, 3, bytes, 3));
    assert_int_equal(errno, ENODATA);
}

TEST(a_stream_remembers_its_failure)
{
    auto_close int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    cleanup(stream_deinit) struct stream stream = {.fd = fd, .name = "it"};
    buffer_put_u8(&stream.buffer, 0);
    assert_true(stream_poll(&stream));
    memset(buffer_extend(&stream.buffer, 1 << 20), 0, 1 << 20);
    assert_false(stream_poll(&stream));
    struct error *error = stream_flush(&stream);
    assert_true(error && error->errnum == ENOSPC);
    error_destroy(error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_file_survives_until_the_commit),
        cmocka_unit_test(a_new_name_is_never_taken_from_another_file),
        cmocka_unit_test(an_older_file_may_be_removed_meanwhile),
        cmocka_unit_test(an_impossible_path_fails_at_once_with_a_cure),
        cmocka_unit_test(reads_are_whole_and_bounded),
        cmocka_unit_test(a_stream_remembers_its_failure),
    };
    return cmocka_run_group_tests(tests, enter_new_directory, remove_directory);
}
