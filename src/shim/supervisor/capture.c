/* Reads the files that the caller asked for. The child chose what lies there. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "shim/supervisor/run.h"

static int refuse(struct run *run, const char *path, const char *why, nyxbox_error *err)
{
    return strings_addf(&run->report.refusals, "captured file '%s' %s", path, why) < 0
               ? FAIL_MEMORY(err)
               : 0;
}

static int open_inside(const struct run *run, const char *path)
{
    int workspace = run->folders[FOLDER_WORKSPACE];
    char seen[PATH_MAX], text[PATH_MAX];

    for (int links = 0; links < 8; links++) {
        /* O_NONBLOCK, or a FIFO would hold us until someone wrote to it. */
        int fd = open_beneath(workspace, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
        const char *top = run->plan.workspace ? run->plan.workspace : VIEW_WORKSPACE;
        ssize_t size;

        if (fd >= 0 || errno != EXDEV)
            return fd;
        /* A link may name a file of the workspace by its absolute path. Whatever we read here, the
         * next open is again held beneath the workspace. */
        size = readlinkat(workspace, path, text, sizeof text - 1);
        text[size < 0 ? 0 : size] = '\0';
        if (!path_is_within(text, top))
            break;
        snprintf(seen, sizeof seen, "%s", path_relative(text, top));
        path = seen;
    }
    errno = EXDEV;
    return -1;
}

static int capture(struct run *run, struct captured_file *file, nyxbox_error *err)
{
    AUTO_CLOSE int fd = open_inside(run, file->path);
    struct head *content = &file->content;
    struct stat st;

    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    if (fd < 0 && (errno == EXDEV || errno == ELOOP))
        return refuse(run, file->path, "leads out of the workspace", err);
    if (fd < 0 && errno == EACCES)
        return refuse(run, file->path, "is not readable", err);
    if (fd < 0 && errno != ENXIO && errno != EOPNOTSUPP)
        return FAIL(err, IO, errno, "cannot open captured file '%s'", file->path);
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
        return refuse(run, file->path, "is not a regular file", err);
    if (fd_read_up_to(fd, (size_t)SMALLER(run->plan.max_capture_bytes, SIZE_MAX), &content->kept) <
        0)
        return FAIL(err, IO, errno, "cannot read captured file '%s'", file->path);
    content->total = LARGER((uint64_t)st.st_size, content->kept.size);
    file->present = true;
    return 0;
}

static int finish(struct run *run, nyxbox_error *err)
{
    int r = 0;

    LIST_EACH (path, &run->plan.capture_files) {
        struct captured_file *file = LIST_ADD(&run->report.captured_files);

        if (!file)
            return FAIL_MEMORY(err);
        file->path = TAKE(*path);
        if (capture(run, file, err) < 0)
            r = -1;
    }
    return r;
}

const struct run_feature feature_capture = { .finish = finish };
