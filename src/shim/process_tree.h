/* The descendants of this process, which must be their reaper: PID 1, or a subreaper. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/list.h"

struct process {
    pid_t pid, group;
    uint64_t threads, cpu_us, resident_bytes; /* the time includes children that it reaped */
    uint64_t own_cpu_us;
};

struct process_list {
    struct process *items;
    size_t count;
};

/* Makes orphaned descendants our children, and checks that they can be listed. */
int process_tree_adopt(void);
/* Lists every descendant, parents first. The caller frees `items`, even after a failure. */
int process_tree_list(struct process_list *list);
/* A process's resident bytes, with each shared page divided among those that share it. */
uint64_t process_proportional_bytes(const struct process *process);
/* The space of the files that the tree holds open, that have no name any more, and whose last name
 * began with `prefix`. Each counts once. */
uint64_t process_tree_unlinked_bytes(const struct process_list *tree, const char *prefix);
/* The same for files that never had a name, and live in memory. */
uint64_t process_tree_memory_file_bytes(const struct process_list *tree);
/* Kills and reaps every descendant. If `watched` is among them, its wait status is stored. */
void process_tree_end(pid_t watched, int *ret_status);
