#include "cpython/suspended/greenlet.h"

#include "base/files/path.h"
#include "cpython/suspended/span.h"

enum {
    RING_COUNT = GENERATION_COUNT + 1, /* with that of gc.freeze */
    GENERATION_SIZE = 24,              /* a link, a threshold and a count */
    GENERATION_COUNT_OFFSET = 20,
    LINK_FLAGS = 3,
    /*
     * The youngest generation is collected at 700 objects, or 2,000 from 3.13, and the next after
     * ten of those. Of the oldest only the end is searched, and the next sweep finds what that
     * misses.
     */
    YOUNG_LIMIT = 2500,
    MIDDLE_LIMIT = 25000,
    OLD_LIMIT = 8000,
    ANCHOR_SPACING = 32,

    STATE_FIELD = 2, /* after a greenlet's weak references and its dict */
    STATE_WORDS = 32,
    OWNED_BY_GENERATOR = 1, /* and 0 is the thread */
};

/* The collector's header, and the start of the object that follows it. */
struct node {
    uint64_t next, previous, references, type;
};

bool greenlet_is_loaded(const struct address_space *space)
{
    vector_for_each(mapping, &space->mappings) {
        if (starts_with(path_base(mapping->module->path), "_greenlet."))
            return true;
    }
    return false;
}

/* Those of the main interpreter. False if it has none. */
static bool find_rings(const struct objects *objects, uint64_t heads[RING_COUNT])
{
    const struct python_layout *python = objects->python;
    uint64_t main = main_interpreter(objects);
    uint64_t collector =
        python->runtime_gc ? objects->runtime + python->runtime_gc : main + python->interpreter_gc;
    for (uint64_t i = 0; i < RING_COUNT; i++)
        heads[i] = collector + python->gc_count - GENERATION_COUNT_OFFSET + i * GENERATION_SIZE;
    heads[GENERATION_COUNT] += python->minor < 14 ? WORD_SIZE : 0; /* past `generation0` */
    return main && !python->free_threaded;
}

static bool is_head(const uint64_t heads[RING_COUNT], uint64_t link)
{
    return link - heads[0] <= heads[RING_COUNT - 1] - heads[0];
}

/* Returns the neighbour in that direction, or 0 if the object has left its ring. */
static uint64_t visit(struct suspended_reader *reader, uint64_t link, bool is_backward,
                      object_list *greenlets)
{
    struct node node;
    if (!memory_read(reader->objects.memory, link, &node, sizeof node) || !node.next)
        return 0;
    if (greenlets && role_of_type(reader, node.type) == ROLE_GREENLET)
        vector_push(greenlets, link + offsetof(struct node, references));
    return (is_backward ? node.previous : node.next) & ~(uint64_t)LINK_FLAGS;
}

/* Goes on from the latest anchor, and returns where it has come to: a head, an object or 0. */
static uint64_t sweep_ring(struct suspended_reader *reader, struct greenlet_search *search,
                           const uint64_t heads[RING_COUNT], size_t *limit, object_list *greenlets)
{
    uint64_t *anchors = search->anchors;
    uint64_t link = visit(reader, anchors[0] ? anchors[0] : heads[search->ring], false, NULL);
    for (; link && !is_head(heads, link) && *limit; --*limit) {
        uint64_t next = visit(reader, link, false, greenlets);
        if (next && *limit % ANCHOR_SPACING == 1) {
            memmove(anchors + 1, anchors, sizeof search->anchors - WORD_SIZE);
            anchors[0] = link;
        }
        link = next;
    }
    return link;
}

/* Objects move to older generations, so going from young to old may meet one twice but misses none.
 * Only a full collection changes their order, and then the sweep is repeated once.
 */
bool greenlet_sweep(struct suspended_reader *reader, struct greenlet_search *search, size_t limit,
                    object_list *greenlets)
{
    uint64_t heads[RING_COUNT], *anchors = search->anchors;
    bool has_rings = find_rings(&reader->objects, heads);
    uint32_t count =
        object_int_field(&reader->objects, heads[GENERATION_COUNT - 1], GENERATION_COUNT_OFFSET);
    search->is_shuffled |= search->ring && count < search->old_count;
    search->old_count = count;
    for (; has_rings && search->ring < RING_COUNT; search->ring++) {
        uint64_t link = sweep_ring(reader, search, heads, &limit, greenlets);
        if (link && !is_head(heads, link))
            return false;
        /* The object under the reader has gone. The young rings are left to greenlet_find_new. */
        if (link != heads[search->ring] && search->ring >= GENERATION_COUNT - 1) {
            memmove(anchors, anchors + 1, sizeof search->anchors - WORD_SIZE);
            anchors[SWEEP_ANCHORS - 1] = 0;
            return false;
        }
        memset(anchors, 0, sizeof search->anchors);
    }
    search->is_repeat = search->is_shuffled && !search->is_repeat;
    search->is_shuffled = false;
    search->ring = 0;
    return !search->is_repeat;
}

/* True if it has come to the end of the ring. */
static bool search_ring(struct suspended_reader *reader, const uint64_t heads[RING_COUNT], int ring,
                        bool is_backward, object_list *greenlets)
{
    static const size_t limits[GENERATION_COUNT] = {YOUNG_LIMIT, MIDDLE_LIMIT, OLD_LIMIT};
    uint64_t link = visit(reader, heads[ring], is_backward, NULL);
    for (size_t i = 0; link && !is_head(heads, link) && i < limits[ring]; i++)
        link = visit(reader, link, is_backward, greenlets);
    return is_head(heads, link);
}

void greenlet_find_new(struct suspended_reader *reader, struct greenlet_search *search,
                       object_list *greenlets)
{
    uint64_t heads[RING_COUNT];
    if (!find_rings(&reader->objects, heads))
        return;
    /* The very youngest objects die under the reader, so it comes to them last if it can. */
    if (!search_ring(reader, heads, 0, false, greenlets))
        search_ring(reader, heads, 0, true, greenlets);
    for (int ring = 1; ring < GENERATION_COUNT; ring++) {
        /* Its count is that of the collections that have added to it. */
        uint64_t count = object_int_field(&reader->objects, heads[ring], GENERATION_COUNT_OFFSET);
        uint64_t stamp = visit(reader, heads[ring], true, NULL) ^ count << 48;
        if (stamp != search->stamps[ring])
            search_ring(reader, heads, ring, true, greenlets);
        search->stamps[ring] = stamp;
    }
}

/* The structure is private. It has one frame object, right after the context, while suspended. */
static uint32_t find_frame_field(struct suspended_reader *reader, uint64_t state)
{
    uint64_t words[STATE_WORDS];
    if (!memory_read_sparse(reader->objects.memory, state, words, sizeof words))
        return 0;
    /* The first word is the class's table of methods, so it also marks the start of a neighbour. */
    for (uint32_t i = 2; i < STATE_WORDS && words[i] != words[0]; i++) {
        if (role_of_object(reader, words[i]) == ROLE_FRAME &&
            (!words[i - 1] || role_of_object(reader, words[i - 1]) == ROLE_CONTEXT))
            return i * WORD_SIZE;
    }
    return 0;
}

/* From 3.12 greenlet takes the frames that are on the C stack out of a suspended chain. */
static bool read_frames(struct suspended_reader *reader, uint64_t object)
{
    const struct python_layout *python = reader->objects.python;
    uint64_t frame = object;
    if (python->minor >= 11)
        frame = read_checked(reader, object + python_heap_layout(python)->frame_object_frame,
                             WORD_SIZE);
    while (frame && reader->frames.size < SUSPENDED_DEPTH_LIMIT) {
        if (python->frame_owner &&
            read_checked(reader, frame + python->frame_owner, 1) > OWNED_BY_GENERATOR)
            return false;
        suspended_add_frame(reader, frame);
        frame = read_checked(reader, frame + python->frame_previous, WORD_SIZE);
    }
    uint64_t *frames = reader->frames.data;
    for (size_t low = 0, high = reader->frames.size; low + 1 < high; low++) {
        uint64_t inner = frames[low];
        frames[low] = frames[--high];
        frames[high] = inner;
    }
    return !frame && reader->frames.size;
}

enum greenlet_state greenlet_read(struct suspended_reader *reader, uint64_t greenlet)
{
    suspended_reader_begin(reader);
    uint64_t state =
        read_checked(reader, field_after_head(reader, greenlet, STATE_FIELD), WORD_SIZE);
    if (!state || role_of_object(reader, greenlet) != ROLE_GREENLET)
        return GREENLET_GONE;
    if (!reader->greenlet_frame && !(reader->greenlet_frame = find_frame_field(reader, state)))
        return GREENLET_OTHER;
    uint64_t field = state + reader->greenlet_frame, frame = read_checked(reader, field, WORD_SIZE);
    if (role_of_object(reader, frame) != ROLE_FRAME || !read_frames(reader, frame))
        return GREENLET_OTHER;
    reader->span = span_in_context(reader, read_checked(reader, field - WORD_SIZE, WORD_SIZE));
    return GREENLET_SUSPENDED;
}
