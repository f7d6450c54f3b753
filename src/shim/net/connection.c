#include "shim/net/connection.h"

#include <stdio.h>

#include "base/fd.h"
#include "shim/net/sockets.h"

void gateway_note_refusal(struct gateway *gateway, const char *line)
{
    if (gateway->refusal_count > GATEWAY_MAX_REFUSALS || strings_contain(gateway->refusals, line))
        return;
    if (gateway->refusal_count++ == GATEWAY_MAX_REFUSALS)
        line = "more connections were refused than are listed here";
    strings_add(gateway->refusals, line);
}

struct connection *connection_new(struct gateway *gateway, enum stage stage, int fd)
{
    struct connection *connection = NULL;

    if (gateway->count < gateway->capacity) {
        connection = calloc(1, sizeof *connection);
    } else {
        char line[96];

        snprintf(line, sizeof line, "a connection was refused, since %zu were already open",
                 gateway->count);
        gateway_note_refusal(gateway, line);
    }
    if (!connection) {
        socket_reset(&fd);
        return NULL;
    }
    connection->gateway = gateway;
    connection->stage = stage;
    connection->child.fd = fd;
    connection->held_fd = -1;
    connection->child.owner = connection->lookup.owner = connection;
    connection->dial.owner = connection->relay.owner = connection;
    TAILQ_INSERT_HEAD(&gateway->connections, connection, link);
    gateway->count++;
    return connection;
}

void connection_free(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;

    loop_watch(gateway->loop, &connection->child, 0);
    socket_reset(&connection->child.fd);
    fd_drop(&connection->held_fd);
    handshake_free(&connection->handshake);
    lookup_cancel(&connection->lookup);
    dial_cancel(&connection->dial);
    relay_close(&connection->relay);
    TAILQ_REMOVE(&gateway->connections, connection, link);
    gateway->count--;
    free(connection);
}

static void relay_closed(struct relay *relay)
{
    connection_free(relay->owner);
}

void connection_relay(struct connection *connection, int host_fd)
{
    struct gateway *gateway = connection->gateway;
    int child_fd;

    loop_watch(gateway->loop, &connection->child, 0);
    child_fd = fd_release(&connection->child.fd);
    connection->stage = STAGE_RELAYING;
    connection->relay.closed = relay_closed;
    if (relay_start(&connection->relay, &gateway->pool, child_fd, host_fd) < 0)
        connection_free(connection);
}
