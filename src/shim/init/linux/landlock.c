#include "shim/init/linux/landlock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/system_view.h"
#include "shim/init/linux/state.h"
#include "shim/init/linux/view.h"

/* Distributions' headers lag behind their kernels, so the interface is spelt out here. */
enum {
    RIGHT_EXECUTE = 1 << 0,
    RIGHT_WRITE_FILE = 1 << 1,
    RIGHT_READ_FILE = 1 << 2,
    RIGHT_READ_DIR = 1 << 3,
    RIGHT_MAKE_CHAR = 1 << 6,
    RIGHT_MAKE_BLOCK = 1 << 11,
    RIGHT_REFER = 1 << 13,
    RIGHT_TRUNCATE = 1 << 14,
    RIGHT_DEVICE_IOCTL = 1 << 15,
    RIGHT_UNIX_SOCKET = 1 << 16,

    RIGHTS_READ = RIGHT_EXECUTE | RIGHT_READ_FILE | RIGHT_READ_DIR,
    RIGHTS_DEVICE = RIGHT_READ_FILE | RIGHT_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_DEVICE_IOCTL,
    RIGHTS_WRITE = (RIGHT_UNIX_SOCKET - 1) & ~(RIGHT_MAKE_CHAR | RIGHT_MAKE_BLOCK),
    RIGHTS_OF_A_FILE = RIGHT_EXECUTE | RIGHTS_DEVICE | RIGHT_UNIX_SOCKET,

    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_beneath {
    uint64_t rights;
    int32_t fd;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);

    return abi < 0 ? 0 : (int)abi;
}

static uint64_t known_rights(int abi)
{
    return (uint64_t)(RIGHT_REFER - 1) | (abi >= LANDLOCK_ABI_REFER ? RIGHT_REFER : 0) |
           (abi >= LANDLOCK_ABI_TRUNCATE ? RIGHT_TRUNCATE : 0) |
           (abi >= LANDLOCK_ABI_DEVICE_IOCTL ? RIGHT_DEVICE_IOCTL : 0) |
           (abi >= LANDLOCK_ABI_UNIX_SOCKETS ? RIGHT_UNIX_SOCKET : 0);
}

static int allow_fd(const struct confinement *confinement, int fd, uint64_t rights)
{
    struct path_beneath rule = { rights & known_rights(confinement->landlock_abi), fd };
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    if (!S_ISDIR(st.st_mode))
        rule.rights &= RIGHTS_OF_A_FILE;
    /* A host socket is reachable only when a write grant names the socket itself. */
    if (S_ISSOCK(st.st_mode) && rights == RIGHTS_WRITE)
        rule.rights |= RIGHT_UNIX_SOCKET & known_rights(confinement->landlock_abi);
    return (int)syscall(SYS_landlock_add_rule, confinement->ruleset, RULE_PATH_BENEATH, &rule, 0);
}

/* For paths of the system's own, which may be links, or absent. */
static int allow_system(const struct confinement *confinement, int dir_fd, const char *path,
                        uint64_t rights)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);

    return fd < 0 && errno == ENOENT ? 0 : allow_fd(confinement, fd, rights);
}

static int allow(const struct init *init, const char *path, uint64_t rights, nyxbox_error *err)
{
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_PATH, 0);

    if (allow_fd(init->confinement, fd, rights) < 0)
        return FAIL(err, IO, errno, "cannot grant '%s' through Landlock", path);
    return 0;
}

static int allow_system_entry(const struct system_entry *entry, void *confinement)
{
    return entry->link_text ? 0 : allow_system(confinement, AT_FDCWD, entry->path, RIGHTS_READ);
}

static int allow_host_system(struct init *init)
{
    struct confinement *confinement = init->confinement;

    for (const char *const *device = view_devices; *device; device++)
        if (allow_system(confinement, AT_FDCWD, *device, RIGHTS_DEVICE) < 0)
            return -1;
    if (allow_system(confinement, AT_FDCWD, "/proc", RIGHTS_READ) < 0)
        return -1;
    return system_view_each(init->shape & SHAPE_HOST_NETWORK, allow_system_entry, confinement);
}

/* Whatever the view holds was put there to be read; nothing outside it is in any rule. */
static int allow_view(const struct confinement *confinement)
{
    static const struct {
        const char *path;
        uint64_t rights;
    } places[] = {
        { ".", RIGHTS_READ },    { "dev", RIGHTS_DEVICE },    { "proc", RIGHTS_DEVICE },
        { "tmp", RIGHTS_WRITE }, { "dev/shm", RIGHTS_WRITE }, { &VIEW_HOME[1], RIGHTS_WRITE },
    };

    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (allow_system(confinement, confinement->root_fd, places[i].path, places[i].rights) < 0)
            return -1;
    return 0;
}

int landlock_prepare(struct init *init, nyxbox_error *err)
{
    struct confinement *confinement = init->confinement;
    int abi = confinement->landlock_abi, r;
    struct ruleset_attributes handled = {
        .files = known_rights(abi),
        .scopes = abi >= LANDLOCK_ABI_SCOPES ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };

    confinement->ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (confinement->ruleset < 0)
        return FAIL(err, IO, errno, "cannot make a Landlock ruleset");
    if (init->tier == TIER_BARE)
        r = allow_host_system(init);
    else
        r = allow_view(confinement);
    return r < 0 ? FAIL(err, IO, errno, "cannot grant the system's files through Landlock") : 0;
}

static int refuse_without_mounts(const char *what, const char *path, nyxbox_error *err)
{
    return FAIL(err, CONFIG, 0,
                "cannot %s '%s': it lies within a grant, and this host allows no mount namespace "
                "(see `nyxbox doctor`)",
                what, path);
}

/* Whether the child could reach `path` through a rule that is wider than it. */
static bool is_beneath_grant(const struct plan *plan, const char *path)
{
    LIST_EACH (rule, &plan->rules)
        if ((rule->access == ACCESS_READ || rule->access == ACCESS_WRITE) &&
            strcmp(rule->path, path) != 0 && path_is_within(path, rule->path))
            return true;
    return system_view_covers(path);
}

static int apply_bare_rule(const struct init *init, const struct path_rule *rule, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    if (rule->is_guard || rule->access == ACCESS_LINK)
        return 0;
    if (rule->access == ACCESS_FROZEN)
        return refuse_without_mounts("freeze", rule->path, err);
    if (rule->access == ACCESS_HIDDEN)
        return refuse_without_mounts("hide", rule->path, err);
    if (plan->snapshot_copy && path_is_within(rule->path, plan->workspace))
        return 0;
    return allow(init, rule->path, rule->access == ACCESS_WRITE ? RIGHTS_WRITE : RIGHTS_READ, err);
}

static int apply_bare(const struct init *init, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    if (plan->snapshot_copy && is_beneath_grant(plan, plan->workspace))
        return refuse_without_mounts("hide the snapshot's source", plan->workspace, err);
    LIST_EACH (rule, &plan->rules)
        if (apply_bare_rule(init, rule, err) < 0)
            return -1;
    if (allow(init, init->home, RIGHTS_WRITE, err) < 0 ||
        allow(init, init->tmp, RIGHTS_WRITE, err) < 0)
        return -1;
    return plan->workspace && !plan->snapshot_copy
               ? 0
               : allow(init, init->workspace, RIGHTS_WRITE, err);
}

int landlock_apply(struct init *init, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    if (init->tier == TIER_BARE)
        return apply_bare(init, err);
    LIST_EACH (rule, &plan->rules)
        if (rule->access == ACCESS_WRITE && !rule->is_guard && access(rule->path, F_OK) == 0 &&
            allow(init, rule->path, RIGHTS_WRITE, err) < 0)
            return -1;
    return plan->workspace ? 0 : allow(init, init->workspace, RIGHTS_WRITE, err);
}

int landlock_allow_terminal(struct init *init, nyxbox_error *err)
{
    if (init->tier == TIER_BARE && init->plan.terminal.rows > 0 &&
        allow_fd(init->confinement, init->streams[NYXBOX_STDIN], RIGHTS_DEVICE) < 0)
        return FAIL(err, IO, errno, "cannot grant the child its terminal");
    return 0;
}

int landlock_enter(int ruleset, nyxbox_error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return FAIL(err, IO, errno, "cannot enforce the Landlock ruleset");
    return 0;
}
