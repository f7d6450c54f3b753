/* library-faults call|allocation OPTIONS_JSON
 *
 * Takes the library from JSON options to a JSON result again and again, failing its first call of
 * that kind, then its second, until a pass goes through untouched. Prints the result or the error
 * of each pass. Exits 1 if a pass leaves a descriptor or a process; LeakSanitizer sees to memory.
 */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "faults.h"
#include "nyxbox.h"

static enum fault_kind chosen_kind;
static long countdown;
static const char *struck;

long fault_landlock_cap(void)
{
    return LONG_MAX;
}

bool fault_strikes(enum fault_kind kind, const char *name, long number)
{
    (void)number;
    if (countdown == 0 || kind != chosen_kind || --countdown > 0)
        return false;
    struck = name;
    errno = ENOMEM;
    return true;
}

/* The result, or NULL with `err`, which stays as it was if a constructor gave NULL. */
static char *run_once(const char *json, nyxbox_error *err)
{
    nyxbox_opts *opts = NULL, *copy = NULL;
    nyxbox_sandbox *sandbox = NULL;
    nyxbox_outcome *outcome = NULL;
    char *result = NULL;

    if (nyxbox_opts_from_json(json, strlen(json), &opts, err) == 0 &&
        (copy = nyxbox_opts_copy(opts)) && (sandbox = nyxbox_sandbox_new()) &&
        nyxbox_run(sandbox, copy, err) == 0 && nyxbox_wait(sandbox, &outcome, err) == 0)
        result = nyxbox_outcome_to_json(outcome);
    nyxbox_outcome_free(outcome);
    nyxbox_sandbox_free(sandbox);
    nyxbox_opts_free(copy);
    nyxbox_opts_free(opts);
    return result;
}

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int main(int argc, char **argv)
{
    int descriptors = count_descriptors();

    if (argc != 3)
        return 2;
    chosen_kind = strcmp(argv[1], "allocation") == 0 ? FAULT_ALLOCATION : FAULT_CALL;
    json_set_alloc_funcs(malloc, free); /* a shared Jansson would otherwise miss the wrappers */
    for (long position = 1; position == 1 || struck; position++) {
        nyxbox_error err = { NYXBOX_ERROR_IO, 0, "out of memory" };
        char *line;

        struck = NULL;
        countdown = position;
        line = run_once(argv[2], &err);
        countdown = 0;
        line = line ? line : nyxbox_error_to_json(&err);
        printf("%s %s\n", struck ? struck : "nothing", line);
        free(line);
        if (count_descriptors() != descriptors || waitpid(-1, NULL, WNOHANG) != -1) {
            fprintf(stderr, "pass %ld left a descriptor or a process\n", position);
            return 1;
        }
    }
    return 0;
}
