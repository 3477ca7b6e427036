/*
 * Spends 0.3 s in the PLT stub of labs, under main. A processor may never take an interrupt in so
 * short a stub, so this one is made to jump to itself. Build it without PIE, so that a function's
 * address is that of its stub, and with lazy binding.
 */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

static void *volatile *slot;
static void *real;

static void let_go(int number)
{
    (void)number;
    *slot = real;
}

int main(void)
{
    long (*volatile stub)(long) = labs;
    stub(0);
    real = dlsym(RTLD_NEXT, "labs");
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_PLTGOT)
        entry++;
    for (slot = (void **)entry->d_un.d_ptr; *slot != real;)
        slot++;
    *slot = (void *)stub;
    signal(SIGPROF, let_go);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
    return stub(-1) != 1;
}
