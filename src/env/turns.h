/* Taking turns at an environment's services, so that one finding never sees another's traffic.
 * Each call gives up, with errnum ECANCELED, once `cancel_fd` (which may be -1) is readable. */
#pragma once

#include "base/macros.h"
#include "nyxbox.h"

struct env_turn;

/* Waits until no other thread or process has the turn. An environment that is not up is a
 * NYXBOX_ERROR_CONFIG. `cancel_fd` also serves the calls below, and must outlive the turn. */
int env_turn_take(const char *name, int cancel_fd, struct env_turn **ret, nyxbox_error *err);
/* Fails, naming the service, unless every service is healthy now. */
int env_turn_check_health(struct env_turn *turn, nyxbox_error *err);
/* Gives the services fresh containers and volumes, and waits until they are healthy. */
int env_turn_reset(struct env_turn *turn, nyxbox_error *err);
/* Ends the turn, if there is one, and sets *turn to NULL. */
void env_turn_drop(struct env_turn **turn);
#define AUTO_TURN CLEANUP(env_turn_drop)
