#include "export/page/fusing.h"

struct interval {
    VECTOR(struct segment) segments;
    uint32_t *latest; /* by node: one more than the index of its last segment here */
    bool is_fused;
};

static void add(struct interval *interval, const struct segment *segment)
{
    uint32_t *latest = &interval->latest[segment->node];
    struct segment *same = *latest ? &interval->segments.data[*latest - 1] : NULL;
    if (same && (same->status | STATUS_FUSED) == (segment->status | STATUS_FUSED)) {
        same->duration_ns += segment->duration_ns;
        same->weight += segment->weight;
        same->detail += segment->detail;
        interval->is_fused = true;
    } else {
        vector_push(&interval->segments, *segment);
        *latest = (uint32_t)interval->segments.size;
    }
}

static void flush(struct interval *interval, struct segment_list *out)
{
    vector_for_each(segment, &interval->segments) {
        if (interval->is_fused) {
            segment->status |= STATUS_FUSED;
            if (segment != interval->segments.data)
                segment->start_ns = segment[-1].start_ns + segment[-1].duration_ns;
        }
        interval->latest[segment->node] = 0;
        segment_list_push(out, segment);
    }
    interval->segments.size = 0;
    interval->is_fused = false;
}

void fuse_segments(struct segment_reader *in, size_t count, uint64_t resolution_ns, bool are_calls,
                   uint32_t *latest, struct segment_list *out)
{
    struct interval interval = {0};
    interval.latest = latest;
    for (size_t i = 0; i < count; i++) {
        struct segment segment = segment_reader_next(in);
        segment.detail = are_calls ? segment.detail : 0;
        const struct segment *first = interval.segments.size ? interval.segments.data : NULL;
        if (first && (segment.start_ns < first->start_ns ||
                      segment.start_ns + segment.duration_ns > first->start_ns + resolution_ns))
            flush(&interval, out);
        add(&interval, &segment);
    }
    flush(&interval, out);
    vector_deinit(&interval.segments);
}
