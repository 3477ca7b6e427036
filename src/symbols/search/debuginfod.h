/* Files from the servers of DEBUGINFOD_URLS. Without that variable nothing is loaded or asked. */
#pragma once

enum debuginfod_kind {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUGINFO,
};

/* The path of the file in debuginfod's cache, which the caller frees; or NULL. */
char *debuginfod_fetch(enum debuginfod_kind kind, const char *build_id);
