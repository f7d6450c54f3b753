/* What init tells the child of its confinement, in launch->confinement. */
#pragma once

#include "shim/seatbelt/profile.h"

struct orders {
    struct profile profile;
    char *run_dir;
    struct network_plan network;
};

extern const struct schema orders_schema;
