/* The gaps that follow from a plan alone, on any system. Each is a set of enum gap. */
#pragma once

#include "base/plan.h"
#include "base/report.h"

static inline uint32_t gaps_without_mounts(const struct plan *plan)
{
    if (plan->snapshot_copy)
        return GAP_WORKSPACE_PATH;
    LIST_EACH (rule, &plan->rules)
        if (rule->is_guard)
            return GAP_GIT_GUARD;
    return 0;
}

static inline uint32_t gaps_when_unconfined(const struct plan *plan)
{
    return (GAP_ALL & ~(GAP_GIT_GUARD | GAP_WORKSPACE_PATH)) | gaps_without_mounts(plan);
}
