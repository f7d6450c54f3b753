#include "cli/report.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/denials.h"

int result_file_open(const struct arguments *arguments, int *ret_fd, nyxbox_error *err)
{
    const char *path = flag_value(arguments, "result");

    *ret_fd = path ? open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666) : -1;
    return path && *ret_fd < 0 ? FAIL(err, CONFIG, errno, "cannot write the result to '%s'", path)
                               : 0;
}

/* In the workspace, the child could have put a forgery under the name. */
static int check_not_replaced(const char *path, int fd)
{
    struct stat held, named;

    if (fstat(fd, &held) < 0 || !S_ISREG(held.st_mode) ||
        (stat(path, &named) == 0 && named.st_dev == held.st_dev && named.st_ino == held.st_ino))
        return 0;
    say("'%s' was replaced during the run, so it does not hold the result", path);
    return -1;
}

static int write_result(const struct arguments *arguments, int fd, char *line)
{
    struct stat st;

    if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && ftruncate(fd, 0) < 0)
        say("cannot empty '%s'", flag_value(arguments, "result"));
    return print_line(fd, line) < 0 ? -1 : check_not_replaced(flag_value(arguments, "result"), fd);
}

int report_failure(const struct arguments *arguments, int result_fd, const nyxbox_error *err)
{
    int status = report_error(arguments, err);

    if (result_fd >= 0)
        write_result(arguments, result_fd, nyxbox_error_to_json(err));
    return cancel_signal() ? 128 + cancel_signal() : status;
}

static void say_list(const nyxbox_outcome *outcome, nyxbox_list list, const char *label)
{
    const char *entry;

    for (size_t i = 0; (entry = nyxbox_outcome_list(outcome, list, i)); i++)
        say("%s%s", label, entry);
}

static void say_what_happened(const nyxbox_outcome *outcome)
{
    static const char *const flags[] = {
        [NYXBOX_LIMIT_MEMORY] = "--memory",
        [NYXBOX_LIMIT_PIDS] = "--pids",
        [NYXBOX_LIMIT_CPU_TIME] = "--cpu-time",
        [NYXBOX_LIMIT_SCRATCH] = "--scratch",
    };
    nyxbox_limit limit = nyxbox_outcome_limit(outcome);
    const char *path, *kind;

    say_list(outcome, NYXBOX_LIST_REFUSALS, "");
    say_list(outcome, NYXBOX_LIST_WARNINGS, "warning: ");
    if (nyxbox_outcome_status(outcome) == NYXBOX_STATUS_TIMED_OUT)
        say("timed out after %.3g s (--timeout)",
            (double)nyxbox_outcome_duration_us(outcome) / 1e6);
    if (limit)
        say("the child hit its %s limit (%s)", nyxbox_limit_as_str(limit), flags[limit]);
    for (size_t i = 0; (path = nyxbox_outcome_change(outcome, i, &kind)); i++)
        say("%-8s %s", kind, path);
    if (nyxbox_outcome_change_set(outcome))
        say("kept as %s; see `nyxbox changes diff %s`", nyxbox_outcome_change_set(outcome),
            nyxbox_outcome_change_set(outcome));
}

int report_outcome(const struct arguments *arguments, int result_fd, const nyxbox_outcome *outcome)
{
    bool as_json = flag_value(arguments, "json"), failed = false;

    if (as_json)
        failed = print_line(STDOUT_FILENO, nyxbox_outcome_to_json(outcome)) < 0;
    else
        say_what_happened(outcome);
    if (!as_json)
        say_denials(arguments, outcome);
    if (result_fd >= 0 && write_result(arguments, result_fd, nyxbox_outcome_to_json(outcome)) < 0)
        failed = true;
    if (nyxbox_outcome_error(outcome))
        say("%s", nyxbox_outcome_error(outcome)->message);
    if (cancel_signal() && nyxbox_outcome_status(outcome) == NYXBOX_STATUS_KILLED)
        return 128 + cancel_signal();
    return failed ? EXIT_OWN_FAILURE : nyxbox_outcome_exit_status(outcome);
}
