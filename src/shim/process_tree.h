/* The descendants of this process, which must be PID 1 or have adopted them. */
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

struct open_file {
    uint64_t inode, bytes;
};

struct open_files {
    struct open_file *items;
    size_t count;
};

/* Arranges that orphaned descendants can still be found, and checks that they can be listed. */
int process_tree_adopt(void);
/* Lists every descendant. The caller frees `items`, even after a failure. */
int process_tree_list(struct process_list *list);
/* A process's resident bytes, with each shared page divided among those that share it. */
uint64_t process_proportional_bytes(const struct process *process);
/* The space of the files that the tree holds open, that have no name any more, and whose last name
 * began with `prefix`. Each counts once. */
uint64_t process_tree_unlinked_bytes(const struct process_list *tree, const char *prefix);
/* For that: adds one process's, as far as they can be seen. */
void process_add_unlinked(pid_t pid, const char *prefix, struct open_files *files);
/* The space of those that never had a name, and live in memory. */
uint64_t process_tree_memory_file_bytes(const struct process_list *tree);
/* Kills and reaps every descendant. If `watched` is among them, its wait status is stored. */
void process_tree_end(pid_t watched, int *ret_status);
