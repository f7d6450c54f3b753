/* No plan leads to a link that is not built. */
#include "shim/supervisor/link.h"

__attribute__((weak)) const struct link link_docker = { 0 };
__attribute__((weak)) const struct link link_vm = { 0 };
