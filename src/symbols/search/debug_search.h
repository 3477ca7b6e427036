/*
 * Finds the files that hold a module's code and its debug information. Every candidate must prove
 * that it belongs to the same build; one that is damaged or does not gets a warning and is skipped.
 * The files are mapped: see elf_file_map. A path that a file names is followed in that file's root.
 */
#pragma once

#include "base/files/root.h"
#include "symbols/elf_file.h"

typedef VECTOR(const char *) directory_list;

/* Where to look. */
struct debug_search {
    VECTOR(char *) directories; /* the user's first, then the system's */
    size_t user_count;
};

/* The system's directories are those of PYWEFT_DEBUG_PATH if it is set, or else /usr/lib/debug. */
void debug_search_init(struct debug_search *search, const directory_list *directories);
void debug_search_deinit(struct debug_search *search);

/* What is known about a module. Strings are empty when unknown. */
struct module_identity {
    const char *path, *build_id, *content_id;
    struct root root; /* that `path` is in */
};

/* A zeroed one holds nothing. */
struct found_file {
    char *path; /* NULL until found */
    struct elf_file elf;
    struct root root; /* that `path` is in */
};

void found_file_deinit(struct found_file *file);

/* Whether `file` is of the module's build. */
bool debug_is_binary(const struct elf_file *file, const struct module_identity *module);

/* Takes over `fd` as the module's own file, if it is that. */
bool debug_accept_binary(int fd, const struct module_identity *module, struct found_file *found);

/* Looks at the module's path, in the user's directories, and asks debuginfod. */
bool debug_find_binary(const struct debug_search *search, const struct module_identity *module,
                       struct found_file *found);

/*
 * A separate file with the module's DWARF or, failing that, its symbol table: by build id, by
 * .gnu_debuglink, as an unstripped copy, or from debuginfod. `binary` may hold nothing.
 */
bool debug_find_separate(const struct debug_search *search, const struct module_identity *module,
                         const struct found_file *binary, struct found_file *found);

/* The file into which dwz moved what `debug` shares with others. Succeeds if it needs none. */
struct error *debug_find_shared(const struct debug_search *search, const struct found_file *debug,
                                struct found_file *found) must_check;

/* The symbol table that MiniDebugInfo keeps compressed inside a stripped binary. */
bool debug_unpack_mini(const struct found_file *binary, struct found_file *found);

bool elf_file_has_dwarf(const struct elf_file *file);
