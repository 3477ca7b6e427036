/* A dump as the view flags show it, and its two forms. */
#pragma once

#include "analysis/view.h"
#include "dump/source.h"
#include "report/printer.h"

struct shown_frame {
    site_id site;
    struct str source;
    const python_variables *variables; /* or NULL */
    bool is_entry;                     /* its caller is not a Python frame */
};

typedef VECTOR(struct shown_frame) shown_frames;

bool dump_shows_thread(const struct view *view, const struct dump_thread *thread);

/* A node of `view->stacks`; 0 if no frame is visible. */
node_id dump_visible_stack(const struct view *view, const struct dump_thread *thread);

/* Appends the thread's visible frames, innermost first. */
void dump_show_frames(const struct view *view, const struct dump_thread *thread,
                      struct sources *sources, shown_frames *frames);

/* There a thread is attached to the interpreter or not, and none holds a GIL. */
bool dump_is_free_threaded(const struct view *view, const struct dump_process *process);

void print_dump(struct printer *printer, const struct dump *dump, const struct view *view);
void print_dump_json(struct stream *stream, const struct dump *dump, const struct view *view);

/* In the layouts of `py-spy dump`. Fails if no process runs CPython. */
struct error *print_dump_as_py_spy(struct printer *printer, const struct dump *dump,
                                   const struct view *view, bool as_json) must_check;
