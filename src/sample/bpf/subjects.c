#include "sample/bpf/subjects.h"

#include "base/cleanup.h"
#include "sample/waits/names.h"

enum {
    GENERATION_SIZE = 1 << 15
};

/* Each connection is a subject, so old ones are forgotten. One that is in use is sent again. */
struct subjects {
    struct map recent, older; /* subject -> its name */
};

static void deinit(void *state)
{
    map_deinit_and_free(&((struct subjects *)state)->recent);
    map_deinit_and_free(&((struct subjects *)state)->older);
}

static struct subjects *subjects_of(struct tracker *tracker)
{
    static const struct slot_type type = {sizeof(struct subjects), .deinit = deinit,
                                          .is_permanent = true};
    return registry_slot(tracker->registry, &type);
}

void subjects_add(struct tracker *tracker, const struct ring_descriptors *record)
{
    struct subjects *subjects = subjects_of(tracker);
    if (subjects->recent.size >= GENERATION_SIZE) {
        map_deinit_and_free(&subjects->older);
        *subjects = (struct subjects){.older = subjects->recent};
    }
    cleanup(buffer_deinit) struct buffer name = {0};
    descriptors_put_name(&record->descriptors, &name);
    free(map_get_pointer(&subjects->recent, record->subject));
    map_put_pointer(&subjects->recent, record->subject, xstrdup(buffer_str(&name).data));
}

label_set_id subject_labels(struct tracker *tracker, uint64_t subject)
{
    if (!subject)
        return 0;
    const struct subjects *subjects = subjects_of(tracker);
    const char *name =
        map_get_pointer(&subjects->recent, subject) ?: map_get_pointer(&subjects->older, subject);
    return name ? wait_labels(tracker, name) : 0;
}
