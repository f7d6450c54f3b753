#include "workspace/changes/inventory.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "workspace/changes/place.h"

enum { TICK_MS = 11 }; /* the slowest kernel clock that stamps files */

/* The folder being listed. It is opened from the top, so no descriptor is held for depth. */
struct visit {
    const struct survey *survey;
    struct inventory *inventory;
    const char *path;
    int fd; /* in the tree itself, or -1 if no folder is there */
    bool is_rebuilt;
};

void inventory_free(struct inventory *inventory)
{
    LIST_EACH (item, &inventory->items)
        free(item->path);
    free(inventory->items.items);
    *inventory = (struct inventory){ 0 };
}

static int add_item(const struct visit *visit, const char *name, bool only_if_gone)
{
    struct place place = { .parent = visit->fd, .name = name };
    const struct stat *st = &place.status;
    struct item *item;

    if (visit->fd >= 0 && fstatat(visit->fd, name, &place.status, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        return -1;
    if (only_if_gone && st->st_mode)
        return 0;
    if (!(item = LIST_ADD(&visit->inventory->items)))
        return -1;
    *item = (struct item){
        strcmp(visit->path, ".") == 0 ? strdup(name) : text_printf("%s/%s", visit->path, name),
        mode_as_recorded(st->st_mode),
        st->st_size,
        st->st_ino,
        st->st_mtim,
        st->st_ctim,
        visit->is_rebuilt,
    };
    if (!item->path)
        return -1;
    /* A failure to unlock shows when the folder is opened. */
    if (visit->survey->unlocks && S_ISDIR(st->st_mode) && (~st->st_mode & (S_IRUSR | S_IXUSR)))
        place_set_mode(&place, st->st_mode | S_IRWXU);
    errno = ENAMETOOLONG;
    return visit->survey->unlocks && strlen(item->path) > SET_LONGEST_PATH ? -1 : 0;
}

static int add_names(const struct visit *visit, int folder, bool only_if_gone)
{
    AUTO_CLOSEDIR DIR *listing = folder < 0 ? NULL : dir_open(folder, ".");
    const struct dirent *entry;

    if (!listing)
        return folder < 0 ? 0 : -1;
    while ((entry = dir_next(listing)))
        if (add_item(visit, entry->d_name, only_if_gone) < 0)
            return -1;
    return errno ? -1 : 0;
}

static int open_if_there(int top, const char *path, int *ret_fd)
{
    *ret_fd = open_no_links(top, path, O_RDONLY | O_DIRECTORY, 0);
    return *ret_fd < 0 && !errno_means_no_folder(errno) ? -1 : 0;
}

static int visit_path(struct visit visit, mode_t mode)
{
    const struct survey *survey = visit.survey;
    AUTO_CLOSE int folder = -1, upper = -1, lower = -1;

    if (S_ISDIR(mode) && open_if_there(survey->top, visit.path, &folder) < 0)
        return -1;
    visit.fd = folder;
    if (survey->upper < 0)
        return add_names(&visit, folder, false);
    if (folder >= 0 && !visit.is_rebuilt && open_if_there(survey->upper, visit.path, &upper) < 0)
        return -1;
    if (upper >= 0 && !layer_folder_is_rebuilt(upper))
        return add_names(&visit, upper, false);
    visit.is_rebuilt = true;
    if (add_names(&visit, folder, false) < 0 ||
        open_if_there(survey->lower, visit.path, &lower) < 0)
        return -1;
    return add_names(&visit, lower, true);
}

static int item_order(const void *a, const void *b)
{
    return path_order(((const struct item *)a)->path, ((const struct item *)b)->path);
}

int inventory_take(const struct survey *survey, struct inventory *inventory, nyxbox_error *err)
{
    struct visit visit = { survey, inventory, ".", -1, false };
    mode_t mode = S_IFDIR;
    struct stat top;

    clock_gettime(CLOCK_REALTIME, &inventory->taken);
    if (survey->unlocks && fstat(survey->top, &top) == 0 && mode_is_locked_folder(top.st_mode))
        fchmod(survey->top, S_IRWXU);
    /* The list is its own queue. */
    for (size_t next = 0;; next++) {
        if (visit_path(visit, mode) < 0 &&
            (survey->unlocks || (errno != EACCES && errno != ENAMETOOLONG)))
            return FAIL(err, WORKSPACE, errno, "cannot look for changes in '%.300s'", visit.path);
        if (next == inventory->items.count)
            break;
        visit.path = inventory->items.items[next].path;
        visit.is_rebuilt = inventory->items.items[next].is_rebuilt;
        mode = inventory->items.items[next].mode;
    }
    if (inventory->items.count > 0)
        qsort(inventory->items.items, inventory->items.count, sizeof(struct item), item_order);
    return 0;
}

static double ms_between(struct timespec from, struct timespec to)
{
    return ((double)to.tv_sec - (double)from.tv_sec) * 1e3 +
           (double)(to.tv_nsec - from.tv_nsec) / 1e6;
}

void inventory_let_age(const struct inventory *inventory)
{
    struct timespec now;
    double wait_ms = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    LIST_EACH (item, &inventory->items) {
        /* Some file systems count only seconds. */
        double tick_ms = item->changed.tv_nsec ? TICK_MS : 1000 + TICK_MS;
        double age_ms = ms_between(item->changed, now);

        if (age_ms >= 0)
            wait_ms = LARGER(wait_ms, tick_ms - age_ms);
    }
    poll(NULL, 0, (int)wait_ms);
}

const struct item *inventory_find(const struct inventory *inventory, const char *path)
{
    struct item key = { .path = (char *)path };

    if (inventory->items.count == 0)
        return NULL;
    return bsearch(&key, inventory->items.items, inventory->items.count, sizeof key, item_order);
}

/* A copy may lie on a file system that counts only seconds. */
static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && (a.tv_nsec == b.tv_nsec || !a.tv_nsec || !b.tv_nsec);
}

bool item_is_untouched(const struct item *earlier, const struct item *now)
{
    return earlier->mode == now->mode && earlier->inode == now->inode &&
           earlier->size == now->size && same_time(earlier->modified, now->modified) &&
           same_time(earlier->changed, now->changed);
}

bool inventory_vouches(const struct inventory *inventory, const char *path, const struct stat *now)
{
    const struct item *item = inventory_find(inventory, path);
    mode_t mode = mode_as_recorded(now->st_mode);

    if (!item || !item->mode)
        return !mode;
    if ((item->mode ^ mode) & (S_IFMT | 0777))
        return false;
    return S_ISDIR(mode) ||
           (item->size == now->st_size && same_time(item->modified, now->st_mtim) &&
            (same_time(item->changed, now->st_ctim) ||
             ms_between(now->st_ctim, inventory->taken) >= 0));
}
