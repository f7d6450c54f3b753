#include "shim/darwin/figures.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/stat.h>

#include "base/text.h"

/* The kernel counts in ticks, which on Apple's processors are not nanoseconds. */
static uint64_t ticks_as_us(uint64_t ticks)
{
    mach_timebase_info_data_t tick = { 1, 1 };

    mach_timebase_info(&tick);
    return ticks * tick.numer / tick.denom / 1000;
}

static bool read_usage(pid_t pid, struct rusage_info_v2 *usage)
{
    return proc_pid_rusage(pid, RUSAGE_INFO_V2, (rusage_info_t *)usage) == 0;
}

bool figures_read(struct process *process)
{
    struct proc_taskinfo task = { .pti_threadnum = 1 };
    struct rusage_info_v2 usage;

    if (!read_usage(process->pid, &usage))
        return false;
    proc_pidinfo(process->pid, PROC_PIDTASKINFO, 0, &task, sizeof task);
    process->threads = (uint64_t)task.pti_threadnum;
    process->own_cpu_us = ticks_as_us(usage.ri_user_time + usage.ri_system_time);
    process->cpu_us =
        process->own_cpu_us + ticks_as_us(usage.ri_child_user_time + usage.ri_child_system_time);
    /* The footprint counts what has been compressed, which is no longer resident. */
    process->resident_bytes = LARGER(usage.ri_resident_size, usage.ri_phys_footprint);
    return true;
}

uint64_t process_proportional_bytes(const struct process *process)
{
    struct rusage_info_v2 usage;

    return read_usage(process->pid, &usage) ? usage.ri_phys_footprint : 0;
}

int figures_list_descriptors(pid_t pid, struct descriptors *list)
{
    int size = proc_pidinfo(pid, PROC_PIDLISTFDS, 0, NULL, 0);

    if (size <= 0 || !(list->items = malloc((size_t)size)) ||
        (size = proc_pidinfo(pid, PROC_PIDLISTFDS, 0, list->items, size)) <= 0)
        return -1;
    list->count = (size_t)size / sizeof *list->items;
    return 0;
}

void process_add_unlinked(pid_t pid, const char *prefix, struct open_files *files)
{
    struct descriptors open = { 0 };

    figures_list_descriptors(pid, &open);
    LIST_EACH (entry, &open) {
        struct vnode_fdinfowithpath about;
        const struct vinfo_stat *st = &about.pvip.vip_vi.vi_stat;
        const char *path = about.pvip.vip_path;
        struct open_file *file;

        /* The kernel may have forgotten the last name. */
        if (entry->proc_fdtype == PROX_FDTYPE_VNODE &&
            proc_pidfdinfo(pid, entry->proc_fd, PROC_PIDFDVNODEPATHINFO, &about, sizeof about) ==
                (int)sizeof about &&
            S_ISREG(st->vst_mode) && st->vst_nlink == 0 &&
            (!*path || text_starts_with(path, prefix)) && (file = LIST_ADD(files)))
            *file = (struct open_file){ st->vst_ino, (uint64_t)st->vst_blocks * 512 };
    }
    free(open.items);
}

/* The only such files are POSIX shared memory, which the profile does not let a child make. */
uint64_t process_tree_memory_file_bytes(const struct process_list *tree)
{
    (void)tree;
    return 0;
}
