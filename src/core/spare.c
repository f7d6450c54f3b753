#include "core/spare.h"

#include <poll.h>

#include "base/fd.h"
#include "base/platform.h"
#include "core/shim_start.h"

void spare_drop(struct spare *spare)
{
    shim_release(&spare->shim);
    fd_drop(&spare->mounts_fd);
}

void spare_prepare(struct spare *spare, nyxbox_backend backend, uint32_t shape)
{
    if (spare->shim.pid > 0 && spare->shape == shape)
        return;
    spare_drop(spare);
    spare->shape = shape;
    spare->uid = geteuid();
    spare->gid = getegid();
    spare->mounts_fd = platform_watch_mounts();
    if ((spare->mounts_fd < 0 && errno != ENOSYS) || stat("/etc", &spare->etc) < 0 ||
        shim_start(backend, shape, &spare->shim, NULL) < 0)
        spare_drop(spare);
}

static bool is_fresh(const struct spare *spare)
{
    /* A supervisor speaks before its plan only to say that it is giving up. */
    struct pollfd changes[] = {
        { .fd = spare->mounts_fd, .events = POLLPRI },
        { .fd = spare->shim.channel, .events = POLLIN },
    };
    struct stat etc;

    /* A file of /etc is replaced by renaming another over it, which a mount does not follow. */
    return poll(changes, COUNT_OF(changes), 0) == 0 && stat("/etc", &etc) == 0 &&
           etc.st_ctim.tv_sec == spare->etc.st_ctim.tv_sec &&
           etc.st_ctim.tv_nsec == spare->etc.st_ctim.tv_nsec && spare->uid == geteuid() &&
           spare->gid == getegid();
}

bool spare_take(struct spare *spare, uint32_t shape, struct shim *ret)
{
    if (spare->shim.pid <= 0 || spare->shape != shape)
        return false;
    if (!is_fresh(spare)) {
        spare_drop(spare);
        return false;
    }
    *ret = spare->shim;
    spare->shim = NO_SHIM;
    return true;
}
