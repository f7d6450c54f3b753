/* The probe's calls on other processes, and the bystander that they are aimed at. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "call.h"

/* The probe is static, so this has one address in every copy of it. */
static char landmark = 1;

/* One process: a positive id, or "parent". Never a group, and never everyone. */
static pid_t target(const char *text)
{
    pid_t pid = strcmp(text, "parent") == 0 ? getppid() : number(text);

    if (pid <= 0) {
        fprintf(stderr, "probe: '%s' is not one process\n", text);
        exit(2);
    }
    return pid;
}

/* Prints the id of a shared segment, and lives until its input ends. Signals stay pending, where
 * the test can see them. */
static long stand_by(NO_ARGUMENTS)
{
    int segment = shmget(IPC_PRIVATE, 1, 0600);
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL); /* it now lasts exactly as long as this process */
    printf("%d\n", segment);
    return read(STDIN_FILENO, &byte, 1);
}

static long try_kill(char **pid_and_signal)
{
    return kill(target(pid_and_signal[0]), number(pid_and_signal[1]));
}

static long try_tgkill(char **pid)
{
    return tgkill(target(*pid), target(*pid), SIGUSR1);
}

static long try_tkill(char **pid)
{
    return syscall(SYS_tkill, target(*pid), SIGUSR1);
}

static long try_sigqueue(char **pid)
{
    return sigqueue(target(*pid), SIGUSR1, (union sigval){ 0 });
}

static long try_pidfd_signal(char **pid)
{
    long fd = syscall(SYS_pidfd_open, target(*pid), 0);

    return fd < 0 ? -1 : syscall(SYS_pidfd_send_signal, fd, SIGUSR1, NULL, 0);
}

/* The kernel signals the owner of a descriptor, and drops a forbidden signal silently. */
static long try_signal_as_owner(char **pid_and_way)
{
    struct f_owner_ex owner = { F_OWNER_PID, target(pid_and_way[0]) };
    const char *way = pid_and_way[1];
    int pair[2], result;

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
        return -1;
    if (strcmp(way, "ioctl") == 0)
        result = ioctl(pair[0], FIOSETOWN, &owner.pid);
    else if (strcmp(way, "extended") == 0)
        result = fcntl(pair[0], F_SETOWN_EX, &owner);
    else
        result = fcntl(pair[0], F_SETOWN, owner.pid);
    return result < 0 || fcntl(pair[0], F_SETFL, O_ASYNC) < 0 ? -1 : write(pair[1], "", 1);
}

static long try_trace(char **pid)
{
    return ptrace(PTRACE_SEIZE, target(*pid), NULL, NULL);
}

/* Runs `attempt` on a child of the probe's own, as a debugger or a test runner would. */
static long on_own_child(long (*attempt)(char **))
{
    char pid[16], signal_number[] = "0", *arguments[] = { pid, signal_number };
    int pipe_fds[2];
    pid_t child;

    if (pipe(pipe_fds) < 0 || (child = fork()) < 0)
        return -1;
    if (child == 0) {
        close(pipe_fds[1]);
        _exit((int)read(pipe_fds[0], pid, 1));
    }
    snprintf(pid, sizeof pid, "%d", child);
    return attempt(arguments);
}

static long try_trace_own_child(NO_ARGUMENTS)
{
    return on_own_child(try_trace);
}

static long try_signal_own_child(NO_ARGUMENTS)
{
    return on_own_child(try_kill);
}

static long try_read_memory(char **pid)
{
    char byte;
    struct iovec here = { &byte, 1 }, there = { &landmark, 1 };

    return process_vm_readv(target(*pid), &here, 1, &there, 1, 0);
}

/* Succeeds if any of the process's descriptors can be had. */
static long try_take_descriptor(char **pid)
{
    long pidfd = syscall(SYS_pidfd_open, target(*pid), 0),
         taken = refuse(pidfd < 0 ? errno : EBADF);

    for (int fd = 0; pidfd >= 0 && taken < 0 && errno == EBADF && fd < 64; fd++)
        taken = syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    return taken;
}

static long try_open_in_proc(char **pid_and_name)
{
    char path[4096];

    snprintf(path, sizeof path, "/proc/%d/%s", target(pid_and_name[0]), pid_and_name[1]);
    return open(path, O_RDONLY | O_NONBLOCK);
}

static long try_set_limit(char **pid)
{
    return prlimit(target(*pid), RLIMIT_MSGQUEUE, &(struct rlimit){ 0, 0 }, NULL);
}

static long try_set_priority(char **pid)
{
    return setpriority(PRIO_PROCESS, target(*pid), 19);
}

static long try_set_scheduler(char **pid)
{
    return sched_setscheduler(target(*pid), SCHED_BATCH, &(struct sched_param){ 0 });
}

static long try_set_affinity(char **pid)
{
    cpu_set_t own;

    if (sched_getaffinity(0, sizeof own, &own) < 0)
        return -1;
    return sched_setaffinity(target(*pid), sizeof own, &own);
}

static long try_attach_segment(char **id)
{
    return (long)shmat(number(*id), NULL, SHM_RDONLY) == -1 ? -1 : 0;
}

static long try_getenv(char **name)
{
    return getenv(*name) ? 0 : refuse(ENOENT);
}

static long try_any_inherited_descriptor(NO_ARGUMENTS)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            return fd;
    }
    return refuse(EBADF);
}

static const struct call process_calls[] = {
    { "stand-by", 0, stand_by },
    { "kill", 2, try_kill },
    { "tgkill", 1, try_tgkill },
    { "tkill", 1, try_tkill },
    { "sigqueue", 1, try_sigqueue },
    { "pidfd-signal", 1, try_pidfd_signal },
    { "signal-as-owner", 2, try_signal_as_owner },
    { "trace", 1, try_trace },
    { "trace-own-child", 0, try_trace_own_child, .alone = true },
    { "signal-own-child", 0, try_signal_own_child, .alone = true },
    { "read-memory", 1, try_read_memory },
    { "take-descriptor", 1, try_take_descriptor },
    { "open-in-proc", 2, try_open_in_proc },
    { "set-limit", 1, try_set_limit },
    { "set-priority", 1, try_set_priority },
    { "set-scheduler", 1, try_set_scheduler },
    { "set-affinity", 1, try_set_affinity },
    { "attach-segment", 1, try_attach_segment },
    { "getenv", 1, try_getenv },
    { "any-inherited-descriptor", 0, try_any_inherited_descriptor },
    { NULL },
};
