/* A position in a tree of any depth, held with a few descriptors and no recursion. Failures are -1
 * with errno. A zeroed walk is nowhere. */
#pragma once

#include <sys/stat.h>

#include "base/fd.h"
#include "base/list.h"

struct walk_level {
    int fd; /* closed while the walk is far below */
    struct stat status;
    struct buffer entries; /* for each, a d_type byte and a name */
    size_t current, next;  /* offsets in `entries` */
};

struct walk {
    LIST(struct walk_level) levels;
};

struct walk_entry {
    const char *name;   /* valid until its folder is left */
    unsigned char type; /* a DT_ value, which may be DT_UNKNOWN or out of date */
};

void walk_free(struct walk *walk);
#define AUTO_WALK CLEANUP(walk_free)

/* Goes down into the open folder `fd`, a child of the present one. Takes `fd` even on failure,
 * and passes on the failure of the call that gave -1. */
int walk_enter(struct walk *walk, int fd);
/* Reads the names in the folder just entered. Entries may then be removed while they are walked. */
int walk_list(struct walk *walk);
/* Moves to the present folder's next entry. False at the end. */
bool walk_next(struct walk *walk, struct walk_entry *ret);
/* Goes back up. If `ret_fd` is not NULL, it gets the folder that was left. ESTALE if that folder
 * was moved, so that the way back is lost. */
int walk_leave(struct walk *walk, int *ret_fd);
/* The name that walk_next() last gave at a depth, or NULL if it has given none. */
const char *walk_name(const struct walk *walk, size_t depth);

static inline struct walk_level *walk_here(const struct walk *walk)
{
    return &walk->levels.items[walk->levels.count - 1];
}

static inline bool status_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
