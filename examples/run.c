/* Runs a command in a sandbox with an empty workspace, and says how it ended.
 *
 *     cc run.c -lnyxbox -o run && ./run sh -c 'echo hello'
 */
#include <nyxbox.h>
#include <stdio.h>

static int describe(const nyxbox_outcome *outcome)
{
    nyxbox_bytes out = nyxbox_outcome_stdout(outcome), errors = nyxbox_outcome_stderr(outcome);
    int status = nyxbox_outcome_exit_status(outcome);

    fwrite(out.data, 1, out.size, stdout);
    fwrite(errors.data, 1, errors.size, stderr);
    fprintf(stderr, "%s: %s, status %d\n", nyxbox_backend_as_str(nyxbox_outcome_backend(outcome)),
            nyxbox_status_as_str(nyxbox_outcome_status(outcome)), status);
    return status;
}

int main(int argc, char **argv)
{
    nyxbox_opts *opts = nyxbox_opts_new();
    nyxbox_sandbox *sandbox = nyxbox_sandbox_new();
    nyxbox_outcome *outcome = NULL;
    nyxbox_error err;
    int status = 125;

    if (argc < 2) {
        fputs("usage: run COMMAND [ARG...]\n", stderr);
    } else if (!opts || !sandbox || nyxbox_opts_set_argv(opts, (const char *const *)argv + 1) < 0 ||
               nyxbox_opts_set_timeout_ms(opts, 10000) < 0) {
        perror("run");
    } else if (nyxbox_run(sandbox, opts, &err) < 0 || nyxbox_wait(sandbox, &outcome, &err) < 0) {
        fprintf(stderr, "run: %s\n", err.message);
        status = nyxbox_error_exit_status(&err);
    } else {
        status = describe(outcome);
    }
    nyxbox_outcome_free(outcome);
    nyxbox_sandbox_free(sandbox);
    nyxbox_opts_free(opts);
    return status;
}
