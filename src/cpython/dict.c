#include "cpython/dict.h"

#include "base/cleanup.h"
#include "cpython/layout.h"

enum {
    ENTRY_LIMIT = 1 << 20,
    ENTRY_BATCH = 128,
    SLOT_LIMIT = 64, /* of one class */
    BASE_LIMIT = 8,
};

static uint8_t byte_at(const struct objects *objects, uint64_t structure, uint32_t offset)
{
    uint8_t byte;
    return memory_read(objects->memory, structure + offset, &byte, 1) ? byte : 0;
}

/* The entries follow the hash table of their indices. */
static uint64_t index_bytes(const struct objects *objects, uint64_t keys)
{
    const struct object_layout *layout = objects->layout;
    if (layout->keys_log2_index_bytes)
        return UINT64_C(1) << (byte_at(objects, keys, layout->keys_log2_index_bytes) & 63);
    uint64_t size = object_field(objects, keys, layout->keys_size);
    return size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : size <= UINT32_MAX ? 4 : 8);
}

/* Instances of a class share their keys, and each has `values` of its own. Other dicts have 0. */
static bool read_table(const struct objects *objects, uint64_t keys, uint64_t values, size_t limit,
                       object_list *pairs)
{
    const struct object_layout *layout = objects->layout;
    /* An entry is a hash, a key and a value. From 3.11 it has no hash if all keys are str. */
    size_t words = layout->keys_kind && byte_at(objects, keys, layout->keys_kind) ? 2 : 3;
    uint64_t first = keys + layout->keys_indices + index_bytes(objects, keys);
    uint64_t size = object_field(objects, keys, layout->keys_count);
    uint64_t entries[ENTRY_BATCH * 3], word_size = memory_word_size(objects->memory);
    for (uint64_t i = 0; i < MIN(size, ENTRY_LIMIT) && limit; i++) {
        if (i % ENTRY_BATCH == 0 &&
            !memory_read_words(objects->memory, first + i * words * word_size, entries,
                               MIN(size - i, ENTRY_BATCH) * words))
            return false;
        const uint64_t *pair = &entries[(i % ENTRY_BATCH + 1) * words - 2];
        uint64_t value =
            values ? object_field(objects, values, layout->values_items + (int64_t)(i * word_size))
                   : pair[1];
        if (!pair[0] || !value)
            continue;
        vector_push(pairs, pair[0]);
        vector_push(pairs, value);
        limit--;
    }
    return keys;
}

bool dict_read_items(const struct objects *objects, uint64_t dict, size_t limit, object_list *pairs)
{
    return object_kind(objects, dict) == OBJECT_DICT &&
           read_table(objects, object_field(objects, dict, objects->layout->dict_keys),
                      object_field(objects, dict, objects->layout->dict_values), limit, pairs);
}

/* `key` is ASCII. */
static uint64_t find_in_pairs(const struct objects *objects, const object_list *pairs,
                              const char *key)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    size_t length = strlen(key);
    for (size_t i = 0; i < pairs->size; i += 2) {
        text.size = 0;
        if (object_length(objects, pairs->data[i]) == length &&
            object_read_str(objects, pairs->data[i], length, &text) &&
            str_equal(buffer_str(&text), str_from(key)))
            return pairs->data[i + 1];
    }
    return 0;
}

uint64_t dict_find(const struct objects *objects, uint64_t dict, const char *key)
{
    cleanup(object_list_deinit) object_list pairs = {0};
    dict_read_items(objects, dict, ENTRY_LIMIT, &pairs);
    return find_in_pairs(objects, &pairs, key);
}

/* From 3.11 an instance has only values until something asks for its dict. Gives them, or 0. */
static uint64_t bare_values(const struct objects *objects, uint64_t object,
                            const struct object_type *type)
{
    const struct object_layout *layout = objects->layout;
    if (layout->managed_values_before)
        return object_field(objects, object, -(int64_t)layout->managed_values_before);
    if (!layout->inline_values_flag) { /* 3.12 keeps them, less 1, in the dict's place */
        uint64_t either = object_field(objects, object, -(int64_t)layout->managed_dict_before);
        return either & 1 ? either + 1 : 0;
    }
    if (!(type->flags & layout->inline_values_flag))
        return 0;
    uint64_t values = object + object_field(objects, type->address, layout->type_basic_size);
    return byte_at(objects, values, layout->values_valid) ? values : 0;
}

uint64_t object_attribute(const struct objects *objects, uint64_t object, const char *name)
{
    const struct object_layout *layout = objects->layout;
    struct object_type type;
    if (!object_type_of(objects, object, &type))
        return 0;
    if (!(type.flags & layout->managed_dict_flag)) {
        int64_t offset = object_signed_field(objects, type.address, layout->type_dict_offset);
        return offset > 0 ? dict_find(objects, object_field(objects, object, offset), name) : 0;
    }
    uint64_t values = bare_values(objects, object, &type);
    if (!values) {
        uint64_t dict = object_field(objects, object, -(int64_t)layout->managed_dict_before);
        return dict_find(objects, dict, name);
    }
    cleanup(object_list_deinit) object_list pairs = {0};
    read_table(objects, object_field(objects, type.address, layout->type_cached_keys), values,
               ENTRY_LIMIT, &pairs);
    return find_in_pairs(objects, &pairs, name);
}

uint64_t object_slot(const struct objects *objects, uint64_t object, const char *name)
{
    const struct heap_layout *layout = python_heap_layout(objects->python);
    struct {
        uint64_t name, type, offset, flags, doc;
    } member; /* PyMemberDef */
    char found[32];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    uint64_t type = object_field(objects, object, objects->layout->type);
    for (int depth = 0; type && depth < BASE_LIMIT; depth++) {
        uint64_t table = object_field(objects, type, layout->type_members);
        for (size_t i = 0;
             table && i < SLOT_LIMIT &&
             memory_read(objects->memory, table + i * sizeof member, &member, sizeof member) &&
             member.name;
             i++) {
            if (memory_read(objects->memory, member.name, found, size) &&
                memcmp(found, name, size) == 0)
                return object + member.offset;
        }
        type = object_field(objects, type, layout->type_base);
    }
    return 0;
}

uint64_t interpreter_module(const struct objects *objects, uint64_t interpreter, const char *name)
{
    uint64_t modules = object_field(objects, interpreter, objects->layout->interpreter_modules);
    return dict_find(objects, modules, name);
}
