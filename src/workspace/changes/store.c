#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "workspace/changes/set.h"
#include "workspace/tree.h"

enum { LARGEST_MANIFEST = 1 << 30 };

int store_locate(char **ret_path, nyxbox_error *err)
{
    char *path = path_in_state_home("changes");

    if (!path && errno == ENOMEM)
        return FAIL_MEMORY(err);
    if (!path)
        return FAIL(err, CONFIG, 0,
                    "kept changes need XDG_STATE_HOME or HOME, as an absolute path");
    *ret_path = path;
    return 0;
}

static int fail_unknown(const char *id, nyxbox_error *err)
{
    error_set(err, NYXBOX_ERROR_CONFIG, 0,
              "there is no kept set of changes '%s'; see `nyxbox changes list`", id ? id : "");
    if (err)
        err->errnum = ENOENT;
    return -1;
}

static int open_locked(const char *store, const char *id, int how, nyxbox_error *err)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = -1;
    struct stat st;

    if (!set_id_is_valid(id))
        return fail_unknown(id, err);
    if (!(path = path_join(store, id)))
        return FAIL_MEMORY(err);
    fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0)
        return errno == ENOENT ? fail_unknown(id, err)
                               : FAIL(err, IO, errno, "cannot open '%s'", path);
    /* A set says where to write and what, so only its owner may have had a hand in it. */
    if (st.st_uid != geteuid() || (st.st_mode & (S_IWGRP | S_IWOTH)))
        return FAIL(err, CONFIG, 0, "'%s' is not private to this user", path);
    while (flock(fd, how) < 0)
        if (errno != EINTR)
            return FAIL(err, IO, errno, "cannot lock '%s'", path);
    return fd_release(&fd);
}

int store_open(const char *store, const char *id, struct change_set *set, nyxbox_error *err)
{
    AUTO_BUFFER struct buffer manifest = { 0 };

    if ((set->fd = open_locked(store, id, LOCK_SH, err)) < 0)
        return -1;
    if (file_read(set->fd, SET_MANIFEST, LARGEST_MANIFEST, &manifest) < 0)
        return errno == ENOENT ? fail_unknown(id, err)
                               : FAIL(err, IO, errno, "cannot read the set of changes %s", id);
    if (set_parse(manifest.data, manifest.size, set, err) < 0) {
        error_prefix(err, "cannot use the set of changes %s", id);
        return -1;
    }
    return (set->id = strdup(id)) ? 0 : FAIL_MEMORY(err);
}

int store_discard(const char *store, const char *id, nyxbox_error *err)
{
    AUTO_CLOSE int fd = open_locked(store, id, LOCK_EX, err);
    AUTO_FREE char *path = NULL;

    if (fd < 0)
        return -1;
    if (!(path = path_join(store, id)))
        return FAIL_MEMORY(err);
    /* The manifest goes first, so that half a set is never taken for a whole one. */
    unlinkat(fd, SET_MANIFEST, 0);
    return tree_remove(AT_FDCWD, path) < 0 ? FAIL(err, IO, errno, "cannot remove '%s'", path) : 0;
}

int store_publish(int store_fd, const char *draft, struct change_set *set, nyxbox_error *err)
{
    AUTO_BUFFER struct buffer manifest = { 0 };
    AUTO_CLOSE int fd = -1;
    uint64_t token;

    if (platform_random(&token, sizeof token) < 0)
        return FAIL(err, IO, errno, "cannot name the set of changes");
    set->id = text_printf("%0*" PRIx64, SET_ID_LENGTH, token >> (64 - 4 * SET_ID_LENGTH));
    if (!set->id || set_format(set, &manifest) < 0)
        return FAIL_MEMORY(err);
    fd = openat(set->fd, SET_MANIFEST, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, manifest.data, manifest.size) < 0 ||
        renameat(store_fd, draft, store_fd, set->id) < 0)
        return FAIL(err, IO, errno, "cannot keep the changes");
    return 0;
}

struct content_name store_content_name(size_t index, enum side side)
{
    struct content_name name;

    snprintf(name.text, sizeof name.text, "%zu.%s", index, side == SIDE_AFTER ? "after" : "before");
    return name;
}

int store_open_content(const struct change_set *set, const struct set_entry *entry, enum side side)
{
    return openat(set->fd, store_content_name((size_t)(entry - set->entries.items), side).text,
                  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}
