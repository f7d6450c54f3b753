/* The tiers that a local init can have on this system, and how it comes to be in one. */
#pragma once

#include "shim/init/init.h"

/* The strongest for this shape. */
enum tier local_first_tier(uint32_t shape);
/* Moves down. False if there is none weaker that still confines. */
bool local_next_tier(enum tier *tier);
/* fork(), into that tier. */
pid_t local_fork(enum tier tier, nyxbox_error *err);
/* The new process's first step. The ids are those that its parent had. */
int local_settle(enum tier tier, uid_t uid, gid_t gid, nyxbox_error *err);
