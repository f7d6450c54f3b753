/* An init that is a clone of the supervisor. */
#include <fcntl.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "shim/host.h"
#include "shim/process_tree.h"
#include "shim/supervisor/link.h"
#include "shim/supervisor/tiers.h"

enum { INIT_CHANNEL_FD = 3 };

static pid_t init_pid; /* a supervisor has one init at a time */

/* Said as init would say it, so that the supervisor has one way to hear of failures. */
static void refuse_tier(int channel, struct failure *failure)
{
    failure->retry = retry_after_refusal(failure->error.errnum);
    channel_send(channel, MESSAGE_FAILED, &failure_schema, failure, NULL, 0);
}

static _Noreturn void become_init(const struct run *run, int channel, uid_t uid, gid_t gid)
{
    struct failure failure = { 0 };

    /* Init gets nothing of the supervisor's, and above all not the caller's channel. */
    if (dup2(channel, INIT_CHANNEL_FD) < 0 || fcntl(INIT_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        host_close_from(INIT_CHANNEL_FD + 1) < 0)
        _exit(1);
    if (local_settle(run->tier, uid, gid, &failure.error) == 0)
        _exit(init_main(INIT_CHANNEL_FD, run->shape, run->tier));
    refuse_tier(INIT_CHANNEL_FD, &failure);
    _exit(1);
}

static int start_init(struct run *run, nyxbox_error *err)
{
    struct failure failure = { 0 };
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int ends[2];
    pid_t pid;

    /* Without a PID namespace, the orphans of a killed init are ours to end. */
    if (!tier_builds_view(run->tier) && process_tree_adopt() < 0)
        return FAIL(err, IO, errno, "cannot keep track of the child's descendants");
    if (platform_socketpair(ends) < 0)
        return FAIL(err, IO, errno, "cannot make a channel to init");
    pid = local_fork(run->tier, &failure.error);
    if (pid == 0)
        become_init(run, ends[1], uid, gid);
    if (pid < 0)
        refuse_tier(ends[1], &failure);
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
