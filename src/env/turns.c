#include "env/turns.h"

#include <string.h>

#include "base/error.h"
#include "env/health.h"
#include "env/inputs.h"
#include "env/removal.h"

struct env_turn {
    struct environment environment;
};

void env_turn_drop(struct env_turn **turn)
{
    if (*turn)
        environment_free(&(*turn)->environment);
    free(TAKE(*turn));
}

static int take(const char *name, const nyxbox_env_opts *opts, struct env_turn **ret,
                nyxbox_error *err)
{
    AUTO_TURN struct env_turn *turn = malloc(sizeof *turn);

    if (!turn)
        return FAIL_MEMORY(err);
    *turn = (struct env_turn){ ENVIRONMENT_INIT };
    if (environment_begin(&turn->environment, name, opts, err) < 0 ||
        environment_lock(&turn->environment, err) < 0 ||
        environment_load(&turn->environment, err) < 0)
        return -1;
    if (!turn->environment.record.ready)
        return FAIL(err, CONFIG, 0, "the start of '%s' was interrupted; run `nyxbox env up` again",
                    name);
    *ret = TAKE(turn);
    return 0;
}

int env_turn_take(const char *name, int cancel_fd, struct env_turn **ret, nyxbox_error *err)
{
    nyxbox_env_opts opts = env_default_opts;

    opts.cancel_fd = cancel_fd;
    return take(name, &opts, ret, err);
}

int env_turn_check_health(struct env_turn *turn, nyxbox_error *err)
{
    return health_check(&turn->environment, err);
}

/* A service that can write its repo could have put a link where another's mount was. */
static int check_mounts(const struct env_record *record, nyxbox_error *err)
{
    LIST_EACH (mount, &record->mounts) {
        AUTO_FREE char *real = NULL;

        if (real_path_so_far(*mount, &real, err) < 0)
            return -1;
        if (strcmp(real, *mount) != 0)
            return FAIL(err, CONFIG, 0, "the mounted path '%s' has become a link to '%s'", *mount,
                        real);
    }
    return 0;
}

int env_turn_reset(struct env_turn *turn, nyxbox_error *err)
{
    struct environment *environment = &turn->environment;
    uint64_t timeout_ms = environment->opts.timeout_ms;

    progress(&environment->opts, "removing the containers and volumes");
    if (remove_services(environment, err) < 0 || check_mounts(&environment->record, err) < 0 ||
        health_start(environment, timeout_ms ? timeout_ms : environment->record.timeout_ms, err) <
            0) {
        error_prefix(err, "cannot reset '%s'", environment->name);
        return -1;
    }
    return 0;
}

int nyxbox_env_reset(const char *name, const nyxbox_env_opts *opts, nyxbox_error *err)
{
    AUTO_TURN struct env_turn *turn = NULL;

    return take(name, opts, &turn, err) < 0 ? -1 : env_turn_reset(turn, err);
}
