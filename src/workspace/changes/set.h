/* A set of changes: what stood at each path, and what the child left there. docs/changes.md gives
 * the stored form. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/report.h"

#define SET_MANIFEST "manifest"
#define SET_APPLYING "applying" /* exists while an apply has begun and not finished */

enum { SET_ID_LENGTH = 12, SET_LONGEST_PATH = 4095 };

enum side { SIDE_BEFORE, SIDE_AFTER };

/* What stands at a path. */
struct node {
    mode_t mode; /* type and permissions; 0 for nothing */
    char *link_text;
};

struct set_entry {
    char *path;
    struct node sides[2];
    bool disturbed;  /* the source changed here during the run, so "before" is not what it saw */
    bool is_passage; /* no change: a folder that its owner must open up to write beneath it */
    bool is_touched; /* no change: a file that got a later time, which a build tool must see */
};

struct change_set {
    char *id, *source, *command;
    char *resumed;                  /* the id that the run started from, or "" */
    uint64_t created;               /* seconds since 1970 */
    LIST(struct set_entry) entries; /* in path_order() */
    int fd;                         /* its folder in the store, or -1 */
};

#define NO_CHANGE_SET ((struct change_set){ .fd = -1 })

void node_free(struct node *node);
void set_entry_free(struct set_entry *entry);
void set_free(struct change_set *set);
#define AUTO_NODE CLEANUP(node_free)
#define AUTO_SET CLEANUP(set_free)

/* As strcmp(), but all that a folder holds comes straight after it. */
int path_order(const char *a, const char *b);
/* The entry for the first `length` bytes of `path`, or NULL. */
const struct set_entry *set_find(const struct change_set *set, const char *path, size_t length);
bool set_entry_is_change(const struct set_entry *entry);
enum change_kind set_entry_kind(const struct set_entry *entry);
/* The first disturbed entry, or NULL; `ret_count` gets how many there are. */
const struct set_entry *set_find_disturbed(const struct change_set *set, size_t *ret_count);
bool set_id_is_valid(const char *id);

/* Fails only for lack of memory. */
int set_format(const struct change_set *set, struct buffer *into);
/* Any input is safe, and no path that it accepts leads upwards. The caller frees `set` always. */
int set_parse(const char *data, size_t size, struct change_set *set, nyxbox_error *err);

/* ---- store.c ---- */

/* The folder of this user's sets, as a new string. */
int store_locate(char **ret_path, nyxbox_error *err);
/* Reads a kept set, which cannot be discarded until it is freed. ENOENT if there is none. */
int store_open(const char *store, const char *id, struct change_set *set, nyxbox_error *err);
int store_discard(const char *store, const char *id, nyxbox_error *err);
/* Writes the manifest of a set whose folder is `draft`, and gives it an id, which is its new name.
 */
int store_publish(int store_fd, const char *draft, struct change_set *set, nyxbox_error *err);

struct content_name {
    char text[32];
};

/* The file in the set's folder that holds one side of an entry, if that side is a regular file. */
struct content_name store_content_name(size_t index, enum side side);
/* Fails with -1 and errno. */
int store_open_content(const struct change_set *set, const struct set_entry *entry, enum side side);
