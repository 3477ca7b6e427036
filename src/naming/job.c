#include "naming/job.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/files/file.h"

int held_file_open(const struct held_file *held)
{
    if (held->fd >= 0)
        return fcntl(held->fd, F_DUPFD_CLOEXEC, 0);
    auto_close int fd = held->image.size ? memfd_create("module", MFD_CLOEXEC) : -1;
    return fd >= 0 && file_write_all(fd, held->image.data, held->image.size) ? take_fd(&fd) : -1;
}

void naming_job_deinit(struct naming_job *job)
{
    vector_deinit(&job->held);
    vector_deinit(&job->queries);
    buffer_deinit(&job->answer);
}

/* Names come from untrusted files, and a capture's chunks are bounded. */
static void put_text(struct buffer *answer, const char *text)
{
    enum {
        TEXT_SIZE_LIMIT = 16384
    };
    buffer_put(answer, text, strnlen(text, TEXT_SIZE_LIMIT));
    buffer_put_u8(answer, 0);
}

void answer_put_chain(struct naming_job *job, const struct naming_query *query,
                      const struct named_frame *chain, size_t count)
{
    struct buffer *answer = &job->answer;
    buffer_put_varint(answer, count);
    buffer_put_varint(answer, (size_t)(query - job->queries.data));
    for (const struct named_frame *frame = chain; frame < chain + count; frame++) {
        put_text(answer, frame->name);
        put_text(answer, frame->file);
        buffer_put_varint(answer, frame->flags);
        buffer_put_varint(answer, frame->line);
        buffer_put_varint(answer, frame->first_line);
    }
}

void answer_put_verdict(struct buffer *answer, const struct module_verdict *verdict)
{
    buffer_put_varint(answer, 0); /* no chain is empty */
    buffer_put_u8(answer, (uint8_t)verdict->quality);
    put_text(answer, verdict->problem);
    put_text(answer, verdict->cure);
}

const struct naming_query *answer_next_chain(const struct naming_job *job, struct cursor *answer,
                                             named_frames *chain)
{
    uint64_t count = cursor_varint(answer);
    if (!count)
        return NULL;
    uint64_t index = cursor_varint(answer);
    answer->failed |= index >= job->queries.size;
    for (chain->size = 0; chain->size < count && !answer->failed;) {
        struct named_frame frame = {.name = cursor_string(answer)};
        frame.file = cursor_string(answer);
        frame.flags = (uint32_t)cursor_varint(answer);
        frame.line = (uint32_t)cursor_varint(answer);
        frame.first_line = (uint32_t)cursor_varint(answer);
        vector_push(chain, frame);
    }
    return answer->failed ? NULL : &job->queries.data[index];
}

struct module_verdict naming_job_verdict(const struct naming_job *job)
{
    struct cursor answer = cursor_make(job->answer.data, job->answer.size);
    auto_vector named_frames skipped = {0};
    while (answer_next_chain(job, &answer, &skipped))
        continue;

    struct module_verdict verdict = {.quality = cursor_u8(&answer)};
    verdict.problem = cursor_string(&answer);
    verdict.cure = cursor_string(&answer);
    if (answer.failed || verdict.quality >= SYMBOLS_QUALITY_COUNT)
        return (struct module_verdict){SYMBOLS_NO_FILE, "could not be read",
                                       "run 'pyweft symbolize'"};
    return verdict;
}
