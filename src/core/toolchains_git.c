/* Git's user.name and user.email, and nothing else of the caller's settings, which may hold
 * tokens. They reach the child as its own ~/.gitconfig: a variable would override what a
 * repository sets for itself. Running git to ask would take longer than the whole sandbox. */
#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "core/git_config.h"
#include "core/toolchains.h"

/* Also ends a file that includes itself. */
enum { MOST_FILES = 32 };

struct identity {
    struct toolchains *toolchains;
    char *name, *email;
    unsigned file_count;
};

/* A new string for a path that git finds in the file `from`, or NULL. */
static char *expand_path(struct toolchains *toolchains, const char *path, const char *from)
{
    AUTO_FREE char *folder = NULL;
    char *expanded;

    if (text_starts_with(path, "~/"))
        return toolchains_user_path(toolchains, NULL, path + 2, "");
    folder = path_parent(from);
    expanded = folder ? path_join(folder, text_starts_with(path, "./") ? path + 2 : path) : NULL;
    toolchains_check(toolchains, expanded);
    return expanded;
}

/* `gitdir:` is how people keep one address for work and another for the rest. */
static bool condition_holds(struct toolchains *toolchains, const char *condition, const char *from)
{
    const char *workspace = toolchains->policy->plan.workspace;
    bool ignores_case = text_starts_with(condition, "gitdir/i:");
    AUTO_FREE char *start = NULL, *pattern = NULL, *git_dir = NULL;

    if (!workspace || !(ignores_case || text_starts_with(condition, "gitdir:")))
        return false;
    condition = strchr(condition, ':') + 1;
    start =
        *condition == '/' || text_starts_with(condition, "~/") || text_starts_with(condition, "./")
            ? expand_path(toolchains, condition, from)
            : text_printf("*/%s", condition);
    if (!start)
        return false;
    pattern = text_printf("%s%s", start, start[strlen(start) - 1] == '/' ? "*" : "");
    git_dir = path_join(workspace, ".git");
    return toolchains_check(toolchains, pattern && git_dir) &&
           fnmatch(pattern, git_dir, ignores_case ? FNM_CASEFOLD : 0) == 0;
}

static void keep(struct identity *identity, char **field, const char *value)
{
    free(*field);
    *field = strdup(value);
    toolchains_check(identity->toolchains, *field);
}

static bool is_include(struct toolchains *toolchains, const struct git_config *config,
                       const char *from)
{
    return git_config_is(config, "include", "path") ||
           (git_config_is(config, "includeif", "path") &&
            condition_holds(toolchains, buffer_text(&config->subsection), from));
}

static void read_settings(struct identity *identity, const char *path)
{
    struct toolchains *toolchains = identity->toolchains;
    CLEANUP(git_config_free) struct git_config config = { 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    int r;

    if (++identity->file_count > MOST_FILES || !toolchains_read(toolchains, path, &text))
        return;
    config.rest = buffer_text(&text);
    while ((r = git_config_next(&config)) > 0) {
        const char *value = buffer_text(&config.value);
        AUTO_FREE char *included = NULL;

        if (git_config_is(&config, "user", "name") && config.subsection.size == 0)
            keep(identity, &identity->name, value);
        else if (git_config_is(&config, "user", "email") && config.subsection.size == 0)
            keep(identity, &identity->email, value);
        else if (is_include(toolchains, &config, path) &&
                 (included = expand_path(toolchains, value, path)))
            read_settings(identity, included);
    }
    toolchains_check(toolchains, r == 0);
}

static void read_global_settings(struct identity *identity)
{
    struct toolchains *toolchains = identity->toolchains;
    const char *only = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *first = NULL, *second = NULL;

    if (only) {
        read_settings(identity, only);
        return;
    }
    first = toolchains_user_path(toolchains, "XDG_CONFIG_HOME", ".config", "git/config");
    second = toolchains_user_path(toolchains, NULL, ".gitconfig", "");
    read_settings(identity, first);
    read_settings(identity, second);
}

void toolchains_add_git_identity(struct toolchains *toolchains)
{
    struct identity identity = { .toolchains = toolchains };
    AUTO_BUFFER struct buffer file = { 0 };

    read_global_settings(&identity);
    if ((identity.name || identity.email) &&
        toolchains_check(
            toolchains,
            buffer_append_text(&file, "[user]\n") == 0 &&
                (!identity.name || git_config_append(&file, "name", identity.name) == 0) &&
                (!identity.email || git_config_append(&file, "email", identity.email) == 0)))
        toolchains_add_home_file(toolchains, ".gitconfig", &file);
    free(identity.name);
    free(identity.email);
}
