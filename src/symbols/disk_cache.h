/*
 * Keeps, from one run to the next, what is slow to work out from a file: its unpacked sections and
 * the indexes of its DWARF. Entries are in $XDG_CACHE_HOME/pyweft/symbols. Nothing depends on them:
 * one that is missing or damaged is worked out again, and every failure is silent.
 */
#pragma once

#include "symbols/elf_file.h"

/* The entries of one file. A zeroed one has none, and stores none. */
struct disk_cache {
    char *prefix; /* of their names */
    int directory;
};

/* Leaves it zeroed if there is no directory that only this user and root can change. */
void disk_cache_init(struct disk_cache *cache, const struct elf_file *file);
void disk_cache_deinit(struct disk_cache *cache);

/* An entry is known by a kind and a number. The result is a private mapping, or empty. */
struct str disk_cache_map(const struct disk_cache *cache, const char *kind, uint64_t number);

/* Accepts an empty one. */
void disk_cache_unmap(struct str *entry);

/* Passes over what is too small to be worth a file. Removes the least recently used if need be. */
void disk_cache_store(const struct disk_cache *cache, const char *kind, uint64_t number,
                      struct str contents);
