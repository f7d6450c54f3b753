/* Turns the signals that ask a program to stop into a descriptor. */
#include <signal.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/platform.h"
#include "cli/cli.h"

static int wake[2] = { -1, -1 };
static volatile sig_atomic_t first_signal, was_typed;

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;

    (void)context;
    /* The others are blocked meanwhile, and only the first writes, so the pipe never fills. */
    if (!first_signal) {
        first_signal = number;
        was_typed = number == SIGINT && info->si_code != SI_USER && info->si_pid == 0;
        fd_write_all(wake[1], "", 1);
    }
    errno = saved;
}

int cancel_signals_catch(void)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO },
                     old;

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

int cancel_on_broken_pipe(void)
{
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO };

    sigfillset(&action.sa_mask);
    return sigaction(SIGPIPE, &action, NULL);
}

void cancel_without_signal(void)
{
    if (!fd_is_readable(wake[0]))
        fd_write_all(wake[1], "", 1);
}

int cancel_signal(void)
{
    return first_signal;
}

int end_as_interrupted(int status)
{
    if (was_typed && status == 128 + SIGINT) {
        fflush(NULL);
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    return status;
}
