#include "shim/init/child.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "shim/init/confinement.h"

static const struct field launch_fields[] = {
    FIELD(STRINGS, struct launch, argv),
    FIELD(STRINGS, struct launch, env),
    FIELD(TEXT, struct launch, cwd),
    FIELD(NUMBER, struct launch, uid),
    FIELD(NUMBER, struct launch, gid),
    FIELD(NUMBER, struct launch, device_gid),
    FIELD(NUMBER, struct launch, cgroup_count),
    FIELD(NUMBER, struct launch, max_processes),
    FIELD(BOOL, struct launch, on_terminal),
    FIELD(BUFFER, struct launch, confinement),
};
const struct schema launch_schema = SCHEMA(struct launch, launch_fields);

static int take_streams(const struct launch *launch, const int *fds, nyxbox_error *err)
{
    for (int i = 0; i < 3; i++) {
        /* Opening /dev/stdout checks the pipe's owner. Where that cannot change, only that fails.
         */
        if (launch->uid != geteuid() && fchown(fds[i], launch->uid, launch->gid) < 0)
            errno = 0;
        if (dup2(fds[i], i) < 0)
            return FAIL(err, IO, errno, "cannot connect the child's streams");
    }
    if (launch->on_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return FAIL(err, IO, errno, "cannot give the child its terminal");
    return 0;
}

static int take_limits(const struct launch *launch, const int *cgroups, nyxbox_error *err)
{
    struct rlimit processes;

    for (size_t i = 0; i < launch->cgroup_count; i++)
        if (fd_write_all(cgroups[i], "0", 1) < 0)
            return FAIL(err, CONFIG, errno, "cannot move the child into its cgroup");
    if (!launch->max_processes)
        return 0;
    if (getrlimit(RLIMIT_NPROC, &processes) == 0) {
        processes.rlim_cur = processes.rlim_max =
            SMALLER(processes.rlim_cur, launch->max_processes);
        if (setrlimit(RLIMIT_NPROC, &processes) == 0)
            return 0;
    }
    return FAIL(err, IO, errno, "cannot limit the child's processes");
}

/* Returns only on failure, with the error that best explains it. */
static int execute_on_path(const struct launch *launch, const char *search)
{
    const char *name = launch->argv.items[0];
    char path[PATH_MAX];
    int worst = ENOENT;

    for (bool more = *name != '\0'; more; search++) {
        int length = (int)strcspn(search, ":");
        struct stat st;

        if (snprintf(path, sizeof path, "%.*s%s%s", length, search, length ? "/" : "", name) <
            (int)sizeof path) {
            int failure = (execve(path, launch->argv.items, launch->env.items), errno);

            if (failure == EACCES && stat(path, &st) == 0 && S_ISREG(st.st_mode))
                worst = EACCES;
            else if (failure != EACCES && failure != ENOENT && failure != ENOTDIR &&
                     failure != ELOOP && failure != ENAMETOOLONG)
                return failure;
        }
        search += length;
        more = *search == ':';
    }
    return worst;
}

static int execute(const struct launch *launch, nyxbox_error *err)
{
    const char *name = launch->argv.items[0], *search = environment_get(&launch->env, "PATH");
    int failure;

    if (strchr(name, '/'))
        failure = (execve(name, launch->argv.items, launch->env.items), errno);
    else
        failure = execute_on_path(launch, search ? search : "");
    if (failure != ENOENT)
        return FAIL(err, SPAWN, failure, "cannot execute '%s'", name);
    if (!strchr(name, '/'))
        error_set(err, NYXBOX_ERROR_SPAWN, 0, "command '%s' not found on the child's PATH (%s)",
                  name, search ? search : "");
    else if (access(name, F_OK) == 0)
        error_set(err, NYXBOX_ERROR_SPAWN, 0,
                  "the interpreter of '%s' was not found in the sandbox", name);
    else
        error_set(err, NYXBOX_ERROR_SPAWN, 0,
                  "command '%s' not found in the sandbox; if it lies outside the workspace, grant "
                  "it with --allow-read",
                  name);
    err->errnum = ENOENT;
    return -1;
}

static int become_program(const struct init *init, int channel, nyxbox_error *err)
{
    struct message order = { 0 };
    struct launch launch = { 0 };
    size_t own_fd;
    int ready_fd = -1;

    if (setsid() < 0)
        return FAIL(err, IO, errno, "cannot start a session");
    if (confinement_prepare_child(init, &ready_fd, err) < 0)
        return -1;
    if (channel_send(channel, MESSAGE_READY, NULL, NULL, &ready_fd, ready_fd >= 0) < 0 ||
        channel_receive(channel, SIZE_MAX, &order) < 0 ||
        message_decode(&order, &launch_schema, &launch) < 0)
        return FAIL(err, IO, errno, "the child cannot get its orders");
    own_fd = 3 + launch.cgroup_count;
    if (take_streams(&launch, order.fds, err) < 0 || take_limits(&launch, order.fds + 3, err) < 0 ||
        confinement_enter(init, &launch, order.fd_count > own_fd ? order.fds[own_fd] : -1, err) < 0)
        return -1;
    if (chdir(launch.cwd) < 0)
        return FAIL(err, CONFIG, errno, "cannot enter the working folder '%s'", launch.cwd);
    if (launch.argv.count == 0)
        _exit(0);
    return execute(&launch, err);
}

int child_fork(struct init *init, nyxbox_error *err)
{
    int ends[2];

    if (platform_socketpair(ends) < 0)
        return FAIL(err, IO, errno, "cannot make a channel to the child");
    init->child_channel = ends[0];
    init->child = fork();
    if (init->child == 0) {
        nyxbox_error error = { 0 };
        const struct buffer body = { (char *)&error, sizeof error, 0 };

        close(init->channel);
        close(ends[0]);
        become_program(init, ends[1], &error);
        /* This allocates nothing, so a failure is never mistaken for the program's exit. */
        channel_send_bytes(ends[1], MESSAGE_FAILED, &body, NULL, 0);
        _exit(125);
    }
    fd_drop(&ends[1]);
    return init->child < 0 ? FAIL(err, IO, errno, "cannot start the child") : 0;
}

int child_receive(const struct init *init, struct message *message, nyxbox_error *err)
{
    if (channel_receive(init->child_channel, sizeof *err, message) < 0)
        return errno == EPIPE ? 0 : FAIL(err, IO, errno, "cannot hear from the child");
    if (message->type != MESSAGE_FAILED)
        return 1;
    memcpy(err, message->body.data, SMALLER(message->body.size, sizeof *err));
    return -1;
}
