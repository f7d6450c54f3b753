/* What a tree held at one moment: enough to send it, or to tell later what has changed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/list.h"
#include "nyxbox.h"

/* Each level of a walk holds one descriptor open. */
#define MANIFEST_MAX_DEPTH 500

struct manifest {
    char *name;
    mode_t mode; /* with the type: a folder, a regular file, a link or a FIFO; 0 for any other */
    uint64_t size, digest;
    uint64_t data_bytes; /* the size, less the holes */
    struct timespec modified;
    LIST(struct manifest) children; /* sorted by name */
};

/* Fills a zeroed manifest, which the caller frees even on failure. No link is followed, and a
 * folder that cannot be listed counts as empty. `with_digests` also reads every file, since a write
 * through a mapping, or one whose time was set back, leaves no other trace. */
int manifest_scan(const char *path, bool with_digests, struct manifest *manifest,
                  nyxbox_error *err);
void manifest_free(struct manifest *manifest);
#define AUTO_MANIFEST CLEANUP(manifest_free)

/* The child of that name, or NULL. `folder` may be NULL. */
const struct manifest *manifest_child(const struct manifest *folder, const char *name,
                                      bool any_case);
/* Whether two trees are alike all the way down. */
bool manifest_equal(const struct manifest *a, const struct manifest *b);
/* About how much memory the tree would take on a tmpfs. */
uint64_t manifest_footprint(const struct manifest *manifest);

/* Reads the next piece of a file at or after `*offset`, skipping holes, and sets `*offset` to where
 * it begins. Returns its size, 0 at the end, or -1 with errno. */
ssize_t read_next_extent(int fd, uint64_t *offset, void *data, size_t capacity);
