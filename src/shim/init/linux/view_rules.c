#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/linux/resolve.h"
#include "base/path.h"
#include "base/platform.h"
#include "shim/init/linux/mounts.h"
#include "shim/init/linux/state.h"
#include "shim/init/linux/view.h"

struct builder {
    struct init *init;
    LIST(int) masks; /* empty folders that stay writable until every mount point is made */
};

/* Nothing is ever created in a folder of the host's, or in the snapshot. */
static bool may_create_in(const struct init *init, int folder)
{
    struct stat st;

    LIST_EACH (device, &init->confinement->own_devices)
        if (fstat(folder, &st) == 0 && st.st_dev == *device)
            return true;
    errno = ENOENT;
    return false;
}

static int open_in_view(const struct init *init, const char *path)
{
    return open_resolving(init->confinement->root_fd, path, O_PATH, 0,
                          RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

/* Opens a place in the view, making it and the folders that lead to it where they are missing.
 * `type` is S_IFDIR, S_IFREG, or S_IFLNK to make a link and return its folder. */
static int make_place(const struct init *init, const char *path, mode_t type, const char *link_text)
{
    AUTO_CLOSE int place = open_in_view(init, path), folder = -1;
    AUTO_FREE char *parent = NULL;
    const char *name = strrchr(path, '/') + 1;

    if (place >= 0 || errno != ENOENT)
        return fd_release(&place);
    if (!(parent = path_parent(path)) || (folder = make_place(init, parent, S_IFDIR, NULL)) < 0 ||
        !may_create_in(init, folder))
        return -1;
    if (type == S_IFLNK)
        return symlinkat(link_text, folder, name) < 0 ? -1 : fd_release(&folder);
    /* Not writable, so that a stray write beside a grant fails instead of vanishing. */
    if ((type == S_IFDIR ? mkdirat(folder, name, 0555) : mknodat(folder, name, S_IFREG, 0)) < 0)
        return -1;
    return openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static int bind_from(const struct init *init, int source, const char *path, unsigned attributes)
{
    AUTO_CLOSE int copy = -1, place = -1;
    struct stat st;

    if (source < 0 || fstat(source, &st) < 0)
        return -1;
    /* A device works only when it was asked for, never because a granted folder holds one. */
    if (!S_ISCHR(st.st_mode) && !S_ISBLK(st.st_mode) && !path_is_within(path, "/dev"))
        attributes |= MOUNT_NO_DEVICES;
    if ((copy = mount_copy(source)) < 0 ||
        mount_restrict_all(copy, "", attributes | MOUNT_NO_SET_ID) < 0 ||
        (place = make_place(init, path, S_ISDIR(st.st_mode) ? S_IFDIR : S_IFREG, NULL)) < 0)
        return -1;
    return mount_attach(copy, place, "");
}

static int show(const struct init *init, const struct path_rule *rule)
{
    const char *workspace = init->plan.workspace;
    bool in_workspace = workspace && path_is_within(rule->path, workspace);
    AUTO_CLOSE int source = in_workspace
                                ? open_no_links(init->folders[FOLDER_WORKSPACE],
                                                path_relative(rule->path, workspace), O_PATH, 0)
                                : open_no_links(AT_FDCWD, rule->path, O_PATH, 0);

    /* A copy has no sockets, and a resumed snapshot may have lost any path. */
    if (source < 0 && errno == ENOENT && in_workspace &&
        init->plan.snapshot != NYXBOX_SNAPSHOT_NONE)
        return 0;
    return bind_from(init, source, rule->path, rule->access == ACCESS_WRITE ? 0 : MOUNT_READ_ONLY);
}

static int hide(struct builder *builder, const char *path)
{
    struct init *init = builder->init;
    AUTO_CLOSE int place = open_in_view(init, path), blank = -1;
    struct stat st;
    int *mask;

    if (place < 0 || fstat(place, &st) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISDIR(st.st_mode)) {
        /* Unreadable rather than empty, so that no tool takes it for the real file. */
        if (mknodat(init->scratch_fd, "hidden", S_IFREG, 0) < 0 && errno != EEXIST)
            return -1;
        blank = openat(init->scratch_fd, "hidden", O_PATH | O_CLOEXEC);
        return bind_from(init, blank, path, MOUNT_READ_ONLY);
    }
    if (!(mask = LIST_ADD(&builder->masks)) || (*mask = view_new_tmpfs(init, "555")) < 0)
        return -1;
    return mount_attach(*mask, place, "");
}

static int apply(struct builder *builder, const struct path_rule *rule)
{
    AUTO_CLOSE int folder = -1;

    if (rule->access == ACCESS_HIDDEN)
        return hide(builder, rule->path);
    if (rule->access != ACCESS_LINK)
        return show(builder->init, rule);
    /* The link may be in view already, as part of a grant or of the system. */
    folder = make_place(builder->init, rule->path, S_IFLNK, rule->link_text);
    return folder >= 0 || errno == ELOOP || errno == ENOENT ? 0 : -1;
}

static int apply_all(struct builder *builder, nyxbox_error *err)
{
    const struct init *init = builder->init;

    if (!init->plan.workspace &&
        bind_from(init, init->folders[FOLDER_WORKSPACE], VIEW_WORKSPACE, 0) < 0)
        return FAIL(err, IO, errno, "cannot mount the private workspace");
    LIST_EACH (rule, &init->plan.rules)
        if (apply(builder, rule) < 0)
            return FAIL(err, IO, errno, "cannot mount '%s' in the sandbox", rule->path);
    LIST_EACH (mask, &builder->masks)
        if (mount_change(*mask, "", MOUNT_READ_ONLY, 0) < 0)
            return FAIL(err, IO, errno, "cannot make a hidden folder read-only");
    return 0;
}

int view_apply_rules(struct init *init, nyxbox_error *err)
{
    struct builder builder = { .init = init };
    int r = apply_all(&builder, err);

    fds_drop(builder.masks.items, builder.masks.count);
    free(builder.masks.items);
    return r;
}
