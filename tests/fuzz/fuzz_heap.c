/*
 * The walk of a heap, and all that is made of its graph. An input is a version of CPython, and then
 * a few pages of memory, as runs of words that each start with their place.
 */
#include "cpython/layout.h"
#include "fuzz.h"
#include "heap/snapshot.h"
#include "heap/walk/walk.h"
#include "inspect/heap_output.h"

enum {
    START = 32 << 20, /* where a pool and a segment may begin */
    WORD_COUNT = 1 << 14,
    WORD_SIZE = 6, /* in the input: enough for a pointer */
    BUDGET = 64 << 20,

    /* The seeds' addresses. */
    POOL = START,
    BLOCK_SIZE = 128,
    RUNTIME = START + 0x4000,
    INTERPRETER = START + 0x5000,
    TYPES = START + 0x10000,
    TYPE_SIZE = 0x400,
    TYPE_NAME = 0x3e0,
    BUFFERS = START + 0x18000,
};

static const struct {
    unsigned minor;
    bool free_threaded;
} versions[] = {{8, false},  {10, false}, {11, false}, {12, false},
                {13, false}, {14, true},  {15, false}};

static void layouts_of(unsigned number, struct python_layout *python, struct object_layout *layout)
{
    number %= ARRAY_SIZE(versions);
    struct error *error = python_layout_for(architecture_host(), versions[number].minor,
                                            versions[number].free_threaded, NULL, python, layout);
    assert(!error);
}

static void fill_image(struct cursor *input, struct image *image)
{
    auto_free uint64_t *words = xcalloc(WORD_COUNT, sizeof *words);
    bool is_used[WORD_COUNT / PAGE_WORDS] = {0};
    while (input->left) {
        uint64_t place = cursor_le(input, 2);
        for (unsigned left = cursor_u8(input); left && input->left; left--, place++) {
            /* Its top bit stands for all the higher ones. */
            words[place % WORD_COUNT] =
                (uint64_t)((int64_t)(cursor_le(input, WORD_SIZE) << 16) >> 16);
            is_used[place % WORD_COUNT / PAGE_WORDS] = true;
        }
    }
    for (size_t page = 0; page < ARRAY_SIZE(is_used); page++) {
        if (is_used[page])
            image_add_page(image, START + page * PAGE_BYTES, words + page * PAGE_WORDS);
    }
}

static void show(const struct heap *heap, const struct heap *base)
{
    cleanup(heap_summary_deinit) struct heap_summary summary = {0};
    heap_summarise(heap, base, SIZE_MAX, &summary);
    assert(summary.total.now.count == graph_object_count(&heap->graph));
    assert(!base || (!grown_bytes(&summary.total) && !summary.types.size));
    if (!base)
        error_destroy(heap_summary_add_why(&summary, graph_type_name(&heap->graph, 0), SIZE_MAX));
    cleanup(buffer_deinit) struct buffer out = {0};
    write_heap_json(&out, &summary);
}

static void save_and_compare(const struct heap *heap)
{
    cleanup(memory_file_deinit) struct memory_file file = memory_file_make(NULL, 0);
    int errnum = snapshot_write(&heap->graph, file.fd);
    struct heap loaded = {0};
    struct error *error = snapshot_load(file.path, BUDGET, &loaded.graph);
    assert(!errnum && !error);
    paths_find(&loaded.graph, &loaded.paths);
    show(heap, &loaded);
    graph_deinit(&loaded.graph);
    paths_deinit(&loaded.paths);
}

static void run(struct cursor input)
{
    struct python_layout python;
    struct object_layout layout;
    layouts_of(cursor_u8(&input), &python, &layout);
    cleanup(image_destroy) struct image *image = image_create();
    fill_image(&input, image);
    struct heap_source source = {.image = image,
                                 .objects = {image_memory(image), &python, &layout, RUNTIME},
                                 .budget = BUDGET};
    struct heap heap = {0};
    struct error *error = heap_walk(&source, false, &heap.graph, &heap.paths);
    assert(!error || error->cure);
    if (!error) {
        show(&heap, NULL);
        save_and_compare(&heap);
    }
    error_destroy(error);
    graph_deinit(&heap.graph);
    paths_deinit(&heap.paths);
}

struct builder {
    struct buffer *input;
    struct python_layout python;
    struct object_layout layout;
    const struct heap_layout *heap;
    unsigned type_count, block_count;
};

static void put(struct builder *builder, uint64_t address, uint64_t value)
{
    buffer_put_le(builder->input, (address - START) / sizeof address, 2);
    buffer_put_u8(builder->input, 1);
    buffer_put_le(builder->input, value, WORD_SIZE);
}

static void put_head(struct builder *builder, uint64_t object, uint64_t type)
{
    const uint64_t count = 2;
    put(builder, object + builder->heap->object_shared_count,
        builder->python.free_threaded ? count << 2 : count);
    put(builder, object + builder->layout.type, type);
}

/* The name has up to five characters. */
static uint64_t add_type(struct builder *builder, const char *name, uint64_t flags)
{
    uint64_t type = TYPES + (uint64_t)builder->type_count++ * TYPE_SIZE, text = 0;
    memcpy(&text, name, strlen(name));
    put_head(builder, type, TYPES);
    put(builder, type + builder->layout.type_name, type + TYPE_NAME);
    put(builder, type + TYPE_NAME, text);
    put(builder, type + builder->layout.type_flags, flags);
    put(builder, type + builder->layout.type_basic_size, BLOCK_SIZE - 32);
    return type;
}

static uint64_t add_object(struct builder *builder, uint64_t type)
{
    uint64_t object = POOL + 48 + (uint64_t)builder->block_count++ * BLOCK_SIZE;
    put_head(builder, object, type);
    return object;
}

/* sys.modules, whose one module is a large list of an object of each kind, itself included. */
static void seed(unsigned number, struct buffer *input)
{
    struct builder builder = {.input = input};
    layouts_of(number, &builder.python, &builder.layout);
    builder.heap = python_heap_layout(&builder.python);
    const struct python_layout *python = &builder.python;
    const struct object_layout *layout = &builder.layout;
    buffer_put_u8(input, (uint8_t)number);
    add_type(&builder, "type", UINT64_C(1) << 31);
    uint64_t name = add_object(&builder, add_type(&builder, "str", 1 << 28));
    uint64_t list = add_object(&builder, add_type(&builder, "list", 1 << 25));
    uint64_t dict = add_object(&builder, add_type(&builder, "dict", 1 << 29));
    put(&builder, name + python->string_length, 1);
    put(&builder, name + python->string_state,
        1 << python->string_kind_bit | 1 << python->string_compact_bit |
            1 << python->string_ascii_bit);
    put(&builder, name + python->string_ascii_data, 'm');

    static const char *const others[] = {"tuple", "set", "int", "cell", "code", "frame", "other"};
    uint64_t items = BUFFERS, keys = BUFFERS + 0x100;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        uint64_t object = add_object(&builder, add_type(&builder, others[i], 0));
        put(&builder, items + i * sizeof object, object);
        put(&builder, object + layout->size, i < 3 ? 1 : dict);
        put(&builder, object + layout->size + sizeof object, list);
    }
    put(&builder, list + layout->size, ARRAY_SIZE(others));
    put(&builder, list + layout->list_items, items);
    put(&builder, list + builder.heap->list_allocated, 1 << 16);

    put(&builder, dict + layout->dict_keys, keys);
    put(&builder, keys + sizeof keys, layout->keys_size ? 8 : 0x0303); /* eight slots */
    put(&builder, keys + layout->keys_count, 1);
    put(&builder, keys + layout->keys_indices + 16, name);
    put(&builder, keys + layout->keys_indices + 24, list);
    put(&builder, RUNTIME + python->runtime_interpreters, INTERPRETER);
    put(&builder, INTERPRETER, 0);
    put(&builder, INTERPRETER + layout->interpreter_modules, dict);

    put(&builder, POOL, builder.block_count);
    put(&builder, POOL + 32, (uint64_t)(BLOCK_SIZE / 16 - 1) << 32);
    put(&builder, POOL + 40,
        (uint64_t)(builder.heap->pool_size - BLOCK_SIZE) << 32 |
            (48 + builder.block_count * BLOCK_SIZE));
}

const struct fuzz_target heap_target = {"heap", run, seed, ARRAY_SIZE(versions), 1000};
