/* The initial data of a 64-bit ELF file, with the pointers that lead into the file filled in. */
#pragma once

#include "symbols/elf_file.h"

struct data_segment {
    uint64_t address;
    size_t count;
    uint64_t *words; /* pointers are the file's own addresses; one to another file is 0 */
};

struct data_image {
    const struct elf_file *file;
    VECTOR(struct data_segment) segments;
};

/* Stays empty for a file of another class or byte order. */
void data_image_init(struct data_image *image, const struct elf_file *file);
void data_image_deinit(struct data_image *image);

/* NULL unless `count` aligned words of data are at `address`. */
uint64_t *data_image_words(const struct data_image *image, uint64_t address, size_t count);

bool data_image_is_code(const struct data_image *image, uint64_t address);

/* False unless a string that fits in `size` bytes is at `address`. */
bool data_image_string(const struct data_image *image, uint64_t address, char *text, size_t size);
