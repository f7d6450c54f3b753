#include "shim/supervisor/run.h"

extern const struct run_feature feature_git_guard, feature_capture;
extern const struct run_feature feature_gateway;

const struct run_feature *const run_features[] = {
    &feature_gateway,
    &feature_git_guard,
    &feature_capture,
    NULL,
};
