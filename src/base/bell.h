/* A flag that can be polled: its descriptor is readable while it is set. The caller provides any
 * locking. */
#pragma once

#include <stdbool.h>

struct bell {
    int fds[2]; /* poll the first */
    bool is_set;
};

#define NO_BELL ((struct bell){ .fds = { -1, -1 } })

/* Fails with -1 and errno. */
int bell_open(struct bell *bell);
void bell_set(struct bell *bell, bool on);
/* Accepts NO_BELL. */
void bell_close(struct bell *bell);
