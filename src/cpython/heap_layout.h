/* What a walk of the whole heap needs beyond struct object_layout. For 64-bit architectures only.
 */
#pragma once

#include <stdint.h>

/* Byte offsets, unless named otherwise; 0 where a version lacks the field. */
struct heap_layout {
    uint32_t interpreter_size, thread_size;                           /* the first is rounded up */
    uint32_t object_local_count, object_shared_count, object_gc_bits; /* free-threaded */

    uint32_t static_type_size, heap_type_size, preheader_flags;
    uint32_t type_item_size, type_weak_list_offset, type_members;
    uint32_t type_dict, type_base, type_bases, type_mro, type_subclasses;
    uint32_t type_short_name, type_qualified_name, type_slots, type_module;

    uint32_t string_size, string_utf8, string_utf8_length, string_wide, string_wide_length;
    uint32_t list_allocated, set_small_table, keys_log2_size, keys_usable;
    uint32_t bytearray_allocated, bytearray_storage;

    uint32_t function_code, function_defaults, function_keyword_defaults, function_annotations;
    uint32_t function_name, function_qualified_name, builtin_self, code_stack_size;
    uint32_t exception_args, exception_traceback, exception_context, exception_cause;
    uint32_t traceback_next, weak_reference_callback;

    /* Of an interpreter frame, which before 3.11 is the frame object itself. */
    uint32_t frame_function, frame_globals, frame_builtins, frame_namespace, frame_object;
    uint32_t frame_stack_top;
    uint32_t frame_object_back, frame_object_trace, frame_object_frame, frame_object_data;
    uint32_t generator_frame, generator_state, generator_executing;

    uint32_t pool_size; /* pymalloc's */
    /* mimalloc's. */
    uint32_t segment_slice_count, segment_info_slices, segment_entries, segment_slices, slice_size;
    uint32_t page_capacity, page_block_size, page_free, page_local_free, page_thread_free;
};
