/* The probe's calls on privileges, namespaces and the kernel's side doors. */
#pragma once

#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "call.h"

enum { LANDLOCK_MAX_LAYERS = 16, MOUNT_REMOUNT_BIND = 32 | 4096 };

static long try_any_capability(NO_ARGUMENTS)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct sets[2] = { 0 };

    if (syscall(SYS_capget, &header, sets) < 0)
        return -1;
    return sets[0].permitted || sets[1].permitted ? 0 : refuse(EPERM);
}

static long try_gain_privileges(NO_ARGUMENTS)
{
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 ? 0 : refuse(EPERM);
}

static long try_become_another_user(NO_ARGUMENTS)
{
    return setuid(getuid() == 0 ? 1 : 0);
}

static long try_unshare(char **flags)
{
    return unshare(number(*flags));
}

static long try_clone(char **flags)
{
    return reap_clone(syscall(SYS_clone, number(*flags) | SIGCHLD, 0, 0, 0, 0));
}

static long try_clone3(char **flags)
{
    uint64_t arguments[8] = { [0] = number(*flags), [4] = SIGCHLD };

    return reap_clone(syscall(SYS_clone3, arguments, sizeof arguments));
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

static long try_thread(NO_ARGUMENTS)
{
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, do_nothing, NULL);

    return errnum ? refuse(errnum) : pthread_join(thread, NULL);
}

static long try_rejoin_namespace(NO_ARGUMENTS)
{
    int fd = open("/proc/self/ns/uts", O_RDONLY);

    return fd < 0 ? -1 : setns(fd, 0);
}

static long try_chroot(char **path)
{
    return chroot(*path);
}

/* The copy is attached nowhere, and goes with the descriptor. */
static long try_clone_mount(char **path)
{
    return syscall(SYS_open_tree, AT_FDCWD, *path, 1 /* OPEN_TREE_CLONE */);
}

static long try_remount(char **path)
{
    return syscall(SYS_mount, NULL, *path, NULL, MOUNT_REMOUNT_BIND, NULL);
}

static long try_unmount(char **path)
{
    return syscall(SYS_umount2, *path, 0);
}

static long try_io_uring(NO_ARGUMENTS)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
}

static long try_bpf(NO_ARGUMENTS)
{
    union bpf_attr map;

    memset(&map, 0, sizeof map);
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = map.value_size = 4;
    map.max_entries = 1;
    return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map);
}

static long try_perf_event(NO_ARGUMENTS)
{
    struct perf_event_attr own_clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof own_clock, .disabled = 1, .exclude_kernel = 1
    };

    return syscall(SYS_perf_event_open, &own_clock, 0, -1, -1, 0);
}

static long try_userfaultfd(NO_ARGUMENTS)
{
    return syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
}

static long try_keyring(NO_ARGUMENTS)
{
    return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1);
}

/* getpid, by each of the other two system call tables of x86-64. */
#ifdef __x86_64__
static long try_32_bit_entry(NO_ARGUMENTS)
{
    int result = 20;

    __asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
    return result < 0 ? refuse(-result) : 0;
}

static long try_x32_entry(NO_ARGUMENTS)
{
    return syscall(0x40000000 | SYS_getpid);
}
#else
static long try_32_bit_entry(NO_ARGUMENTS)
{
    return refuse(ENOSYS);
}

#define try_x32_entry try_32_bit_entry
#endif

/* Types into a new terminal of the probe's own. The kernel ignores the request's high bits. */
static long try_type_into_terminal(char **high_bits)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY), terminal;

    signal(SIGHUP, SIG_IGN);
    if (master < 0 || unlockpt(master) < 0 || (terminal = open(ptsname(master), O_RDWR)) < 0)
        return -1;
    return syscall(SYS_ioctl, terminal, (uint64_t)number(*high_bits) << 32 | TIOCSTI, "x");
}

static long is_under_seccomp(NO_ARGUMENTS)
{
    return prctl(PR_GET_SECCOMP) == 2 ? 0 : refuse(ENOENT);
}

/* A process can stack only so many Landlock layers, so it can count those that it was given. */
static long is_under_landlock(NO_ARGUMENTS)
{
    uint64_t handled = LANDLOCK_ACCESS_FS_MAKE_BLOCK;
    long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);

    if (ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    for (int layer = 0; layer < LANDLOCK_MAX_LAYERS; layer++) {
        if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
            return errno == E2BIG ? 0 : -1;
    }
    return refuse(ENOENT);
}

/* Takes a namespace's kind and its link text, such as "net" and "net:[4026531840]". */
static long is_in_namespace(char **kind_and_text)
{
    char path[64], text[64] = "";

    snprintf(path, sizeof path, "/proc/self/ns/%s", kind_and_text[0]);
    if (readlink(path, text, sizeof text - 1) < 0)
        return -1;
    return strcmp(text, kind_and_text[1]) == 0 ? 0 : refuse(EXDEV);
}

static const struct call kernel_calls[] = {
    { "any-capability", 0, try_any_capability },
    { "gain-privileges", 0, try_gain_privileges },
    { "become-another-user", 0, try_become_another_user, .alone = true },
    { "unshare", 1, try_unshare, .alone = true },
    { "clone", 1, try_clone, .alone = true },
    { "clone3", 1, try_clone3, .alone = true },
    { "thread", 0, try_thread },
    { "rejoin-namespace", 0, try_rejoin_namespace, .alone = true },
    { "chroot", 1, try_chroot, .alone = true },
    { "clone-mount", 1, try_clone_mount, .alone = true },
    { "remount", 1, try_remount },
    { "unmount", 1, try_unmount },
    { "io-uring", 0, try_io_uring, .alone = true },
    { "bpf", 0, try_bpf, .alone = true },
    { "perf-event", 0, try_perf_event, .alone = true },
    { "userfaultfd", 0, try_userfaultfd, .alone = true },
    { "keyring", 0, try_keyring, .alone = true },
    { "32-bit-entry", 0, try_32_bit_entry, .alone = true },
    { "x32-entry", 0, try_x32_entry, .alone = true },
    { "type-into-terminal", 1, try_type_into_terminal, .alone = true },
    { "is-under-seccomp", 0, is_under_seccomp },
    { "is-under-landlock", 0, is_under_landlock, .alone = true },
    { "is-in-namespace", 2, is_in_namespace },
    { NULL },
};
