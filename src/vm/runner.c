#include <stdio.h>
#include <string.h>

#include "shim/remote/runner_link.h"
#include "vm/machine.h"

int runner_main(const struct vmm *vmm, int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], RUNNER_LINK_FLAG) == 0)
        return runner_serve_link(vmm, argv + 2);
    if (argc == 1)
        return runner_serve_request(vmm);
    (void)fprintf(stderr,
                  "nyxbox: the %s runner takes no arguments, and reads one JSON request on "
                  "standard input\n",
                  nyxbox_backend_as_str(vmm->backend));
    return 125;
}
