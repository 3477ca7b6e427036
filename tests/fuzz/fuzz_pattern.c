/* The patterns of --show and --hide, and of -F and its kin. The input is that, a name and a path.
 */
#include "analysis/pattern.h"
#include "base/text/call_rules.h"
#include "fuzz.h"

static void run(struct cursor input)
{
    auto_free char *text = fuzz_take_line(&input);
    auto_free char *name = fuzz_take_line(&input);
    auto_free char *path = fuzz_take_line(&input);

    cleanup(pattern_list_deinit) struct pattern_list list = {0};
    if (pattern_list_add(&list, text) && !strpbrk(text, ",@"))
        assert(pattern_list_matches(&list, text, path, "")); /* a pattern matches its own text */
    pattern_list_matches(&list, name, path, "");

    /* Nested repeats make libc's regcomp take exponential time and memory. */
    bool is_cheap = strlen(text) <= 14 && !strchr(text, '{');
    for (enum pattern_syntax syntax = is_cheap ? SYNTAX_REGEX : SYNTAX_GLOB; syntax <= SYNTAX_GLOB;
         syntax++) {
        cleanup(call_rules_deinit) struct call_rules rules = {.syntax = syntax};
        call_rules_add(&rules, CALL_MARK_ONLY, text);
        struct error *error = call_rules_compile(&rules);
        if (!error) {
            call_rules_marks(&rules, name, path);
            assert(strpbrk(text, ";@") || call_rules_marks(&rules, text, path));
        }
        assert(!error || error->cure);
        error_destroy(error);
    }
}

static void seed(unsigned number, struct buffer *input)
{
    static const char *const patterns[] = {
        "main",           "Py*_Call?,operator\\,@lib[cm].so", "@vdso",
        "^(get|set)_.+$", "a{1,3}[[:digit:]]*@fast;b@*/x/*",
    };
    buffer_printf(input, "%s\nget_a1\n%s\n", patterns[number],
                  number % 2 ? "/x/libc.so" : "[vdso]");
}

const struct fuzz_target pattern_target = {"pattern", run, seed, 5, 5000};
