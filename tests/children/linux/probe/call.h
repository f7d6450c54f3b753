/* One thing that the probe can try. The probe is short-lived, so calls leave descriptors open. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct call {
    const char *name;
    int argument_count;
    long (*make)(char **arguments); /* negative, with errno, if the kernel refused */
    bool alone; /* it changes or may kill its process, so it gets one of its own */
};

#define NO_ARGUMENTS char **none __attribute__((unused))

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 0);
}

static inline long refuse(int errnum)
{
    errno = errnum;
    return -1;
}

/* For a raw or libc fork-like result: the child exits at once and is reaped. */
static inline long reap_clone(long child)
{
    if (child == 0)
        _exit(0);
    return child < 0 ? -1 : syscall(SYS_wait4, child, NULL, 0, NULL);
}
