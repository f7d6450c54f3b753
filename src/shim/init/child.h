/* The child, from its fork to its execve. It is forked before the plan arrives, and prepares its
 * own confinement while init builds the view. */
#pragma once

#include "shim/init/init.h"

/* MESSAGE_EXECUTE. Its descriptors: the three streams, the cgroups, and the confinement's. */
struct launch {
    struct strings argv, env; /* with no argv, the child stops just short of executing */
    char *cwd;
    uint32_t uid, gid, device_gid, cgroup_count;
    uint64_t max_processes; /* for RLIMIT_NPROC, or 0 */
    bool on_terminal;
    struct buffer confinement; /* from confinement_seal(), for confinement_enter() */
};

extern const struct schema launch_schema;

/* Sets init->child and init->child_channel. The channel closes when the program has been
 * executed; otherwise MESSAGE_FAILED arrives, holding a plain nyxbox_error. */
int child_fork(struct init *init, nyxbox_error *err);
/* Receives from the child. Returns 1 for a message other than a failure, 0 at the end, or -1. */
int child_receive(const struct init *init, struct message *message, nyxbox_error *err);
