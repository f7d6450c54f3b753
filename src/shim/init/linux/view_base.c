#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/system_view.h"
#include "shim/init/linux/mounts.h"
#include "shim/init/linux/state.h"
#include "shim/init/linux/view.h"
#include "shim/passwd.h"

/* Relative paths in this file are beneath the new root, which is the current folder. */

const char *const view_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};

int view_new_tmpfs(struct init *init, const char *mode)
{
    const char *const options[] = { "mode", mode, NULL };
    AUTO_CLOSE int fd = mount_new("tmpfs", options, MOUNT_NO_SET_ID | MOUNT_NO_DEVICES);
    struct stat st;
    dev_t *device;

    if (fd < 0 || fstat(fd, &st) < 0 || !(device = LIST_ADD(&init->confinement->own_devices)))
        return -1;
    *device = st.st_dev;
    return fd_release(&fd);
}

static int make_root(struct init *init)
{
    static const char *const folders[] = {
        "dev", "dev/pts", "dev/shm", "etc", "proc", "tmp", "nyxbox", &VIEW_HOME[1],
    };
    int root;

    /* Private, so that no later mount on the host appears, writable, beneath a grant. */
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return -1;
    root = init->confinement->root_fd = view_new_tmpfs(init, "755");
    if (root < 0 || mount_attach(root, AT_FDCWD, "/") < 0 || fchdir(root) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (mkdir(folders[i], 0755) < 0)
            return -1;
    return 0;
}

static int make_entry(const struct system_entry *entry, const char *place)
{
    if (entry->link_text)
        return symlink(entry->link_text, place);
    return entry->is_folder ? mkdir(place, 0755) : mknod(place, S_IFREG | 0444, 0);
}

static int make_parents(const char *place)
{
    char parent[256];

    for (const char *slash = strchr(place, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - place), place);
        if (mkdir(parent, 0755) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

static int show(const struct system_entry *entry, void *unused)
{
    const char *place = entry->path + 1;

    (void)unused;
    if (strcmp(entry->path, PASSWD) == 0)
        return 0; /* written once the child's user is known */
    if (make_entry(entry, place) < 0 &&
        (errno != ENOENT || make_parents(place) < 0 || make_entry(entry, place) < 0))
        return -1;
    if (entry->link_text)
        return 0;
    return mount(entry->source ? entry->source : entry->path, place, NULL, MS_BIND | MS_REC, NULL);
}

static int write_new(int dir_fd, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

/* The host's file would give its own name an address that the child cannot reach. */
static int write_hosts(void)
{
    char name[65] = "", text[256];

    gethostname(name, sizeof name - 1);
    snprintf(text, sizeof text, "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 %s\n",
             name);
    return write_new(AT_FDCWD, "etc/hosts", text);
}

static int show_system(struct init *init)
{
    static const struct system_entry links[] = {
        { "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
        { "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
        { "/dev/ptmx", "pts/ptmx" },
    };
    bool host_network = init->shape & SHAPE_HOST_NETWORK;

    if (system_view_each(host_network, show, NULL) < 0 || (!host_network && write_hosts() < 0))
        return -1;
    for (const char *const *device = view_devices; *device; device++)
        if (show(&(struct system_entry){ .path = *device }, NULL) < 0 && errno != ENOENT)
            return -1;
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (show(&links[i], NULL) < 0)
            return -1;
    /* A device still works on a read-only mount, but its mode cannot be changed. */
    if (mount_restrict_all(AT_FDCWD, ".", MOUNT_READ_ONLY | MOUNT_NO_SET_ID) < 0)
        return -1;
    return mount_change(AT_FDCWD, ".", 0, MOUNT_READ_ONLY);
}

static int mount_proc(struct init *init)
{
    /* Root can read these even without capabilities. */
    static const char *const secrets[] = {
        "proc/keys",         "proc/kpagecgroup", "proc/kpagecount", "proc/kpageflags",
        "proc/pagetypeinfo", "proc/slabinfo",    "proc/timer_list", "proc/vmallocinfo",
    };

    (void)init;
    if (mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
        mount("proc/sys", "proc/sys", NULL, MS_BIND, NULL) < 0 ||
        mount_change(AT_FDCWD, "proc/sys", MOUNT_READ_ONLY, 0) < 0)
        return -1;
    for (size_t i = 0; geteuid() == 0 && i < COUNT_OF(secrets); i++)
        if (mount("dev/null", secrets[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
            return -1;
    return 0;
}

static int mount_terminals(struct init *init)
{
    (void)init;
    return mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                 "newinstance,ptmxmode=0666,mode=0620,max=256");
}

/* One file system holds every scratch folder, so one size bounds them all. Its top is mounted at
 * /tmp only to be covered by the last of them. */
static int mount_scratch(struct init *init)
{
    static const struct {
        const char *folder, *place;
        mode_t mode;
    } scratch[] = {
        { "tmp/shm", "dev/shm", 01777 },
        { "tmp/home", &VIEW_HOME[1], 0700 },
        { "tmp/tmp", "tmp", 01777 },
    };

    init->scratch_fd = view_new_tmpfs(init, "755");
    if (init->scratch_fd < 0 || mount_attach(init->scratch_fd, AT_FDCWD, "tmp") < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        if (mkdir(scratch[i].folder, scratch[i].mode) < 0 ||
            mount(scratch[i].folder, scratch[i].place, NULL, MS_BIND, NULL) < 0)
            return -1;
    return 0;
}

int view_prepare(struct init *init, nyxbox_error *err)
{
    static const struct {
        const char *name;
        int (*take)(struct init *init);
    } steps[] = {
        { "make a new root", make_root },
        { "mount the system's files", show_system },
        { "mount /proc", mount_proc },
        { "mount /dev/pts", mount_terminals },
        { "mount the scratch folders", mount_scratch },
    };

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].take(init) < 0)
            return FAIL(err, IO, errno, "cannot %s", steps[i].name);
    return 0;
}

static int bound_scratch(const struct init *init)
{
    uint64_t bytes = init->plan.limits.scratch_bytes;
    char text[32];

    if (bytes == NYXBOX_NONE)
        return 0; /* the kernel's own bound stands: half of the memory */
    snprintf(text, sizeof text, "%" PRIu64, bytes);
    if (mount_reconfigure(init->scratch_fd, "size", text) < 0)
        return -1;
    /* An empty file takes no space, but about a kilobyte of memory. */
    snprintf(text, sizeof text, "%" PRIu64, SMALLER(bytes / 1024, INT32_MAX) + 1024);
    return mount_reconfigure(init->scratch_fd, "nr_inodes", text);
}

int view_adapt(struct init *init, nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    if (plan->uid != geteuid() && init->tier == TIER_USER_NAMESPACE) {
        init->retry = RETRY_WEAKER_TIER;
        return FAIL(err, IO, 0, "a user namespace cannot hold the workspace's owner");
    }
    if (bound_scratch(init) < 0)
        return FAIL(err, CONFIG, errno, "cannot limit the scratch folders");
    if ((plan->uid != geteuid() &&
         fchownat(init->scratch_fd, "home", plan->uid, plan->gid, 0) < 0) ||
        passwd_write(plan, &PASSWD[1]) < 0)
        return FAIL(err, IO, errno, "cannot set up the child's user");
    /* Root owns the files of /proc, and a change to their modes would reach the host. */
    if (plan->uid == 0 && mount_change(AT_FDCWD, "proc", MOUNT_READ_ONLY, 0) < 0)
        return FAIL(err, IO, errno, "cannot make /proc read-only");
    return 0;
}

int view_enter(struct init *init, nyxbox_error *err)
{
    if (mount_change(init->confinement->root_fd, "", MOUNT_READ_ONLY, 0) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0) {
        init->retry = retry_after_refusal(errno);
        return FAIL(err, IO, errno, "cannot move into the new root");
    }
    return 0;
}
