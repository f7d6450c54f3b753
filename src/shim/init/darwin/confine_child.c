/* The child's side of the confinement on macOS. */
#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "shim/darwin/sandbox.h"
#include "shim/init/confinement.h"
#include "shim/init/darwin/orders.h"
#include "shim/seatbelt/self_check.h"

int confinement_prepare_child(const struct init *init, int *ret_fd, nyxbox_error *err)
{
    sigset_t none;

    (void)init, (void)err;
    *ret_fd = -1;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static int drop_privileges(const struct launch *launch, nyxbox_error *err)
{
    gid_t group = launch->gid;

    if (geteuid() == 0 && setgroups(1, &group) < 0)
        return FAIL(err, IO, errno, "cannot drop root's groups");
    if (setgid(launch->gid) < 0 || setuid(launch->uid) < 0)
        return FAIL(err, IO, errno, "cannot become user %u", launch->uid);
    return 0;
}

static int apply_profile(const struct profile *profile, nyxbox_error *err)
{
    char *message = NULL;

    if (sandbox_init_with_parameters(profile->text, 0,
                                     (const char *const *)profile->parameters.items, &message) == 0)
        return 0;
    error_set(err, NYXBOX_ERROR_BACKEND_UNAVAILABLE, 0, "Seatbelt refused the profile: %s",
              message ? message : "it gave no reason");
    sandbox_free_error(message);
    return -1;
}

/* Beyond the self-check: the two things on which the end of the tree depends. */
static int check_supervision(nyxbox_error *err)
{
    if (!process_bears_mark(getpid()))
        return FAIL(err, BACKEND_UNAVAILABLE, 0, "Seatbelt does not tell this sandbox from others");
    /* Init has that signal blocked, and would ignore it. */
    if (kill(getppid(), SIGURG) == 0)
        return FAIL(err, BACKEND_UNAVAILABLE, 0, "Seatbelt did not deny a signal to init");
    return 0;
}

static int enter_sandbox(const struct orders *orders, nyxbox_error *err)
{
    CLEANUP(self_check_free) struct self_check check = { .listener = -1 };

    if (self_check_begin(&check, orders->run_dir, &orders->network, err) < 0 ||
        apply_profile(&orders->profile, err) < 0 || self_check_judge(&check, err) < 0)
        return -1;
    return check_supervision(err);
}

int confinement_enter(const struct init *init, const struct launch *launch, int fd,
                      nyxbox_error *err)
{
    struct orders orders = { 0 };
    int r;

    (void)fd;
    if (init->tier == TIER_UNCONFINED)
        return 0;
    if (record_decode(&orders_schema, launch->confinement.data, launch->confinement.size, &orders) <
        0)
        return FAIL(err, IO, errno, "the child cannot read its profile");
    r = drop_privileges(launch, err) < 0 ? -1 : enter_sandbox(&orders, err);
    record_free(&orders_schema, &orders);
    return r;
}
