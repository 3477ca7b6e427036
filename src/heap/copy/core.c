#include "heap/copy/core.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "dump/core_files.h"
#include "target/core.h"

struct error *source_copy_core(struct heap_source *source, const char *path,
                               struct heap_facts *facts)
{
    struct core *core = source->files.core = xcalloc(1, sizeof *core);
    TRY(core_open(path, core));
    if (core->arch->word_size != sizeof(uint64_t) || core->arch->is_big_endian) {
        return error_cure(error_new("%s is not from a 64-bit little-endian architecture", path),
                          "'pyweft dump' can still show its stacks");
    }
    struct stat status;
    facts->time_ns = fstat(core->file.fd, &status) == 0 ? (uint64_t)status.st_mtime * NS_PER_S : 0;
    facts->pid = (uint64_t)core->process.pid;
    struct memory memory = source->space.memory = (struct memory){.core = core};
    dump_map_core(&source->files, &source->space);
    TRY(source_find_python(source, memory, path, facts));

    image_ranges *mappings = &source->image->mappings;
    vector_for_each(segment, &core->segments) {
        if (!segment->executable)
            ranges_add(mappings,
                       (struct image_range){segment->start, segment->start + segment->size});
    }
    ranges_join(mappings);
    vector_for_each(segment, &core->segments) {
        uint64_t left = core->file.size - MIN(core->file.size, segment->offset);
        uint64_t size = MIN(segment->stored, left);
        if (segment->executable || segment->start % PAGE_BYTES)
            continue;
        facts->missing_bytes += segment->stored - size;
        TRY(source_copy(source, memory, (struct image_range){segment->start, segment->start + size},
                        facts));
    }
    return source_copy_statics(source, memory, facts);
}
