/* The child's workspace, home and temporary folder: where they are, and what is put there. */
#pragma once

#include "shim/init/child.h"

/* Decides init->workspace, home and tmp, and opens the run's folder if there is one. */
int places_settle(struct init *init, nyxbox_error *err);
/* Carries out the plan's `removed_files`, `files` and `home_files`. */
int places_write_files(struct init *init, nyxbox_error *err);
/* Fills in the child's command, environment, folder and identity. */
int places_describe(struct init *init, struct launch *launch, nyxbox_error *err);
/* A new string: where the child finds a host path, which differs only in a displaced snapshot. */
char *places_translate(const struct init *init, const char *path);
