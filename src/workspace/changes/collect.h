/* Finding what a child changed in a snapshot. */
#pragma once

#include "workspace/changes/inventory.h"

struct collection {
    struct survey snapshot; /* it must unlock, so this is the last use of its modes */
    int source;
    /* From before the run: of the copy, or for an overlay of the source. An overlay needs one only
     * to notice that the source changed meanwhile; else NULL. */
    const struct inventory *base;
};

/* Adds the entries to `set` and, if it has a folder, their contents to that. */
int changes_collect(const struct collection *collection, struct change_set *set, nyxbox_error *err);
