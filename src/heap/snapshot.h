/* A graph in a file. docs/reference/heap.md has the format. */
#pragma once

#include "base/files/output_file.h"
#include "heap/graph.h"

/* As output_file_open, for a private file. It refuses to replace anything but a snapshot. */
struct error *snapshot_open_output(const char *path, struct output_file *file) must_check;

/* Returns 0, or the errno of a failed write. */
int snapshot_write(const struct heap_graph *graph, int fd);

/* Fills an empty graph, within `budget` bytes of memory. It needs graph_deinit either way. */
struct error *snapshot_load(const char *path, uint64_t budget, struct heap_graph *graph) must_check;
