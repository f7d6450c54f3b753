/* The paths of a tree and their status at one moment, from which to tell where it changed. */
#pragma once

#include <time.h>

#include "workspace/changes/set.h"

struct item {
    char *path;
    mode_t mode; /* 0 when nothing is there */
    off_t size;
    ino_t inode;
    struct timespec modified, changed;
    bool is_rebuilt; /* in an overlay: the upper layer does not tell what differs beneath it */
};

struct inventory {
    LIST(struct item) items; /* in path_order() */
    struct timespec taken;
};

struct survey {
    int top;
    /* The layers, if `top` is an overlay, or -1. Then only paths that may differ from the lower
     * layer are listed, those that are gone included. */
    int upper, lower;
    /* The tree is a spent snapshot: open up what is locked, rather than pass over it. */
    bool unlocks;
};

void inventory_free(struct inventory *inventory);
#define AUTO_INVENTORY CLEANUP(inventory_free)

/* The caller frees a zeroed `inventory`, even after a failure. */
int inventory_take(const struct survey *survey, struct inventory *inventory, nyxbox_error *err);
/* Waits, if need be, until a further change to any item would get a later time than it has. */
void inventory_let_age(const struct inventory *inventory);
const struct item *inventory_find(const struct inventory *inventory, const char *path);
bool item_is_untouched(const struct item *earlier, const struct item *now);
/* Whether a path of the source is as it was when the inventory was taken, of it or of its copy. */
bool inventory_vouches(const struct inventory *inventory, const char *path, const struct stat *now);

/* Whether a folder of an overlay's upper layer replaces, not joins, the one below. Per system. */
bool layer_folder_is_rebuilt(int fd);
