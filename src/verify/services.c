#include "verify/services.h"

#include "base/error.h"

/* Runs that shared services without a lock could give each other's verdicts. */
int services_before_run(struct shared_services *services, bool starts_pass, nyxbox_error *err)
{
    (void)starts_pass;
    return services_after_run(services, err);
}

int services_after_run(struct shared_services *services, nyxbox_error *err)
{
    if (services_are_shared(services->setting))
        return FAIL(err, CONFIG, 0, "this build has no environments");
    return 0;
}

void services_drop(struct shared_services *services)
{
    services->turn = NULL;
}
