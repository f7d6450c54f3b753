#include "shim/remote/manifest.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"

ssize_t read_next_extent(int fd, uint64_t *offset, void *data, size_t capacity)
{
    off_t start = lseek(fd, (off_t)*offset, SEEK_DATA);

    if (start < 0 && errno == ENXIO)
        return 0;
    if (start >= 0) {
        off_t end = lseek(fd, start, SEEK_HOLE);

        *offset = (uint64_t)start;
        if (end > start)
            capacity = (size_t)SMALLER(capacity, (uint64_t)(end - start));
    }
    return pread(fd, data, capacity, (off_t)*offset);
}

/* Not cryptographic: a child that forges a collision only loses its own change. */
static uint64_t mix(uint64_t digest, const void *data, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof digest) {
        uint64_t word = 0;

        memcpy(&word, (const char *)data + done, SMALLER(size - done, sizeof word));
        digest = (digest ^ word) * 0x9e3779b97f4a7c15;
        digest ^= digest >> 32;
    }
    return digest;
}

static int digest_file(int parent_fd, struct manifest *file)
{
    AUTO_CLOSE int fd = openat(parent_fd, file->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    char data[16384];
    uint64_t offset = 0;
    ssize_t got;

    if (fd < 0)
        return -1;
    while ((got = read_next_extent(fd, &offset, data, sizeof data)) > 0) {
        file->digest = mix(mix(file->digest, &offset, sizeof offset), data, (size_t)got);
        offset += (uint64_t)got;
    }
    return (int)got;
}

/* Not from its blocks alone, which a file system may have compressed. */
static uint64_t count_data_bytes(int parent_fd, const char *name, const struct stat *st)
{
    AUTO_CLOSE int fd = -1;
    uint64_t total = 0;
    off_t start, end = 0;

    if (!S_ISREG(st->st_mode) || st->st_blocks >= st->st_size / 512 ||
        (fd = openat(parent_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0)
        return (uint64_t)st->st_size;
    while ((start = lseek(fd, end, SEEK_DATA)) >= 0 && (end = lseek(fd, start, SEEK_HOLE)) > start)
        total += (uint64_t)(end - start);
    return start < 0 && errno == ENXIO ? total : (uint64_t)st->st_size;
}

static int digest_link(int parent_fd, struct manifest *link)
{
    char text[PATH_MAX];
    ssize_t got = readlinkat(parent_fd, link->name, text, sizeof text);

    if (got < 0)
        return -1;
    link->digest = mix(0, text, (size_t)got);
    return 0;
}

/* Names that differ only in case end up side by side. */
static int name_against_node(const void *name, const void *node)
{
    const char *other = ((const struct manifest *)node)->name;
    int order = strcasecmp(name, other);

    return order != 0 ? order : strcmp(name, other);
}

static int name_against_node_in_any_case(const void *name, const void *node)
{
    return strcasecmp(name, ((const struct manifest *)node)->name);
}

static int by_name(const void *a, const void *b)
{
    return name_against_node(((const struct manifest *)a)->name, b);
}

static int scan(int parent_fd, struct manifest *node, bool with_digests, int depth,
                nyxbox_error *err);

static int scan_children(int parent_fd, struct manifest *folder, bool with_digests, int depth,
                         nyxbox_error *err)
{
    AUTO_CLOSEDIR DIR *dir = dir_open(parent_fd, folder->name);
    const struct dirent *entry;

    if (!dir && (errno == EACCES || errno == ENOENT))
        return 0;
    if (depth > MANIFEST_MAX_DEPTH)
        return FAIL(err, IO, 0, "the folder '%s' lies more than %d levels deep", folder->name,
                    MANIFEST_MAX_DEPTH);
    while (dir && (entry = dir_next(dir))) {
        struct manifest *child = LIST_ADD(&folder->children);

        if (!child || !(child->name = strdup(entry->d_name)))
            return FAIL_MEMORY(err);
        if (scan(dirfd(dir), child, with_digests, depth + 1, err) < 0)
            return -1;
    }
    if (errno != 0)
        return FAIL(err, IO, errno, "cannot list '%s'", folder->name);
    if (folder->children.count > 1)
        qsort(folder->children.items, folder->children.count, sizeof *folder, by_name);
    return 0;
}

static int scan(int parent_fd, struct manifest *node, bool with_digests, int depth,
                nyxbox_error *err)
{
    struct stat st;

    if (fstatat(parent_fd, node->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == EACCES
                   ? 0
                   : FAIL(err, IO, errno, "cannot inspect '%s'", node->name);
    if (S_ISCHR(st.st_mode) || S_ISBLK(st.st_mode) || S_ISSOCK(st.st_mode))
        return 0;
    node->mode = st.st_mode;
    node->modified = st.st_mtim;
    if (S_ISDIR(st.st_mode))
        return scan_children(parent_fd, node, with_digests, depth, err);
    node->size = (uint64_t)st.st_size;
    node->data_bytes = count_data_bytes(parent_fd, node->name, &st);
    if (with_digests && ((S_ISREG(st.st_mode) && digest_file(parent_fd, node) < 0) ||
                         (S_ISLNK(st.st_mode) && digest_link(parent_fd, node) < 0)))
        return FAIL(err, IO, errno, "cannot read '%s'", node->name);
    return 0;
}

int manifest_scan(const char *path, bool with_digests, struct manifest *manifest, nyxbox_error *err)
{
    if (!(manifest->name = strdup(path)))
        return FAIL_MEMORY(err);
    return scan(AT_FDCWD, manifest, with_digests, 0, err);
}

void manifest_free(struct manifest *manifest)
{
    LIST_EACH (child, &manifest->children)
        manifest_free(child);
    free(manifest->children.items);
    free(manifest->name);
    *manifest = (struct manifest){ 0 };
}

const struct manifest *manifest_child(const struct manifest *folder, const char *name,
                                      bool any_case)
{
    if (!folder || folder->children.count == 0)
        return NULL;
    return bsearch(name, folder->children.items, folder->children.count, sizeof *folder,
                   any_case ? name_against_node_in_any_case : name_against_node);
}

bool manifest_equal(const struct manifest *a, const struct manifest *b)
{
    if (strcmp(a->name, b->name) != 0 || a->mode != b->mode || a->size != b->size ||
        a->digest != b->digest || a->modified.tv_sec != b->modified.tv_sec ||
        a->modified.tv_nsec != b->modified.tv_nsec || a->children.count != b->children.count)
        return false;
    for (size_t i = 0; i < a->children.count; i++)
        if (!manifest_equal(&a->children.items[i], &b->children.items[i]))
            return false;
    return true;
}

uint64_t manifest_footprint(const struct manifest *manifest)
{
    /* The inode, and the unused part of the last page. */
    uint64_t total = manifest->data_bytes + 4096;

    LIST_EACH (child, &manifest->children)
        if (__builtin_add_overflow(total, manifest_footprint(child), &total))
            return UINT64_MAX;
    return total;
}
