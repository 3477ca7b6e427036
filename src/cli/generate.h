/* Completions and manual pages, from the same tables as the help. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

void put_bash_completion(struct buffer *out, command_list all_commands);
void put_zsh_completion(struct buffer *out, command_list all_commands);
void put_fish_completion(struct buffer *out, command_list all_commands);

/* Of pyweft(1) if `command` is NULL. */
void put_manual_page(struct buffer *out, command_list all_commands, const struct command *command);
