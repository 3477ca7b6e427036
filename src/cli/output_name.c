#include "cli/output_name.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "target/proc/rank.h"

/* Stands for a pid that is not known yet. */
#define PID_MARK "<pid>"

char *output_name_expand(const struct command *command, const char *pattern, pid_t pid)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            buffer_put_u8(&name, (uint8_t)*at);
        } else if (*at == 'h') {
            char host[HOST_NAME_MAX + 1] = "";
            gethostname(host, sizeof host - 1);
            text_put_escaped(&name, str_from(host), "/");
        } else if (*at == 'p' && pid) {
            text_put_decimal(&name, (uint64_t)pid);
        } else if (*at == 'p') {
            if (strchr(at, '/'))
                usage_error(command, "a command has no pid yet for a directory: move %%p in -o");
            text_put(&name, PID_MARK);
        } else if (*at == 'r') {
            uint32_t rank = pid ? rank_of_process(pid) : rank_of_self();
            if (!rank) {
                usage_error(command,
                            "-o has %%r, but there is no rank: %s under mpirun, srun or torchrun, "
                            "or with PYWEFT_RANK set",
                            pid ? "name a process that runs" : "run pyweft");
            }
            text_put_decimal(&name, rank - 1);
        } else {
            usage_error(command, "-o knows only %%h, %%p and %%r: write %%%% for a percent sign");
        }
    }
    return xstrdup(buffer_str(&name).data);
}

void output_name_settle(char **name, pid_t pid)
{
    for (const char *mark; *name && (mark = strstr(*name, PID_MARK));) {
        char *settled =
            xasprintf("%.*s%d%s", (int)(mark - *name), *name, pid, mark + strlen(PID_MARK));
        free(*name);
        *name = settled;
    }
}
