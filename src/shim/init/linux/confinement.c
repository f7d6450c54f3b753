/* Init's side of the confinement on Linux: the order of the layers, and what they add up to. */
#include "shim/init/confinement.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "shim/host.h"
#include "shim/init/gaps.h"
#include "shim/init/linux/landlock.h"
#include "shim/init/linux/state.h"
#include "shim/init/linux/view.h"

enum { DEFAULT_PIDS = 4096 };

static struct filter_needs needs_of(const struct init *init)
{
    int abi = init->confinement->landlock_abi;
    bool bare = init->tier == TIER_BARE;

    return (struct filter_needs){
        .set_id = geteuid() == 0,
        .shared_host = bare,
        .no_network = bare && !(init->shape & SHAPE_HOST_NETWORK),
        .no_unix = bare && abi < LANDLOCK_ABI_UNIX_SOCKETS,
        .no_truncate = bare && abi < LANDLOCK_ABI_TRUNCATE,
        .no_signal_scope = bare && abi < LANDLOCK_ABI_SCOPES,
    };
}

int confinement_plan(struct init *init, nyxbox_error *err)
{
    struct confinement *confinement = init->confinement = calloc(1, sizeof *confinement);
    int abi;

    if (!confinement)
        return FAIL(err, IO, ENOMEM, "cannot plan the confinement");
    confinement->ruleset = confinement->root_fd = confinement->listener.fd = -1;
    if (init->tier == TIER_UNCONFINED)
        return 0;
    abi = landlock_abi();
    if (abi == 0 && init->tier == TIER_BARE)
        return FAIL(err, BACKEND_UNAVAILABLE, errno, "Landlock is not available");
    /* The first ABI forbids every rename between folders, too dear for a second boundary. */
    confinement->landlock_abi = abi >= LANDLOCK_ABI_REFER || init->tier == TIER_BARE ? abi : 0;
    filter_build(&confinement->filter, needs_of(init));
    for (const struct init_feature *const *feature = init_features; *feature; feature++)
        if ((*feature)->watch)
            (*feature)->watch(init, &confinement->filter);
    return 0;
}

int confinement_prepare(struct init *init, nyxbox_error *err)
{
    /* The child has our user id, and must not read our memory or descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return FAIL(err, IO, errno, "cannot protect init from the child");
    if (tier_builds_view(init->tier) && view_prepare(init, err) < 0)
        return -1;
    if (init->tier == TIER_PROVIDED &&
        (init->confinement->root_fd = open("/", O_PATH | O_CLOEXEC)) < 0)
        return FAIL(err, IO, errno, "cannot open the container's root");
    return init->confinement->landlock_abi ? landlock_prepare(init, err) : 0;
}

int confinement_open_workspace(struct init *init, nyxbox_error *err)
{
    int *workspace = &init->folders[FOLDER_WORKSPACE];

    if (tier_builds_view(init->tier)) {
        if (view_adapt(init, err) < 0 || view_open_workspace(init, err) < 0)
            return -1;
    } else if ((*workspace = open(init->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        return FAIL(err, CONFIG, errno, "cannot open the workspace '%s'", init->workspace);
    }
    for (const struct init_feature *const *feature = init_features; *feature; feature++)
        if ((*feature)->populate && (*feature)->populate(init, err) < 0)
            return -1;
    return 0;
}

static bool kernel_is_at_least(long major, long minor)
{
    struct utsname system;
    char *rest;
    long found;

    if (uname(&system) < 0)
        return false;
    found = strtol(system.release, &rest, 10);
    return found > major || (found == major && *rest == '.' && strtol(rest + 1, NULL, 10) >= minor);
}

/* RLIMIT_NPROC does not bind root. Since Linux 6.14 each PID namespace has a pid_max of its own;
 * before that the file is the host's, and must never be written. */
static void cap_root_pids(const struct init *init)
{
    char text[16];

    if (!init->plan.default_pids || geteuid() != 0 || getpid() != 1 || !kernel_is_at_least(6, 14))
        return;
    snprintf(text, sizeof text, "%d", DEFAULT_PIDS + 2);
    file_write_text(AT_FDCWD, "/proc/sys/kernel/pid_max", text);
}

int confinement_apply(struct init *init, nyxbox_error *err)
{
    if (tier_builds_view(init->tier)) {
        cap_root_pids(init);
        if (view_apply_rules(init, err) < 0 || view_enter(init, err) < 0)
            return -1;
    }
    return init->confinement->landlock_abi ? landlock_apply(init, err) : 0;
}

static uint32_t gaps_of(const struct init *init)
{
    const struct plan *plan = &init->plan;
    uint32_t always = 0;

    /* A link cannot be pinned, so the child can put something else in its place. */
    LIST_EACH (rule, &plan->rules)
        always |= rule->is_guard && rule->access == ACCESS_LINK ? GAP_GIT_GUARD : 0;
    if (init->tier == TIER_UNCONFINED)
        return gaps_when_unconfined(plan);
    if (init->tier == TIER_BARE)
        return GAP_PRIVATE_TMP | GAP_PROCESS_LIST | GAP_FILE_METADATA | gaps_without_mounts(plan) |
               (plan->network.whole ? 0 : GAP_PRIVATE_LOOPBACK);
    return always |
           (init->confinement->landlock_abi < LANDLOCK_ABI_UNIX_SOCKETS ? GAP_UNIX_SOCKETS : 0);
}

static uint32_t isolation_of(const struct init *init)
{
    if (init->tier == TIER_UNCONFINED)
        return 0;
    return ISOLATION_SECCOMP | (init->confinement->landlock_abi ? ISOLATION_LANDLOCK : 0) |
           (init->tier == TIER_BARE ? 0 : ISOLATION_NAMESPACES);
}

/* Since Linux 5.14 a user namespace counts its own processes, init among them. */
static uint64_t process_rlimit(const struct init *init)
{
    uint64_t limit = init->plan.default_pids ? DEFAULT_PIDS : init->plan.sampled.max_pids;

    if (init->tier != TIER_USER_NAMESPACE || limit == NYXBOX_NONE || !kernel_is_at_least(5, 14))
        return 0;
    return limit + 1 + (init->plan.terminal.rows > 0 ? 2 : 0);
}

/* The relay listens there; and /proc/1/net must not show the host's. */
static int join_child_network(const struct init *init, nyxbox_error *err)
{
    AUTO_CLOSE int child = -1;

    if (!tier_builds_view(init->tier) || (init->shape & SHAPE_HOST_NETWORK))
        return 0;
    if ((child = host_watch_process(init->child)) < 0 || setns(child, CLONE_NEWNET) < 0)
        return FAIL(err, IO, errno, "cannot join the child's network namespace");
    return 0;
}

int confinement_seal(struct init *init, struct message *ready, struct launch *launch, int *ret_fd,
                     nyxbox_error *err)
{
    if (join_child_network(init, err) < 0 || landlock_allow_terminal(init, err) < 0)
        return -1;
    if (ready->fd_count > 0)
        listener_start(init, fd_release(&ready->fds[0]));
    init->started.isolation = isolation_of(init);
    init->started.gaps = gaps_of(init);
    launch->max_processes = process_rlimit(init);
    for (const struct init_feature *const *feature = init_features; *feature; feature++)
        if ((*feature)->start && (*feature)->start(init, err) < 0)
            return -1;
    *ret_fd = init->confinement->ruleset;
    return 0;
}

void confinement_finish(struct init *init)
{
    for (const struct init_feature *const *feature = init_features; *feature; feature++)
        if ((*feature)->finish)
            (*feature)->finish(init);
}
