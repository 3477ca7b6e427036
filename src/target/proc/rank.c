#include "target/proc/rank.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "target/proc/procfs.h"

/* Launchers nest, as torchrun or mpirun in a Slurm job, so the inner ones come first. */
static const struct {
    const char *name, *only_with;
} variables[] = {
    {"PYWEFT_RANK", NULL}, {"RANK", "WORLD_SIZE"}, {"OMPI_COMM_WORLD_RANK", NULL},
    {"PMI_RANK", NULL},    {"PMIX_RANK", NULL},    {"MV2_COMM_WORLD_RANK", NULL},
    {"PALS_RANKID", NULL}, {"SLURM_PROCID", NULL},
};

static const char *look_up(struct str environment, const char *name)
{
    size_t size = strlen(name);
    for (const char *entry = environment.data; entry < environment.data + environment.size;
         entry += strlen(entry) + 1) {
        if (strncmp(entry, name, size) == 0 && entry[size] == '=')
            return entry + size + 1;
    }
    return NULL;
}

static uint32_t rank_in(struct str environment)
{
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *text = look_up(environment, variables[i].name);
        if (!text || !isdigit((unsigned char)*text) ||
            (variables[i].only_with && !look_up(environment, variables[i].only_with)))
            continue;
        char *end;
        unsigned long rank = strtoul(text, &end, 10);
        if (!*end && rank < INT32_MAX)
            return (uint32_t)rank + 1;
    }
    return 0;
}

uint32_t rank_of_self(void)
{
    cleanup(buffer_deinit) struct buffer environment = {0};
    for (char **entry = environ; *entry; entry++)
        buffer_put(&environment, *entry, strlen(*entry) + 1);
    return rank_in(buffer_str(&environment));
}

uint32_t rank_of_process(pid_t pid)
{
    cleanup(buffer_deinit) struct buffer environment = {0};
    return procfs_read(pid, "environ", &environment) ? rank_in(buffer_str(&environment)) : 0;
}
