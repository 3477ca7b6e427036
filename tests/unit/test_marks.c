/* This process is both the recorder and the sender of marks. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/marks.h"
#include "unit.h"

/* -1 if it is refused. */
static int connect_sender(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int size =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pyweft/marks/%d/0", getpid());
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size);
    auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    return connect(fd, (struct sockaddr *)&address, length) == 0 ? take_fd(&fd) : -1;
}

/* Its thread's id tells whether it has arrived. */
static bool send_mark(int fd, uint32_t tid)
{
    cleanup(buffer_deinit) struct buffer message = {0};
    buffer_put_le(&message, clock_now(), 8);
    buffer_put_le(&message, 0, 8);
    buffer_put_le(&message, (uint64_t)getpid(), 4);
    buffer_put_le(&message, tid, 4);
    buffer_put_le(&message, 0, 8);
    return send(fd, message.data, message.size, MSG_NOSIGNAL) >= 0;
}

TEST(the_end_takes_what_was_sent_and_lets_no_more_in)
{
    auto_close int file = memfd_create("capture", 0);
    struct capture_writer *writer = capture_writer_create(file, "a capture");
    struct registry registry = {.writer = writer};
    struct process *process = process_add(&registry, getpid(), 0, 1);
    struct source *marks = marks_create(&registry, false);
    marks_listen(marks, getpid());

    auto_close int accepted = connect_sender();
    marks->methods->advance(marks, clock_now(), false);
    auto_close int waiting = connect_sender();
    assert_true(send_mark(accepted, 1) && send_mark(waiting, 2));

    marks->methods->finish(marks, true);
    assert_true(map_get(&process->known_threads, 1) && map_get(&process->known_threads, 2));
    assert_false(send_mark(accepted, 3));
    assert_false(send_mark(waiting, 4));
    assert_int_equal(connect_sender(), -1);

    marks->methods->destroy(marks);
    registry_deinit(&registry);
    capture_writer_destroy(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_takes_what_was_sent_and_lets_no_more_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
