/* Allocates in each way that a native library can. Every function keeps blocks of a known size. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MIB = 1 << 20
};

static __thread void *volatile kept;
/* As in a library that lets its user replace them. */
void *(*volatile allocate)(size_t) = malloc;
void (*volatile release)(void *) = free;

void churn(size_t size, size_t count)
{
    while (count--) {
        kept = malloc(size);
        free(kept);
    }
}

/* A sampler that counts the bytes since its last sample gives the small blocks too little. */
static __attribute__((noinline)) void small_blocks(void)
{
    for (int i = 0; i < 25; i++)
        free(kept = malloc(2560));
}

static __attribute__((noinline)) void medium_block(void)
{
    free(kept = malloc(200000));
}

void alternate(size_t rounds)
{
    while (rounds--) {
        small_blocks();
        medium_block();
    }
}

static char *map(size_t size, int protection, int flags)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

void each_way(void)
{
    void *block;
    kept = malloc(MIB + 1);
    kept = calloc(2, MIB + 1);
    kept = malloc(MIB + 3);
    kept = realloc(kept, 3 * MIB);
    kept = aligned_alloc(64, 4 * MIB);
    kept = posix_memalign(&block, 64, 5 * MIB) ? NULL : block;
    kept = memalign(64, 6 * MIB);
    kept = reallocarray(NULL, 7, MIB);
    release(allocate(MIB + 4));
    free(allocate(MIB + 5));
    release(malloc(MIB + 6));
    kept = malloc((size_t)1 << 60);
}

void mappings(void)
{
    const int writable = PROT_READ | PROT_WRITE;
    kept = map(64 * MIB, PROT_NONE, 0);
    kept = map(65 * MIB, writable, MAP_NORESERVE);
    munmap(map(8 * MIB, writable, 0), 8 * MIB);
    munmap(map(16 * MIB, writable, 0) + 2 * MIB, 11 * MIB);
    kept = mremap(map(9 * MIB, writable, 0), 9 * MIB, 10 * MIB, MREMAP_MAYMOVE);
}

static void *brief_thread(void *argument)
{
    (void)argument;
    return malloc(MIB + 7);
}

/* Each block is freed by another thread, after its own has ended. */
void hand_over(int count)
{
    while (count--) {
        pthread_t thread;
        void *block;
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, &block);
        free(block);
    }
}
