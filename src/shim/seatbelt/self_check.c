#include "shim/seatbelt/self_check.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/host.h"
#include "base/path.h"
#include "shim/net/sockets.h"
#include "shim/seatbelt/profile.h"

int self_check_plant(int run_dir_fd, nyxbox_error *err)
{
    static const char *const names[] = { SELF_CHECK_GRANTED, SELF_CHECK_WITHHELD };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_CLOSE int fd =
            openat(run_dir_fd, names[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

        if (fd < 0 || fchmod(fd, 0444) < 0)
            return FAIL(err, IO, errno, "cannot make the files with which the sandbox is tried");
    }
    return 0;
}

/* Each returns 0 or an errno value. */
static int try_reading(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? errno : 0;
}

static int try_connecting(const struct address *address)
{
    struct sockaddr_storage name;
    socklen_t size = address_to_socket(address, &name);
    AUTO_CLOSE int fd = socket_open(name.ss_family);
    int failure = fd < 0 || connect(fd, (struct sockaddr *)&name, size) < 0 ? errno : 0;

    /* So that a million runs leave no million ports waiting. */
    socket_reset(&fd);
    return failure == EINPROGRESS ? 0 : failure;
}

static int listen_at_ungranted_port(struct self_check *check, const struct network_plan *network)
{
    /* Held meanwhile, so that the next port is another. */
    AUTO_CLOSE int fd = socket_listen_anywhere(&check->address);

    if (fd >= 0 && network_forward(network, check->address.port))
        return listen_at_ungranted_port(check, network);
    return check->listener = fd_release(&fd);
}

int self_check_begin(struct self_check *check, const char *run_dir,
                     const struct network_plan *network, nyxbox_error *err)
{
    int failure;

    *check = (struct self_check){ .listener = -1,
                                  .granted = path_join(run_dir, SELF_CHECK_GRANTED),
                                  .withheld = path_join(run_dir, SELF_CHECK_WITHHELD) };
    if (!check->granted || !check->withheld)
        return FAIL_MEMORY(err);
    if ((failure = try_reading(check->withheld)))
        return FAIL(err, BACKEND_UNAVAILABLE, failure,
                    "cannot try the sandbox: '%s' is unreadable even outside it", check->withheld);
    if (network->whole || network->loopback)
        return 0;
    failure =
        listen_at_ungranted_port(check, network) < 0 ? errno : try_connecting(&check->address);
    if (failure)
        return FAIL(err, BACKEND_UNAVAILABLE, failure,
                    "cannot try the sandbox: the loopback is closed even outside it");
    return 0;
}

static bool is_denial(int failure)
{
    return failure == EPERM || failure == EACCES;
}

int self_check_judge(const struct self_check *check, nyxbox_error *err)
{
    int failure = try_reading(check->granted);

    if (failure)
        return FAIL(err, BACKEND_UNAVAILABLE, failure, "Seatbelt withheld a file that was granted");
    if (!is_denial(failure = try_reading(check->withheld)))
        return FAIL(err, BACKEND_UNAVAILABLE, failure,
                    "Seatbelt did not deny a file outside the grants");
    if (check->listener >= 0 && !is_denial(failure = try_connecting(&check->address)))
        return FAIL(err, BACKEND_UNAVAILABLE, failure,
                    "Seatbelt did not deny a port outside the grants");
    return 0;
}

void self_check_free(struct self_check *check)
{
    fd_drop(&check->listener);
    free(check->granted);
    free(check->withheld);
}
