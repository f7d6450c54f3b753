#include "workspace/changes/collect.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "workspace/changes/git_files.h"
#include "workspace/changes/place.h"
#include "workspace/changes/times.h"
#include "workspace/file_copy.h"

struct collector {
    const struct collection *collection;
    struct change_set *set;
    struct copier copier;
};

static int open_side(const struct place places[2], enum side side)
{
    const struct place *place = &places[side];
    int fd = place_open_file(place);

    if (fd >= 0 || errno != EACCES || side == SIDE_BEFORE ||
        place_set_mode(place, place->status.st_mode | S_IRUSR) < 0 ||
        (fd = place_open_file(place)) < 0)
        return fd;
    /* Put back, since the file may have another name that is still to be looked at. */
    fchmod(fd, place->status.st_mode & 07777);
    return fd;
}

static int sides_match(const struct set_entry *entry, const struct place places[2])
{
    const struct node *before = &entry->sides[SIDE_BEFORE], *after = &entry->sides[SIDE_AFTER];
    AUTO_CLOSE int old = -1, new = -1;

    if (before->mode != after->mode)
        return 0;
    if (before->link_text && after->link_text)
        return strcmp(before->link_text, after->link_text) == 0;
    if (!S_ISREG(before->mode))
        return 1;
    if ((old = open_side(places, SIDE_BEFORE)) < 0 || (new = open_side(places, SIDE_AFTER)) < 0)
        return -1;
    return files_match(entry->path, old, new);
}

/* Git compares its index's time with those inside it, so its files keep their own. */
static bool was_touched(const char *path, const struct place places[2])
{
    const struct stat *before = &places[SIDE_BEFORE].status, *after = &places[SIDE_AFTER].status;

    return S_ISREG(after->st_mode) && time_order(after->st_mtim, before->st_mtim) > 0 &&
           !git_path_is_inside(path);
}

static int keep_content(struct collector *self, const struct set_entry *entry,
                        const struct place places[2], enum side side)
{
    struct content_name name = store_content_name(self->set->entries.count, side);
    struct stat status = places[side].status;
    AUTO_CLOSE int fd = -1;

    if (self->set->fd < 0 || !S_ISREG(status.st_mode) || (entry->is_touched && side == SIDE_BEFORE))
        return 0;
    if ((fd = open_side(places, side)) < 0)
        return -1;
    status.st_mode = S_IFREG | 0600;
    if (entry->is_touched)
        status.st_size = 0;
    return copier_copy_file(&self->copier, fd, &status, self->set->fd, name.text);
}

/* A folder that was left locked is recorded only if something beneath it changed. */
static void drop_idle_passages(struct change_set *set, const char *next_path)
{
    while (set->entries.count > 0) {
        struct set_entry *last = &set->entries.items[set->entries.count - 1];
        size_t length = strlen(last->path);

        if (!last->is_passage ||
            (strncmp(next_path, last->path, length) == 0 && next_path[length] == '/'))
            return;
        set_entry_free(last);
        set->entries.count--;
    }
}

/* `mode` is what the child left, which the survey may since have opened up. */
static int examine(struct collector *self, const char *path, mode_t mode)
{
    const struct collection *collection = self->collection;
    CLEANUP(set_entry_free) struct set_entry entry = { .path = strdup(path) };
    AUTO_PLACE struct place before = NO_PLACE, after = NO_PLACE;
    struct set_entry *added;
    struct place places[2];
    int same;

    if (!entry.path || place_find(collection->source, path, &before) < 0 ||
        place_find(collection->snapshot.top, path, &after) < 0 ||
        place_read_node(&before, &entry.sides[SIDE_BEFORE]) < 0 ||
        place_read_node(&after, &entry.sides[SIDE_AFTER]) < 0)
        return -1;
    if (S_ISDIR(mode) && S_ISDIR(after.status.st_mode))
        entry.sides[SIDE_AFTER].mode = mode;
    places[SIDE_BEFORE] = before;
    places[SIDE_AFTER] = after;
    if ((same = sides_match(&entry, places)) < 0)
        return -1;
    entry.is_passage = same && mode_is_locked_folder(entry.sides[SIDE_AFTER].mode);
    entry.is_touched = same && self->set->fd >= 0 && was_touched(path, places);
    if (same && set_entry_is_change(&entry))
        return 0;
    entry.disturbed =
        !same && collection->base && !inventory_vouches(collection->base, path, &before.status);
    drop_idle_passages(self->set, path);
    if (keep_content(self, &entry, places, SIDE_BEFORE) < 0 ||
        keep_content(self, &entry, places, SIDE_AFTER) < 0 ||
        !(added = LIST_ADD(&self->set->entries)))
        return -1;
    *added = entry;
    entry = (struct set_entry){ 0 };
    return 0;
}

/* Whether the child left a path alone, so that any difference is the source's own doing. */
static bool was_left_alone(const struct item *earlier, const struct item *now)
{
    if (earlier && S_ISDIR(now->mode))
        return earlier->mode == now->mode && !mode_is_locked_folder(now->mode);
    return earlier && item_is_untouched(earlier, now);
}

/* Goes through what is there now and, in a copy, what was there before, in one order. */
static int examine_all(struct collector *self, const struct inventory *now, nyxbox_error *err)
{
    const struct inventory *base = self->collection->base;
    bool is_copy = self->collection->snapshot.upper < 0;
    size_t base_count = is_copy ? base->items.count : 0;

    for (size_t i = 0, j = 0; i < now->items.count || j < base_count;) {
        int order = j == base_count ? -1
                    : i == now->items.count
                        ? 1
                        : path_order(now->items.items[i].path, base->items.items[j].path);
        const struct item *item = order <= 0 ? &now->items.items[i] : &base->items.items[j];

        i += order <= 0;
        j += order >= 0;
        if (order == 0 && was_left_alone(&base->items.items[j - 1], item))
            continue;
        if (examine(self, item->path, order <= 0 ? item->mode : 0) < 0)
            return FAIL(err, IO, errno, "cannot %s the change to '%.300s'",
                        self->set->fd < 0 ? "examine" : "keep", item->path);
    }
    drop_idle_passages(self->set, "");
    return 0;
}

int changes_collect(const struct collection *collection, struct change_set *set, nyxbox_error *err)
{
    struct collector self = { collection, set, { .mode = NYXBOX_SNAPSHOT_AUTO } };
    AUTO_INVENTORY struct inventory now = { 0 };
    int r = inventory_take(&collection->snapshot, &now, err);

    if (r == 0)
        r = examine_all(&self, &now, err);
    buffer_free(&self.copier.scratch);
    return r;
}
