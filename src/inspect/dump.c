#include "inspect/dump.h"

#include "base/cleanup.h"
#include "inspect/dump_stack.h"

struct error *dump_print(const struct dump_request *request)
{
    cleanup(dump_deinit) struct dump dump;
    TRY(dump_init(&dump, &request->dump));
    TRY(request->core ? dump_core(&dump, request->core) : dump_live(&dump, (pid_t)request->pid));
    TRY(dump_finish(&dump));

    cleanup(capture_deinit) struct capture capture = {0};
    TRY(capture_open_fd(dump.fd, &capture));
    cleanup(view_deinit) struct view view;
    view_init(&view, &capture, &request->view);
    cleanup(printer_deinit) struct printer printer = printer_make(standard_output());
    if (request->view.like_py_spy)
        TRY(print_dump_as_py_spy(&printer, &dump, &view, request->json));
    else if (request->json)
        print_dump_json(&printer.stream, &dump, &view);
    else
        print_dump(&printer, &dump, &view);
    return stream_flush(&printer.stream);
}
