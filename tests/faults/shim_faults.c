/* Steers nyxbox-shim-faulty, which is the real shim linked with wrappers.c. Its variables:
 *
 * FAULT_LANDLOCK_ABI  the kernel seems to have no newer Landlock; 0 for none
 * FAULT_ALWAYS        a function, or "syscall:NUMBER", that always fails with EPERM
 * FAULT_BOARD         a file that holds a struct board, to fail one call and learn which it was
 *
 * Processes run side by side, so calls are counted for each generation: the supervisor is 0, init
 * is 1 and the child, until it executes, is 2. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faults.h"

enum { GENERATIONS = 3 };

/* Mapped, since the shim closes its descriptors and leaves the host's files behind. */
struct board {
    int generation, kind, position, errnum; /* the call to fail; positions count from 1 */
    atomic_int counts[GENERATIONS][2];
    char struck[64];
};

static struct board *board;
static const char *always;
static long landlock_cap = LONG_MAX;
static pid_t last_pid;
static int generation;

__attribute__((constructor)) static void read_variables(void)
{
    const char *cap = getenv("FAULT_LANDLOCK_ABI"), *path = getenv("FAULT_BOARD");

    last_pid = getpid();
    always = getenv("FAULT_ALWAYS");
    if (cap)
        landlock_cap = strtol(cap, NULL, 10);
    if (path) {
        int fd = open(path, O_RDWR | O_CLOEXEC);

        board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (board == MAP_FAILED)
            abort();
        close(fd);
    }
}

long fault_landlock_cap(void)
{
    return landlock_cap;
}

static bool is_the_chosen_call(enum fault_kind kind)
{
    if (getpid() != last_pid) {
        last_pid = getpid();
        generation++;
    }
    return generation < GENERATIONS && ++board->counts[generation][kind] == board->position &&
           generation == board->generation && (int)kind == board->kind;
}

bool fault_strikes(enum fault_kind kind, const char *name, long number)
{
    char label[sizeof board->struck];

    if (!board && !always)
        return false;
    snprintf(label, sizeof label, number < 0 ? "%s" : "%s:%ld", name, number);
    if (always && strcmp(always, label) == 0) {
        errno = EPERM;
        return true;
    }
    if (!board || !is_the_chosen_call(kind))
        return false;
    memcpy(board->struck, label, sizeof label);
    errno = board->errnum;
    return true;
}
