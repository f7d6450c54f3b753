/* What the library itself may do with a sandbox, beyond the public calls. */
#pragma once

#include "core/options.h"

/* Starts a sandbox of exactly that backend, with no command: its child exits 0 once confined. */
int sandbox_try_empty(nyxbox_sandbox *sandbox, nyxbox_opts *opts, nyxbox_backend backend,
                      nyxbox_error *err);
