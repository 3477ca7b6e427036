#pragma once

#include "inspect/heap_summary.h"
#include "report/printer.h"

void print_heap(struct printer *printer, const struct heap_summary *summary);
void write_heap_json(struct buffer *out, const struct heap_summary *summary);

/* JSON Lines: each object, with the addresses that it refers to. */
void write_heap_objects(struct stream *stream, const struct heap_graph *graph);
