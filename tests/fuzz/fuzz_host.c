/* A grant, a space, and a request. */
#include <arpa/inet.h>
#include <fnmatch.h>
#include <string.h>

#include "base/host.h"
#include "fuzz.h"

/* The flag that a refusal suggests must allow the request. */
static void check_suggestion(const struct host *request)
{
    struct host grant;

    require(!host_parse_grant(host_text(request).text, &grant) && host_covers(&grant, request));
}

static void check_against_fnmatch(const struct host *grant, const struct host *request)
{
    AUTO_FREE char *pattern =
        text_printf("%s%s", grant->kind == HOST_SUBDOMAINS ? "?*." : "", grant->name);
    uint16_t port = request->address.port;
    bool port_fits = grant->address.port ? grant->address.port == port : port == 80 || port == 443;

    require(host_covers(grant, request) == (port_fits && fnmatch(pattern, request->name, 0) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *space = size ? memchr(text, ' ', size) : NULL;
    AUTO_FREE char *grant_text = space ? strndup(text, (size_t)(space - text)) : NULL;
    struct host grant, request;
    struct in_addr numeric;

    if (!grant_text || host_parse(space + 1, size - (size_t)(space + 1 - text), &request))
        return 0;
    request.address.port = request.address.port ? request.address.port : 443;
    check_suggestion(&request);
    /* The resolver must never take a name for an address. */
    require(request.kind != HOST_NAME || !inet_aton(request.name, &numeric));
    if (!host_parse_grant(grant_text, &grant) && grant.kind != HOST_ADDRESS)
        check_against_fnmatch(&grant, &request);
    return 0;
}
