#include "symbols/tables/table_names.h"

void table_names_deinit(struct table_names *names)
{
    intern_deinit(&names->texts);
    map_deinit(&names->ids);
}

void table_names_add(struct table_names *names, uint64_t start, const char *name)
{
    uint64_t id = intern(&names->texts, str_from(name), NULL), known = map_get(&names->ids, start);
    map_put(&names->ids, start, known && known != id ? UINT64_MAX : id);
}

const char *table_names_find(const struct table_names *names, uint64_t start)
{
    uint64_t id = start ? map_get(&names->ids, start) : 0;
    return id && id != UINT64_MAX ? intern_get(&names->texts, (uint32_t)id).data : NULL;
}
