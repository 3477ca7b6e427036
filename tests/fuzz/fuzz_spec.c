/* The specs of -A and -R, and the other values that options take. */
#include "analysis/view_options.h"
#include "cli/flags/view.h"
#include "fuzz.h"
#include "trace/native/rules.h"

static void parse_as_rule(const char *text, enum native_rule_kind kind)
{
    cleanup(native_rules_deinit) struct native_rules rules = {0};
    native_rules_add(&rules, kind, text);
    struct error *error = native_rules_compile(&rules, SYNTAX_GLOB);
    assert(!error || error->cure);
    error_destroy(error);
    vector_for_each(rule, &rules.list)
        assert(rule->values.argument_count <= ARGUMENT_LIMIT);
}

static void run(struct cursor input)
{
    auto_free char *text = fuzz_take_line(&input);
    parse_as_rule(text, RULE_ARGUMENTS);
    parse_as_rule(text, RULE_RESULT);

    static option_parser *const parsers[] = {option_count,    option_whole, option_percent,
                                             option_duration, option_size,  option_range};
    for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
        struct time_range room;
        error_destroy(parsers[i](&(struct cli_option){.value = "VALUE"}, text, &room));
    }
}

static void seed(unsigned number, struct buffer *input)
{
    static const char *const specs[] = {
        "open@arg1/s,arg2/x32,retval/i32",
        "f@lib@fparg1/80,arg3/u8%rdi,arg9/c%stack+2;g@fparg2/f32%xmm1",
        "f@retval/O",
        "1.5ms~2m",
        "64.5MiB",
        "12.5%",
    };
    buffer_printf(input, "%s", specs[number]);
}

const struct fuzz_target spec_target = {"spec", run, seed, 6, 10000};
