/* The Landlock ruleset. Without namespaces it is the file boundary; with them, a second one. */
#pragma once

#include "shim/init/init.h"

/* The first ABI that has each thing. */
enum {
    LANDLOCK_ABI_REFER = 2,
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_DEVICE_IOCTL = 5,
    LANDLOCK_ABI_SCOPES = 6,
    LANDLOCK_ABI_UNIX_SOCKETS = 9,
};

/* 0 if this host has no Landlock. */
int landlock_abi(void);
/* Makes the ruleset, with the rules that no request changes. */
int landlock_prepare(struct init *init, nyxbox_error *err);
/* Adds the plan's rules. A view, if there is one, is in place. */
int landlock_apply(struct init *init, nyxbox_error *err);
/* Lets the child reopen its own terminal. */
int landlock_allow_terminal(struct init *init, nyxbox_error *err);
int landlock_enter(int ruleset, nyxbox_error *err);
