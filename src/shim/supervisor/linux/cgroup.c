#include "shim/supervisor/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"

/* The number after `key` (or "", for a file of one number), or NYXBOX_NONE. */
static uint64_t read_figure(const struct cgroup *group, const char *file, const char *key)
{
    char text[1024] = "\n", pattern[32];
    const char *found;

    snprintf(pattern, sizeof pattern, *key ? "\n%s " : "\n%s", key);
    if (!group || file_read_text(group->fd, file, text + 1, sizeof text - 1) <= 0 ||
        !(found = strstr(text, pattern)))
        return NYXBOX_NONE;
    return strtoull(found + strlen(pattern), NULL, 10);
}

static int write_figure(const struct cgroup *group, const char *file, uint64_t figure)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, figure);
    return file_write_text(group->fd, file, text);
}

static int remove_group(int parent_fd, const char *name)
{
    return unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static bool holds_us(int folder)
{
    AUTO_BUFFER struct buffer members = { 0 };
    char line[24];

    snprintf(line, sizeof line, "\n%d\n", getpid());
    return buffer_append_text(&members, "\n") == 0 &&
           file_read(folder, "cgroup.procs", SIZE_MAX, &members) == 0 && strstr(members.data, line);
}

static bool lists(const char *controllers, const char *controller)
{
    for (size_t length = strlen(controller);; controllers++) {
        if (strncmp(controllers, controller, length) == 0 && strchr(",:", controllers[length]))
            return true;
        controllers += strcspn(controllers, ",:");
        if (*controllers != ',')
            return false;
    }
}

/* Opens our own cgroup in the hierarchy of a v1 controller, or for "" in the unified one. */
static int open_own(const char *controller)
{
    AUTO_BUFFER struct buffer table = { 0 };
    char *rest = NULL;

    if (file_read(AT_FDCWD, "/proc/self/cgroup", 1 << 20, &table) < 0)
        return -1;
    for (char *line = strtok_r(table.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *controllers = strchr(line, ':'),
                   *own = controllers ? strchr(controllers + 1, ':') : NULL;
        AUTO_FREE char *path = NULL;
        AUTO_CLOSE int folder = -1;

        if (!own || !lists(controllers + 1, controller) ||
            !(path = text_printf("/sys/fs/cgroup/%s%s", controller, own + 1)))
            continue;
        /* In a container that path may name some other cgroup, outside the caller's limits. */
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return folder >= 0 && holds_us(folder) ? fd_release(&folder) : -1;
    }
    return -1;
}

static void remove_last(struct cgroups *cgroups)
{
    struct cgroup *group = &cgroups->groups[--cgroups->count];

    fd_drop(&group->entrance);
    /* The kernel lets go of a reaped process a moment later. */
    for (int tries = 0;
         tries < 200 && remove_group(group->parent_fd, group->name) < 0 && errno == EBUSY; tries++)
        poll(NULL, 0, 5);
    fd_drop(&group->fd);
    fd_drop(&group->parent_fd);
}

/* Makes a group beneath `parent_fd`, which it takes. NULL with errno. */
static struct cgroup *add_group(struct cgroups *cgroups, int parent_fd)
{
    struct cgroup *group = &cgroups->groups[cgroups->count];
    struct statfs system;
    int saved;

    if (parent_fd < 0 || fstatfs(parent_fd, &system) < 0 ||
        (errno = ENOTSUP,
         system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC) ||
        (group->fd = leftover_create(parent_fd, remove_group, group->name)) < 0) {
        fd_drop(&parent_fd);
        return NULL;
    }
    cgroups->count++;
    group->parent_fd = parent_fd;
    group->is_v2 = system.f_type == CGROUP2_SUPER_MAGIC;
    /* Moving one thread, which is all that the child has yet, spares v1 a system-wide pause. */
    group->entrance =
        openat(group->fd, group->is_v2 ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
    if (group->entrance >= 0 &&
        (!group->is_v2 || faccessat(parent_fd, "cgroup.procs", W_OK, AT_EACCESS) == 0))
        return group;
    saved = errno;
    remove_last(cgroups);
    errno = saved;
    return NULL;
}

static bool limit_memory(const struct cgroup *group, uint64_t bytes)
{
    if (write_figure(group, group->is_v2 ? "memory.max" : "memory.limit_in_bytes", bytes) < 0)
        return false;
    /* Swap would let the tree outgrow its limit. Without swap these files do not exist. */
    if (group->is_v2) {
        write_figure(group, "memory.swap.max", 0);
        write_figure(group, "memory.oom.group", 1);
    } else {
        write_figure(group, "memory.memsw.limit_in_bytes", bytes);
        write_figure(group, "memory.swappiness", 0);
        write_figure(group, "memory.oom_control", 0); /* a parent's "never kill" is inherited */
    }
    return true;
}

static uint64_t cpu_us_of(const struct cgroup *group)
{
    uint64_t ns;

    if (group && group->is_v2)
        return read_figure(group, "cpu.stat", "usage_usec");
    ns = read_figure(group, "cpuacct.usage", "");
    return ns == NYXBOX_NONE ? ns : ns / 1000;
}

/* Gives a group each remaining limit that it can hold. False if it took none. */
static bool take_limits(struct cgroups *cgroups, const struct cgroup *group, struct limits *left)
{
    enum { MOST_PIDS = 4 << 20 };
    const struct limits before = *left;

    if (left->memory_bytes != NYXBOX_NONE && limit_memory(group, left->memory_bytes)) {
        cgroups->memory = group;
        left->memory_bytes = NYXBOX_NONE;
    }
    if (left->max_pids != NYXBOX_NONE &&
        write_figure(group, "pids.max", SMALLER(left->max_pids, MOST_PIDS)) == 0) {
        cgroups->pids = group;
        left->max_pids = NYXBOX_NONE;
    }
    if (left->cpu_time_ms != NYXBOX_NONE && cpu_us_of(group) != NYXBOX_NONE) {
        cgroups->cpu = group;
        left->cpu_time_ms = NYXBOX_NONE;
    }
    return memcmp(&before, left, sizeof before) != 0;
}

static int create_in_named_parent(struct cgroups *cgroups, struct plan *plan, nyxbox_error *err)
{
    int parent = open(plan->cgroup_parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct cgroup *group = add_group(cgroups, parent);

    if (!group)
        return FAIL(err, CONFIG, errno == ENOTSUP ? 0 : errno, "cannot make a cgroup under '%s'%s",
                    plan->cgroup_parent, errno == ENOTSUP ? ": it is not a cgroup" : "");
    /* It was delegated for this, so its controllers are ours to turn on. */
    if (group->is_v2 && file_write_text(parent, "cgroup.subtree_control", "+memory") < 0 &&
        plan->limits.memory_bytes != NYXBOX_NONE)
        return FAIL(err, CONFIG, errno,
                    "cannot use the memory controller under '%s', which must be delegated and hold "
                    "no process",
                    plan->cgroup_parent);
    if (group->is_v2 && plan->limits.max_pids != NYXBOX_NONE)
        file_write_text(parent, "cgroup.subtree_control", "+pids");
    take_limits(cgroups, group, &plan->sampled);
    return 0;
}

static void create_in_own(struct cgroups *cgroups, const char *controller, struct limits *left)
{
    const struct cgroup *group = add_group(cgroups, open_own(controller));

    if (group && !take_limits(cgroups, group, left))
        remove_last(cgroups);
}

int cgroups_create(struct cgroups *cgroups, struct plan *plan, nyxbox_error *err)
{
    struct limits *left = &plan->sampled;

    *left = plan->limits;
    cgroups->cpu_time_ms = plan->limits.cpu_time_ms;
    if (plan->cgroup_parent)
        return create_in_named_parent(cgroups, plan, err);
    if (left->memory_bytes != NYXBOX_NONE)
        create_in_own(cgroups, "memory", left);
    if (left->max_pids != NYXBOX_NONE)
        create_in_own(cgroups, "pids", left);
    if (left->cpu_time_ms != NYXBOX_NONE)
        create_in_own(cgroups, "cpuacct", left);
    if ((left->memory_bytes & left->max_pids & left->cpu_time_ms) != NYXBOX_NONE)
        create_in_own(cgroups, "", left);
    return 0;
}

size_t cgroups_entrances(const struct cgroups *cgroups, int *fds)
{
    for (size_t i = 0; i < cgroups->count; i++)
        fds[i] = cgroups->groups[i].entrance;
    return cgroups->count;
}

static bool is_positive(uint64_t figure)
{
    return figure > 0 && figure != NYXBOX_NONE;
}

nyxbox_limit cgroups_limit_hit(const struct cgroups *cgroups)
{
    const struct cgroup *memory = cgroups->memory;
    uint64_t cpu_us = cpu_us_of(cgroups->cpu);

    if (memory && is_positive(read_figure(
                      memory, memory->is_v2 ? "memory.events" : "memory.oom_control", "oom_kill")))
        return NYXBOX_LIMIT_MEMORY;
    if (cpu_us != NYXBOX_NONE && cpu_us / 1000 >= cgroups->cpu_time_ms)
        return NYXBOX_LIMIT_CPU_TIME;
    return is_positive(read_figure(cgroups->pids, "pids.events", "max")) ? NYXBOX_LIMIT_PIDS
                                                                         : NYXBOX_LIMIT_NONE;
}

void cgroups_account(const struct cgroups *cgroups, struct report *report)
{
    nyxbox_limit limit = cgroups_limit_hit(cgroups);

    for (const struct cgroup *group = cgroups->groups; group < cgroups->groups + cgroups->count;
         group++) {
        uint64_t cpu_us = cpu_us_of(group);
        uint64_t peak =
            read_figure(group, group->is_v2 ? "memory.peak" : "memory.max_usage_in_bytes", "");

        report->accounting = ACCOUNTING_CGROUP;
        report->cpu_us = cpu_us == NYXBOX_NONE ? report->cpu_us : cpu_us;
        report->peak_memory_bytes = peak == NYXBOX_NONE ? report->peak_memory_bytes : peak;
    }
    if (limit && (limit != NYXBOX_LIMIT_PIDS || !report->limit))
        report->limit = limit;
}

void cgroups_remove(struct cgroups *cgroups)
{
    cgroups->memory = cgroups->pids = cgroups->cpu = NULL;
    while (cgroups->count > 0)
        remove_last(cgroups);
}
