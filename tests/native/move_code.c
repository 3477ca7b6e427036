/* Puts a copy of some code in its place, as the loaders do that want it in huge pages. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* `how` is 0 to move a finished copy there, 1 to map anew and fill in, and 2 for a memfd. */
int move_code(char *start, size_t size, int how)
{
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
    const int executable = PROT_READ | PROT_EXEC;
    char *copy = memcpy(mmap(NULL, size, writable, anonymous, -1, 0), start, size);
    if (how == 0) {
        return mprotect(copy, size, executable) ||
               mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start;
    }
    if (how == 1) {
        memcpy(mmap(start, size, writable, anonymous | MAP_FIXED, -1, 0), copy, size);
        return mprotect(start, size, executable);
    }
    int fd = memfd_create("code", 0);
    return write(fd, copy, size) != (ssize_t)size ||
           mmap(start, size, executable, MAP_PRIVATE | MAP_FIXED, fd, 0) != start;
}
