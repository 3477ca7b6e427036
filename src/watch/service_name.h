/* The name under which servers file a target's profiles, if the user gives none. */
#pragma once

#include <sys/types.h>

/* The script or module of a Python command line, or else the program. The caller frees it. */
char *default_service_name(char **command_line, pid_t pid);
