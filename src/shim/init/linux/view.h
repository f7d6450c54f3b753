/* The child's own file tree. It is built on top of the host's root, where init does not see it
 * until it moves in, so host paths keep their meaning meanwhile. */
#pragma once

#include "shim/init/init.h"

extern const char *const view_devices[]; /* ends with NULL */

/* view_base.c: what no request changes. */
int view_prepare(struct init *init, nyxbox_error *err);
/* view_base.c: fits that to the plan's user and limits. */
int view_adapt(struct init *init, nyxbox_error *err);
/* view_base.c: moves in, and lets go of the host's tree. */
int view_enter(struct init *init, nyxbox_error *err);
/* view_base.c: a new in-memory file system, in which mount points may be made. -1 with errno. */
int view_new_tmpfs(struct init *init, const char *mode);

/* view_workspace.c: opens the workspace, the copy, or a new overlay, into init->folders. */
int view_open_workspace(struct init *init, nyxbox_error *err);

/* view_rules.c: mounts the workspace, the grants and the denials. */
int view_apply_rules(struct init *init, nyxbox_error *err);
