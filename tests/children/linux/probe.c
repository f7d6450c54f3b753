/* Makes single calls and prints what the kernel answered, one line for each:
 *
 *     probe read /a + connect-tcp 8080        ENOENT
 *                                             ECONNREFUSED
 *
 * An answer is OK, the name of an errno, or the name of the signal that the call drew. It passes no
 * judgement: the tests decide which answers are denials. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "probe/files.h"
#include "probe/kernel.h"
#include "probe/processes.h"
#include "probe/sockets.h"

static const struct call *const families[] = { file_calls, socket_calls, process_calls,
                                               kernel_calls };

static const struct call *find_call(const char *name, int argument_count)
{
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++) {
        for (const struct call *call = families[i]; call->name; call++) {
            if (strcmp(call->name, name) == 0 && call->argument_count == argument_count)
                return call;
        }
    }
    fprintf(stderr, "probe: no call '%s' with %d arguments\n", name, argument_count);
    exit(2);
}

static void answer(const struct call *call, char **arguments)
{
    puts(call->make(arguments) < 0 ? strerrorname_np(errno) : "OK");
}

/* Answers from a descendant that many generations down, each in a session of its own. */
static void answer_from_below(const struct call *call, char **arguments, int generations)
{
    int status, depth = 0;
    pid_t child = 0;

    while (depth < generations && (child = fork()) == 0) {
        setsid();
        depth++;
    }
    if (depth == generations)
        answer(call, arguments);
    else if (child < 0 || waitpid(child, &status, 0) < 0)
        exit(2);
    else if (WIFSIGNALED(status))
        printf("SIG%s\n", sigabbrev_np(WTERMSIG(status)));
    if (depth > 0)
        _exit(0);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int first = 1, end; first < argc; first = end + 1) {
        bool from_grandchild = strcmp(argv[first], "grandchild") == 0;
        const struct call *call;

        first += from_grandchild;
        for (end = first; end < argc && strcmp(argv[end], "+") != 0;)
            end++;
        call = find_call(first < argc ? argv[first] : "", end - first - 1);
        answer_from_below(call, argv + first + 1, from_grandchild ? 2 : call->alone);
    }
    return 0;
}
