#include "verify/services.h"

#include "env/turns.h"

int services_before_run(struct shared_services *services, bool starts_pass, nyxbox_error *err)
{
    const nyxbox_verify_opts *request = services->setting->request;
    const char *name = services->setting->opts->services;
    bool resets = request->reset == NYXBOX_RESET_RUN ||
                  (request->reset == NYXBOX_RESET_FINDING && starts_pass);

    if (!name)
        return 0;
    if (!services->turn && env_turn_take(name, request->cancel_fd, &services->turn, err) < 0)
        return -1;
    return resets ? env_turn_reset(services->turn, err)
                  : env_turn_check_health(services->turn, err);
}

int services_after_run(struct shared_services *services, nyxbox_error *err)
{
    return services->turn ? env_turn_check_health(services->turn, err) : 0;
}

void services_drop(struct shared_services *services)
{
    env_turn_drop(&services->turn);
}
