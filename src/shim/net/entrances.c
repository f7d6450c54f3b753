#include "shim/net/entrances.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/host.h"
#include "shim/net/sockets.h"

static bool hand_over_one(const struct entrance *entrance)
{
    const struct entrances *entrances = entrance->watch.owner;
    AUTO_CLOSE int fd = socket_accept(entrance->watch.fd);

    if (fd < 0)
        return errno == ECONNABORTED;
    if (arrival_send(entrances->channel, entrance->kind, &entrance->address, 0, fd) < 0)
        socket_reset(&fd);
    return true;
}

static void entrance_ready(struct watch *watch, unsigned events)
{
    (void)events;
    hand_over_one((struct entrance *)watch);
}

static int add_port(struct entrances *entrances, enum arrival_kind kind, uint16_t port,
                    nyxbox_error *err)
{
    for (int ipv6 = 0; ipv6 < 2; ipv6++) {
        struct address address = address_loopback(ipv6, port);
        AUTO_CLOSE int fd = socket_listen(&address);
        struct entrance *entrance;

        /* Where IPv6 is off, the child cannot use it either. */
        if (fd < 0 && ipv6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
            continue;
        if (fd < 0)
            return FAIL(err, CONFIG, errno, "cannot offer the child %s",
                        address_text(&address).text);
        if (!(entrance = LIST_ADD(&entrances->list)))
            return FAIL_MEMORY(err);
        *entrance =
            (struct entrance){ { fd_release(&fd), entrance_ready, entrances }, kind, address };
    }
    return 0;
}

int entrances_open(struct entrances *entrances, struct loop *loop, int channel,
                   const struct network_plan *network, nyxbox_error *err)
{
    entrances->channel = channel;
    LIST_EACH (forward, &network->forwards)
        if (add_port(entrances, ARRIVAL_FORWARD, forward->port, err) < 0)
            return -1;
    if (network->hosts.count > 0 &&
        add_port(entrances, ARRIVAL_PROXY, network_proxy_port(network), err) < 0)
        return -1;
    /* Only now, when the list has stopped moving. */
    LIST_EACH (entrance, &entrances->list)
        if (loop_watch(loop, &entrance->watch, LOOP_READ) < 0)
            return FAIL(err, IO, errno, "cannot watch the granted ports");
    return 0;
}

void entrances_flush(struct entrances *entrances)
{
    LIST_EACH (entrance, &entrances->list)
        while (hand_over_one(entrance))
            continue;
}
