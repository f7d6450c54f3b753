/* A tree, or the changes to one, as a stream of bytes: how files enter and leave a guest.
 *
 * The stream has two passes, so that a failure part way cannot lose a file that was moved: what is
 * new, and then what is gone. Each is one entry for the root. A folder's entry is followed by
 * entries for what it holds and then ENTRY_LEAVE; a file's, by extents and then an empty one; a
 * link's, by its text. Contents, holes, modes and modification times cross. Owners, set-id bits on
 * files, extended attributes, sockets and devices do not, and hard links become separate files. */
#pragma once

#include <stdio.h>

#include "shim/remote/manifest.h"

enum entry_kind {
    ENTRY_NOTHING = 1, /* in place of the root: there is nothing to do */
    ENTRY_FOLDER,
    ENTRY_LEAVE,
    ENTRY_FILE,
    ENTRY_LINK,
    ENTRY_FIFO,
    ENTRY_REMOVE,
};

/* Its name follows: one part of a path, and empty for the root. */
struct entry_header {
    uint16_t kind, mode;
    uint16_t name_size, text_size;
    uint64_t size;
    int64_t seconds, nanoseconds;
};

struct extent_header {
    uint64_t offset, size;
};

#define EXTENT_MAX_BYTES 65536

/* Writes and flushes what turns `before` into `now`, or all of `now` if `before` is NULL. A file
 * that cannot be read is sent empty, with mode 0. */
int transfer_send(FILE *stream, const struct manifest *now, const struct manifest *before,
                  nyxbox_error *err);

struct receiver {
    FILE *stream;
    uint64_t budget; /* how many more bytes may be read; small things count as a block */
    bool set_owner;
    uid_t uid;
    gid_t gid;
};

/* Applies one tree at `path`. The stream may be hostile: nothing outside `path` is touched, no link
 * is followed, and `path` itself, if it exists, stays the same folder or file. Beneath it, a file
 * is replaced whole or not at all. What was applied before a failure stays. */
int transfer_receive(struct receiver *receiver, const char *path, nyxbox_error *err);
