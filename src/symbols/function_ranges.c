#include "symbols/function_ranges.h"

#include <dwarf.h>

#include "abi/search.h"
#include "base/cleanup.h"

/* The only form that linkers write. */
struct table_header {
    uint8_t version, pointer_encoding, count_encoding, entry_encoding;
    int32_t eh_frame;
    uint32_t count;
};

struct table_entry {
    int32_t function, description;
};

void function_ranges_load(struct function_ranges *ranges, const struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    struct table_header header;
    if (!segment || !elf_file_read(file, segment->p_vaddr, &header, sizeof header) ||
        header.version != 1 || (header.pointer_encoding & 7) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > file->size / sizeof(struct table_entry))
        return;

    auto_free struct table_entry *entries = xcalloc(header.count, sizeof *entries);
    if (!elf_file_read(file, segment->p_vaddr + sizeof header, entries,
                       header.count * sizeof *entries))
        return;
    ranges->base = segment->p_vaddr;
    for (uint32_t i = 0; i < header.count; i++)
        vector_push(&ranges->starts, entries[i].function);
}

void function_ranges_deinit(struct function_ranges *ranges)
{
    vector_deinit(&ranges->starts);
}

uint64_t function_ranges_start(const struct function_ranges *ranges, uint64_t address)
{
    int64_t relative = (int64_t)(address - ranges->base);
    size_t after = partition_point(i, ranges->starts.size, ranges->starts.data[i] <= relative);
    return after ? ranges->base + (uint64_t)(int64_t)ranges->starts.data[after - 1] : 0;
}
