#include "capture/write/restart.h"

#include "base/cursor.h"
#include "capture/write/writer_state.h"

void capture_writer_restart(struct capture_writer *writer, int fd)
{
    struct capture_writer *other = capture_writer_create(fd, writer->path), old = *writer;
    *writer = *other;
    *other = old;
    for (uint32_t id = 1; id <= old.users.items.size; id++) {
        struct str body = intern_get(&old.users, id);
        struct cursor fields = cursor_make(body.data, body.size);
        uint32_t uid = (uint32_t)cursor_varint(&fields);
        capture_add_user(writer, (struct capture_user){uid, (uint32_t)cursor_varint(&fields)});
    }
    capture_writer_destroy(other);
}
