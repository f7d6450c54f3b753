#include "shim/process_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/text.h"

int process_tree_adopt(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -1;
    return access("/proc/thread-self/children", R_OK);
}

/* Fills in the figures from /proc/PID/stat. False if the process has gone. */
static bool inspect(struct process *process)
{
    enum { GROUP = 5, USER_TIME = 14, REAPED_SYSTEM_TIME = 17, THREADS = 20, RESIDENT = 24 };
    uint64_t field[RESIDENT + 1] = { 0 }, ticks = 0,
                              tick_us = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    char path[32], text[1024], *next;

    snprintf(path, sizeof path, "/proc/%d/stat", process->pid);
    /* The process chooses its name, so count from the last parenthesis. */
    if (file_read_text(AT_FDCWD, path, text, sizeof text) <= 0 || !(next = strrchr(text, ')')) ||
        strlen(next) < 4)
        return false;
    next += 3;
    for (int i = 4; i <= RESIDENT; i++)
        field[i] = (uint64_t)strtoll(next, &next, 10);
    for (int i = USER_TIME; i <= REAPED_SYSTEM_TIME; i++)
        ticks += field[i];
    process->group = (pid_t)field[GROUP];
    process->threads = field[THREADS];
    process->cpu_us = ticks * tick_us;
    process->own_cpu_us = (field[USER_TIME] + field[USER_TIME + 1]) * tick_us;
    process->resident_bytes = field[RESIDENT] * (uint64_t)getpagesize();
    return true;
}

static bool has_gone(int errnum)
{
    return errnum == ENOENT || errnum == ESRCH;
}

static int add_listed(const char *numbers, struct process_list *list)
{
    for (char *end; *numbers; numbers = end + strspn(end, " \n")) {
        struct process found = { .pid = (pid_t)strtol(numbers, &end, 10) }, *slot;

        if (end == numbers)
            break;
        if (!inspect(&found))
            continue;
        if (!(slot = LIST_ADD(list)))
            return -1;
        *slot = found;
    }
    return 0;
}

static int add_children(pid_t parent, struct process_list *list)
{
    AUTO_CLOSEDIR DIR *threads = NULL;
    const struct dirent *thread;
    char path[300];

    snprintf(path, sizeof path, "/proc/%d/task", parent);
    if (!(threads = dir_open(AT_FDCWD, path)))
        return has_gone(errno) ? 0 : -1;
    while ((thread = dir_next(threads))) {
        AUTO_BUFFER struct buffer numbers = { 0 };

        snprintf(path, sizeof path, "%s/children", thread->d_name);
        if (file_read(dirfd(threads), path, SIZE_MAX, &numbers) < 0 && !has_gone(errno))
            return -1;
        if (add_listed(buffer_text(&numbers), list) < 0)
            return -1;
    }
    return 0;
}

int process_tree_list(struct process_list *list)
{
    int r = add_children(getpid(), list);

    for (size_t i = 0; r == 0 && i < list->count; i++)
        r = add_children(list->items[i].pid, list);
    return r;
}

uint64_t process_proportional_bytes(const struct process *process)
{
    char path[48], text[512];
    const char *line;

    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", process->pid);
    if (file_read_text(AT_FDCWD, path, text, sizeof text) < 0)
        return has_gone(errno) ? 0 : process->resident_bytes;
    line = strstr(text, "\nPss:");
    return line ? strtoull(line + strlen("\nPss:"), NULL, 10) * 1024 : 0;
}

void process_add_unlinked(pid_t pid, const char *prefix, struct open_files *files)
{
    AUTO_CLOSEDIR DIR *descriptors = NULL;
    const struct dirent *entry;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    descriptors = dir_open(AT_FDCWD, path);
    while (descriptors && (entry = dir_next(descriptors))) {
        ssize_t size = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path - 1);
        struct open_file *file;
        struct stat st;

        path[size > 0 ? size : 0] = '\0';
        if (text_starts_with(path, prefix) &&
            fstatat(dirfd(descriptors), entry->d_name, &st, 0) == 0 && st.st_nlink == 0 &&
            (file = LIST_ADD(files)))
            *file = (struct open_file){ st.st_ino, (uint64_t)st.st_blocks * 512 };
    }
}

uint64_t process_tree_memory_file_bytes(const struct process_list *tree)
{
    return process_tree_unlinked_bytes(tree, "/memfd:");
}

/* Signals only our own children: until we reap one, its id cannot pass to a stranger. Their
 * children become ours as they die. Returns how many there were. It allocates nothing. */
static int kill_children(void)
{
    char text[4096], *end;
    int count = 0;

    file_read_text(AT_FDCWD, "/proc/thread-self/children", text, sizeof text);
    for (const char *next = text;; next = end, count++) {
        pid_t pid = (pid_t)strtol(next, &end, 10), group;

        if (pid <= 1 || *end != ' ')
            return count;
        /* A group is signalled at one stroke, so a fork cannot outrun it. No group of another
         * session than ours holds anything but our descendants. */
        group = getpgid(pid);
        if (group > 1 && getsid(pid) != getsid(0) && group != getpgrp())
            kill(-group, SIGKILL);
        kill(pid, SIGKILL);
    }
}

void process_tree_end(pid_t watched, int *ret_status)
{
    for (int flags = WNOHANG;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, flags | __WALL);

        if (pid < 0 && errno != EINTR)
            return;
        if (pid > 0 && pid == watched)
            *ret_status = status;
        flags = WNOHANG;
        if (pid != 0)
            continue;
        /* Only as PID 1 is "every process" exactly our descendants. */
        if (getpid() == 1 ? kill(-1, SIGKILL) == 0 : kill_children() > 0)
            flags = 0;
    }
}
