/* Seatbelt's own calls. Every macOS has them, though no public header does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `parameters` holds names and values by turns, and ends with NULL. */
int sandbox_init_with_parameters(const char *profile, uint64_t flags, const char *const *parameters,
                                 char **ret_message);
void sandbox_free_error(char *message);
/* 0 if the process may do that, 1 if it may not, or -1. */
int sandbox_check(pid_t pid, const char *operation, int filter, ...);

enum { SANDBOX_BY_GLOBAL_NAME = 2, SANDBOX_NO_REPORT = 1 << 30 };

/* The name of a service that does not exist, and that only this run's profile allows. It is known
 * from process_tree_adopt() on. */
const char *run_mark(void);
bool process_bears_mark(pid_t pid);
