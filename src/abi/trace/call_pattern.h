/*
 * PATTERN[@MODULE], which picks functions for tracing, for filters and for views. It is here so
 * that the agent can match as pyweft does; unlike its neighbours it needs libc, and is not for the
 * kernel.
 *
 * PATTERN always matches its own exact text, so "operator[]" needs no escapes. With a special
 * character it is also an extended regular expression, which is not anchored, or else a glob.
 * "@MODULE" alone is every function in it. A Python function also answers to its dotted name, such
 * as json.loads, if PATTERN begins with its module.
 *
 * MODULE is matched with the path of a native function's module or of a Python function's file. It
 * is the start of the base name, or that path from any slash on, as it is or as a glob. A name such
 * as [vdso] needs no brackets.
 */
#pragma once

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi/types.h"

enum pattern_syntax {
    SYNTAX_REGEX,
    SYNTAX_GLOB,
};

struct call_pattern {
    char *name;
    const char *module; /* NULL if none was given */
    bool is_glob, is_regex;
    regex_t regex;
};

/* False if `text` is empty or no valid pattern. `pattern` needs call_pattern_deinit either way. */
static inline bool call_pattern_init(struct call_pattern *pattern, const char *text,
                                     enum pattern_syntax syntax)
{
    *pattern = (struct call_pattern){.name = strdup(text), .is_glob = syntax == SYNTAX_GLOB};
    if (!pattern->name || !*text)
        return false;
    char *at = strchr(pattern->name, '@');
    if (at) {
        *at = '\0';
        pattern->module = at + 1;
        if (!*pattern->module)
            return false;
    }
    if (pattern->is_glob || !strpbrk(pattern->name, ".?*+^$|()[]{}\\"))
        return true;
    pattern->is_regex = regcomp(&pattern->regex, pattern->name, REG_EXTENDED | REG_NOSUB) == 0;
    return pattern->is_regex;
}

static inline void call_pattern_deinit(struct call_pattern *pattern)
{
    if (pattern->is_regex)
        regfree(&pattern->regex);
    free(pattern->name);
    *pattern = (struct call_pattern){0};
}

static inline bool call_pattern_matches_name(const struct call_pattern *pattern, const char *name)
{
    if (!*pattern->name || strcmp(pattern->name, name) == 0)
        return true;
    if (pattern->is_regex)
        return regexec(&pattern->regex, name, 0, NULL, 0) == 0;
    return pattern->is_glob && fnmatch(pattern->name, name, 0) == 0;
}

/* True for any path if the pattern has no MODULE. */
static inline bool call_pattern_matches_module(const struct call_pattern *pattern, const char *path)
{
    if (!pattern->module)
        return true;
    const char *module = pattern->module;
    if (strcmp(module, "kernel") == 0) /* and not IPython's kernelbase.py */
        return strcmp(path, "[kernel]") == 0;
    while (strcmp(module, path) != 0 && fnmatch(module, path, 0) != 0) {
        const char *slash = strchr(path, '/');
        if (!slash && *path != '[')
            return strncmp(path, module, strlen(module)) == 0;
        path = slash ? slash + 1 : path + 1;
    }
    return true;
}

/* Appends `name` to what imports the Python file at `path`, with slashes between the packages. */
static inline bool call_pattern_qualify(const char *path, const char *name, char *out, size_t room)
{
    static const char frozen[] = "<frozen ", package[] = "/__init__.py";
    const char *end = path + strlen(path);
    if (end > path && end[-1] == '>' && strncmp(path, frozen, strlen(frozen)) == 0)
        path += strlen(frozen), end--;
    else if ((size_t)(end - path) >= strlen(package) && strcmp(end - strlen(package), package) == 0)
        end -= strlen(package);
    else if (end - path > 3 && strcmp(end - 3, ".py") == 0)
        end -= 3;
    else
        return false;
    if ((size_t)(end - path) > room / 2) /* the packages are at the end */
        path = end - room / 2;
    return (size_t)snprintf(out, room, "%.*s.%s", (int)(end - path), path, name) < room;
}

/* Whether the pattern starts with the first word of `dotted` and a dot that is meant as one. */
static inline bool call_pattern_names_package(const struct call_pattern *pattern,
                                              const char *dotted)
{
    const char *text = pattern->name + (pattern->is_regex && *pattern->name == '^');
    size_t size = strcspn(dotted, ".");
    if (!size || strncmp(text, dotted, size) != 0)
        return false;
    text += size;
    if (!pattern->is_regex)
        return *text == '.';
    return strncmp(text, "\\.", 2) == 0 || (*text == '.' && !strchr("*+?{", text[1]));
}

/* The path does not say where the top package is, so each directory is tried as that. */
static inline bool call_pattern_matches_dotted(const struct call_pattern *pattern, const char *name,
                                               const char *path)
{
    char dotted[512];
    if (!strchr(pattern->name, '.') || !call_pattern_qualify(path, name, dotted, sizeof dotted))
        return false;
    for (;;) {
        char *slash = strrchr(dotted, '/');
        const char *start = slash ? slash + 1 : dotted;
        if (call_pattern_names_package(pattern, start) && call_pattern_matches_name(pattern, start))
            return true;
        if (!slash)
            return false;
        *slash = '.';
    }
}

static inline bool call_pattern_matches(const struct call_pattern *pattern, const char *name,
                                        const char *path)
{
    return call_pattern_matches_module(pattern, path) &&
           (call_pattern_matches_name(pattern, name) ||
            call_pattern_matches_dotted(pattern, name, path));
}
