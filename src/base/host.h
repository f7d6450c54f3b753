/* Hosts as a grant or a request names them, and which grant covers which request. */
#pragma once

#include "base/address.h"
#include "base/plan.h"

#define HOST_NAME_CAPACITY 254

enum host_kind {
    HOST_NAME,
    HOST_ADDRESS,
    HOST_SUBDOMAINS, /* `*.name`; only in a grant */
};

struct host {
    enum host_kind kind;
    char name[HOST_NAME_CAPACITY]; /* in lower case, with no trailing dot; "" for an address */
    struct address address;        /* the port of every kind: 0 when none was given */
};

struct host_text {
    char text[HOST_NAME_CAPACITY + 8];
};

/* Each parser returns NULL, or what is wrong as a static clause. */

/* A name or an address, without a port. */
const char *host_parse_bare(const char *text, size_t size, struct host *ret);
/* HOST or HOST:PORT, where an IPv6 address needs brackets if a port follows. */
const char *host_parse(const char *text, size_t size, struct host *ret);
/* The same, or `*.` and then a name. */
const char *host_parse_grant(const char *text, struct host *ret);

/* HOST:PORT, as a grant for exactly this request would spell it. */
struct host_text host_text(const struct host *request);
/* A grant with no port covers 80 and 443. */
bool host_covers(const struct host *grant, const struct host *request);

/* Where the proxy listens on the child's loopback. */
uint16_t network_proxy_port(const struct network_plan *network);
/* Makes each variable that names the proxy name `port` instead. Fails only for lack of memory. */
int network_move_proxy(const struct network_plan *network, struct strings *env, uint16_t port);
/* The forward of that port, or NULL. */
const struct forward *network_forward(const struct network_plan *network, uint16_t port);
