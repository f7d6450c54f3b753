#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "shim/init/linux/mounts.h"
#include "shim/init/linux/view.h"

static int make_folder(int dir_fd, const char *name)
{
    if (mkdirat(dir_fd, name, 0755) < 0)
        return -1;
    return openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_private(struct init *init, nyxbox_error *err)
{
    int fd = init->folders[FOLDER_WORKSPACE] = make_folder(init->scratch_fd, RUN_DIR_WORKSPACE);

    if (fd < 0 || fchown(fd, init->plan.uid, init->plan.gid) < 0)
        return FAIL(err, IO, errno, "cannot make a private workspace");
    return 0;
}

static int open_source(struct init *init, int *ret_fd, struct stat *st, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    *ret_fd = open_no_links(AT_FDCWD, plan->workspace, O_RDONLY | O_DIRECTORY, 0);
    /* Our mounts date from before the request, and the folder may have been swapped since. */
    init->retry = RETRY_AFRESH;
    if (*ret_fd < 0 || fstat(*ret_fd, st) < 0)
        return FAIL(err, CONFIG, errno, "cannot open the workspace '%s'", plan->workspace);
    if (!(init->shape & SHAPE_REMOTE) &&
        (st->st_dev != plan->workspace_device || st->st_ino != plan->workspace_inode))
        return FAIL(err, CONFIG, 0, "the workspace '%s' was replaced as the run began",
                    plan->workspace);
    init->retry = RETRY_NOTHING;
    return 0;
}

static int check_overlay_fits(const struct init *init, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;
    int has_mount = mount_lies_beneath(plan->workspace);

    if (has_mount != 0)
        return FAIL(err, WORKSPACE, has_mount < 0 ? errno : 0,
                    "cannot make an overlay of '%s', which may hold a mount", plan->workspace);
    /* A user namespace cannot copy up the files of another user or group; a copy is all ours. */
    if (init->tier == TIER_USER_NAMESPACE && plan->snapshot == NYXBOX_SNAPSHOT_AUTO &&
        (!plan->workspace_is_callers ||
         faccessat(init->folders[FOLDER_LOWER], ".", R_OK | W_OK, AT_EACCESS) < 0))
        return FAIL(err, WORKSPACE, 0, "'%s' is not the caller's to write", plan->workspace);
    return 0;
}

static int mount_overlay(const struct init *init, int work)
{
    char lower_path[32], upper_path[32], work_path[32];
    bool privileged = init->tier == TIER_PRIVILEGED;
    /* clang-format off */
    const char *const options[] = {
        "lowerdir", lower_path, "upperdir", upper_path, "workdir", work_path,
        "index", "off", "metacopy", "off", "volatile", NULL,
        privileged ? "redirect_dir" : "userxattr", privileged ? "on" : NULL, NULL,
    };
    /* clang-format on */

    /* By descriptor, so that no character of a name means anything to the option parser. */
    snprintf(lower_path, sizeof lower_path, "/proc/self/fd/%d", init->folders[FOLDER_LOWER]);
    snprintf(upper_path, sizeof upper_path, "/proc/self/fd/%d", init->folders[FOLDER_UPPER]);
    snprintf(work_path, sizeof work_path, "/proc/self/fd/%d", work);
    return mount_new("overlay", options, MOUNT_NO_SET_ID | MOUNT_NO_DEVICES);
}

/* The top of an overlay shows the upper layer's attributes. */
static int imitate(const struct init *init, int upper, const struct stat *source)
{
    if (init->tier == TIER_PRIVILEGED && fchown(upper, source->st_uid, source->st_gid) < 0)
        return -1;
    if (fchmod(upper, source->st_mode & 07777) < 0)
        return -1;
    return futimens(upper, (struct timespec[]){ source->st_atim, source->st_mtim });
}

static int open_overlay(struct init *init, const struct stat *source, nyxbox_error *err)
{
    const char *mark = init->tier == TIER_PRIVILEGED ? "trusted.nyxbox" : "user.nyxbox";
    int layers = init->run_dir_fd >= 0 ? init->run_dir_fd : init->scratch_fd;
    AUTO_CLOSE int work = -1, overlay = -1;

    init->retry = RETRY_WITH_COPY;
    if (check_overlay_fits(init, err) < 0)
        return -1;
    if ((work = make_folder(layers, "work")) < 0 ||
        (init->folders[FOLDER_UPPER] = make_folder(layers, "upper")) < 0 ||
        imitate(init, init->folders[FOLDER_UPPER], source) < 0)
        return FAIL(err, WORKSPACE, errno, "cannot make the overlay's upper layer");
    /* Without attributes an overlay mounts, but cannot replace a folder. tmpfs has a user's since
     * Linux 6.6. */
    if (fsetxattr(work, mark, "", 0, 0) < 0) {
        init->retry = init->run_dir_fd < 0 ? RETRY_ON_DISK : RETRY_WITH_COPY;
        return FAIL(err, WORKSPACE, errno, "the overlay's upper layer cannot hold attributes");
    }
    if ((overlay = mount_overlay(init, work)) < 0 ||
        mkdirat(init->scratch_fd, "snapshot", 0700) < 0 ||
        mount_attach(overlay, init->scratch_fd, "snapshot") < 0 ||
        (init->folders[FOLDER_WORKSPACE] =
             openat(overlay, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL(err, WORKSPACE, errno, "cannot mount an overlay of '%s'", init->plan.workspace);
    init->retry = RETRY_NOTHING;
    return 0;
}

int view_open_workspace(struct init *init, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;
    int *workspace = &init->folders[FOLDER_WORKSPACE];
    struct stat source;

    if (plan->snapshot_copy) {
        *workspace = open_no_links(AT_FDCWD, plan->snapshot_copy, O_RDONLY | O_DIRECTORY, 0);
        return *workspace < 0 ? FAIL(err, WORKSPACE, errno, "cannot open the snapshot") : 0;
    }
    if (!plan->workspace)
        return open_private(init, err);
    if (plan->snapshot == NYXBOX_SNAPSHOT_NONE)
        return open_source(init, workspace, &source, err);
    if (open_source(init, &init->folders[FOLDER_LOWER], &source, err) < 0)
        return -1;
    return open_overlay(init, &source, err);
}
