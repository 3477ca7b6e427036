/* The CPU and heap profiles of gperftools. */
#include "fuzz.h"
#include "import/gperftools.h"

static void run(struct cursor input)
{
    cleanup(gperftools_profile_deinit) struct gperftools_profile profile = {0};
    struct str contents = {(const char *)input.position, input.left};
    error_destroy(gperftools_parse(contents, "input", &profile));
    vector_for_each(record, &profile.records)
        assert((!profile.period_us || (record->count && record->depth)) &&
               record->first + record->depth <= profile.addresses.size);
    vector_for_each(address, &profile.addresses) {
        const struct gperftools_mapping *mapping = gperftools_mapping_at(&profile, *address);
        assert(!mapping || (mapping->start <= *address && *address < mapping->end));
    }
}

static void seed(unsigned number, struct buffer *input)
{
    static const uint64_t slots[] = {0, 3, 0, 10000, 0, 5, 2, 0x1010, 0x3020, 1, 1, 9, 0, 1, 0};
    size_t size = number & 1 ? 4 : 8;
    if (number == 4)
        buffer_printf(input, "heap profile: 1: 64 [ 3: 192] @ heap_v2/524288\n"
                             " 1: 64 [ 3: 192] @ 0x1010 0x3020\n\nMAPPED_LIBRARIES:\n");
    for (size_t i = 0; number < 4 && i < ARRAY_SIZE(slots); i++)
        buffer_put_le(input, number & 2 ? __builtin_bswap64(slots[i]) >> (64 - 8 * size) : slots[i],
                      size);
    buffer_printf(input, " build=/none/app\n1000-2000 r-xp 00000000 08:01 12 $build\n"
                         "3000-4000 r-xp 00001000 08:01 13   /none/a.so (deleted)\n"
                         "5000-6000 rw-p 00000000 00:00 0\n");
}

const struct fuzz_target gperftools_target = {"gperftools", run, seed, 5, 20000};
