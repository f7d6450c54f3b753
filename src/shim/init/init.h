/* Init: the parent of the child, and the reaper of its whole tree. It prepares what no request
 * changes, takes one plan, confines and starts the child, and reports how it ended. */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "base/loop.h"
#include "base/plan.h"
#include "base/report.h"

/* How much init can do for itself. The first three are birdcage's, strongest first. */
enum tier {
    TIER_PRIVILEGED,     /* root, as PID 1 of new PID and mount namespaces */
    TIER_USER_NAMESPACE, /* the same, inside a user namespace */
    TIER_BARE,           /* no namespaces: Landlock and seccomp, or Seatbelt */
    TIER_PROVIDED,       /* PID 1 of a container, whose engine built the view */
    TIER_UNCONFINED,
};

static inline bool tier_builds_view(enum tier tier)
{
    return tier == TIER_PRIVILEGED || tier == TIER_USER_NAMESPACE;
}

/* The folders within a run's folder on disk. */
#define RUN_DIR_HOME "home"
#define RUN_DIR_TMP "tmp"
#define RUN_DIR_WORKSPACE "workspace" /* the private workspace, or the snapshot's copy */

/* MESSAGE_PLAN brings the three streams, then the cgroups that the child must join. */
enum { MOST_CGROUPS = 3 };

/* MESSAGE_STARTED brings these, as far as they exist, unless the shape is SHAPE_REMOTE. */
enum { FOLDER_WORKSPACE, FOLDER_UPPER, FOLDER_LOWER, FOLDER_COUNT };

struct init {
    uint32_t shape;
    enum tier tier;
    int channel;
    struct loop *loop;
    struct plan plan;
    int streams[3], cgroups[MOST_CGROUPS];
    size_t cgroup_count;

    /* The workspace and, if it is an overlay, its layers; -1 for what is not there. */
    int folders[FOLDER_COUNT];
    char *workspace, *home, *tmp; /* as the child sees them */
    int scratch_fd;               /* the in-memory file system of the scratch folders, or -1 */
    LIST(int) more_scratch_fds;   /* in a container, where each folder has its own */
    int run_dir_fd;               /* or -1 */
    struct confinement *confinement;

    pid_t child;
    int child_channel;
    bool finished; /* the child has ended, or must be ended now */
    struct started started;
    struct ended ended;
    enum retry retry; /* set by a step that fails, if something else is worth trying */
};

/* Serves one run on `channel`, with every signal blocked. Returns a status to _exit() with. */
int init_main(int channel, uint32_t shape, enum tier tier);
