/* nyxbox run: one confined child, in the foreground. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "cli/foreground.h"
#include "cli/report.h"

/* Carries what is typed to the child. The supervisor has no controlling terminal, so if it read
 * ours it would take the shell's input while we are in the background. */
struct keyboard {
    int pipe[2];
    char pending[4096];
    size_t size;
};

static bool is_same_file(int a, int b)
{
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int connect_streams(const struct arguments *arguments, void *state, nyxbox_error *err)
{
    struct keyboard *keyboard = state;
    nyxbox_opts *opts = arguments->opts;
    bool wants_result = flag_value(arguments, "result");

    if (isatty(STDIN_FILENO) &&
        (platform_pipe(keyboard->pipe) < 0 || fd_set_nonblocking(keyboard->pipe[1], true) < 0))
        return FAIL(err, IO, errno, "cannot make a pipe for the child's input");
    nyxbox_opts_set_stream_fd(opts, NYXBOX_STDIN,
                              keyboard->pipe[0] >= 0 ? keyboard->pipe[0] : STDIN_FILENO);
    if (flag_value(arguments, "json"))
        return 0;
    nyxbox_opts_set_stream_fd(opts, NYXBOX_STDOUT, STDOUT_FILENO);
    /* Where both go to one place, only one pipe keeps them in order. A result tells them apart. */
    nyxbox_opts_set_stream_fd(opts, NYXBOX_STDERR,
                              !wants_result && is_same_file(STDOUT_FILENO, STDERR_FILENO)
                                  ? STDOUT_FILENO
                                  : STDERR_FILENO);
    return wants_result ? 0 : nyxbox_opts_set_max_output_bytes(opts, 0);
}

static void carry_keys(struct keyboard *keyboard)
{
    ssize_t got;

    /* At most PIPE_BUF bytes, so they are written whole or not at all. */
    if (keyboard->size > 0) {
        if (write(keyboard->pipe[1], keyboard->pending, keyboard->size) >= 0)
            keyboard->size = 0;
    } else if (!is_in_background()) {
        got = read(STDIN_FILENO, keyboard->pending, sizeof keyboard->pending);
        keyboard->size = got > 0 ? (size_t)got : 0;
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            fd_drop(&keyboard->pipe[1]);
    }
}

/* Returns when the run has ended, or must be ended. */
static void attend(nyxbox_sandbox *sandbox, int cancel_fd, void *state)
{
    enum { FOREGROUND_LOOK_MS = 200 }; /* no signal says that a running job was brought forward */
    struct keyboard *keyboard = state;

    for (;;) {
        bool waits_for_turn = keyboard->pipe[1] >= 0 && is_in_background();
        struct pollfd events[] = {
            { .fd = nyxbox_sandbox_fd(sandbox), .events = POLLIN },
            { .fd = cancel_fd, .events = POLLIN },
            { .fd = keyboard->pipe[1] < 0 || waits_for_turn ? -1
                    : keyboard->size                        ? keyboard->pipe[1]
                                                            : STDIN_FILENO,
              .events = keyboard->size ? POLLOUT : POLLIN },
        };

        if (poll(events, COUNT_OF(events), waits_for_turn ? FOREGROUND_LOOK_MS : -1) < 0 &&
            errno != EINTR)
            return;
        if (events[0].revents || events[1].revents)
            return;
        if (events[2].revents)
            carry_keys(keyboard);
    }
}

static int run(struct arguments *arguments)
{
    /* We keep the pipe's reading end open too, so that writing to it never raises SIGPIPE. */
    struct keyboard keyboard = { .pipe = { -1, -1 } };
    int status =
        foreground_run(arguments, &(struct attendant){ connect_streams, attend, &keyboard });

    fds_drop(keyboard.pipe, 2);
    return status;
}

static const struct flag flags[] = {
    { "json", NULL, "Capture the streams, and print the result" },
    RESULT_FLAG,
    { 0 },
};

const struct command command_run = {
    .name = "run",
    .usage = "[OPTIONS] [--] COMMAND [ARG...]",
    .summary = "Run one confined command",
    .description = "Runs COMMAND so that it can write only its workspace, read only that and the "
                   "system's programs, and reach no network. It exits with the child's code; 128 "
                   "plus a signal; 124 for a timeout; 125 for its own failure; 126 for a command "
                   "that cannot be executed; 127 for one not found.",
    .flags = flags,
    .takes_run_options = true,
    .ends_at_operand = true,
    .run = run,
};
