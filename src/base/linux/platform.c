#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/linux/resolve.h"

const char *platform_strerror(int errnum, char *scratch, size_t capacity)
{
    return strerror_r(errnum, scratch, capacity);
}

int platform_pipe(int fds[2])
{
    return pipe2(fds, O_CLOEXEC);
}

int platform_socketpair(int fds[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds);
}

int platform_random(void *data, size_t size)
{
    return getentropy(data, size);
}

int platform_watch_mounts(void)
{
    return open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
}

static int find_own_object(struct dl_phdr_info *object, size_t size, void *ret_name)
{
    uintptr_t here = (uintptr_t)find_own_object;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            here - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            *(const char **)ret_name = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

char *platform_own_path(void)
{
    const char *name = NULL;

    dl_iterate_phdr(find_own_object, &name);
    return realpath(name && *name ? name : "/proc/self/exe", NULL);
}

int open_resolving(int dir_fd, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = resolve | RESOLVE_NO_MAGICLINKS,
    };
    int fd = -1;

    /* A rename or mount anywhere on the host makes a bounded ".." ask for another try. */
    for (int tries = 0; tries < 64; tries++) {
        fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
        if (fd >= 0 || (errno != EAGAIN && errno != EINTR))
            break;
    }
    return fd < 0 && errno == ENOSYS ? open_by_steps(dir_fd, path, flags, mode, resolve) : fd;
}

int open_beneath(int dir_fd, const char *path, int flags, mode_t mode)
{
    return open_resolving(dir_fd, path, flags, mode, RESOLVE_BENEATH);
}

int open_no_links(int dir_fd, const char *path, int flags, mode_t mode)
{
    return open_resolving(dir_fd, path, flags, mode, RESOLVE_NO_SYMLINKS);
}
