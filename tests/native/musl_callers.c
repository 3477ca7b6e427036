/* Built on musl. Each stack goes through main or run, then work, and then sort, format or allocate.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline, used))

/* It takes some time, or else qsort would leave it only a few samples, and now and then none. */
KEPT int compare(const void *a, const void *b)
{
    for (volatile int i = 0; i < 20; i++) {
    }
    return *(const int *)a - *(const int *)b;
}

KEPT void sort(void)
{
    int numbers[64];
    for (int i = 0; i < 64; i++)
        numbers[i] = i * 37 % 64;
    qsort(numbers, 64, sizeof *numbers, compare);
}

KEPT void format(void)
{
    char text[64];
    for (int i = 0; i < 8; i++)
        snprintf(text, sizeof text, "%d %f", i, i * 1.1);
}

KEPT void allocate(void)
{
    for (size_t size = 8; size < 8000; size += 200) {
        void *volatile block = malloc(size);
        free(block);
    }
}

KEPT void work(void)
{
    for (struct timespec now = {0}; now.tv_sec == 0 && now.tv_nsec < 250000000;
         clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)) {
        for (int i = 0; i < 20; i++) {
            sort();
            format();
            allocate();
        }
    }
}

KEPT void *run(void *unused)
{
    work();
    return unused;
}

int main(void)
{
    pthread_t thread;
    work();
    pthread_create(&thread, NULL, run, NULL);
    return pthread_join(thread, NULL);
}
