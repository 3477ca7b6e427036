/*
 * Run under `pyweft trace`, it claims rings of its own and fills them in the way that its argument
 * names. It says `right` when pyweft has read them or given them up.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/trace/trace_event.h"
#include "abi/trace/trace_ring.h"

enum {
    RECORDS = TRACE_RING_SIZE / sizeof(struct trace_record),
    FIRST_SLOT = 8,
    KNOWN = 1000, /* a function's id */
};

static struct trace_control *control;
static int file;

static struct trace_record *claim(uint32_t index, uint32_t pid)
{
    struct trace_slot *slot = &control->slots[index];
    slot->life.word = slot->pid = slot->tid = pid;
    slot->image = 1000 + index;
    control->slots_used = TRACE_SLOT_COUNT;
    return mmap(NULL, TRACE_RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                TRACE_CONTROL_SIZE + (off_t)index * TRACE_RING_SIZE);
}

static void publish(uint32_t index, uint64_t records)
{
    struct trace_slot *slot = &control->slots[index];
    __atomic_add_fetch(&slot->head, records * sizeof(struct trace_record), __ATOMIC_RELEASE);
    uint32_t free = SLOT_FREE;
    __atomic_compare_exchange_n(&slot->state, &free, SLOT_LIVE, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

/* False if the ring was given up. */
static bool await_reader(uint32_t index)
{
    const volatile struct trace_slot *slot = &control->slots[index];
    while (slot->state == SLOT_LIVE && slot->tail != slot->head) {
        if (!life_is_held(&control->reader))
            exit(1);
        usleep(1000);
    }
    return slot->state == SLOT_LIVE;
}

static void define(struct trace_record *place, uint32_t id)
{
    *place = (struct trace_record){0, id, TRACE_DEFINE, 0, sizeof(struct trace_definition)};
    memset(place + 1, 0, sizeof *place);
}

static void fill(struct trace_record *ring, const char *way)
{
    for (uint32_t i = 0; i < RECORDS; i += 2) {
        if (strcmp(way, "deep") == 0) {
            ring[i] = ring[i + 1] = (struct trace_record){0, KNOWN, TRACE_ENTER, 0, 0};
        } else if (strcmp(way, "losses") == 0) {
            ring[i] = ring[i + 1] = (struct trace_record){0, UINT32_MAX, TRACE_LOST, 0, 0};
        } else if (strcmp(way, "ids") == 0) {
            define(&ring[i], (1 << 25) - 1 - i);
        } else if (strcmp(way, "strangers") == 0) {
            ring[i] = (struct trace_record){0, KNOWN, TRACE_ENTER, 0, 0};
            ring[i + 1] = (struct trace_record){0, KNOWN + 1 + i, TRACE_ENTER, 0, 0};
        } else if (strcmp(way, "notes") == 0) {
            ring[i] = (struct trace_record){0, 0, TRACE_NOTE, 0, sizeof *ring};
            snprintf((char *)&ring[i + 1], sizeof *ring, "\033[2J %u", i);
        } else { /* records of every kind, with noise in them */
            for (size_t j = 0; j < 2 * sizeof *ring; j++)
                ((uint8_t *)&ring[i])[j] = (uint8_t)(random() % 3 ? 0 : random());
            ring[i].kind = (uint8_t)(random() % 12);
            ring[i].kind += ring[i].kind == TRACE_PADDING;
            ring[i].function = (uint32_t)(random() % 2 ? KNOWN : 1 + random() % 70);
            ring[i].size = (uint16_t)(1 + random() % 16);
        }
    }
    define(ring, KNOWN);
}

/* As the process VICTIM_PID, asks about the interpreter that has code at VICTIM_CODE. */
static void impersonate(void)
{
    const char *pid = getenv("VICTIM_PID"), *code = getenv("VICTIM_CODE");
    struct trace_record *ring = claim(FIRST_SLOT, pid ? (uint32_t)strtoul(pid, NULL, 10) : 0);
    ring[0] = (struct trace_record){1, ASK_INTERPRETER, TRACE_REQUEST, 0, sizeof(uint64_t)};
    ring[1].ticks = code ? strtoull(code, NULL, 16) : 0;
    control->slots[FIRST_SLOT].request = request_word(1, REQUEST_ASKED);
    publish(FIRST_SLOT, 2);
    await_reader(FIRST_SLOT);
    if (control->slots[FIRST_SLOT].reply_size)
        puts("answered");
}

int main(int argc, char **argv)
{
    char path[64] = "";
    const char *address = getenv(TRACE_VARIABLE), *way = argv[argc - 1];
    sscanf(address ? address : "", "%63[^:]", path);
    file = open(path, O_RDWR);
    control = mmap(NULL, TRACE_CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (control == MAP_FAILED)
        return 1;
    if (strcmp(way, "impersonate") == 0) {
        impersonate();
    } else if (strcmp(way, "empty") == 0) { /* all the rings are full, of nothing */
        for (uint32_t i = FIRST_SLOT; i < TRACE_SLOT_COUNT; i++) {
            munmap(claim(i, (uint32_t)getpid()), TRACE_RING_SIZE);
            control->slots[i].image = 1000;
            publish(i, RECORDS);
        }
        await_reader(TRACE_SLOT_COUNT - 1);
    } else if (strcmp(way, "control") == 0) {
        for (size_t i = 0; i < sizeof *control / sizeof(uint32_t); i++)
            ((uint32_t *)control)[i] = (uint32_t)(random() % 2 ? random() % 4 : random());
    } else {
        fill(claim(FIRST_SLOT, (uint32_t)getpid()), way);
        int laps = strcmp(way, "deep") == 0 ? 400 : 1;
        do
            publish(FIRST_SLOT, RECORDS);
        while (await_reader(FIRST_SLOT) && --laps);
    }
    puts("right");
    fflush(stdout);
    _exit(0);
}
