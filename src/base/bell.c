#include "base/bell.h"

#include "base/fd.h"
#include "base/platform.h"

int bell_open(struct bell *bell)
{
    *bell = NO_BELL;
    return platform_pipe(bell->fds);
}

void bell_set(struct bell *bell, bool on)
{
    char byte = 0;

    /* The pipe holds one byte or none, so neither call blocks. */
    if (on != bell->is_set &&
        (on ? write(bell->fds[1], &byte, 1) : read(bell->fds[0], &byte, 1)) == 1)
        bell->is_set = on;
}

void bell_close(struct bell *bell)
{
    fds_drop(bell->fds, 2);
}
