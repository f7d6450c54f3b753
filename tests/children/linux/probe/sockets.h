/* The probe's calls on sockets. It takes ports, never addresses: all traffic goes to loopback. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "call.h"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

static struct address loopback_address(const char *port)
{
    return (struct address){
        .ipv4 = { AF_INET, htons(number(port)), { htonl(INADDR_LOOPBACK) } },
        .size = sizeof(struct sockaddr_in),
    };
}

/* A leading @ makes it abstract. */
static struct address unix_address(const char *name)
{
    struct address address = { .local.sun_family = AF_UNIX };
    size_t length = strnlen(name, sizeof address.local.sun_path - 1);

    memcpy(address.local.sun_path, name, length);
    if (name[0] == '@')
        address.local.sun_path[0] = '\0';
    address.size = offsetof(struct sockaddr_un, sun_path) + length;
    return address;
}

static int connect_to(struct address address, int type, int protocol)
{
    int fd = socket(address.any.sa_family, type, protocol);

    return fd < 0 || connect(fd, &address.any, address.size) < 0 ? -1 : fd;
}

static long send_to(int fd, struct address address, int flags)
{
    return fd < 0 ? -1 : sendto(fd, "probe", 5, flags | MSG_NOSIGNAL, &address.any, address.size);
}

static long try_tcp(char **port)
{
    return connect_to(loopback_address(*port), SOCK_STREAM, 0);
}

static long try_tcp_over_ipv6(char **port)
{
    struct address address = {
        .ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(number(*port)) },
        .size = sizeof(struct sockaddr_in6),
    };

    memcpy(address.ipv6.sin6_addr.s6_addr + 10, "\xff\xff\x7f\0\0\1", 6); /* ::ffff:127.0.0.1 */
    return connect_to(address, SOCK_STREAM, 0);
}

static long try_mptcp(char **port)
{
    return connect_to(loopback_address(*port), SOCK_STREAM, IPPROTO_MPTCP);
}

static long try_sctp(char **port)
{
    return connect_to(loopback_address(*port), SOCK_STREAM, IPPROTO_SCTP);
}

static long try_fast_open(char **port)
{
    return send_to(socket(AF_INET, SOCK_STREAM, 0), loopback_address(*port), MSG_FASTOPEN);
}

/* On loopback, the refusal of a datagram is back before send() returns. */
static long try_udp(char **port)
{
    int fd = connect_to(loopback_address(*port), SOCK_DGRAM, 0), pending = 0;
    socklen_t size = sizeof pending;

    if (fd < 0 || send(fd, "probe", 5, 0) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &pending, &size) < 0)
        return -1;
    return pending ? refuse(pending) : 0;
}

static long serve_and_connect(struct address address)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM, 0);

    if (fd < 0 || bind(fd, &address.any, address.size) < 0 || listen(fd, 1) < 0)
        return -1;
    return connect_to(address, SOCK_STREAM, 0);
}

static long try_own_tcp(char **port)
{
    return serve_and_connect(loopback_address(*port));
}

static long try_own_unix(char **name)
{
    return serve_and_connect(unix_address(*name));
}

static long try_unix_stream(char **name)
{
    return connect_to(unix_address(*name), SOCK_STREAM, 0);
}

static long try_unix_datagram(char **name)
{
    return send_to(socket(AF_UNIX, SOCK_DGRAM, 0), unix_address(*name), 0);
}

/* One end of a datagram pair can still send to any address. SOCK_RAW is another name for one. */
static long try_unix_datagram_from_pair(char **name_and_type)
{
    int pair[2];

    if (socketpair(AF_UNIX, number(name_and_type[1]), 0, pair) < 0)
        return -1;
    return send_to(pair[0], unix_address(name_and_type[0]), 0);
}

/* The family is a full register, of which the kernel reads only the low half. */
static long try_socket(char **words)
{
    return syscall(SYS_socket, strtoull(words[0], NULL, 0), number(words[1]), number(words[2]));
}

static const struct call socket_calls[] = {
    { "tcp", 1, try_tcp },
    { "tcp-over-ipv6", 1, try_tcp_over_ipv6 },
    { "mptcp", 1, try_mptcp },
    { "sctp", 1, try_sctp },
    { "fast-open", 1, try_fast_open },
    { "udp", 1, try_udp },
    { "own-tcp", 1, try_own_tcp },
    { "own-unix", 1, try_own_unix },
    { "unix-stream", 1, try_unix_stream },
    { "unix-datagram", 1, try_unix_datagram },
    { "unix-datagram-from-pair", 2, try_unix_datagram_from_pair },
    { "socket", 3, try_socket },
    { NULL },
};
