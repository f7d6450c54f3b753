/* What --explain prints after a run. */
#pragma once

#include "cli/cli.h"

/* Lists the denials, and one command line to try. */
void say_denials(const struct arguments *arguments, const nyxbox_outcome *outcome);
