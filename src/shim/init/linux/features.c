#include "shim/init/linux/state.h"

extern const struct init_feature feature_signal_guard, feature_folder_rename, feature_resume;
extern const struct init_feature feature_network;
extern const struct init_feature feature_container, feature_guest_limits, feature_observer;

const struct init_feature *const init_features[] = {
    &feature_observer,
    &feature_signal_guard,
    &feature_network,
    &feature_folder_rename,
    &feature_resume,
    &feature_guest_limits,
    &feature_container, /* last, since it counts the threads that the others start */
    NULL,
};
