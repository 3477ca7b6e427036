#include "capture/waits_on.h"

static const struct prefix {
    const char *text;
    enum subject_kind kind;
} prefixes[] = {
    {"tcp", SUBJECT_PEER},        {"udp", SUBJECT_PEER},
    {"unix", SUBJECT_PEER},       {"file lock", SUBJECT_FILE_LOCK},
    {"threading.", SUBJECT_LOCK}, {"multiprocessing.", SUBJECT_LOCK},
    {"pthread", SUBJECT_LOCK},    {"file", SUBJECT_FILE},
    {"pipe", SUBJECT_FILE},       {"", SUBJECT_FILE},
};

static const struct prefix *prefix_of(struct str name)
{
    const struct prefix *prefix = prefixes;
    while (!starts_with(name.data, prefix->text))
        prefix++;
    return prefix;
}

string_id waits_on(const struct capture *capture, label_set_id labels)
{
    size_t count;
    const struct capture_label *list = capture_labels(capture, labels, &count);
    for (size_t i = 0; i < count; i++) {
        if (str_equal(capture_string(capture, list[i].key), str_from(WAITS_ON_LABEL)))
            return list[i].value;
    }
    return 0;
}

enum subject_kind subject_kind_of(struct str name)
{
    if (!name.size)
        return SUBJECT_NONE;
    return strstr(name.data, " listening on ") ? SUBJECT_LISTENER : prefix_of(name)->kind;
}

const char *subject_prefix(struct str name)
{
    return prefix_of(name)->text;
}
