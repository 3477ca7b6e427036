#include "symbols/search/content_id.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/files/file.h"

enum {
    BLOCK_SIZE = 64 << 10,
    BLOCK_LIMIT = 256, /* a longer range is hashed in this many blocks, evenly spread */
    SEGMENT_LIMIT = 16,
    CODE_DIGITS = 16,
};

static bool hash_range(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *hash)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    auto_free char *block = xmalloc(BLOCK_SIZE);
    uint64_t stride = MAX(BLOCK_SIZE, size / BLOCK_LIMIT);
    *hash = XXH3_64bits_withSeed(&size, sizeof size, *hash);
    for (uint64_t done = 0; done < size; done += stride) {
        size_t count = MIN(BLOCK_SIZE, size - done);
        if (file->image)
            memcpy(block, file->image + offset + done, count);
        else if (!file_read_at(file->fd, offset + done, block, count))
            return false;
        *hash = XXH3_64bits_withSeed(block, count, *hash);
    }
    return true;
}

static bool hash_code(const struct elf_file *file, uint64_t *hash)
{
    size_t count = 0;
    vector_for_each(segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || count == SEGMENT_LIMIT)
            continue;
        /* Code may share a segment with the ELF header, which stripping rewrites. */
        uint64_t skipped = segment->p_offset ? 0 : MIN(segment->p_filesz, sizeof(Elf64_Ehdr));
        *hash ^= segment->p_vaddr;
        if (segment->p_filesz == skipped ||
            !hash_range(file, segment->p_offset + skipped, segment->p_filesz - skipped, hash))
            return false;
        count++;
    }
    return count > 0;
}

static bool hash_section(const struct elf_file *file, const char *name, uint64_t *hash)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header) && header.sh_type != SHT_NOBITS &&
           hash_range(file, header.sh_offset, header.sh_size, hash);
}

char *content_id_compute(const struct elf_file *file)
{
    uint64_t code = 0, lines = 0;
    if (!hash_code(file, &code))
        return NULL;
    if (hash_section(file, ".debug_line", &lines) && hash_section(file, ".strtab", &lines))
        return xasprintf("%016" PRIx64 "-%016" PRIx64, code, lines);
    return xasprintf("%016" PRIx64, code);
}

bool content_id_matches(const char *a, const char *b)
{
    size_t shared = MIN(strlen(a), strlen(b));
    return shared >= CODE_DIGITS && memcmp(a, b, shared) == 0;
}
