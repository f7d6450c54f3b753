/* A sandbox prepared ahead of its request: the processes, namespaces, system mounts and filter.
 * It holds nothing of any workspace, and serves one child only. */
#pragma once

#include <sys/stat.h>

#include "base/spawn_shim.h"

struct spare {
    struct shim shim;
    uint32_t shape;
    /* The host as it was, since the spare's mounts and identity date from then. */
    int mounts_fd;
    struct stat etc;
    uid_t uid;
    gid_t gid;
};

#define NO_SPARE ((struct spare){ .shim = NO_SHIM, .mounts_fd = -1 })

/* Does nothing if there is one of that shape. A failure only means that the next start is cold. */
void spare_prepare(struct spare *spare, nyxbox_backend backend, uint32_t shape);
/* Hands over the spare if it has that shape and the host has not changed since. */
bool spare_take(struct spare *spare, uint32_t shape, struct shim *ret);
void spare_drop(struct spare *spare);
