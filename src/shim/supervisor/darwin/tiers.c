/* There are no namespaces, so birdcage has the one tier. */
#include "shim/supervisor/tiers.h"

#include <unistd.h>

#include "base/error.h"

enum tier local_first_tier(uint32_t shape)
{
    return shape & SHAPE_CONFINED ? TIER_BARE : TIER_UNCONFINED;
}

bool local_next_tier(enum tier *tier) /* NOLINT(readability-non-const-parameter) */
{
    (void)tier;
    return false;
}

pid_t local_fork(enum tier tier, nyxbox_error *err)
{
    pid_t pid = fork();

    (void)tier;
    return pid < 0 ? FAIL(err, IO, errno, "cannot make a process") : pid;
}

int local_settle(enum tier tier, uid_t uid, gid_t gid, nyxbox_error *err)
{
    (void)tier, (void)uid, (void)gid, (void)err;
    return 0;
}
