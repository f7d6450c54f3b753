/* What POSIX leaves to each system. One folder per system implements it. Functions that return
 * int fail with -1 and errno, and every new descriptor is close-on-exec. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

const char *platform_strerror(int errnum, char *scratch, size_t capacity);
int platform_pipe(int fds[2]);
/* A connected pair of unix stream sockets. */
int platform_socketpair(int fds[2]);
int platform_random(void *data, size_t size);
/* A descriptor that polls as POLLPRI once the mount table has changed. */
int platform_watch_mounts(void);
/* The real path of the library or program that holds this code, as a new string, or NULL. */
char *platform_own_path(void);

/* Opens `path` beneath `dir_fd`. Links are followed while they stay beneath it; else EXDEV. */
int open_beneath(int dir_fd, const char *path, int flags, mode_t mode);
/* Opens `path`, failing with ELOOP if any part of it is a link. */
int open_no_links(int dir_fd, const char *path, int flags, mode_t mode);
