/* What the kernel tells of another process. */
#pragma once

#include <stdbool.h>
#include <sys/proc_info.h>

#include "shim/process_tree.h"

struct descriptors {
    struct proc_fdinfo *items;
    size_t count;
};

/* Fills in the figures of process->pid. False if it has gone. */
bool figures_read(struct process *process);
/* The caller frees `items`, even after a failure. */
int figures_list_descriptors(pid_t pid, struct descriptors *list);
