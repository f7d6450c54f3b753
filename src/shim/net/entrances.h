/* Init's listeners on the child's loopback: one for each forward, and one for the proxy, in both
 * families. Each connection is handed to the supervisor. */
#pragma once

#include "base/loop.h"
#include "base/plan.h"
#include "shim/net/arrival.h"

struct entrance {
    struct watch watch;
    enum arrival_kind kind;
    struct address address;
};

/* Starts zeroed, stays in place, and lasts until the process exits. */
struct entrances {
    int channel;
    LIST(struct entrance) list;
};

int entrances_open(struct entrances *entrances, struct loop *loop, int channel,
                   const struct network_plan *network, nyxbox_error *err);
/* Hands over every connection that is still queued. */
void entrances_flush(struct entrances *entrances);
