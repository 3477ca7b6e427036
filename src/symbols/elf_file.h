/*
 * An open ELF file. Addresses here are the file's own, before any load bias. The file is read
 * with pread and never mapped, so one that shrinks meanwhile gives failed reads and no SIGBUS.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/str.h"
#include "base/vector.h"

struct elf_file {
    Elf *elf;
    int fd; /* -1 if `image` holds the contents */
    char *image;
    uint64_t size; /* in bytes */
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) segments;
    char *build_id; /* in hexadecimal, or NULL */
};

/* Takes over `fd`. `path` is for messages. `file` needs elf_file_deinit either way. */
struct error *elf_file_open(int fd, const char *path, struct elf_file *file) must_check;

/*
 * The same, but mapped copy-on-write, so that only the touched part of a large file costs memory.
 * For a process that can afford to die of SIGBUS.
 */
struct error *elf_file_map(int fd, const char *path, struct elf_file *file) must_check;

/* The same for contents in memory, which are copied. */
struct error *elf_file_open_image(const void *image, size_t size, const char *path,
                                  struct elf_file *file) must_check;

/* Accepts a zeroed one. */
void elf_file_deinit(struct elf_file *file);

/* Fails if the file ends before its sections do, or if their headers make no sense. */
struct error *elf_file_check(const struct elf_file *file, const char *path) must_check;

/* The first segment of that type, or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The address of the first byte of an executable mapping of the file. False if it holds no code. */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t size,
                           uint64_t *address);

/* Reads what the loader would put at `address`. False outside the file's own contents. */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size);

/* NULL if absent. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* The bytes of a section as they are stored. Empty if it is absent or has none. */
struct str elf_file_section_bytes(const struct elf_file *file, const char *name);

/* One pass over the defined symbols of a table. It ends early if their names overlap absurdly. */
struct elf_symbols {
    Elf_Data *entries, *names;
    size_t next;
    size_t spare_size; /* of names that it may yet give */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if the file has no such table. */
bool elf_symbols_init(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type);

/* The symbol's name, valid while the file is open; NULL at the end. */
const char *elf_symbols_next(struct elf_symbols *symbols, GElf_Sym *symbol);

bool elf_file_find_symbol(const struct elf_file *file, uint32_t type, const char *name,
                          GElf_Sym *symbol);

/* Whether the loader writes to its code. */
bool elf_file_has_text_relocations(const struct elf_file *file);
