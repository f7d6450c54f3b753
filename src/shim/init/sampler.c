#include "shim/init/sampler.h"

#include <signal.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "workspace/tree.h"

/* A look is followed by a rest several times as long, so a large tree is looked at less often. */
enum { SHORTEST_REST_US = 5000, REST_FACTOR = 4 };

uint64_t rusage_cpu_us(const struct rusage *used)
{
    return (uint64_t)(used->ru_utime.tv_sec + used->ru_stime.tv_sec) * 1000000 +
           (uint64_t)(used->ru_utime.tv_usec + used->ru_stime.tv_usec);
}

static uint64_t next_look_us(uint64_t began_us)
{
    uint64_t now = clock_now_us();

    return now + LARGER(SHORTEST_REST_US, REST_FACTOR * (now - began_us));
}

void sampler_hit(struct init *init, nyxbox_limit limit, bool ends_tree)
{
    if (!init->ended.limit || (ends_tree && !init->finished))
        init->ended.limit = limit;
    init->finished |= ends_tree;
}

void sampler_count_workspace(struct init *init)
{
    if (!init->plan.workspace || init->plan.snapshot != NYXBOX_SNAPSHOT_NONE)
        init->run_dir_fd = init->folders[FOLDER_WORKSPACE];
}

static uint64_t bytes_used(struct init *init, int file_system)
{
    struct statvfs space;

    if (file_system < 0 || fstatvfs(file_system, &space) < 0)
        return 0;
    if (space.f_blocks > 0 && (space.f_bfree == 0 || (space.f_files > 0 && space.f_ffree == 0)))
        sampler_hit(init, NYXBOX_LIMIT_SCRATCH, false);
    return (uint64_t)(space.f_blocks - space.f_bfree) * space.f_frsize;
}

/* No walk finds a file that is open but has lost its name, as those of tmpfile() have. */
static uint64_t disk_usage(const struct init *init)
{
    uint64_t total = tree_disk_usage(init->run_dir_fd);
    struct process_list tree = { 0 };

    process_tree_list(&tree);
    if (init->plan.run_dir)
        total += process_tree_unlinked_bytes(&tree, init->plan.run_dir);
    free(tree.items);
    return total;
}

/* Returns the bytes that the scratch folders hold in memory. */
static uint64_t look_at_scratch(struct sampler *sampler, bool is_last)
{
    struct init *init = sampler->init;
    uint64_t limit = init->plan.sampled.scratch_bytes, now = clock_now_us();
    uint64_t in_memory = bytes_used(init, init->scratch_fd), largest = in_memory;

    LIST_EACH (fd, &init->more_scratch_fds) {
        uint64_t used = bytes_used(init, *fd);

        in_memory += used;
        largest = LARGER(largest, used);
    }
    if (limit == NYXBOX_NONE)
        return in_memory;
    if (init->run_dir_fd >= 0 && (is_last || now >= sampler->next_disk_look_us)) {
        uint64_t used = disk_usage(init);

        sampler->disk_bytes = used - SMALLER(used, sampler->disk_at_start);
        sampler->next_disk_look_us = next_look_us(now);
    }
    /* The kernel holds each file system to the limit. Only the tree's end can hold their sum. */
    if (in_memory + sampler->disk_bytes > LARGER(limit, largest))
        sampler_hit(init, NYXBOX_LIMIT_SCRATCH, true);
    return in_memory;
}

static uint64_t memory_of(const struct process_list *tree, uint64_t scratch, uint64_t known_peak)
{
    uint64_t total = scratch;

    LIST_EACH (process, tree)
        total += process->resident_bytes;
    /* That sum counts a shared page many times. Pay for the exact one only if it could matter. */
    if (tree->count < 2 || total <= known_peak)
        return total;
    total = scratch;
    LIST_EACH (process, tree)
        total += process_proportional_bytes(process);
    return total;
}

static int by_id(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

/* The kernel forgets the time of a child whose parent ignores SIGCHLD. So also add up what each
 * process was last seen to have used, which is never too much. It takes `tree`. */
static uint64_t cpu_us_seen(struct sampler *sampler, struct process_list tree)
{
    size_t listed = tree.count;
    uint64_t total = 0;

    if (listed > 0)
        qsort(tree.items, listed, sizeof *tree.items, by_id);
    LIST_EACH (process, &sampler->known) {
        struct process *kept;

        if (listed > 0 && bsearch(process, tree.items, listed, sizeof *process, by_id))
            continue;
        /* A look can miss a process that is changing parents; it must not count twice. */
        if (kill(process->pid, 0) < 0 && errno == ESRCH)
            sampler->departed_cpu_us += process->own_cpu_us;
        else if ((kept = LIST_ADD(&tree)))
            *kept = *process;
    }
    free(sampler->known.items);
    sampler->known = tree;
    LIST_EACH (process, &tree)
        total += process->own_cpu_us;
    return total + sampler->departed_cpu_us;
}

static void look_at_tree(struct sampler *sampler, uint64_t scratch, uint64_t tasks)
{
    struct init *init = sampler->init;
    const struct limits *limits = &init->plan.sampled;
    struct ended *ended = &init->ended;
    struct process_list tree = { 0 };
    struct rusage reaped = { 0 };
    uint64_t cpu_us, seen_us, memory;

    getrusage(RUSAGE_CHILDREN, &reaped);
    cpu_us = rusage_cpu_us(&reaped);
    process_tree_list(&tree); /* what could not be seen now is seen by the next look */
    LIST_EACH (process, &tree) {
        cpu_us += process->cpu_us;
        tasks += process->threads;
    }
    memory = memory_of(&tree, scratch, ended->peak_memory_bytes);
    /* What is mapped of such files is resident too, so the two cannot be added. */
    if (limits->memory_bytes != NYXBOX_NONE) {
        uint64_t in_files = scratch + process_tree_memory_file_bytes(&tree);

        memory = LARGER(memory, in_files);
    }
    seen_us = cpu_us_seen(sampler, tree);
    cpu_us = LARGER(cpu_us, seen_us);
    ended->peak_memory_bytes = LARGER(ended->peak_memory_bytes, memory);
    ended->cpu_us = LARGER(ended->cpu_us, cpu_us);
    if (memory > limits->memory_bytes)
        sampler_hit(init, NYXBOX_LIMIT_MEMORY, true);
    if (limits->cpu_time_ms != NYXBOX_NONE && cpu_us / 1000 >= limits->cpu_time_ms)
        sampler_hit(init, NYXBOX_LIMIT_CPU_TIME, true);
    /* Where the kernel refuses further forks, a full tree is the only sign that it did. */
    if (tasks > limits->max_pids || (tasks == limits->max_pids && tasks > 1))
        sampler_hit(init, NYXBOX_LIMIT_PIDS, tasks > limits->max_pids);
}

static void look(struct timer *timer)
{
    struct sampler *sampler = timer->owner;
    uint64_t scratch = look_at_scratch(sampler, false), began_us = clock_now_us();

    if (sampler->init->ended.sampled && !sampler->init->finished)
        look_at_tree(sampler, scratch, 0);
    loop_set_timer(sampler->init->loop, timer, next_look_us(began_us));
}

int sampler_start(struct sampler *sampler, struct init *init, nyxbox_error *err)
{
    const struct limits *limits = &init->plan.sampled;
    struct process_list tree = { 0 };
    int listed;

    *sampler = (struct sampler){ .init = init, .timer = { look, sampler } };
    init->ended.sampled = limits->memory_bytes != NYXBOX_NONE || limits->max_pids != NYXBOX_NONE ||
                          limits->cpu_time_ms != NYXBOX_NONE;
    if (!init->ended.sampled && limits->scratch_bytes == NYXBOX_NONE)
        return 0;
    listed = process_tree_list(&tree);
    free(tree.items);
    if (listed < 0 || tree.count == 0)
        return FAIL(
            err, CONFIG, listed < 0 ? errno : 0,
            "cannot enforce the limits: there is no cgroup, and the child cannot be watched");
    if (limits->scratch_bytes != NYXBOX_NONE && init->run_dir_fd >= 0)
        sampler->disk_at_start = tree_disk_usage(init->run_dir_fd);
    loop_set_timer(init->loop, &sampler->timer, clock_now_us() + SHORTEST_REST_US);
    return 0;
}

void sampler_finish(struct sampler *sampler, bool child_reaped)
{
    struct init *init = sampler->init;
    uint64_t scratch = look_at_scratch(sampler, true);

    if (init->ended.sampled)
        look_at_tree(sampler, scratch, child_reaped ? 1 : 0);
}
