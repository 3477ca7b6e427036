#include "heap/walk/index.h"

#include "abi/search.h"

void index_deinit(struct object_index *index)
{
    map_deinit_and_free(&index->regions);
    vector_deinit(&index->sorted);
    map_deinit(&index->late_nodes);
    vector_deinit(&index->late);
}

void index_mark(struct object_index *index, uint64_t address)
{
    struct index_region *region = index_region(index, address);
    if (!region) {
        region = xcalloc(1, sizeof *region);
        region->start = address - address % INDEX_REGION_BYTES;
        map_put_pointer(&index->regions, region->start, region);
        vector_push(&index->sorted, region);
    }
    uint64_t place = address % INDEX_REGION_BYTES / INDEX_GRAIN;
    region->bits[place / 64] |= UINT64_C(1) << place % 64;
}

void index_unmark(struct object_index *index, uint64_t address)
{
    struct index_region *region = index_region(index, address);
    uint64_t place = address % INDEX_REGION_BYTES / INDEX_GRAIN;
    if (region)
        region->bits[place / 64] &= ~(UINT64_C(1) << place % 64);
}

DEFINE_ORDER(compare_regions, struct index_region *, COMPARE((*a)->start, (*b)->start))

void index_seal(struct object_index *index)
{
    vector_sort(&index->sorted, compare_regions);
    vector_for_each(region, &index->sorted) {
        for (size_t i = 0; i < INDEX_REGION_WORDS; i++) {
            (*region)->first_nodes[i] = (uint32_t)index->sealed_count;
            index->sealed_count += count_bits((*region)->bits[i]);
        }
    }
}

uint32_t index_add_late(struct object_index *index, uint64_t address)
{
    vector_push(&index->late, address);
    map_put(&index->late_nodes, address, index_count(index));
    return (uint32_t)index_count(index) - 1;
}

uint64_t index_address(const struct object_index *index, uint32_t node)
{
    if (node >= index->sealed_count)
        return index->late.data[node - index->sealed_count];
    struct index_region *const *regions = index->sorted.data;
    const struct index_region *region =
        regions[partition_point(i, index->sorted.size, regions[i]->first_nodes[0] <= node) - 1];
    size_t word = partition_point(i, INDEX_REGION_WORDS, region->first_nodes[i] <= node) - 1;
    uint64_t bits = region->bits[word];
    for (uint32_t skipped = region->first_nodes[word]; skipped < node; skipped++)
        bits &= bits - 1;
    return region_address(region, word, bits);
}
