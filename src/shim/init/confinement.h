/* How this system confines a child: the part of init that each system implements. */
#pragma once

#include "shim/init/child.h"

/* In init, in this order. `plan` comes before the child is forked, `prepare` runs beside the
 * child's own preparation, and `apply` has the request. */
int confinement_plan(struct init *init, nyxbox_error *err);
int confinement_prepare(struct init *init, nyxbox_error *err);
/* Opens the workspace into init->folders, as a snapshot if the plan asks for one. */
int confinement_open_workspace(struct init *init, nyxbox_error *err);
int confinement_apply(struct init *init, nyxbox_error *err);
/* The child is prepared, and sent `ready`. Settles init->started and the rest of `launch`, and
 * gives a descriptor for confinement_enter(), or -1; it stays the confinement's. */
int confinement_seal(struct init *init, struct message *ready, struct launch *launch, int *ret_fd,
                     nyxbox_error *err);
/* The tree is dead. */
void confinement_finish(struct init *init);

/* In the child. The first runs before any request, and may give a descriptor for `ready`. */
int confinement_prepare_child(const struct init *init, int *ret_fd, nyxbox_error *err);
int confinement_enter(const struct init *init, const struct launch *launch, int fd,
                      nyxbox_error *err);
