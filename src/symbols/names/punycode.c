#include "symbols/names/punycode.h"

#include "base/text/text.h"

enum {
    BASE = 36,
    THRESHOLD_MIN = 1,
    THRESHOLD_MAX = 26,
    SKEW = 38,
    DAMP = 700,
    INITIAL_BIAS = 72,
    INITIAL_POINT = 128,
    LENGTH_LIMIT = 1024,
    LAST_POINT = 0x10ffff,
};

static int64_t next_bias(int64_t delta, int64_t count, bool is_first)
{
    delta /= is_first ? DAMP : 2;
    delta += delta / count;
    int64_t bias = 0;
    for (; delta > (BASE - THRESHOLD_MIN) * THRESHOLD_MAX / 2; bias += BASE)
        delta /= BASE - THRESHOLD_MIN;
    return bias + (BASE - THRESHOLD_MIN + 1) * delta / (delta + SKEW);
}

/* Negative if it is not a number. */
static int64_t read_delta(const char **text, int64_t bias)
{
    static const char digits[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    int64_t delta = 0;
    for (int64_t weight = 1, place = BASE; **text && weight < INT32_MAX; place += BASE) {
        const char *digit = strchr(digits, *(*text)++);
        if (!digit)
            break;
        int64_t threshold = MIN(MAX(place - bias, THRESHOLD_MIN), THRESHOLD_MAX);
        delta += (digit - digits) * weight;
        if (digit - digits < threshold)
            return delta;
        weight *= BASE - threshold;
    }
    return -1;
}

bool punycode_decode(struct str basic, const char *deltas, struct buffer *out)
{
    uint32_t points[LENGTH_LIMIT];
    if (basic.size + strlen(deltas) > LENGTH_LIMIT)
        return false;
    int64_t count = 0, point = INITIAL_POINT, place = 0, bias = INITIAL_BIAS;
    for (; count < (int64_t)basic.size; count++)
        points[count] = (uint8_t)basic.data[count];
    for (; *deltas; place++) {
        int64_t delta = read_delta(&deltas, bias);
        if (delta < 0)
            return false;
        bias = next_bias(delta, ++count, place == 0);
        point += (place + delta) / count;
        place = (place + delta) % count;
        if (point > LAST_POINT)
            return false;
        memmove(points + place + 1, points + place, (size_t)(count - 1 - place) * sizeof *points);
        points[place] = (uint32_t)point;
    }
    for (int64_t i = 0; i < count; i++)
        text_put_code_point(out, points[i]);
    return true;
}
