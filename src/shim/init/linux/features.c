#include "shim/init/linux/state.h"

extern const struct init_feature feature_signal_guard, feature_folder_rename;

const struct init_feature *const init_features[] = {
    &feature_signal_guard,
    &feature_folder_rename,
    NULL,
};
