#include "watch/sender.h"

#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text/text.h"
#include "export/gzip.h"
#include "push/http.h"

#define FIRST_DELAY_NS (500 * NS_PER_MS)
#define LONGEST_DELAY_NS (60 * NS_PER_S)
#define DOUBT_AGE_NS                                                                               \
    (3600 * NS_PER_S) /* Pyroscope refuses what is older, unless told otherwise                    \
                       */

enum {
    DOUBT_LIMIT = 4,
    HALVING_LIMIT = 6,     /* at a server's wish: one that refuses all gets 127 requests */
    STUBBORN_FAILURES = 4, /* in a row; then the batch may be to blame, and others get a turn */
    COMPLAINT_WIDTH = 200,
};

/*
 * Pyroscope's defaults, which it applies to both protocols, and which are stricter than the
 * Collector's. It takes 16,000 rows, and never more than 2 MiB at once. It measures that as pprof,
 * where each row spells out its stack, so an OTLP body can grow by three bytes a frame.
 */
enum {
    ROW_LIMIT = 16000,
    BODY_SIZE_LIMIT = 1 << 20, /* before compression */
    ROW_FRAMES_LIMIT = 250000,
};

struct sender {
    struct destination *destination;
    const struct rolling_dir *files;
    struct http_client *client;
    int news_fd;
    bool is_ending;
    unsigned failures, doubts; /* in a row */
    uint64_t due_ns;
    bool was_told_to_wait;
    char *last_trouble;
};

/* An outage is reported once, and not at each try. */
static void report(struct sender *sender, struct error *error)
{
    error = error_wrap(error, "cannot push to %s for now", sender->destination->name);
    if (!sender->last_trouble || strcmp(sender->last_trouble, error->message) != 0)
        log_warning("%s; %s", error->message, error->cure ? error->cure : "it stays in the spool");
    free(sender->last_trouble);
    sender->last_trouble = xstrdup(error->message);
    error_destroy(error);
}

/* Exponentially, and by a random amount, so that a fleet does not come back all at once. */
static void back_off(struct sender *sender, struct error *error, uint64_t retry_after_ns)
{
    report(sender, error);
    uint64_t delay_ns = MIN(FIRST_DELAY_NS << MIN(sender->failures, 16), LONGEST_DELAY_NS);
    uint64_t random = random_number();
    sender->failures++;
    sender->was_told_to_wait = retry_after_ns;
    sender->due_ns = clock_now() + (retry_after_ns ? retry_after_ns + random % FIRST_DELAY_NS
                                                   : delay_ns / 2 + random % (delay_ns / 2));
}

static struct error *answer_error(const struct destination *destination,
                                  const struct http_answer *answer, struct str complaint)
{
    cleanup(buffer_deinit) struct buffer shown = {0};
    while (complaint.size && complaint.data[complaint.size - 1] == '\n')
        complaint.size--;
    if (complaint.size && !credentials_appear_in(&destination->credentials, complaint)) {
        text_put(&shown, ", ");
        text_put_clipped(&shown, complaint, COMPLAINT_WIDTH);
    }
    struct error *error = error_new("it answered %ld%s", answer->status, buffer_str(&shown).data);
    const char *prefix = destination->protocol->environment;
    if (answer->status == 401 || answer->status == 403)
        return error_cure(error, "check %s_TOKEN, %s_BASIC_AUTH or %s_HEADERS", prefix, prefix,
                          prefix);
    if (answer->status / 100 == 3 || answer->status == 404 || answer->status == 405)
        return error_cure(error, "check the URL, which must not be one that redirects");
    if (answer->status == 413)
        return error_cure(error, "raise the server's limit, or shorten --every");
    return error_cure(error, "see the server's log");
}

/* What cannot be deleted must not be sent over and over. */
static void settle(struct sender *sender, const char *path)
{
    if (path_unlink(path) < 0 && errno != ENOENT) {
        struct error *error = error_errno(errno, "cannot delete %s", path);
        back_off(sender, error_cure(error, "choose another --dir"), LONGEST_DELAY_NS);
    }
}

static void drop(struct sender *sender, const char *path, struct error *error)
{
    log_warning("dropped a profile for %s: %s; %s", sender->destination->name, error->message,
                error->cure ? error->cure : "the others are still sent");
    error_destroy(error);
    settle(sender, path);
}

static void take_success(struct sender *sender, const char *path)
{
    if (sender->last_trouble)
        log_info("pushing to %s again", sender->destination->name);
    free(sender->last_trouble);
    sender->last_trouble = NULL;
    settle(sender, path);
}

/* Whatever stops this half-way, nothing is lost. */
static struct error *halve(const struct sender *sender, const char *path, const struct batch *batch)
{
    for (int second = 1; second >= 0; second--) {
        struct batch half = batch_half(batch, second);
        cleanup(buffer_deinit) struct buffer packed = {0};
        batch_pack(&half, &packed);
        TRY(second ? rolling_dir_add(sender->files, half.start_ns, buffer_str(&packed))
                   : rolling_dir_replace(path, buffer_str(&packed)));
    }
    return NULL;
}

static void halve_or_wait(struct sender *sender, const char *path, const struct batch *batch)
{
    struct error *error = halve(sender, path, batch);
    if (error)
        back_off(sender, error_cure(error, "free some space, or choose another --dir"), 0);
}

static void take_answer(struct sender *sender, const char *path, const struct batch *batch,
                        struct http_answer *answer)
{
    const struct destination *destination = sender->destination;
    struct str complaint =
        destination->protocol->complaint(answer->status, buffer_str(&answer->body));
    enum outcome outcome = destination->protocol->judge(answer->status, complaint);
    bool is_recent = batch->start_ns + DOUBT_AGE_NS > clock_read(CLOCK_REALTIME);
    if (outcome == OUTCOME_RETRY ||
        (outcome == OUTCOME_DOUBTFUL && is_recent && ++sender->doubts < DOUBT_LIMIT)) {
        back_off(sender, answer_error(destination, answer, complaint), answer->retry_after_ns);
        return;
    }
    sender->failures = sender->doubts = 0;
    if (outcome == OUTCOME_TOO_LARGE && batch->rows.size > 1 && batch->halvings < HALVING_LIMIT) {
        halve_or_wait(sender, path, batch);
    } else if (outcome != OUTCOME_ACCEPTED) {
        drop(sender, path, answer_error(destination, answer, complaint));
    } else {
        struct error *remark = answer_error(destination, answer, complaint);
        if (complaint.size)
            log_warning("%s may not have kept a profile: %s", destination->name, remark->message);
        error_destroy(remark);
        take_success(sender, path);
    }
}

static struct error *post(struct sender *sender, struct gzip *gzip, const char *query,
                          struct http_answer *answer)
{
    struct destination *destination = sender->destination;
    TRY(credentials_read(&destination->credentials));
    header_list *headers = &destination->credentials.headers;
    for (const char *const *header = destination->protocol->headers; *header; header++)
        vector_push(headers, *header);
    cleanup(buffer_deinit) struct buffer body = {0};
    gzip_finish(gzip, &body);
    auto_free char *url = xasprintf("%s%s", destination->url, query);
    return http_post(sender->client, url, headers, buffer_str(&body), answer);
}

static bool is_too_large(const struct batch *batch, size_t body_size)
{
    return batch->rows.size > 1 && (batch->rows.size > ROW_LIMIT || body_size > BODY_SIZE_LIMIT ||
                                    batch->stacks.size > ROW_FRAMES_LIMIT);
}

static void send_batch(struct sender *sender, const char *path, const struct batch *batch)
{
    const struct protocol *protocol = sender->destination->protocol;
    cleanup(gzip_deinit) struct gzip gzip;
    cleanup(buffer_deinit) struct buffer query = {0};
    gzip_init(&gzip);
    protocol->encode(batch, &gzip.input, &query);
    if (is_too_large(batch, gzip.input.size)) {
        halve_or_wait(sender, path, batch);
        return;
    }
    cleanup(http_answer_deinit) struct http_answer answer = {0};
    struct error *error = post(sender, &gzip, buffer_str(&query).data, &answer);
    if (error)
        back_off(sender, error, 0);
    else
        take_answer(sender, path, batch, &answer);
}

/* False if the spool is empty. */
static bool send_next(struct sender *sender)
{
    cleanup(path_list_deinit) path_list paths = rolling_dir_list(sender->files);
    if (!paths.size)
        return false;
    bool gives_way = sender->failures >= STUBBORN_FAILURES && !sender->doubts;
    const char *path = paths.data[gives_way ? sender->failures % paths.size : 0];
    cleanup(batch_deinit) struct batch batch;
    struct error *error = batch_load(path, &batch);
    if (!error)
        send_batch(sender, path, &batch);
    else if (error->errnum == ENOENT) /* it has had to make room */
        error_destroy(error);
    else
        drop(sender, path, error);
    return true;
}

static void await_news(struct sender *sender, int timeout_ms)
{
    char news[64];
    if (poll(&(struct pollfd){sender->news_fd, POLLIN, 0}, 1, timeout_ms) > 0)
        sender->is_ending = read(sender->news_fd, news, sizeof news) == 0;
}

struct error *sender_run(struct spool *spool, const struct http_options *options, int news_fd)
{
    struct sender sender = {
        .destination = &spool->destination, .files = &spool->files, .news_fd = news_fd};
    TRY(http_client_create(options, &sender.client));
    while (!sender.is_ending) {
        uint64_t now_ns = clock_now();
        if (now_ns < sender.due_ns)
            await_news(&sender, (int)((sender.due_ns - now_ns) / NS_PER_MS) + 1);
        else
            await_news(&sender, send_next(&sender) ? 0 : -1);
    }
    if (!sender.was_told_to_wait)
        sender.due_ns = 0;
    while (clock_now() >= sender.due_ns && send_next(&sender))
        continue;
    http_client_destroy(sender.client);
    free(sender.last_trouble);
    return NULL;
}
