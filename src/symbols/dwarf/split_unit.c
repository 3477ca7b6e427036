#include "symbols/dwarf/split_unit.h"

#include <dwarf.h>

#include "base/cleanup.h"

static Dwarf_Attribute *name_attribute(Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
    return dwarf_attr(unit, DW_AT_dwo_name, attribute)
               ? attribute
               : dwarf_attr(unit, DW_AT_GNU_dwo_name, attribute);
}

const char *split_unit_name(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(name_attribute(unit, &attribute));
}

static bool has_unit(const struct elf_file *file, uint64_t wanted)
{
    /* No tool writes this link into a .dwo file, and libdw would follow it. */
    if (elf_file_section(file, ".gnu_debugaltlink", &(GElf_Shdr){0}))
        return false;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    bool found = false;
    uint8_t type;
    uint64_t id;
    for (Dwarf_CU *unit = NULL;
         !found && dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;) {
        found = type == DW_UT_split_compile &&
                dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted;
    }
    dwarf_end(dwarf);
    return found;
}

/* -1 unless the file has the unit `id`. */
static int open_candidate(struct root root, const char *directory, const char *name, uint64_t id)
{
    auto_free char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);
    int fd = root_open_regular(root, path);
    if (fd < 0)
        return -1;
    cleanup(elf_file_deinit) struct elf_file file;
    struct error *error = elf_file_map(fd, path, &file);
    bool is_right = !error && has_unit(&file, id);
    error_destroy(error);
    return is_right ? take_fd(&file.fd) : -1;
}

static int open_file(const struct debug_search *search, const struct found_file *file,
                     Dwarf_Die *unit)
{
    uint64_t id;
    if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return -1;
    const char *name = split_unit_name(unit);
    auto_free char *beside = root_real_path(file->root, file->path);
    beside[path_base(beside) - beside] = '\0';
    int fd = open_candidate(file->root, beside, name, id);

    Dwarf_Attribute attribute;
    const char *compiled = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (fd < 0 && compiled) {
        auto_free char *directory = xasprintf("%s%s", compiled[0] == '/' ? "" : beside, compiled);
        fd = open_candidate(file->root, directory, name, id);
    }
    for (size_t i = 0; fd < 0 && i < search->user_count; i++)
        fd = open_candidate((struct root){0}, search->directories.data[i], path_base(name), id);
    return fd;
}

static Elf_Data *section_around(Elf *elf, const char *text)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf && (uintptr_t)text - (uintptr_t)data->d_buf < data->d_size)
            return data;
    }
    return NULL;
}

/*
 * libdw takes no descriptor for a .dwo file. It opens whatever the unit names, in pyweft's root,
 * be it a pipe or a device. So for the length of that call, the name in memory is the descriptor's.
 */
static void join(const struct elf_file *file, Dwarf_Die *unit, int fd, Dwarf_Die *split)
{
    Dwarf_Attribute attribute;
    char *name = (char *)dwarf_formstring(name_attribute(unit, &attribute));
    auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
    size_t size = MAX(strlen(name), strlen(link)) + 1, padding = size - strlen(link) - 1;
    Elf_Data *section = section_around(file->elf, name);
    /* In a table of strings it may run over its neighbours, but not in the middle of the unit. */
    if (!section || (attribute.form == DW_FORM_string && strlen(name) < strlen(link)))
        return;

    Elf_Data original = *section;
    size_t offset = (size_t)(name - (char *)original.d_buf);
    auto_free char *longer = size > original.d_size - offset ? xcalloc(offset + size, 1) : NULL;
    if (longer) {
        section->d_buf = memcpy(longer, original.d_buf, offset);
        section->d_size = offset + size;
        name = longer + offset;
    }
    auto_free char *covered = xmemdup(name, size);
    memset(name, '/', padding);
    memcpy(name + padding, link, size - padding);
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
    memcpy(name, covered, size);
    *section = original;
}

bool split_unit_find(const struct debug_search *search, const struct found_file *file,
                     Dwarf_Die *unit, Dwarf_Die *split)
{
    Dwarf_Die found = {0};
    auto_close int fd = open_file(search, file, unit);
    if (fd >= 0)
        join(&file->elf, unit, fd, &found);
    if (found.addr)
        *split = found;
    return found.addr;
}
