#include "heap/copy/pack.h"

#include <string.h>

#include "base/util.h"

enum {
    STRIDE_LIMIT = 32, /* strides are even, as blocks are aligned to two words */
    SAMPLE_WORDS = 12,
    GOOD_SAMPLE_BYTES = 3 * SAMPLE_WORDS / 2,
};

static inline unsigned significant_bytes(uint64_t word)
{
    return (unsigned)((63 ^ __builtin_clzll(word | 1)) >> 3) + (word != 0);
}

static unsigned sample_bytes(const uint64_t *words, unsigned stride)
{
    unsigned bytes = 0;
    for (unsigned i = PAGE_WORDS / 2; i < PAGE_WORDS / 2 + SAMPLE_WORDS; i++)
        bytes += significant_bytes(words[i] ^ words[i - stride]);
    return bytes;
}

static unsigned choose_stride(const uint64_t *words, unsigned last)
{
    unsigned best = last ? last : 2, least = sample_bytes(words, best);
    for (unsigned stride = 2; stride <= STRIDE_LIMIT && least > GOOD_SAMPLE_BYTES; stride += 2) {
        unsigned bytes = sample_bytes(words, stride);
        best = bytes < least ? stride : best;
        least = MIN(bytes, least);
    }
    return best;
}

static inline uint8_t *put_pair(uint64_t first, uint64_t second, uint8_t *lengths, uint8_t *out)
{
    unsigned first_size = significant_bytes(first), second_size = significant_bytes(second);
    *lengths = (uint8_t)(first_size | second_size << 4);
    memcpy(out, &first, sizeof first);
    memcpy(out + first_size, &second, sizeof second);
    return out + first_size + second_size;
}

size_t page_pack(const uint64_t words[PAGE_WORDS], unsigned *stride, uint8_t *packed)
{
    size_t back = *stride = choose_stride(words, *stride), i = 0;
    uint8_t *lengths = packed + 1, *out = lengths + PAGE_WORDS / 2;
    packed[0] = (uint8_t)back;
    for (; i < back; i += 2)
        out = put_pair(words[i], words[i + 1], lengths++, out);
    for (; i < PAGE_WORDS; i += 2)
        out = put_pair(words[i] ^ words[i - back], words[i + 1] ^ words[i + 1 - back], lengths++,
                       out);
    return (size_t)(out - packed);
}

static inline uint64_t take(const uint8_t **in, unsigned size)
{
    static const uint64_t masks[] = {
        0,          0xff,         0xffff,         0xffffff,
        0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
        UINT64_MAX,
    };
    uint64_t word;
    memcpy(&word, *in, sizeof word);
    *in += size;
    return word & masks[size];
}

void page_unpack(const uint8_t *packed, size_t count, uint64_t *words)
{
    size_t back = packed[0], i = 0;
    const uint8_t *lengths = packed + 1, *in = lengths + PAGE_WORDS / 2;
    for (; i < MIN(back, count); i += 2) {
        unsigned pair = *lengths++;
        words[i] = take(&in, pair & 15);
        words[i + 1] = take(&in, pair >> 4);
    }
    for (; i < count; i += 2) {
        unsigned pair = *lengths++;
        words[i] = take(&in, pair & 15) ^ words[i - back];
        words[i + 1] = take(&in, pair >> 4) ^ words[i + 1 - back];
    }
}
