/* The half of the git guard that no mount can give: a name that did not exist cannot be frozen, so
 * what the child planted there is removed afterwards. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "shim/supervisor/locks.h"
#include "shim/supervisor/run.h"

/* The child may have closed the folder to us, for its owner to open again later. */
static int reopen_to_owner(int workspace, const char *folder)
{
    struct stat st;

    if (fstatat(workspace, folder, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(st.st_mode) ||
        st.st_uid != geteuid() || (st.st_mode & S_IRWXU) == S_IRWXU)
        return 0;
    return fchmodat(workspace, folder, (st.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

static int remove_planted(struct run *run, const char *path, nyxbox_error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = -1;
    const char *name = strrchr(path, '/') + 1;
    struct stat st;

    if (!parent)
        return FAIL_MEMORY(err);
    if (reopen_to_owner(run->folders[FOLDER_WORKSPACE], parent) < 0)
        return FAIL(err, IO, errno, "cannot look into '%s', whose mode the child changed", parent);
    folder = open_no_links(run->folders[FOLDER_WORKSPACE], parent, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 || fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ELOOP || errno == ENOTDIR
                   ? 0
                   : FAIL(err, IO, errno, "cannot check whether the child planted '%s'", path);
    if (tree_remove_locked(folder, name) < 0)
        return FAIL(err, IO, errno, "cannot remove '%s', which the child planted", path);
    if (strings_addf(&run->report.warnings,
                     "removed '%s', which the child planted; --allow-write .git permits it",
                     path) < 0)
        return FAIL_MEMORY(err);
    return 0;
}

static int finish(struct run *run, nyxbox_error *err)
{
    int r = 0;

    LIST_EACH (path, &run->plan.guarded_absent)
        if (remove_planted(run, *path, err) < 0)
            r = -1;
    return r;
}

const struct run_feature feature_git_guard = { .finish = finish };
