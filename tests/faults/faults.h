/* Makes calls fail in a program that is linked with wrappers.c, so the product needs no hooks. */
#pragma once

#include <stdbool.h>

enum fault_kind { FAULT_CALL, FAULT_ALLOCATION };

/* The program defines these two. */

/* Asked before each wrapped call. To fail the call, sets errno and returns true. `number` is the
 * system call that syscall() was given, or -1. */
bool fault_strikes(enum fault_kind kind, const char *name, long number);
/* The newest Landlock ABI that the kernel may seem to have; 0 for none. */
long fault_landlock_cap(void);
