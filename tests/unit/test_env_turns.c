#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "core/env_record.h"
#include "env/turns.h"
#include "workspace/tree.h"

static char scratch[] = "/tmp/nyxbox-turns-XXXXXX";
static atomic_int holders, overlaps, turns;

/* A record of an environment, and a client on PATH that taking a turn looks for but never runs. */
static int make_environment(void **state)
{
    char name[] = "demo", engine[] = "unix:///absent", sockets[] = "/absent";
    struct env_record record = { name, true, engine, .sockets = sockets, .timeout_ms = 1 };
    AUTO_FREE char *folder = NULL;
    AUTO_CLOSE int fd = -1;

    (void)state;
    if (!mkdtemp(scratch) || setenv("XDG_STATE_HOME", scratch, 1) < 0 ||
        env_folder(name, &folder, NULL) < 0 || path_make_folders(folder, 0700) < 0 ||
        setenv("PATH", folder, 1) < 0 || (fd = open(folder, O_RDONLY | O_CLOEXEC)) < 0 ||
        env_file_store(fd, "docker", "", 0, 0700, NULL) < 0)
        return -1;
    return env_record_store(&record, fd, NULL);
}

static int remove_environment(void **state)
{
    (void)state;
    return tree_remove(AT_FDCWD, scratch);
}

static void *take_a_turn(void *unused)
{
    AUTO_TURN struct env_turn *turn = NULL;

    if (env_turn_take("demo", -1, &turn, NULL) == 0) {
        overlaps += ++holders > 1;
        usleep(5000);
        holders--;
        turns++;
    }
    return unused;
}

static void threads_take_turns(void **state)
{
    pthread_t threads[6];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_a_turn, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(turns, COUNT_OF(threads));
    assert_int_equal(overlaps, 0);
}

static void cancel_when_told(void *fd, const char *line)
{
    assert_non_null(strstr(line, "waiting"));
    fd_write_all(*(int *)fd, "x", 1);
}

static void down_waits_for_the_turn_until_cancelled(void **state)
{
    nyxbox_env_opts *opts = nyxbox_env_opts_new();
    AUTO_TURN struct env_turn *turn = NULL, *second = NULL;
    nyxbox_error err;
    int cancel[2];

    (void)state;
    assert_int_equal(platform_pipe(cancel), 0);
    nyxbox_env_opts_set_cancel_fd(opts, cancel[0]);
    nyxbox_env_opts_set_progress(opts, cancel_when_told, &cancel[1]);
    assert_int_equal(env_turn_take("demo", -1, &turn, NULL), 0);
    assert_int_equal(nyxbox_env_down("demo", opts, &err), -1);
    assert_int_equal(err.errnum, ECANCELED);
    assert_int_equal(env_turn_take("demo", cancel[0], &second, &err), -1);
    assert_int_equal(err.errnum, ECANCELED);
    env_turn_drop(&turn);
    assert_int_equal(env_turn_take("demo", -1, &second, NULL), 0);
    nyxbox_env_opts_free(opts);
    fds_drop(cancel, 2);
}

static void there_is_no_turn_at_what_is_not_up(void **state)
{
    AUTO_TURN struct env_turn *turn = NULL;
    nyxbox_error err;

    (void)state;
    assert_int_equal(env_turn_take("other", -1, &turn, &err), -1);
    assert_int_equal(err.kind, NYXBOX_ERROR_CONFIG);
    assert_null(turn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_take_turns),
        cmocka_unit_test(down_waits_for_the_turn_until_cancelled),
        cmocka_unit_test(there_is_no_turn_at_what_is_not_up),
    };

    return cmocka_run_group_tests(tests, make_environment, remove_environment);
}
