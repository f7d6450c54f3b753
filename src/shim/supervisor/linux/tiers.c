/* Namespaces for a local init: with the privilege for them, in a user namespace, or none. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "shim/supervisor/tiers.h"

enum tier local_first_tier(uint32_t shape)
{
    if (!(shape & SHAPE_CONFINED))
        return TIER_UNCONFINED;
    /* Root needs no user namespace, and without one its overlay has none of their limits. */
    return geteuid() == 0 ? TIER_PRIVILEGED : TIER_USER_NAMESPACE;
}

bool local_next_tier(enum tier *tier)
{
    if (!tier_builds_view(*tier))
        return false;
    *tier = *tier == TIER_PRIVILEGED ? TIER_USER_NAMESPACE : TIER_BARE;
    return true;
}

static int map_own_ids(uid_t uid, gid_t gid)
{
    char users[32], groups[32];

    snprintf(users, sizeof users, "%u %u 1", uid, uid);
    snprintf(groups, sizeof groups, "%u %u 1", gid, gid);
    if (file_write_text(AT_FDCWD, "/proc/self/uid_map", users) < 0 ||
        file_write_text(AT_FDCWD, "/proc/self/setgroups", "deny") < 0)
        return -1;
    return file_write_text(AT_FDCWD, "/proc/self/gid_map", groups);
}

pid_t local_fork(enum tier tier, nyxbox_error *err)
{
    unsigned long flags = (tier_builds_view(tier) ? CLONE_NEWPID | CLONE_NEWNS : 0) |
                          (tier == TIER_USER_NAMESPACE ? CLONE_NEWUSER : 0);
    pid_t pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);

    if (pid < 0)
        return FAIL(err, IO, errno, "cannot make %s",
                    flags & CLONE_NEWUSER ? "a user namespace"
                    : flags               ? "namespaces"
                                          : "a process");
    return pid;
}

int local_settle(enum tier tier, uid_t uid, gid_t gid, nyxbox_error *err)
{
    if (tier == TIER_USER_NAMESPACE && map_own_ids(uid, gid) < 0)
        return FAIL(err, IO, errno, "cannot map the user into a user namespace");
    return 0;
}
