/* Turns the signals that ask a program to stop into a descriptor. */
#include <signal.h>

#include "base/fd.h"
#include "base/platform.h"
#include "cli/cli.h"

static int wake[2] = { -1, -1 };
static volatile sig_atomic_t first_signal;

static void on_signal(int number)
{
    int saved = errno;

    /* The others are blocked meanwhile, and only the first writes, so the pipe never fills. */
    if (!first_signal) {
        first_signal = number;
        fd_write_all(wake[1], "", 1);
    }
    errno = saved;
}

int cancel_signals_catch(void)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, old;

    if (wake[0] >= 0)
        return wake[0];
    if (platform_pipe(wake) < 0)
        return -1;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &old) < 0 ||
            (old.sa_handler != SIG_IGN && sigaction(signals[i], &action, NULL) < 0))
            return -1;
    return wake[0];
}

int cancel_signal(void)
{
    return first_signal;
}
