#include "analysis/topics/roles.h"

#include "base/cleanup.h"

/* Native code counts by its module, since peers on other CPUs run other variants of it. */
static void name_functions(struct role_table *table)
{
    const struct site_table *sites = &table->view->sites;
    cleanup(intern_deinit) struct intern_table names = {0};
    cleanup(buffer_deinit) struct buffer name = {0};
    table->names = xcalloc(sites->functions.size, sizeof *table->names);
    for (function_id id = 1; id < sites->functions.size; id++) {
        const struct function *function = &sites->functions.data[id];
        name.size = 0;
        buffer_printf(&name, "%s@%s",
                      function->category == CATEGORY_PYTHON ? function->name.data : "",
                      function->category == CATEGORY_JIT ? "" : path_base(function->origin));
        table->names[id] = intern(&names, buffer_str(&name), NULL);
    }
}

void role_table_init(struct role_table *table, const struct view *view)
{
    const struct capture *capture = view->capture;
    *table = (struct role_table){
        view, .generations = xcalloc(capture->processes.size, sizeof *table->generations)};
    name_functions(table);
    cleanup(map_deinit) struct map ids = {0}; /* host << 32 | pid -> the latest process */
    for (process_id id = 1; id < capture->processes.size; id++) {
        uint64_t host = (uint64_t)capture_process_host(capture, id) << 32;
        uint64_t parent = map_get(&ids, host | capture->processes.data[id].parent_pid);
        table->generations[id] = parent ? table->generations[parent] + 1 : 0;
        map_put(&ids, host | capture->processes.data[id].pid, id);
    }
}

void role_table_deinit(struct role_table *table)
{
    free(table->names);
    free(table->generations);
}

DEFINE_ORDER(compare_callees_first, node_id, COMPARE(*b, *a))

void role_init(struct role *role, const struct role_table *table, process_id process,
               const struct map *work)
{
    const struct view *view = table->view;
    *role = (struct role){.generation = table->generations[process]};
    VECTOR(node_id) nodes = {0};
    cleanup(map_deinit) struct map totals = {0}; /* node -> the time in its callees, plus 1 */
    uint64_t all_ns = 0;
    map_for_each(entry, work) {
        all_ns += entry->value;
        for (node_id id = (node_id)entry->key; id && !map_get(&totals, id);
             id = call_tree_node(&view->stacks, id)->parent) {
            map_put(&totals, id, 1);
            vector_push(&nodes, id);
        }
    }
    vector_sort(&nodes, compare_callees_first);
    vector_for_each(id, &nodes) {
        const struct call_node *node = call_tree_node(&view->stacks, *id);
        uint64_t total_ns = map_get(&totals, *id) - 1 + map_get(work, *id);
        uint64_t callees = MAX(map_get(&totals, node->parent), 1);
        map_put(&totals, node->parent, callees + MIN(total_ns, ~callees));
        uint32_t name = table->names[site_get(&view->sites, node->key)->function];
        map_put(&role->functions, name, true);
        if (total_ns > all_ns / 2)
            vector_push(&role->main_path, name);
    }
    vector_deinit(&nodes);
}

void role_deinit(struct role *role)
{
    map_deinit(&role->functions);
    vector_deinit(&role->main_path);
}

static bool runs_main_path_of(const struct role *role, const struct role *other)
{
    vector_for_each(name, &other->main_path) {
        if (!map_get(&role->functions, *name))
            return false;
    }
    return true;
}

bool role_is_shared(const struct role *busier, const struct role *other)
{
    return runs_main_path_of(busier, other) &&
           (busier->generation == other->generation || runs_main_path_of(other, busier));
}
