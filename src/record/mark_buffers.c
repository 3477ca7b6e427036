#include "record/mark_buffers.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/files/pass_descriptor.h"
#include "base/util.h"

enum {
    BUFFER_SIZE = 256 << 10, /* about 2,000 spans */
    FIRST_OFFSET = sizeof(uint64_t),
};

void mark_buffers_deinit(struct mark_buffers *buffers)
{
    for (size_t i = 0; i < MARK_BUFFER_COUNT && buffers->memory[i]; i++)
        munmap((void *)buffers->memory[i], BUFFER_SIZE);
    *buffers = (struct mark_buffers){0};
}

/* The seals keep a sender from shrinking it, which would kill pyweft with SIGBUS. */
static const uint8_t *pass_buffer(int socket)
{
    auto_close int fd = memfd_create("pyweft-spans", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, BUFFER_SIZE) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return NULL;
    void *memory = mmap(NULL, BUFFER_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (pass_descriptor(socket, fd))
        return memory;
    munmap(memory, BUFFER_SIZE);
    return NULL;
}

void mark_buffers_supply(struct mark_buffers *buffers, int socket)
{
    for (size_t i = 0; i < MARK_BUFFER_COUNT; i++) {
        if (!buffers->memory[i] && !(buffers->memory[i] = pass_buffer(socket)))
            return;
    }
}

struct cursor mark_buffers_peek(const struct mark_buffers *buffers)
{
    const uint8_t *memory = buffers->memory[0];
    uint64_t end = memory ? __atomic_load_n((const uint64_t *)memory, __ATOMIC_ACQUIRE) : 0;
    size_t start = FIRST_OFFSET + buffers->taken;
    if (end <= start)
        return cursor_make("", 0);
    return cursor_make(memory + start, MIN(end, BUFFER_SIZE) - start);
}

bool mark_buffers_take(struct mark_buffers *buffers, size_t size)
{
    buffers->taken += size;
    if (FIRST_OFFSET + buffers->taken < BUFFER_SIZE)
        return false;
    munmap((void *)buffers->memory[0], BUFFER_SIZE);
    memmove(buffers->memory, buffers->memory + 1, sizeof buffers->memory - sizeof *buffers->memory);
    buffers->memory[MARK_BUFFER_COUNT - 1] = NULL;
    buffers->taken = buffers->trimmed = 0;
    return true;
}

/* The first page stays, since every peek reads it. The kernel maps some ahead of each read. */
void mark_buffers_trim(struct mark_buffers *buffers)
{
    size_t page_size = (size_t)getpagesize();
    if (buffers->taken != buffers->trimmed)
        madvise((void *)(buffers->memory[0] + page_size), BUFFER_SIZE - page_size, MADV_DONTNEED);
    buffers->trimmed = buffers->taken;
}
