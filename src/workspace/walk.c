#include "workspace/walk.h"

#include <fcntl.h>
#include <string.h>

/* At least 2: ".." is then only opened from a folder that proved searchable on the way down. */
enum { OPEN_LEVELS = 8 };

static void level_free(struct walk_level *level)
{
    fd_drop(&level->fd);
    buffer_free(&level->entries);
}

void walk_free(struct walk *walk)
{
    LIST_EACH (level, &walk->levels)
        level_free(level);
    free(walk->levels.items);
    *walk = (struct walk){ 0 };
}

int walk_enter(struct walk *walk, int fd)
{
    AUTO_CLOSE int owned = fd;
    struct walk_level *level;
    struct stat status;

    if (owned < 0 || fstat(owned, &status) < 0 || !(level = LIST_ADD(&walk->levels)))
        return -1;
    level->fd = fd_release(&owned);
    level->status = status;
    if (walk->levels.count > OPEN_LEVELS)
        fd_drop(&level[-OPEN_LEVELS].fd);
    return 0;
}

int walk_list(struct walk *walk)
{
    struct walk_level *level = walk_here(walk);
    int fd = fcntl(level->fd, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;

    if (!dir) {
        fd_drop(&fd);
        return -1;
    }
    while ((entry = dir_next(dir)))
        if (buffer_append(&level->entries, &entry->d_type, 1) < 0 ||
            buffer_append(&level->entries, entry->d_name, strlen(entry->d_name) + 1) < 0)
            return -1;
    return errno ? -1 : 0;
}

bool walk_next(struct walk *walk, struct walk_entry *ret)
{
    struct walk_level *level = walk_here(walk);

    if (level->next >= level->entries.size)
        return false;
    level->current = level->next;
    ret->type = (unsigned char)level->entries.data[level->current];
    ret->name = level->entries.data + level->current + 1;
    level->next += strlen(ret->name) + 2;
    return true;
}

static int reopen_parent(struct walk_level *parent, int child_fd)
{
    AUTO_CLOSE int fd = openat(child_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!status_is_same_file(&status, &parent->status)) {
        errno = ESTALE;
        return -1;
    }
    parent->fd = fd_release(&fd);
    return 0;
}

int walk_leave(struct walk *walk, int *ret_fd)
{
    struct walk_level *level = walk_here(walk);

    if (walk->levels.count > 1 && level[-1].fd < 0 && reopen_parent(level - 1, level->fd) < 0)
        return -1;
    if (ret_fd)
        *ret_fd = fd_release(&level->fd);
    level_free(level);
    walk->levels.count--;
    return 0;
}

const char *walk_name(const struct walk *walk, size_t depth)
{
    const struct walk_level *level = &walk->levels.items[depth];

    return level->next ? level->entries.data + level->current + 1 : NULL;
}
