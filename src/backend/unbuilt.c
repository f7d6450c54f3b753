/* A backend that is not built probes as unavailable. */
#include "backend/backend.h"
#include "base/error.h"

static int probe_unbuilt(nyxbox_error *why_not)
{
    return FAIL(why_not, BACKEND_UNAVAILABLE, 0, "it is not part of this build");
}

static int plan_unbuilt(const struct request *request, struct plan *plan, nyxbox_error *err)
{
    (void)request;
    (void)plan;
    return probe_unbuilt(err);
}

__attribute__((weak)) const struct backend backend_docker = { plan_unbuilt, probe_unbuilt };
__attribute__((weak)) const struct backend backend_libkrun = { plan_unbuilt, probe_unbuilt };
__attribute__((weak)) const struct backend backend_firecracker = { plan_unbuilt, probe_unbuilt };
__attribute__((weak)) const struct backend backend_qemu = { plan_unbuilt, probe_unbuilt };
