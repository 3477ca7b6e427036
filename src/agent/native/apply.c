#include "agent/native/apply.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/trace/trace_attach.h"
#include "agent/native/arch.h"
#include "agent/ring.h"

enum {
    LOWEST_ADDRESS = 1 << 20, /* a null pointer with an offset should still fault */
    PROBE_STEP = 1 << 20,
    HEAP_ROOM = PATCH_REACH / 2 + 1, /* left free above a program, for brk */
    STOP_ATTEMPTS = 2000,
    FREEING_ATTEMPTS = 50, /* after these, a plan's memory is leaked */
    STOP_RETRY_US = 100,
};

const struct hooked_function *native_function_cache[FUNCTION_CACHE_SIZE];
struct agent_thread *native_attaching;

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)getpagesize();
}

static bool is_in_reach(const struct native_module *module, uintptr_t start, size_t size)
{
    uintptr_t low = start < module->start ? start : module->start;
    uintptr_t high = start + size > module->end ? start + size : module->end;
    return high - low < PATCH_REACH;
}

/* `place` is a hint, which the kernel ignores if something is there. */
static char *try_mapping(const struct native_module *module, uintptr_t place, size_t size)
{
    long memory = agent_syscall(SYS_mmap, (long)place, (long)size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory > 0 && is_in_reach(module, (uintptr_t)memory, size))
        return (char *)memory;
    if (memory > 0)
        agent_unmap((void *)memory, size);
    return NULL;
}

/* 0, or an errno. */
static int protect(uintptr_t start, size_t size, int rights)
{
    if (!sandbox_allows(SYS_mprotect, (long[6]){(long)start, (long)size, rights}))
        return EPERM;
    return mprotect((void *)start, size, rights) < 0 ? errno : 0;
}

static char *map_near(const struct native_module *module, size_t size)
{
    char *memory = try_mapping(module, 0, size);
    for (uintptr_t place = page_of(module->start - size);
         !memory && place >= LOWEST_ADDRESS && place < module->start &&
         is_in_reach(module, place, size);
         place -= PROBE_STEP)
        memory = try_mapping(module, place, size);
    for (uintptr_t place = page_of(module->end + HEAP_ROOM);
         !memory && is_in_reach(module, place, size); place += PROBE_STEP)
        memory = try_mapping(module, place, size);
    return memory;
}

static bool fetch(struct agent_thread *thread, uint32_t module, char *plan, size_t size)
{
    for (struct plan_part part = {module, 0}; part.offset < size;) {
        struct agent_reply reply =
            agent_ask(thread, (enum trace_request)ASK_PLAN_BYTES, &part, sizeof part);
        if (!reply.size || reply.size > size - part.offset)
            return false;
        memcpy(plan + part.offset, reply.data, reply.size);
        part.offset += (uint32_t)reply.size;
    }
    return true;
}

static void relocate(char *bytes, uintptr_t bias)
{
    struct patch_plan *plan = (struct patch_plan *)bytes;
    const struct plan_fixup *fixups = (const void *)(bytes + plan->fixups.offset);
    plan->hook = (uintptr_t)native_patch_entry;
    for (const struct plan_fixup *fixup = fixups; fixup < fixups + plan->fixups.count; fixup++) {
        size_t size = fixup->kind == FIXUP_ABSOLUTE ? sizeof(uint64_t) : sizeof(uint32_t);
        uint64_t value = 0;
        memcpy(&value, bytes + fixup->offset, size);
        uint64_t by = fixup->kind == FIXUP_ABSOLUTE   ? bias
                      : fixup->kind == FIXUP_BACKWARD ? (uintptr_t)bytes - bias
                                                      : bias - (uintptr_t)bytes;
        bool is_jump = fixup->kind == FIXUP_JUMP || fixup->kind == FIXUP_BACKWARD;
        value = is_jump ? arch_move_jump((uint32_t)value, by) : value + by;
        memcpy(bytes + fixup->offset, &value, size);
    }
    struct hooked_function *hooked = (void *)(bytes + plan->hooked.offset);
    for (uint32_t i = 0; i < plan->hooked.count; i++)
        hooked[i].start += bias;
}

/* The code stays executable throughout: it may be libc's, or in use by other threads. */
static int protect_code(const struct native_module *module, int extra)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uintptr_t start = module->bias + segment->p_vaddr, first = page_of(start);
        bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X;
        int errnum = is_code ? protect(first, start + segment->p_memsz - first,
                                       PROT_READ | PROT_EXEC | extra)
                             : 0;
        if (errnum)
            return errnum;
    }
    return 0;
}

static void write_code(char *code, const uint8_t *bytes, size_t size)
{
    agent_copy(code, bytes, size);
    __builtin___clear_cache(code, code + size);
}

static bool is_as_expected(const struct native_module *module, const struct patch_site *site)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            site->address >= segment->p_vaddr &&
            site->address + site->size <= segment->p_vaddr + segment->p_memsz)
            return memcmp((void *)(module->bias + site->address), site->before, site->size) == 0;
    }
    return false;
}

/* Without sites: whether it may need the plan. A thread in the agent may yet return to a stub. */
static bool is_in_the_way(uintptr_t pc, const struct native_module *module,
                          const struct patch_site *sites, size_t count)
{
    for (size_t i = 0; sites && i < count; i++) {
        if (pc - module->bias - sites[i].address < sites[i].size)
            return true;
    }
    extern const char __ehdr_start[], __etext[];
    return !sites && (pc - (uintptr_t)module->plan < module->plan_size ||
                      (pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)__etext));
}

static void resume_other_threads(void)
{
    if (agent_self == native_attaching)
        agent_ask(native_attaching, (enum trace_request)ASK_RESUME, NULL, 0);
}

static bool stop_other_threads(const struct native_module *module, const struct patch_site *sites,
                               size_t count)
{
    if (agent_self != native_attaching)
        return true;
    for (int attempt = 0; attempt < (sites ? STOP_ATTEMPTS : FREEING_ATTEMPTS); attempt++) {
        struct agent_reply reply =
            agent_ask(native_attaching, (enum trace_request)ASK_PAUSE, NULL, 0);
        const uint64_t *pcs = reply.data;
        size_t clear = 0, total = reply.size / sizeof *pcs;
        while (clear < total && !is_in_the_way(pcs[clear], module, sites, count))
            clear++;
        if (clear == total)
            return total;
        resume_other_threads();
        usleep(STOP_RETRY_US);
    }
    return false;
}

/* The others run on if pyweft dies. Any number of sites, in their order, makes working code. */
static bool are_other_threads_stopped(void)
{
    return agent_self != native_attaching || life_is_held(&agent.control->reader);
}

/* If pyweft exited normally, it has restored the code already. */
void native_remove_plan(struct native_module *module)
{
    const struct patch_plan *plan = module->plan;
    const struct patch_site *sites = (const void *)((const char *)plan + plan->sites.offset);
    if (!stop_other_threads(module, sites, plan->sites.count))
        return;
    bool is_writable = !plan->sites.count || protect_code(module, PROT_WRITE) == 0;
    for (size_t i = plan->sites.count; is_writable && i-- > 0;) {
        void *code = (void *)(module->bias + sites[i].address);
        is_writable = are_other_threads_stopped();
        if (is_writable && memcmp(code, sites[i].after, sites[i].size) == 0)
            write_code(code, sites[i].before, sites[i].size);
    }
    protect_code(module, 0);
    resume_other_threads();
    if (!is_writable)
        return;
    bool is_unused = stop_other_threads(module, NULL, 0);
    module->plan = NULL;
    memset(native_function_cache, 0, sizeof native_function_cache);
    if (is_unused)
        agent_unmap((void *)plan, module->plan_size);
    resume_other_threads();
}

int native_write_sites(const struct native_module *module, const struct patch_site *sites,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_as_expected(module, &sites[i]))
            return EILSEQ;
    }
    if (!stop_other_threads(module, sites, count))
        return EBUSY;
    int errnum = protect_code(module, PROT_WRITE);
    if (!errnum && !are_other_threads_stopped())
        errnum = EBUSY;
    for (size_t i = 0; !errnum && i < count && (!i || are_other_threads_stopped()); i++)
        write_code((void *)(module->bias + sites[i].address), sites[i].after, sites[i].size);
    protect_code(module, 0);
    resume_other_threads();
    return errnum;
}

static int install_plan(const struct native_module *module, char *bytes, size_t size)
{
    const struct patch_plan *plan = (const struct patch_plan *)bytes;
    relocate(bytes, module->bias);
    if (plan->marks & CALL_MARK_ONLY)
        agent.has_native_calls = true;
    if (!plan->sites.count)
        return 0;
    __builtin___clear_cache(bytes, bytes + size);
    int errnum = protect((uintptr_t)bytes, size, PROT_READ | PROT_EXEC);
    if (errnum)
        return errnum;
    return native_write_sites(module, (const void *)(bytes + plan->sites.offset),
                              plan->sites.count);
}

void native_apply_plan(struct agent_thread *thread, struct native_module *module, size_t size)
{
    char *bytes = map_near(module, size);
    int errnum = !bytes                                       ? ENOMEM
                 : fetch(thread, module->number, bytes, size) ? install_plan(module, bytes, size)
                                                              : ETIMEDOUT;
    if (errnum) {
        struct plan_failure failure = {module->number, errnum};
        agent_unmap(bytes, size);
        agent_ask(thread, (enum trace_request)ASK_PLAN_FAILED, &failure, sizeof failure);
        return;
    }
    module->plan_size = size;
    __atomic_store_n(&module->plan, (const struct patch_plan *)bytes, __ATOMIC_RELEASE);
}
