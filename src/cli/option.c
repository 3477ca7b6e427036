#include "cli/option.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"

struct error *option_ignored(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text, (void)field;
    return NULL;
}

struct error *option_operand(const struct cli_option *option, const char *text, void *field)
{
    (void)field;
    return option_text(option, text, &(const char *){NULL});
}

struct error *option_flag(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    *(bool *)field = true;
    return NULL;
}

struct error *option_text(const struct cli_option *option, const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : error_new("expected %s", option->value);
}

static struct error *parse_whole(const struct cli_option *option, const char *text, uint32_t min,
                                 uint32_t *field)
{
    uint32_t max = option->max ? (uint32_t)option->max : UINT32_MAX;
    bool digits = *text && !text[strspn(text, "0123456789")];
    unsigned long long value = digits ? strtoull(text, NULL, 10) : 0;
    if (digits && value >= min && value <= max) {
        *field = (uint32_t)value;
        return NULL;
    }
    if (option->max || value > max)
        return error_new("expected a whole number from %u to %u", min, max);
    return error_new("expected a whole number, %u or more", min);
}

struct error *option_count(const struct cli_option *option, const char *text, void *field)
{
    return parse_whole(option, text, 1, field);
}

struct error *option_whole(const struct cli_option *option, const char *text, void *field)
{
    return parse_whole(option, text, 0, field);
}

struct error *option_pid(const struct cli_option *option, const char *text, void *field)
{
    if (*(uint32_t *)field || strchr(text, ','))
        return error_new("this command takes one process; record, watch and top take several");
    return option_count(option, text, field);
}

struct error *option_percent(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    double *value = field;
    const char *rest = parse_decimal(text, value);
    if (!rest || (*rest && strcmp(rest, "%") != 0) || *value > 100)
        return error_new("expected a percentage from 0 to 100");
    return NULL;
}

struct error *option_duration(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    uint64_t *ns = field;
    if (!parse_duration(text, ns) || !*ns)
        return error_new("expected a time above 0, such as 1.5 (seconds), 200ms or 2m");
    return NULL;
}

struct error *option_limit(const struct cli_option *option, const char *text, void *field)
{
    *(uint64_t *)field = 0;
    return strcmp(text, "unlimited") == 0 ? NULL : option_duration(option, text, field);
}

struct error *option_size(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    static const char units[] = "kKmMgG";
    double size;
    const char *rest = parse_decimal(text, &size);
    const char *unit = rest && *rest ? strchr(units, *rest) : NULL;
    if (unit) {
        size *= (double)(1 << 10 * (1 + (unit - units) / 2));
        rest += 1 + (rest[1] == 'i');
    }
    if (!rest || (*rest && strcasecmp(rest, "b") != 0) || size < 1 << 10 ||
        size > (double)(UINT64_C(1) << 40))
        return error_new("expected a size from 1K to 1024G, such as 64M");
    *(uint64_t *)field = (uint64_t)size;
    return NULL;
}

struct error *option_choice(const struct cli_option *option, const char *text, void *field)
{
    for (int i = 0; option->choices[i]; i++) {
        if (strcasecmp(option->choices[i], text) == 0) {
            *(int *)field = i;
            return NULL;
        }
    }
    auto_free char *list = option_list_choices(option->choices);
    return error_new("expected %s", list);
}

char *option_help(const struct cli_option *option)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "%s", option->help);
    if (option->put_more_help)
        option->put_more_help(&text);
    return xstrdup(buffer_str(&text).data);
}

char *option_list_choices(const char *const *choices)
{
    cleanup(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; choices[i]; i++) {
        if (i)
            text_put(&list, choices[i + 1] ? ", " : " or ");
        text_put(&list, choices[i]);
    }
    return xstrdup(buffer_str(&list).data);
}
