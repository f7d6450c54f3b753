/* The git guard: a child may commit, but may not leave code for the caller's next git to run. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "core/policy.h"

static bool is_lifted(const struct plan *plan, const char *path)
{
    LIST_EACH (rule, &plan->rules)
        if (rule->access == ACCESS_WRITE && !rule->is_guard && strcmp(rule->path, path) == 0)
            return true;
    return false;
}

static int add_guard(struct policy *policy, const char *path, enum access access)
{
    if (policy_add_rule(policy, path, access) < 0)
        return -1;
    policy->plan.rules.items[policy->plan.rules.count - 1].is_guard = true;
    return 0;
}

static int guard_entry(struct policy *policy, const char *relative)
{
    struct plan *plan = &policy->plan;
    AUTO_FREE char *path = path_join(plan->workspace, relative);
    struct stat st;

    if (!path)
        return -1;
    if (is_lifted(plan, path))
        return 0;
    if (lstat(path, &st) < 0)
        return errno == ENOENT ? strings_add(&plan->guarded_absent, relative) : 0;
    /* A link cannot be frozen; a guard of that kind is reported as the gap git_guard. */
    return add_guard(policy, path, S_ISLNK(st.st_mode) ? ACCESS_LINK : ACCESS_FROZEN);
}

/* A child could have written the `.git` file, so where it points is only ever a suggestion. */
static int hint_at_outside_repository(struct policy *policy, const char *git_file)
{
    AUTO_FREE char *named = NULL, *folder = NULL;
    AUTO_BUFFER struct buffer quoted = { 0 };
    char text[PATH_MAX], *worktrees;

    if (file_read_text(AT_FDCWD, git_file, text, sizeof text) < 0 ||
        !text_starts_with(text, "gitdir: "))
        return 0;
    text[strcspn(text, "\r\n")] = '\0';
    if (!(named = path_join(policy->plan.workspace, text + strlen("gitdir: "))))
        return -1;
    if (!(folder = realpath(named, NULL)) || policy_child_can_write(policy, folder))
        return 0;
    if ((worktrees = strrchr(folder, '/')) && worktrees - folder > 10 &&
        text_starts_with(worktrees - 10, "/worktrees/"))
        worktrees[-10] = '\0';
    if (text_append_shell_word(&quoted, folder) < 0)
        return -1;
    return strings_addf(
        &policy->hints,
        "this workspace's git repository lies outside it; for git to work, add "
        "--allow-read %s, or to commit too (and so to write its hooks), --allow-write %s",
        quoted.data, quoted.data);
}

static int guard(struct policy *policy, const char *git)
{
    static const char *const entries[] = { ".git/hooks", ".git/config", ".git/commondir" };
    struct stat st;

    if (lstat(git, &st) < 0)
        return 0;
    if (S_ISREG(st.st_mode) && policy->plan.backend != NYXBOX_BACKEND_PROCESS &&
        hint_at_outside_repository(policy, git) < 0)
        return -1;
    if (policy->plan.snapshot != NYXBOX_SNAPSHOT_NONE || is_lifted(&policy->plan, git))
        return 0;
    if (!S_ISDIR(st.st_mode))
        return guard_entry(policy, ".git");
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (guard_entry(policy, entries[i]) < 0)
            return -1;
    return add_guard(policy, git, ACCESS_WRITE);
}

int policy_git_guard(struct policy *policy, nyxbox_error *err)
{
    AUTO_FREE char *git = NULL;

    if (!policy->plan.workspace)
        return 0;
    return !(git = path_join(policy->plan.workspace, ".git")) || guard(policy, git) < 0
               ? FAIL_MEMORY(err)
               : 0;
}
