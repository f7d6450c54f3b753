/* The child's side of the confinement on Linux. */
#include <grp.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "shim/init/confinement.h"
#include "shim/init/linux/landlock.h"
#include "shim/init/linux/state.h"

static int raise_loopback(void)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

    return fd < 0 ? -1 : ioctl(fd, SIOCSIFFLAGS, &request);
}

/* A network namespace is the dearest step of a start, so it is made here, beside init's mounts. */
static int make_namespaces(const struct init *init, nyxbox_error *err)
{
    bool own_network = !(init->shape & SHAPE_HOST_NETWORK);

    if (unshare(CLONE_NEWIPC | CLONE_NEWUTS | (own_network ? CLONE_NEWNET : 0)) < 0)
        return FAIL(err, IO, errno, "cannot make the network and IPC namespaces");
    if (own_network && raise_loopback() < 0)
        return FAIL(err, IO, errno, "cannot bring up the private loopback");
    return 0;
}

static void reset_signals(void)
{
    /* posix_spawn() leaves the C library's own two signals ignored, and sigaction() refuses them.
     */
    static const int ignored[] = { SIGPIPE, 32, 33 };
    const unsigned long default_action[4] = { 0 };
    sigset_t none;

    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        syscall(SYS_rt_sigaction, ignored[i], default_action, NULL, _NSIG / 8);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int confinement_prepare_child(const struct init *init, int *ret_fd, nyxbox_error *err)
{
    reset_signals();
    if (init->tier == TIER_UNCONFINED)
        return 0;
    if (tier_builds_view(init->tier) && make_namespaces(init, err) < 0)
        return -1;
    /* Without the right to shrink it, the bounding set is moot: no_new_privs lets nothing in. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return FAIL(err, IO, errno, "cannot forbid new privileges");
    if (filter_load(&init->confinement->filter, ret_fd) < 0)
        return FAIL(err, IO, errno, "cannot load the seccomp filter");
    return 0;
}

static int drop_privileges(const struct launch *launch, nyxbox_error *err)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    bool switches = launch->uid != geteuid();

    /* Root in a user namespace may be unable to shed its groups; they are then the caller's own. */
    if (geteuid() == 0 && setgroups(launch->device_gid != 0, &launch->device_gid) < 0 &&
        (switches || errno != EPERM))
        return FAIL(err, IO, errno, "cannot drop root's groups");
    if (setresgid(launch->gid, launch->gid, launch->gid) < 0 ||
        setresuid(launch->uid, launch->uid, launch->uid) < 0)
        return FAIL(err, IO, errno, "cannot become user %u", launch->uid);
    if (syscall(SYS_capset, &header, none) < 0)
        return FAIL(err, IO, errno, "cannot drop capabilities");
    return 0;
}

int confinement_enter(const struct init *init, const struct launch *launch, int fd,
                      nyxbox_error *err)
{
    if (init->tier != TIER_UNCONFINED) {
        if (drop_privileges(launch, err) < 0 ||
            (init->confinement->landlock_abi && landlock_enter(fd, err) < 0))
            return -1;
    }
    /* Init has one thread that forks, and it never exits early; a PID namespace needs no help. */
    if (getppid() != 1 && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return FAIL(err, IO, errno, "cannot tie the child to init");
    return 0;
}
