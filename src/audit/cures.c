#include "audit/cures.h"

#include "base/cleanup.h"
#include "base/text/text.h"

static const struct {
    const char *name, *key;
    const char *before, *between, *after; /* the flags */
} systems[BUILD_SYSTEM_COUNT] = {
    [BUILD_COMPILER] = {"gcc, clang", "flags", "", " ", ""},
    [BUILD_SETUPTOOLS] = {"setuptools", "setuptools", "extra_compile_args=[\"", "\", \"", "\"]"},
    [BUILD_CMAKE] = {"CMake", "cmake", "add_compile_options(", " ", ")"},
    [BUILD_MESON] = {"Meson", "meson", "add_project_arguments('", "', '",
                     "', language: ['c', 'cpp'])"},
    [BUILD_CARGO] = {"Cargo", "cargo", "RUSTFLAGS=\"", " ", "\""},
};

const char *build_system_name(enum build_system system)
{
    return systems[system].name;
}

const char *build_system_key(enum build_system system)
{
    return systems[system].key;
}

char *cure_for(const struct architecture *arch, enum build_system system, bool needs_tables)
{
    bool is_rust = system == BUILD_CARGO;
    const char *tables = is_rust ? " -C force-unwind-tables=yes" : " -fasynchronous-unwind-tables";
    auto_free char *flags =
        xasprintf("%s%s", is_rust ? arch->rust_flags : arch->c_flags, needs_tables ? tables : "");
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(&text, systems[system].before);
    for (struct str rest = str_from(flags); rest.size;) {
        struct str flag = str_next_piece(&rest, ' ');
        buffer_put(&text, flag.data, flag.size);
        text_put(&text, rest.size ? systems[system].between : "");
    }
    text_put(&text, systems[system].after);
    return xstrdup(buffer_str(&text).data);
}
