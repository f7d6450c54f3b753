/* An init that is a clone of the supervisor. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "shim/host.h"
#include "shim/process_tree.h"
#include "shim/supervisor/link.h"

enum { INIT_CHANNEL_FD = 3 };

static pid_t init_pid; /* a supervisor has one init at a time */

enum tier local_first_tier(uint32_t shape)
{
    if (!(shape & SHAPE_CONFINED))
        return TIER_UNCONFINED;
    /* Root needs no user namespace, and without one its overlay has none of their limits. */
    return geteuid() == 0 ? TIER_PRIVILEGED : TIER_USER_NAMESPACE;
}

bool local_next_tier(struct run *run)
{
    if (!tier_builds_view(run->tier))
        return false;
    run->tier = run->tier == TIER_PRIVILEGED ? TIER_USER_NAMESPACE : TIER_BARE;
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

static _Noreturn void refuse_tier(int channel, const char *action)
{
    struct failure failure = { 0 };

    error_set(&failure.error, NYXBOX_ERROR_IO, errno, "cannot %s", action);
    failure.retry = retry_after_refusal(errno);
    channel_send(channel, MESSAGE_FAILED, &failure_schema, &failure, NULL, 0);
    _exit(1);
}

static _Noreturn void become_init(const struct run *run, int channel, uid_t uid, gid_t gid)
{
    /* Init gets nothing of the supervisor's, and above all not the caller's channel. */
    if (dup3(channel, INIT_CHANNEL_FD, O_CLOEXEC) < 0 || host_close_from(INIT_CHANNEL_FD + 1) < 0)
        _exit(1);
    if (run->tier == TIER_USER_NAMESPACE && map_own_ids(uid, gid) < 0)
        refuse_tier(INIT_CHANNEL_FD, "map the user into a user namespace");
    _exit(init_main(INIT_CHANNEL_FD, run->shape, run->tier));
}

static int start_init(struct run *run, nyxbox_error *err)
{
    unsigned long flags = (tier_builds_view(run->tier) ? CLONE_NEWPID | CLONE_NEWNS : 0) |
                          (run->tier == TIER_USER_NAMESPACE ? CLONE_NEWUSER : 0);
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int ends[2];
    pid_t pid;

    /* Without a PID namespace, the orphans of a killed init come to us. */
    if (!flags && process_tree_adopt() < 0)
        return FAIL(err, IO, errno, "cannot keep track of the child's descendants");
    if (platform_socketpair(ends) < 0)
        return FAIL(err, IO, errno, "cannot make a channel to init");
    pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        become_init(run, ends[1], uid, gid);
    if (pid < 0) {
        struct failure failure = { .retry = retry_after_refusal(errno) };

        /* Say it as init would have, so that the supervisor has one way to hear of failures. */
        error_set(&failure.error, NYXBOX_ERROR_IO, errno, "cannot make %s",
                  flags & CLONE_NEWUSER ? "a user namespace"
                  : flags               ? "namespaces"
                                        : "a process");
        channel_send(ends[1], MESSAGE_FAILED, &failure_schema, &failure, NULL, 0);
    }
    fd_drop(&ends[1]);
    init_pid = pid > 0 ? pid : 0;
    run->init.fd = ends[0];
    return 0;
}

void local_prepare(struct run *run)
{
    start_init(run, NULL);
}

static int connect_local(struct run *run, nyxbox_error *err)
{
    if (run->init.fd < 0 && start_init(run, err) < 0)
        return -1;
    return link_send_plan(run, &run->plan, err);
}

static void release_local(struct run *run)
{
    if (!init_pid)
        return;
    /* The death of a namespace's PID 1 ends all the rest before it can be reaped. */
    kill(init_pid, SIGKILL);
    while (waitpid(init_pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    init_pid = 0;
    if (!tier_builds_view(run->tier))
        process_tree_end(0, NULL);
}

const struct link link_local = {
    .start_ms = NYXBOX_NONE,
    .kill_ms = 2000,
    .stream_quiet_ms = 1000,
    .connect = connect_local,
    .release = release_local,
};
