/* Keeps signals inside the tree where neither a PID namespace nor Landlock does. The target is in
 * a register, which the child cannot change while it waits. */
#include <sys/syscall.h>

#include "base/error.h"
#include "shim/init/linux/landlock.h"
#include "shim/init/linux/state.h"
#include "shim/process_tree.h"

#include <signal.h>
#include <unistd.h>

static const int senders[] = {
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
};

static bool is_needed(const struct init *init)
{
    return init->tier == TIER_BARE && init->confinement->landlock_abi < LANDLOCK_ABI_SCOPES;
}

static void watch(const struct init *init, struct filter *filter)
{
    for (size_t i = 0; is_needed(init) && i < COUNT_OF(senders); i++)
        filter_watch(filter, senders[i]);
}

static int start(struct init *init, nyxbox_error *err)
{
    if (is_needed(init) && init->confinement->listener.fd < 0)
        return FAIL(err, BACKEND_UNAVAILABLE, 0,
                    "the child could signal its supervisor: there are no namespaces, Landlock is "
                    "older than Linux 6.12, and an outer sandbox holds the seccomp listener");
    return 0;
}

/* `target` is a process, a thread, or minus a process group. */
static bool is_inside(pid_t target)
{
    struct process_list tree = { 0 };
    bool inside = false;

    process_tree_list(&tree);
    /* The child leads a session, so a group with one member inside has all of them inside. */
    LIST_EACH (process, &tree)
        inside = inside || (target < 0 ? -process->group == target
                                       : syscall(SYS_tgkill, process->pid, target, 0) == 0);
    free(tree.items);
    return inside;
}

static int notified(struct init *init, const struct call *call)
{
    pid_t target = (pid_t)call->data.args[0];
    bool sends = false;

    for (size_t i = 0; i < COUNT_OF(senders); i++)
        sends = sends || senders[i] == call->data.nr;
    if (!sends || !is_needed(init) || target == 0)
        return 0;
    if (target == -1)
        return EPERM;
    if (is_inside(target))
        return 0;
    return kill(target, 0) < 0 && errno == ESRCH ? ESRCH : EPERM;
}

const struct init_feature feature_signal_guard = {
    .watch = watch,
    .start = start,
    .notified = notified,
};
