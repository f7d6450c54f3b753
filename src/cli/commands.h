/* The list of commands, and the parts of the program that work from it. */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

extern const struct command *const commands[]; /* ends with NULL */

/* The flag that every command takes. */
extern const struct flag help_flag;

/* Reads a command's arguments. Even after a failure, `arguments` tells whether --json was given. */
int arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                    nyxbox_error *err);
void arguments_free(struct arguments *arguments);

void help_program(FILE *to);
void help_command(FILE *to, const struct command *command);
