#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "workspace/tree.h"
#include "workspace/tree_platform.h"
#include "workspace/walk.h"

/* Enters a folder, first giving ourselves the rights that emptying it takes. */
static int enter_to_empty(struct walk *walk, int parent_fd, const char *name)
{
    int fd = folder_open_same_mount(parent_fd, name);

    if (fd < 0 && errno == EACCES && fchmodat(parent_fd, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        fd = folder_open_same_mount(parent_fd, name);
    if (walk_enter(walk, fd) < 0)
        return -1;
    if ((walk_here(walk)->status.st_mode & S_IRWXU) != S_IRWXU)
        fchmod(fd, S_IRWXU);
    return walk_list(walk);
}

/* Removes an entry, or enters it if it is a folder with something in it. */
static int remove_or_enter(struct walk *walk, int parent_fd, const struct walk_entry *entry)
{
    if (entry->type != DT_DIR) {
        if (unlinkat(parent_fd, entry->name, 0) == 0)
            return 0;
        if (errno != EISDIR && errno != EPERM)
            return -1;
    }
    if (unlinkat(parent_fd, entry->name, AT_REMOVEDIR) == 0)
        return 0;
    return errno == ENOTEMPTY || errno == EEXIST ? enter_to_empty(walk, parent_fd, entry->name)
                                                 : -1;
}

static void note_failure(int r, int *first_errnum)
{
    if (r < 0 && errno != ENOENT && *first_errnum == 0)
        *first_errnum = errno;
}

/* One stubborn entry does not spare the rest: the first failure is reported at the end. */
static int remove_entry(int parent_fd, const char *name)
{
    AUTO_WALK struct walk walk = { 0 };
    struct walk_entry entry = { name, DT_UNKNOWN };
    int errnum = 0;

    note_failure(remove_or_enter(&walk, parent_fd, &entry), &errnum);
    while (walk.levels.count > 0) {
        size_t depth = walk.levels.count - 1;

        if (walk_next(&walk, &entry))
            note_failure(remove_or_enter(&walk, walk_here(&walk)->fd, &entry), &errnum);
        else if (walk_leave(&walk, NULL) < 0)
            return -1;
        else if (depth == 0)
            note_failure(unlinkat(parent_fd, name, AT_REMOVEDIR), &errnum);
        else
            note_failure(unlinkat(walk_here(&walk)->fd, walk_name(&walk, depth - 1), AT_REMOVEDIR),
                         &errnum);
    }
    errno = errnum;
    return errnum ? -1 : 0;
}

int tree_remove(int parent_fd, const char *name)
{
    const char *slash = strrchr(name, '/');
    AUTO_FREE char *folder = NULL;
    AUTO_CLOSE int folder_fd = -1;

    if (!slash)
        return remove_entry(parent_fd, name);
    if (slash[1] == '\0') {
        errno = EINVAL;
        return -1;
    }
    /* The way to the tree may cross mounts, although the tree may not. */
    if (!(folder = path_parent(name)))
        return -1;
    folder_fd = folder_open_to_search(parent_fd, folder);
    if (folder_fd < 0)
        return errno == ENOENT ? 0 : -1;
    return remove_entry(folder_fd, slash + 1);
}
