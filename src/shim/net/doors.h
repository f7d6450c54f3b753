/* Init's side of allow_loopback. While the child waits in connect(), the supervisor connects to
 * that address on the host. Only if it could does a listener, a door, appear on the child's
 * loopback, and only until the child has come through. So a closed port is refused by the kernel
 * itself, the host sees no probe, and the port stays free for the child to listen on.
 *
 * None of this enforces anything: the supervisor does. */
#pragma once

#include <sys/queue.h>

#include "base/address.h"
#include "base/loop.h"

/* The owner fills the first four members and calls doors_init(). It lasts until the process exits.
 */
struct doors {
    struct loop *loop;
    int channel;
    /* Lets a waiting connect() go on, and tells if it was still waiting. `socket_id` is the one
     * given to doors_ask() if a door awaits it, else 0. */
    bool (*resume)(struct doors *doors, uint64_t call, uint64_t socket_id);
    void *owner;
    uint64_t last_ticket;
    TAILQ_HEAD(, door) open;
};

void doors_init(struct doors *doors);
/* Whether the listener at that address is one of these. */
bool doors_have(const struct doors *doors, const struct address *address);
/* Asks the supervisor, and calls `resume` later. On failure, -1, it never does. */
int doors_ask(struct doors *doors, const struct address *address, uint64_t call,
              uint64_t socket_id);
/* Hands over every connection that is still queued. */
void doors_flush(struct doors *doors);
