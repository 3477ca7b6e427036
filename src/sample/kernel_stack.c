#include "sample/kernel_stack.h"

#include "base/cleanup.h"
#include "symbols/symbol_table.h"

enum {
    KERNEL_STACK_SIZE = 8192
};

#define IS_SWITCH (UINT64_C(1) << 32)

/* `name` is NULL if it is unknown. The frame keeps no address, which would give the kernel's away.
 */
static frame_id add_frame(struct tracker *tracker, const char *name)
{
    struct capture_writer *writer = tracker->writer;
    struct capture_module kernel = {.flags = MODULE_HAS_SYMTAB,
                                    .path = capture_add_string(writer, str_from("[kernel]"))};
    struct capture_frame frame = {FRAME_KERNEL, name ? 0 : FRAME_UNNAMED,
                                  name ? capture_add_string(writer, symbol_plain_name(name))
                                       : kernel.path,
                                  .module = capture_add_module(writer, &kernel)};
    return capture_add_frame(writer, &frame);
}

/* Every wait ends in these, so they say nothing. /proc leaves them out too. */
static bool is_scheduler(const char *name)
{
    return starts_with(name, "__schedule") || starts_with(name, "schedule") ||
           starts_with(name, "io_schedule");
}

static void deinit_frames(void *frames)
{
    map_deinit(frames);
}

/* The frame's id, with IS_SWITCH if it is the scheduler's. */
static uint64_t frame_at(struct tracker *tracker, const struct sampler_object *object,
                         uint64_t address)
{
    static const struct slot_type type = {sizeof(struct map), .deinit = deinit_frames};
    struct map *frames = registry_slot(tracker->registry, &type); /* by address */
    uint64_t found = map_get(frames, address);
    if (found)
        return found;
    struct kernel_name query = {.address = address};
    bool is_named = sampler_object_name_address(object, &query);
    query.name[strcspn(query.name, " ")] = '\0';
    found = add_frame(tracker, is_named ? query.name : NULL);
    if (is_named && is_scheduler(query.name))
        found |= IS_SWITCH;
    map_put(frames, address, found);
    return found;
}

size_t kernel_stack_name(struct tracker *tracker, const struct sampler_object *object,
                         const uint64_t *addresses, size_t address_count, bool is_wait,
                         frame_id frames[KERNEL_DEPTH_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < address_count; i++) {
        /* A caller is named from inside its call. */
        uint64_t frame = frame_at(tracker, object, addresses[i] - (i > 0));
        frames[count++] = (frame_id)frame;
        if ((frame & IS_SWITCH) && is_wait)
            count = 0;
    }
    return count;
}

/* The file's lines are "[<0>] NAME+0xOFFSET/0xSIZE", innermost first. */
size_t kernel_stack_read(struct tracker *tracker, const struct thread *thread,
                         frame_id frames[KERNEL_DEPTH_LIMIT])
{
    char text[KERNEL_STACK_SIZE];
    auto_close int fd = procfs_open_thread_file(thread->process->pid, thread->tid, "stack");
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    text[MAX(size, 0)] = '\0';
    size_t count = 0;
    for (char *name = text; count < KERNEL_DEPTH_LIMIT && (name = strstr(name, ">] "));) {
        name += strlen(">] ");
        size_t length = strcspn(name, "+\n");
        if (!name[length])
            break;
        name[length] = '\0';
        frames[count++] = add_frame(tracker, starts_with(name, "0x") ? NULL : name);
        name += length + 1;
    }
    return count;
}
