#include "target/address_space.h"

#include "abi/machine.h"
#include "abi/search.h"
#include "base/cleanup.h"
#include "base/files/live_thread.h"
#include "target/proc/procfs.h"

void address_space_deinit(struct address_space *space)
{
    vector_for_each(mapping, &space->mappings)
        mapping->module->users--;
    vector_deinit(&space->mappings);
    if (space->return_addresses)
        map_deinit(space->return_addresses);
    free(space->return_addresses);
    space->return_addresses = NULL;
    space->main_stack_top = 0;
    space->version++;
}

static void append(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    if (!space->return_addresses)
        space->return_addresses = xcalloc(1, sizeof *space->return_addresses);
    mapping.module->users++;
    vector_push(&space->mappings, mapping);
}

void address_space_copy(const struct address_space *space, struct address_space *copy)
{
    vector_for_each(mapping, &space->mappings)
        append(copy, *mapping);
    copy->main_stack_top = space->main_stack_top;
    copy->version++;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    const struct mapping *mappings = space->mappings.data;
    size_t after = partition_point(i, space->mappings.size, mappings[i].start <= address);
    return after && address < mappings[after - 1].end ? &mappings[after - 1] : NULL;
}

static void insert(struct address_space *space, struct mapping added)
{
    const struct mapping *known = address_space_find(space, added.start);
    if (known && known->module == added.module && known->bias == added.bias &&
        known->end >= added.end)
        return;

    struct address_space old = {.mappings = space->mappings};
    memset(&space->mappings, 0, sizeof space->mappings);
    space->version++;
    vector_for_each(m, &old.mappings)
        append(space, (struct mapping){m->start, MIN(m->end, added.start), m->bias, m->module});
    append(space, added);
    vector_for_each(m, &old.mappings)
        append(space, (struct mapping){MAX(m->start, added.end), m->end, m->bias, m->module});
    address_space_deinit(&old);
}

void address_space_map(struct address_space *space, struct module *module, uint64_t start,
                       uint64_t end, uint64_t offset)
{
    uint64_t address = module->is_anonymous ? start : offset;
    if (module->file.elf)
        elf_file_code_address(&module->file, offset, end - start, &address);
    insert(space, (struct mapping){start, end, start - address, module});
}

bool address_space_map_moved(struct address_space *space, struct module *module, uint64_t start,
                             uint64_t end, const struct map_line *after)
{
    const uint64_t page = TARGET_PAGE_SIZE;
    const GElf_Phdr *code = NULL;
    vector_for_each(segment, &module->file.segments) {
        bool is_code = segment->p_flags & PF_X;
        if (segment->p_type != PT_LOAD)
            continue;
        code = is_code ? segment : code;
        /* Two segments may share a page of the file. */
        if (!code || is_code != after->executable ||
            after->offset < segment->p_offset / page * page ||
            after->offset >= segment->p_offset + segment->p_filesz)
            continue;
        uint64_t bias = after->start - after->offset - (segment->p_vaddr - segment->p_offset);
        uint64_t first = bias + code->p_vaddr, last = first + code->p_memsz - 1;
        start = MAX(start, first / page * page);
        end = MIN(end, (last / page + 1) * page);
        if (start < end)
            insert(space, (struct mapping){start, end, bias, module});
        return start < end;
    }
    return false;
}

/* Huge pages and memfds are listed as deleted files. */
static bool may_be_copy(const struct map_line *line)
{
    return !line->inode || ends_with(line->path, MAPS_DELETED);
}

/* The mapping of another file that follows `line`, unless that file begins there; or NULL. */
static const struct map_line *rest_of_file(const struct maps *maps, const struct map_line *line)
{
    enum {
        LINES_AHEAD = 4
    };
    const struct map_line *last = MIN(line + LINES_AHEAD, vector_last(&maps->lines));
    for (const struct map_line *next = line + 1; may_be_copy(line) && next <= last; next++) {
        if (next->inode && next->inode != line->inode && next->is_readable)
            return next->is_shared || !next->offset ? NULL : next;
    }
    return NULL;
}

static void add_line(struct address_space *space, struct module_table *modules, pid_t pid,
                     const struct map_line *line)
{
    address_space_map(space, module_table_get(modules, pid, line), line->start, line->end,
                      line->offset);
}

static bool add_if_moved(struct address_space *space, struct module_table *modules, pid_t tid,
                         const struct maps *maps, const struct map_line *line)
{
    const struct map_line *after = rest_of_file(maps, line);
    return after && address_space_map_moved(space, module_table_get(modules, tid, after),
                                            line->start, line->end, after);
}

void address_space_add(struct address_space *space, struct module_table *modules, pid_t pid,
                       const struct map_line *line)
{
    const struct mapping *known = may_be_copy(line) ? address_space_find(space, line->start) : NULL;
    cleanup(maps_deinit) struct maps maps = {0};
    if (known && known->module->file.elf)
        maps_read(live_thread(pid), &maps);
    vector_for_each(now, &maps.lines) {
        if (now->start <= line->start && line->start < now->end &&
            add_if_moved(space, modules, pid, &maps, now))
            return;
    }
    add_line(space, modules, pid, line);
}

bool address_space_refresh(struct address_space *space, struct module_table *modules, pid_t pid,
                           pid_t tid)
{
    cleanup(maps_deinit) struct maps maps = {0};
    if (!maps_read(tid, &maps))
        return false;
    vector_for_each(line, &maps.lines) {
        if (line->executable && !add_if_moved(space, modules, tid, &maps, line))
            add_line(space, modules, line->inode ? tid : pid, line);
    }
    if (!space->main_stack_top)
        space->main_stack_top = procfs_main_stack_top(tid);
    return true;
}
