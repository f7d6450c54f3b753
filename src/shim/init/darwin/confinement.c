/* Init's side of the confinement on macOS: it writes the profile, and serves the proxy's port. */
#include "shim/init/confinement.h"

#include <fcntl.h>
#include <limits.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/host.h"
#include "base/system_view.h"
#include "shim/darwin/sandbox.h"
#include "shim/init/darwin/orders.h"
#include "shim/init/darwin/proxy_port.h"
#include "shim/init/gaps.h"
#include "shim/seatbelt/self_check.h"

static const struct field orders_fields[] = {
    FIELD_OF(RECORD, struct orders, profile, &profile_schema),
    FIELD(TEXT, struct orders, run_dir),
    FIELD_OF(RECORD, struct orders, network, &network_plan_schema),
};
const struct schema orders_schema = SCHEMA(struct orders, orders_fields);

/* A profile is of one piece, so nothing can be done ahead of the plan. */
int confinement_plan(struct init *init, nyxbox_error *err)
{
    (void)init, (void)err;
    return 0;
}

int confinement_prepare(struct init *init, nyxbox_error *err)
{
    (void)init, (void)err;
    return 0;
}

int confinement_open_workspace(struct init *init, nyxbox_error *err)
{
    init->folders[FOLDER_WORKSPACE] = open(init->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (init->folders[FOLDER_WORKSPACE] < 0)
        return FAIL(err, CONFIG, errno, "cannot open the workspace '%s'", init->workspace);
    return 0;
}

int confinement_apply(struct init *init, nyxbox_error *err)
{
    return init->tier == TIER_UNCONFINED ? 0 : self_check_plant(init->run_dir_fd, err);
}

/* The plan's port for the proxy would do on a loopback of the child's own, but here runs share one.
 */
static int serve_proxy(struct init *init, struct launch *launch, uint16_t *ret_port,
                       nyxbox_error *err)
{
    if (init->plan.network.hosts.count == 0)
        return 0;
    if (proxy_port_open(init->loop, init->channel, ret_port, err) < 0)
        return -1;
    return network_move_proxy(&init->plan.network, &launch->env, *ret_port) < 0 ? FAIL_MEMORY(err)
                                                                                : 0;
}

static int add_system_entry(const struct system_entry *entry, void *paths)
{
    return strings_add(paths, entry->path);
}

static int write_orders(struct init *init, struct launch *launch, nyxbox_error *err)
{
    struct orders orders = { .run_dir = init->plan.run_dir, .network = init->plan.network };
    struct profile_setting setting = { init->home, init->tmp, init->workspace, .mark = run_mark() };
    char terminal[PATH_MAX];
    int r;

    if (launch->on_terminal) {
        if ((errno = ttyname_r(init->streams[NYXBOX_STDIN], terminal, sizeof terminal)) != 0)
            return FAIL(err, IO, errno, "cannot grant the child its terminal");
        setting.terminal = terminal;
    }
    if (serve_proxy(init, launch, &setting.proxy_port, err) < 0)
        return -1;
    r = system_view_each(init->plan.network.whole, add_system_entry, &setting.system) < 0
            ? FAIL_MEMORY(err)
            : profile_write(&init->plan, &setting, &orders.profile, err);
    if (r == 0 && record_encode(&orders_schema, &orders, &launch->confinement) < 0)
        r = FAIL_MEMORY(err);
    strings_free(&setting.system);
    record_free(&profile_schema, &orders.profile);
    return r;
}

int confinement_seal(struct init *init, struct message *ready, struct launch *launch, int *ret_fd,
                     nyxbox_error *err)
{
    const struct plan *plan = &init->plan;

    (void)ready;
    *ret_fd = -1;
    if (init->tier == TIER_UNCONFINED) {
        init->started.gaps = gaps_when_unconfined(plan);
        return 0;
    }
    init->started.isolation = ISOLATION_SEATBELT;
    init->started.gaps = profile_gaps(plan);
    if ((plan->network.loopback || plan->network.forwards.count > 0) &&
        strings_add(&init->started.warnings, "Seatbelt opens a granted port on each of this Mac's "
                                             "own addresses, and not only on its loopback") < 0)
        return FAIL_MEMORY(err);
    return write_orders(init, launch, err);
}

void confinement_finish(struct init *init)
{
    (void)init;
    proxy_port_flush();
}
