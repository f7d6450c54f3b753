/* --changes and --keep, and --resume into a copy. */
#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/text.h"
#include "shim/supervisor/leftover.h"
#include "shim/supervisor/run.h"
#include "workspace/changes/apply.h"
#include "workspace/changes/collect.h"
#include "workspace/tree.h"

enum { LONGEST_COMMAND = 1000 };

static struct inventory base; /* a supervisor has one run */

static bool lists_changes(const struct plan *plan)
{
    return plan->changes.list || plan->changes.keep;
}

/* Merely to list an overlay's changes, nothing may cost as much as the tree. */
static bool needs_base(const struct plan *plan)
{
    return plan->changes.keep || (plan->changes.list && plan->snapshot_copy);
}

static int open_tree(const char *path, nyxbox_error *err)
{
    int fd = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);

    return fd < 0 ? FAIL(err, WORKSPACE, errno, "cannot open '%s' to follow its changes", path)
                  : fd;
}

static int stage(struct run *run, nyxbox_error *err)
{
    const struct plan *plan = &run->plan;
    bool resumes = plan->changes.resume && plan->snapshot_copy;
    AUTO_CLOSE int top = -1;

    if (!needs_base(plan) && !resumes)
        return 0;
    if ((top = open_tree(plan->snapshot_copy ? plan->snapshot_copy : plan->workspace, err)) < 0)
        return -1;
    /* Before resuming, so that the resumed changes count among the new ones. */
    if (needs_base(plan) && inventory_take(&(struct survey){ top, -1, -1, false }, &base, err) < 0)
        return -1;
    inventory_let_age(&base);
    return resumes ? changes_resume(plan->changes.store, plan->changes.resume, top, err) : 0;
}

static int collect(struct run *run, struct change_set *set, nyxbox_error *err)
{
    const int *folders = run->folders;
    AUTO_CLOSE int source = -1;
    struct collection collection = {
        { folders[FOLDER_WORKSPACE], folders[FOLDER_UPPER], folders[FOLDER_LOWER], true },
        folders[FOLDER_LOWER],
        needs_base(&run->plan) ? &base : NULL,
    };

    if (!run->plan.snapshot_copy && folders[FOLDER_UPPER] < 0)
        return FAIL(err, IO, 0, "the overlay's layers were lost, and with them the changes");
    if (collection.source < 0 &&
        (collection.source = source = open_tree(run->plan.workspace, err)) < 0)
        return -1;
    if (changes_collect(&collection, set, err) < 0)
        return -1;
    LIST_EACH (entry, &set->entries) {
        struct change *change;

        if (!set_entry_is_change(entry))
            continue;
        if (!(change = LIST_ADD(&run->report.changes)) || !(change->path = strdup(entry->path))) {
            run->report.changes.count -= change != NULL;
            return FAIL_MEMORY(err);
        }
        change->kind = set_entry_kind(entry);
    }
    return 0;
}

static int describe(const struct plan *plan, struct change_set *set, nyxbox_error *err)
{
    AUTO_BUFFER struct buffer command = { 0 };

    LIST_EACH (word, &plan->argv)
        if ((command.size > 0 && buffer_append_text(&command, " ") < 0) ||
            text_append_shell_word(&command, *word) < 0)
            return FAIL_MEMORY(err);
    set->created = (uint64_t)time(NULL);
    set->source = strdup(plan->workspace);
    set->command = strndup(buffer_text(&command), LONGEST_COMMAND);
    set->resumed = strdup(plan->changes.resume ? plan->changes.resume : "");
    return set->source && set->command && set->resumed ? 0 : FAIL_MEMORY(err);
}

static void warn_if_disturbed(struct run *run, const struct change_set *set)
{
    size_t count;
    const struct set_entry *first = set_find_disturbed(set, &count);

    if (first)
        strings_addf(&run->report.warnings,
                     "'%.300s'%s changed in the source too during the run, so the set %s cannot be "
                     "applied or resumed",
                     first->path, count > 1 ? " and others" : "", set->id);
}

static int keep(struct run *run, struct change_set *set, nyxbox_error *err)
{
    const char *store = run->plan.changes.store;
    AUTO_CLOSE int store_fd = -1;
    char draft[LEFTOVER_NAME_SIZE];

    if (path_make_folders(store, 0700) < 0 ||
        (store_fd = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (set->fd = leftover_create(store_fd, tree_remove, draft)) < 0)
        return FAIL(err, IO, errno, "cannot keep the changes in '%s'", store);
    if (describe(&run->plan, set, err) < 0 || collect(run, set, err) < 0 ||
        store_publish(store_fd, draft, set, err) < 0) {
        tree_remove(store_fd, draft);
        return -1;
    }
    warn_if_disturbed(run, set);
    run->report.change_set = TAKE(set->id);
    return 0;
}

static int finish(struct run *run, nyxbox_error *err)
{
    AUTO_SET struct change_set set = NO_CHANGE_SET;

    if (!lists_changes(&run->plan) || run->folders[FOLDER_WORKSPACE] < 0)
        return 0;
    return run->plan.changes.keep ? keep(run, &set, err) : collect(run, &set, err);
}

static void release(struct run *run)
{
    (void)run;
    inventory_free(&base);
}

const struct run_feature feature_changes = { .stage = stage, .finish = finish, .release = release };
