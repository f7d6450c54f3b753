#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "shim/remote/transfer.h"

struct sender {
    FILE *stream;
    const struct manifest *root;
    char *scratch; /* EXTENT_MAX_BYTES */
    bool removing; /* the second pass */
    nyxbox_error *err;
};

/* A failure stays with the stream, which is checked once for each entry or extent. */
static void put(struct sender *sender, const void *data, size_t size)
{
    (void)fwrite(data, 1, size, sender->stream);
}

static struct entry_header header_for(enum entry_kind kind, const struct manifest *node)
{
    return (struct entry_header){
        .kind = (uint16_t)kind,
        .mode = node->mode & 07777,
        .size = node->size,
        .seconds = node->modified.tv_sec,
        .nanoseconds = node->modified.tv_nsec,
    };
}

static void put_entry(struct sender *sender, struct entry_header header,
                      const struct manifest *node)
{
    header.name_size = node == sender->root ? 0 : (uint16_t)strlen(node->name);
    put(sender, &header, sizeof header);
    put(sender, node->name, header.name_size);
}

static void put_mark(struct sender *sender, enum entry_kind kind)
{
    put(sender, &(struct entry_header){ .kind = (uint16_t)kind }, sizeof(struct entry_header));
}

static int send_file(struct sender *sender, int parent_fd, const struct manifest *file)
{
    AUTO_CLOSE int fd =
        openat(parent_fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct entry_header header = header_for(ENTRY_FILE, file);
    struct extent_header extent = { 0 };
    struct stat st;

    if (fd < 0 && errno != EACCES && errno != ENOENT)
        return FAIL(sender->err, IO, errno, "cannot open '%s'", file->name);
    if (fd < 0)
        header.size = header.mode = 0;
    else if (fstat(fd, &st) == 0) /* it may have been saved again since the scan */
        header.size = (uint64_t)st.st_size;
    put_entry(sender, header, file);
    while (extent.offset < header.size && !ferror(sender->stream)) {
        ssize_t got = read_next_extent(fd, &extent.offset, sender->scratch, EXTENT_MAX_BYTES);

        if (got < 0)
            return FAIL(sender->err, IO, errno, "cannot read '%s'", file->name);
        if (got == 0 || extent.offset >= header.size)
            break;
        extent.size = SMALLER((uint64_t)got, header.size - extent.offset);
        put(sender, &extent, sizeof extent);
        put(sender, sender->scratch, extent.size);
        extent.offset += extent.size;
    }
    put(sender, &(struct extent_header){ 0 }, sizeof extent);
    return 0;
}

static int send_link(struct sender *sender, int parent_fd, const struct manifest *link)
{
    struct entry_header header = header_for(ENTRY_LINK, link);
    ssize_t got = readlinkat(parent_fd, link->name, sender->scratch, PATH_MAX - 1);

    if (got < 0)
        return FAIL(sender->err, IO, errno, "cannot read the link '%s'", link->name);
    header.text_size = (uint16_t)got;
    put_entry(sender, header, link);
    put(sender, sender->scratch, header.text_size);
    return 0;
}

static int send_node(struct sender *sender, int parent_fd, const struct manifest *now,
                     const struct manifest *before);

/* Entry by entry, so that what the other side alone has in a folder is not swept away with it. */
static void send_removal(struct sender *sender, const struct manifest *old)
{
    if (old->children.count > 0) {
        put_entry(sender, header_for(ENTRY_FOLDER, old), old);
        LIST_EACH (child, &old->children)
            send_removal(sender, child);
        put_mark(sender, ENTRY_LEAVE);
    }
    put_entry(sender, header_for(ENTRY_REMOVE, old), old);
}

/* What stands in the way of something new, perhaps on a file system that ignores case, cannot wait
 * for the second pass. */
static void send_removals(struct sender *sender, const struct manifest *now,
                          const struct manifest *before)
{
    LIST_EACH (old, &before->children) {
        const struct manifest *current = manifest_child(now, old->name, false);
        bool is_gone =
            old->mode != 0 && (!current || (current->mode & S_IFMT) != (old->mode & S_IFMT));

        if (is_gone && sender->removing == !manifest_child(now, old->name, true))
            send_removal(sender, old);
    }
}

static bool needs_sending(const struct sender *sender, const struct manifest *now,
                          const struct manifest *before)
{
    if (sender->removing && !(before && S_ISDIR(now->mode) && S_ISDIR(before->mode)))
        return false;
    return now->mode != 0 && !(before && manifest_equal(now, before));
}

static int send_folder(struct sender *sender, int parent_fd, const struct manifest *now,
                       const struct manifest *before)
{
    AUTO_CLOSE int fd =
        openat(parent_fd, now->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 && now->children.count > 0)
        return FAIL(sender->err, IO, errno, "cannot open the folder '%s'", now->name);
    put_entry(sender, header_for(ENTRY_FOLDER, now), now);
    if (before)
        send_removals(sender, now, before);
    LIST_EACH (child, &now->children) {
        const struct manifest *old = manifest_child(before, child->name, false);

        if (needs_sending(sender, child, old) && send_node(sender, fd, child, old) < 0)
            return -1;
    }
    put_mark(sender, ENTRY_LEAVE);
    return 0;
}

static int send_node(struct sender *sender, int parent_fd, const struct manifest *now,
                     const struct manifest *before)
{
    if (ferror(sender->stream))
        return FAIL(sender->err, IO, errno, "cannot send files");
    if (S_ISDIR(now->mode))
        return send_folder(sender, parent_fd, now, before);
    if (S_ISREG(now->mode))
        return send_file(sender, parent_fd, now);
    if (S_ISLNK(now->mode))
        return send_link(sender, parent_fd, now);
    put_entry(sender, header_for(ENTRY_FIFO, now), now);
    return 0;
}

int transfer_send(FILE *stream, const struct manifest *now, const struct manifest *before,
                  enum transfer_pass pass, nyxbox_error *err)
{
    AUTO_FREE char *scratch = malloc(EXTENT_MAX_BYTES);
    struct sender sender = { stream, now, scratch, pass == PASS_GONE, err };

    if (!scratch)
        return FAIL_MEMORY(err);
    if (!(S_ISDIR(now->mode) || S_ISREG(now->mode)) || !needs_sending(&sender, now, before))
        put_mark(&sender, ENTRY_NOTHING);
    else if (send_node(&sender, AT_FDCWD, now, before) < 0)
        return -1;
    if (fflush(stream) != 0 || ferror(stream))
        return FAIL(err, IO, errno, "cannot send files");
    return 0;
}
