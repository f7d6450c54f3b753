/* Tells how a run ended, for the commands that have a single child in the foreground. */
#pragma once

#include "cli/cli.h"

/* The flags that report_outcome() honours. */
#define RESULT_FLAG                                                             \
    {                                                                           \
        "result", "FILE", "Write the result there, while the streams stay live" \
    }

/* Prints the outcome or the error as the flags ask, and returns the exit status. */
int report_outcome(const struct arguments *arguments, int result_fd, const nyxbox_outcome *outcome);
int report_failure(const struct arguments *arguments, int result_fd, const nyxbox_error *err);
