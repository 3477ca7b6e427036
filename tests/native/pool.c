/* Work on other threads: an OpenMP team, a thread that its caller waits for, and a loner. */
#include <pthread.h>

#include "burn.h"

FRAME void *job(void *milliseconds)
{
    burn((long)milliseconds / 1e3);
    return NULL;
}

#ifdef _OPENMP
void run_team(long milliseconds)
{
#pragma omp parallel num_threads(2)
    job((void *)milliseconds);
}
#endif

pthread_t start_job(long milliseconds)
{
    pthread_t thread;
    pthread_create(&thread, NULL, job, (void *)milliseconds);
    return thread;
}

void run_job(long milliseconds)
{
    pthread_join(start_job(milliseconds), NULL);
}
