/*
 * Writes pprof's Profile message, for the export and for Pyroscope. Repeated fields may come in any
 * order, so each string, function and location is written when it is first needed.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/vector.h"

struct pprof_frame {
    struct str name, file;
    struct str module; /* the path of its mapping, or empty */
    uint32_t line, first_line;
};

/* Fill in the members up to `context`, and call pprof_begin. */
struct pprof {
    struct buffer *out;
    struct pprof_frame (*describe)(const void *context, uint32_t frame);
    const void *context;

    struct intern_table strings, functions, locations;
    struct map mappings; /* the string of a path -> the id of its latest mapping */
    uint32_t mapping_count;
    VECTOR(uint32_t) frames;     /* of the location under way */
    struct buffer stack, fields; /* of the sample under way */
};

/* `start_ns` counts from 1970. */
void pprof_begin(struct pprof *pprof, uint64_t start_ns, uint64_t duration_ns);
void pprof_deinit(struct pprof *pprof);

/* Each sample has one value for each type, in this order. */
void pprof_add_type(struct pprof *pprof, const char *type, const char *unit);
void pprof_set_default_type(struct pprof *pprof, const char *type);
void pprof_set_period(struct pprof *pprof, const char *type, const char *unit, uint64_t period);
void pprof_add_comment(struct pprof *pprof, struct str text);

/* Readers take the first for the main program. A frame's module is added if it is missing. */
uint32_t pprof_add_mapping(struct pprof *pprof, struct str path, struct str build_id);

/* These build a sample. Its frames come innermost first, by the ids that `describe` takes. */
void pprof_add_frame(struct pprof *pprof, uint32_t frame, bool is_inlined);
void pprof_add_value(struct pprof *pprof, uint64_t value);
void pprof_add_label(struct pprof *pprof, struct str key, struct str value);
void pprof_end_sample(struct pprof *pprof);
