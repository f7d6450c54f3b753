#include "shim/host.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/fd.h"

int host_close_from(int first)
{
    AUTO_CLOSEDIR DIR *open_fds = NULL;
    const struct dirent *entry;

    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return 0;
    /* An older container runtime's filter does not know that call. */
    if (!(open_fds = dir_open(AT_FDCWD, "/proc/self/fd")))
        return -1;
    while ((entry = dir_next(open_fds))) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd >= first && fd != dirfd(open_fds))
            close(fd);
    }
    return errno ? -1 : 0;
}

int host_watch_process(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int host_watch_signals(const sigset_t *signals)
{
    return signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void host_drain_signals(int fd)
{
    struct signalfd_siginfo pending[4];

    while (read(fd, pending, sizeof pending) == sizeof pending)
        continue;
}

uint64_t host_cpu_us(pid_t pid)
{
    struct timespec used = { 0 };
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

uint64_t host_peak_bytes(const struct rusage *used)
{
    return (uint64_t)used->ru_maxrss * 1024;
}
