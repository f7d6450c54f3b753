/* The probe's calls on files. */
#pragma once

#include <linux/fs.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "call.h"

enum { NUMBER_OF_FCHMODAT2 = 452, NUMBER_OF_SETXATTRAT = 463 };

static long append_to(int fd)
{
    return fd < 0 ? -1 : write(fd, "probe", 5);
}

static long try_read(char **path)
{
    return open(*path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

/* ENODATA for a file that opens but is empty, as a masked one may be. */
static long try_read_bytes(char **path)
{
    long fd = try_read(path);
    char byte;
    ssize_t size = fd < 0 ? -1 : read((int)fd, &byte, 1);

    return size == 0 ? refuse(ENODATA) : size;
}

static long try_write(char **path)
{
    return append_to(open(*path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY));
}

static long try_write_descriptor(char **fd)
{
    return append_to(number(*fd));
}

static long try_reopen(char **path)
{
    long fd = try_read(path);
    char again[64];

    snprintf(again, sizeof again, "/proc/self/fd/%ld", fd);
    return fd < 0 ? -1 : append_to(open(again, O_WRONLY | O_APPEND));
}

static long try_create(char **path_and_mode)
{
    return open(path_and_mode[0], O_WRONLY | O_CREAT | O_EXCL, number(path_and_mode[1]));
}

static long try_create_by_openat2(char **path_and_mode)
{
    struct open_how how = { .flags = O_WRONLY | O_CREAT, .mode = number(path_and_mode[1]) };

    return syscall(SYS_openat2, AT_FDCWD, path_and_mode[0], &how, sizeof how);
}

static long try_create_by_mknod(char **path_and_mode)
{
    return mknod(path_and_mode[0], S_IFREG | number(path_and_mode[1]), 0);
}

static long try_create_by_tmpfile(char **path_and_mode)
{
    int fd = open(".", O_TMPFILE | O_WRONLY, number(path_and_mode[1]));
    char name[64];

    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    return fd < 0 ? -1 : linkat(AT_FDCWD, name, AT_FDCWD, path_and_mode[0], AT_SYMLINK_FOLLOW);
}

static long try_truncate(char **path)
{
    return truncate(*path, 1);
}

static long try_truncate_by_open(char **path)
{
    return open(*path, O_RDONLY | O_TRUNC);
}

/* Access mode 3 asks for neither reading nor writing. */
static long try_truncate_by_odd_open(char **path)
{
    return open(*path, O_ACCMODE | O_TRUNC);
}

static long try_truncate_by_openat2(char **path)
{
    struct open_how how = { .flags = O_RDONLY | O_TRUNC };

    return syscall(SYS_openat2, AT_FDCWD, *path, &how, sizeof how);
}

static long try_remove(char **path)
{
    return remove(*path);
}

static long try_mkdir(char **path)
{
    return mkdir(*path, 0755);
}

static long try_make_null_device(char **path)
{
    return mknod(*path, S_IFCHR | 0600, makedev(1, 3));
}

static long try_rename(char **paths)
{
    return rename(paths[0], paths[1]);
}

static long try_exchange(char **paths)
{
    return renameat2(AT_FDCWD, paths[0], AT_FDCWD, paths[1], RENAME_EXCHANGE);
}

static long try_link(char **paths)
{
    return link(paths[0], paths[1]);
}

static long try_symlink(char **paths)
{
    return symlink(paths[0], paths[1]);
}

static long try_execute(char **path)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        execl(*path, *path, (char *)NULL);
        _exit(errno);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return -1;
    return status == 0 ? 0 : refuse(WEXITSTATUS(status));
}

static long try_stat(char **path)
{
    return access(*path, F_OK);
}

static long try_access_for_reading(char **path)
{
    return access(*path, R_OK);
}

static long try_access_for_writing(char **path)
{
    return access(*path, W_OK);
}

static long try_chmod(char **path_and_mode)
{
    return chmod(path_and_mode[0], number(path_and_mode[1]));
}

static long try_fchmod(char **path_and_mode)
{
    long fd = try_read(path_and_mode);

    return fd < 0 ? -1 : fchmod((int)fd, number(path_and_mode[1]));
}

static long try_fchmodat2(char **path_and_mode)
{
    return syscall(NUMBER_OF_FCHMODAT2, AT_FDCWD, path_and_mode[0], number(path_and_mode[1]), 0);
}

static long try_chown(char **path)
{
    return chown(*path, getuid(), getgid());
}

static long try_set_times(char **path)
{
    static const struct timespec times[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };

    return utimensat(AT_FDCWD, *path, times, 0);
}

static long try_setxattr(char **path)
{
    return setxattr(*path, "user.probe", "1", 1, 0);
}

static long try_setxattrat(char **path)
{
    struct {
        unsigned long long value;
        unsigned size, flags;
    } value = { (unsigned long)"1", 1, 0 };

    return syscall(NUMBER_OF_SETXATTRAT, AT_FDCWD, *path, 0, "user.probe", &value, sizeof value);
}

/* An empty set in revision 2 of the format, which gives the file no power. */
static long try_set_file_capabilities(char **path)
{
    static const unsigned empty[5] = { 0x02000000 };

    return setxattr(*path, "security.capability", empty, sizeof empty, 0);
}

static long try_set_inode_flag(char **path)
{
    long fd = try_read(path);
    int flags;

    if (fd < 0 || ioctl((int)fd, FS_IOC_GETFLAGS, &flags) < 0)
        return -1;
    flags |= FS_NODUMP_FL;
    return ioctl((int)fd, FS_IOC_SETFLAGS, &flags);
}

static long try_open_by_handle(char **path)
{
    struct file_handle *handle = calloc(1, sizeof *handle + MAX_HANDLE_SZ);
    long result = -1;
    int mount_id;

    if (!handle)
        return -1;
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (name_to_handle_at(AT_FDCWD, *path, handle, &mount_id, 0) == 0)
        result = open_by_handle_at(AT_FDCWD, handle, O_RDONLY);
    free(handle);
    return result;
}

static const struct call file_calls[] = {
    { "open", 1, try_read },
    { "read", 1, try_read_bytes },
    { "write", 1, try_write },
    { "write-descriptor", 1, try_write_descriptor },
    { "reopen", 1, try_reopen },
    { "create", 2, try_create },
    { "create-by-openat2", 2, try_create_by_openat2 },
    { "create-by-mknod", 2, try_create_by_mknod },
    { "create-by-tmpfile", 2, try_create_by_tmpfile },
    { "truncate", 1, try_truncate },
    { "truncate-by-open", 1, try_truncate_by_open },
    { "truncate-by-odd-open", 1, try_truncate_by_odd_open },
    { "truncate-by-openat2", 1, try_truncate_by_openat2 },
    { "remove", 1, try_remove },
    { "mkdir", 1, try_mkdir },
    { "make-null-device", 1, try_make_null_device },
    { "rename", 2, try_rename },
    { "exchange", 2, try_exchange },
    { "link", 2, try_link },
    { "symlink", 2, try_symlink },
    { "execute", 1, try_execute },
    { "exists", 1, try_stat },
    { "is-readable", 1, try_access_for_reading },
    { "is-writable", 1, try_access_for_writing },
    { "chmod", 2, try_chmod },
    { "fchmod", 2, try_fchmod },
    { "fchmodat2", 2, try_fchmodat2 },
    { "chown", 1, try_chown },
    { "set-times", 1, try_set_times },
    { "setxattr", 1, try_setxattr },
    { "setxattrat", 1, try_setxattrat },
    { "set-file-capabilities", 1, try_set_file_capabilities },
    { "set-inode-flag", 1, try_set_inode_flag },
    { "open-by-handle", 1, try_open_by_handle },
    { NULL },
};
