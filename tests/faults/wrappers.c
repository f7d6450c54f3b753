/* The functions that the linker's --wrap sends here. parts/faults.cmake reads the names from the
 * lines that begin with WRAP. Calls that only undo something (close, unlink, kill, wait) are left
 * alone, since nothing can be asked of a program whose clean-up itself is refused. */
#include <errno.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "faults.h"

/* Each of these takes at most seven integers or pointers, so one signature passes them all on. */
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g
#define ARGUMENTS a, b, c, d, e, f, g

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPER(name, kind, failure)                                                \
    long __real_##name(PARAMETERS);                                                 \
    long __wrap_##name(PARAMETERS);                                                 \
    long __wrap_##name(PARAMETERS)                                                  \
    {                                                                               \
        return fault_strikes(kind, #name, -1) ? failure : __real_##name(ARGUMENTS); \
    }
#define WRAP_CALL(name) WRAPPER(name, FAULT_CALL, -1)
#define WRAP_CALL_RETURNING_ERRNO(name) WRAPPER(name, FAULT_CALL, errno)
#define WRAP_ALLOCATION(name) WRAPPER(name, FAULT_ALLOCATION, 0)
#define WRAP_BY_HAND(name)          \
    long __real_##name(PARAMETERS); \
    long __wrap_##name(PARAMETERS);

WRAP_ALLOCATION(malloc)
WRAP_ALLOCATION(calloc)
WRAP_ALLOCATION(realloc)
WRAP_ALLOCATION(strdup)
WRAP_ALLOCATION(strndup)
WRAP_ALLOCATION(realpath)
WRAP_ALLOCATION(getcwd)
WRAP_ALLOCATION(fdopendir)
WRAP_CALL(chdir)
WRAP_CALL(dup2)
WRAP_CALL(dup3)
WRAP_CALL(epoll_create1)
WRAP_CALL(epoll_ctl)
WRAP_CALL(fchdir)
WRAP_CALL(fchmod)
WRAP_CALL(fchown)
WRAP_CALL(fchownat)
WRAP_CALL(fcntl64)
WRAP_CALL(flock)
WRAP_CALL(fork)
WRAP_CALL(fsetxattr)
WRAP_CALL(fstat64)
WRAP_CALL(mkdir)
WRAP_CALL(mkdirat)
WRAP_CALL(mknod)
WRAP_CALL(mknodat)
WRAP_CALL(mount)
WRAP_CALL(open64)
WRAP_CALL(openat64)
WRAP_CALL(pipe2)
WRAP_CALL(prctl)
WRAP_CALL(setgroups)
WRAP_CALL(setns)
WRAP_CALL(setresgid)
WRAP_CALL(setresuid)
WRAP_CALL(setrlimit64)
WRAP_CALL(setsid)
WRAP_CALL(signalfd)
WRAP_CALL(socket)
WRAP_CALL(socketpair)
WRAP_CALL(symlink)
WRAP_CALL(symlinkat)
WRAP_CALL(umount2)
WRAP_CALL(unshare)
WRAP_CALL_RETURNING_ERRNO(posix_spawn)
WRAP_CALL_RETURNING_ERRNO(pthread_create)
WRAP_BY_HAND(ioctl)
WRAP_BY_HAND(syscall)

/* The answer to a watched call is no part of a set-up, and fails only if nobody waits for it. */
long __wrap_ioctl(PARAMETERS)
{
    if ((uint32_t)b != SECCOMP_IOCTL_NOTIF_SEND && fault_strikes(FAULT_CALL, "ioctl", -1))
        return -1;
    return __real_ioctl(ARGUMENTS);
}

/* Whether a kernel of that ABI would know every right and scope in a ruleset's attributes. */
static bool abi_knows(long abi, const uint64_t *handled, size_t size)
{
    int file_rights = 13 + (abi >= 2) + (abi >= 3) + (abi >= 5) + (abi >= 9);

    return handled[0] >> file_rights == 0 && (abi >= 4 || size < 16 || handled[1] == 0) &&
           (abi >= 6 || size < 24 || handled[2] == 0);
}

static long create_ruleset_as_older_kernel(long attributes, long size, int flags)
{
    long cap = fault_landlock_cap(), result;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer until the wrapper took it */
    if (cap == 0 || (attributes && !abi_knows(cap, (const uint64_t *)attributes, (size_t)size))) {
        errno = cap == 0 ? ENOSYS : EINVAL;
        return -1;
    }
    result = __real_syscall(SYS_landlock_create_ruleset, attributes, size, flags, 0, 0, 0);
    return !attributes && result > cap ? cap : result;
}

long __wrap_syscall(PARAMETERS)
{
    if (fault_strikes(FAULT_CALL, "syscall", a))
        return -1;
    if (a == SYS_landlock_create_ruleset)
        return create_ruleset_as_older_kernel(b, c, (int)d);
    return __real_syscall(ARGUMENTS);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
