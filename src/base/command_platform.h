/* What command.c needs of each system. */
#pragma once

#include <spawn.h>

/* Arranges that only the three streams, already set up in `actions`, reach the program. Returns 0
 * or an errno value. */
int spawn_only_streams(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes);
/* A descriptor that becomes readable when a child ends, or -1 if the host has none to give. */
int process_end_fd(pid_t pid);
