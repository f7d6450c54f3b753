/* Splits a stream into lines, holding no more than one. A line that is too long is skipped as it
 * passes, and reported. UTF-16 input, as PowerShell writes it, arrives as UTF-8. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct lines {
    size_t longest; /* set this, and zero the rest */
    struct buffer held;
    size_t start, scanned;
    bool skipping, ended, sniffed;
    enum { LINES_UTF8, LINES_UTF16_LITTLE, LINES_UTF16_BIG } encoding;
    struct buffer decoded;
    uint64_t count;
};

struct line {
    const char *text; /* valid until the next call; without its line end */
    size_t size;
    uint64_t number;
    bool too_long;
};

/* Reads once from `fd`, which is ready. Sets `ended` at the end. Fails with -1 and errno. */
int lines_fill(struct lines *lines, int fd);
/* Gives the next whole line that is not blank. False if more must be read, or at the end. */
bool lines_next(struct lines *lines, struct line *line);
void lines_free(struct lines *lines);
