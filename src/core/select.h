/* Walking a lane's ladder of backends, for a run or for a question. */
#pragma once

#include "backend/backend.h"
#include "base/platform.h"

enum rung {
    RUNG_TAKEN,
    RUNG_UNAVAILABLE, /* it cannot run here */
    RUNG_UNFIT,       /* it cannot serve this request */
    RUNG_FAILED,      /* no other rung would do better */
};

struct climb {
    nyxbox_backend pinned;
    nyxbox_lane lane;
    bool fallback;
    enum rung (*attempt)(nyxbox_backend backend, void *context, nyxbox_error *why_not);
    void *context;
};

/* Strongest first. It ends with the process backend. */
const nyxbox_backend *select_ladder(enum system system, nyxbox_lane lane);
/* Tries the pinned backend and then the ladder, until one is taken. */
int select_climb(const struct climb *climb, nyxbox_selection *ret, nyxbox_error *err);
/* NULL for a value that is not a backend. */
const struct backend *backend_get(nyxbox_backend backend);
