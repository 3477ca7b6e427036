/*
 * Packs a page of a heap to about a quarter of its size, faster than the kernel could provide a
 * fresh page to copy it to.
 *
 * Allocators put blocks of one size side by side, so a word mostly resembles the one a block
 * before it. Each word is XORed with the one `stride` words back, and only the low bytes that
 * differ are kept. A packed page is the stride, four bits of length for each word, and those bytes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PAGE_BYTES = 4096,
    PAGE_WORDS = PAGE_BYTES / sizeof(uint64_t),
    /* Both functions may touch this much at `packed`. */
    PACKED_PAGE_LIMIT = 1 + PAGE_WORDS / 2 + PAGE_BYTES + sizeof(uint64_t),
};

/* Returns the packed size. `stride` is that of the page before, or 0, and is updated. */
size_t page_pack(const uint64_t words[PAGE_WORDS], unsigned *stride, uint8_t *packed);

/* Gives the first `count` words, an even number. */
void page_unpack(const uint8_t *packed, size_t count, uint64_t *words);
