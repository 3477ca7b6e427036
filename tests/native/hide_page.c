/* Takes a page away for a moment, as the kernel does while it moves one. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

void flicker(uintptr_t address, double hidden_seconds, int times);

FRAME void pass_time(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        continue;
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints when each absence began and ended. */
void flicker(uintptr_t address, double hidden_seconds, int times)
{
    size_t size = (size_t)getpagesize();
    void *page = (void *)(address - address % size);
    for (int i = 0; i < times; i++) {
        pass_time(0.005);
        long long from_ns = now_ns();
        mprotect(page, size, PROT_NONE);
        pass_time(hidden_seconds);
        mprotect(page, size, PROT_READ | PROT_WRITE);
        printf("away %lld %lld\n", from_ns, now_ns());
    }
    fflush(stdout);
}
