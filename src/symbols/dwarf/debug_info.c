#include "symbols/dwarf/debug_info.h"

enum {
    HEAVY_BYTES = 2 << 20,
    BYTES_PER_UNIT = 1000, /* reading these takes far longer than listing a unit again */
};

static struct error *open_shared(struct debug_info *info, const struct found_file *file,
                                 const struct debug_search *search)
{
    TRY(debug_find_shared(search, file, &info->shared));
    if (!info->shared.path)
        return NULL;
    return dwarf_sections_open(&info->shared.elf, info->shared.path, &info->shared_sections);
}

static void start_index(struct debug_info *info)
{
    if (info->sections.dwarf && info->shared_sections.dwarf)
        dwarf_setalt(info->sections.dwarf, info->shared_sections.dwarf);
    dwarf_index_init(&info->index, &info->sections, info->file, info->search);
}

void debug_info_open(struct debug_info *info, const struct found_file *file,
                     const struct debug_search *search)
{
    *info = (struct debug_info){
        .file = file, .search = search, .path = root_real_path(file->root, file->path)};
    info->trouble = open_shared(info, file, search);
    if (info->trouble)
        info->trouble = error_cure(info->trouble, "give --debug-dir the directory of its dwz file");
    struct error *error = dwarf_sections_open(&file->elf, file->path, &info->sections);
    if (!error) {
        start_index(info);
        return;
    }
    error_destroy(info->trouble);
    info->trouble = error;
}

void debug_info_deinit(struct debug_info *info)
{
    dwarf_index_deinit(&info->index);
    dwarf_sections_deinit(&info->sections);
    dwarf_sections_deinit(&info->shared_sections);
    found_file_deinit(&info->shared);
    error_destroy(info->trouble);
    free(info->path);
}

uint64_t debug_info_group(struct debug_info *info, uint64_t address)
{
    Dwarf_Die *unit = debug_info_is_open(info) ? dwarf_index_unit(&info->index, address) : NULL;
    return unit ? dwarf_dieoffset(unit) : 0;
}

static void enter_group(struct debug_info *info, uint64_t group)
{
    info->group = group;
    if (info->index.bytes_read <= HEAVY_BYTES + BYTES_PER_UNIT * info->index.unit_count)
        return;
    debug_info_trouble(info);
    dwarf_index_deinit(&info->index);
    dwarf_sections_reopen(&info->sections);
    start_index(info);
}

void debug_info_lookup(struct debug_info *info, uint64_t address, dwarf_frames *frames)
{
    uint64_t group = debug_info_group(info, address);
    frames->size = 0;
    if (!group)
        return;
    if (group != info->group)
        enter_group(info, group);
    dwarf_index_lookup(&info->index, address, frames);
}

const struct error *debug_info_trouble(struct debug_info *info)
{
    const struct dwarf_index *index = &info->index;
    if (!info->trouble && index->damage)
        info->trouble = error_new("the DWARF in %s is damaged: %s", info->path, index->damage);
    if (!info->trouble && index->missing_split_file) {
        info->trouble = error_cure(error_new("%s needs %s, which is missing or from another build",
                                             info->path, index->missing_split_file),
                                   "put the .dwo files beside it, or build without -gsplit-dwarf");
    }
    return info->trouble;
}
