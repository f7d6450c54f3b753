/* Watches the limits that no cgroup took, by looking at the tree from time to time. It sets
 * init->ended.limit, and init->finished when the tree must end. Without such limits it is idle. */
#pragma once

#include <sys/resource.h>

#include "shim/init/init.h"
#include "shim/process_tree.h"

struct sampler {
    struct init *init;
    struct timer timer;
    uint64_t disk_at_start, disk_bytes, next_disk_look_us;
    struct process_list known; /* as of the last look */
    uint64_t departed_cpu_us;  /* what the processes that have gone were last seen to have used */
};

int sampler_start(struct sampler *sampler, struct init *init, nyxbox_error *err);
/* Records that a limit was reached. */
void sampler_hit(struct init *init, nyxbox_limit limit, bool ends_tree);
/* A last look, before the rest of the tree is killed. */
void sampler_finish(struct sampler *sampler, bool child_reaped);

uint64_t rusage_cpu_us(const struct rusage *used);
/* For an init that cannot see the run's folder: what grows in a snapshot or a private workspace is
 * scratch all the same. Call it before sampler_start. */
void sampler_count_workspace(struct init *init);
