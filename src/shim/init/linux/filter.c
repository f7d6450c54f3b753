/* Turns a filter into a BPF program: a binary search over runs of calls with one verdict. */
#include "shim/init/linux/filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#else
#error "the system call filter knows x86-64 and aarch64"
#endif

enum { FLAG_WAIT_KILLABLE = 1 << 5 }; /* Linux 5.19 */

struct program {
    const struct filter *filter;
    bool notify, broken, notifies;
    bool has_clauses[FILTER_CALLS + 1];
    int run_starts[FILTER_CALLS + 1];
    struct sock_filter code[1024];
    size_t size;
};

void filter_add_clause(struct filter *filter, struct clause clause)
{
    if (filter->clause_count == FILTER_MOST_CLAUSES)
        filter->overflowed = true;
    else
        filter->clauses[filter->clause_count++] = clause;
}

void filter_watch(struct filter *filter, int call)
{
    filter->watched[call] = true;
}

static bool holds(struct condition condition, const struct seccomp_data *data)
{
    uint32_t bits = (uint32_t)data->args[condition.argument] & condition.mask;

    return condition.any_bit ? bits != 0 : bits == condition.value;
}

int filter_judge(const struct filter *filter, const struct seccomp_data *data)
{
    if (data->arch != NATIVE_ARCH || data->nr < 0 || data->nr >= FILTER_CALLS)
        return ENOSYS;
    for (const struct clause *c = filter->clauses; c < filter->clauses + filter->clause_count; c++)
        if (c->call == data->nr && holds(c->when[0], data) && holds(c->when[1], data))
            return c->verdict;
    return filter->verdicts[data->nr];
}

static size_t emit(struct program *program, uint16_t operation, uint32_t operand)
{
    if (program->size == COUNT_OF(program->code))
        program->broken = true;
    else
        program->code[program->size++] = (struct sock_filter)BPF_STMT(operation, operand);
    return program->size - 1;
}

/* The distance from a jump to the next instruction to be emitted. */
static uint8_t distance(struct program *program, size_t jump)
{
    program->broken |= program->size - jump - 1 > UINT8_MAX;
    return (uint8_t)(program->size - jump - 1);
}

static uint32_t action_of(struct program *program, int call, int verdict)
{
    const struct filter *filter = program->filter;
    bool heard = verdict ? filter->watch_denials && verdict != ENOSYS : filter->watched[call];

    if (heard && program->notify) {
        program->notifies = true;
        return SECCOMP_RET_USER_NOTIF;
    }
    return verdict ? SECCOMP_RET_ERRNO | (uint32_t)verdict : SECCOMP_RET_ALLOW;
}

static uint32_t plain_action(struct program *program, int call)
{
    return action_of(program, call, call < FILTER_CALLS ? program->filter->verdicts[call] : ENOSYS);
}

static void emit_clause(struct program *program, const struct clause *clause)
{
    size_t jumps[COUNT_OF(clause->when)], count = 0;

    for (size_t i = 0; i < COUNT_OF(clause->when); i++) {
        struct condition test = clause->when[i];

        if (!test.mask)
            continue;
        emit(program, BPF_LD | BPF_W | BPF_ABS,
             offsetof(struct seccomp_data, args) + 8UL * test.argument);
        if (!test.any_bit && test.mask != UINT32_MAX)
            emit(program, BPF_ALU | BPF_AND | BPF_K, test.mask);
        jumps[count++] = test.any_bit ? emit(program, BPF_JMP | BPF_JSET | BPF_K, test.mask)
                                      : emit(program, BPF_JMP | BPF_JEQ | BPF_K, test.value);
    }
    emit(program, BPF_RET | BPF_K,
         clause->unwatched && !clause->verdict ? SECCOMP_RET_ALLOW
                                               : action_of(program, clause->call, clause->verdict));
    for (size_t i = 0; i < count; i++)
        program->code[jumps[i]].jf = distance(program, jumps[i]);
}

static void emit_search(struct program *program, size_t first_run, size_t run_count)
{
    const struct filter *filter = program->filter;
    size_t half = run_count / 2, jump, far_jump = 0;
    int call = program->run_starts[first_run + half];

    if (run_count == 1) {
        for (size_t i = 0; program->has_clauses[call] && i < filter->clause_count; i++)
            if (filter->clauses[i].call == call)
                emit_clause(program, &filter->clauses[i]);
        emit(program, BPF_RET | BPF_K, plain_action(program, call));
        return;
    }
    jump = emit(program, BPF_JMP | BPF_JGE | BPF_K, (uint32_t)call);
    /* A conditional jump reaches only 255 instructions, too few near the top of the tree. */
    if (run_count > 32) {
        program->code[jump].jf = 1;
        far_jump = emit(program, BPF_JMP | BPF_JA, 0);
    }
    emit_search(program, first_run, half);
    if (far_jump)
        program->code[far_jump].k = (uint32_t)(program->size - far_jump - 1);
    else
        program->code[jump].jt = distance(program, jump);
    emit_search(program, first_run + half, run_count - half);
}

static void assemble(struct program *program)
{
    size_t runs = 0, native;

    for (size_t i = 0; i < program->filter->clause_count; i++)
        program->has_clauses[program->filter->clauses[i].call] = true;
    /* The last run holds every higher number, those of the x32 entry point among them. */
    for (int call = 0; call <= FILTER_CALLS; call++)
        if (call == 0 || program->has_clauses[call] || program->has_clauses[call - 1] ||
            plain_action(program, call) != plain_action(program, call - 1))
            program->run_starts[runs++] = call;
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch));
    native = emit(program, BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH);
    emit(program, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
    program->code[native].jt = distance(program, native);
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    emit_search(program, 0, runs);
}

/* Returns the listener, 0 if there is none, or -1. */
static int install(const struct filter *filter, bool notify)
{
    struct program program = { .filter = filter, .notify = notify, .broken = filter->overflowed };
    struct sock_fprog loaded = { .filter = program.code };
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    long r;

    assemble(&program);
    loaded.len = (unsigned short)program.size;
    if (program.broken) {
        errno = E2BIG;
        return -1;
    }
    if (!program.notifies)
        return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &loaded);
    r = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | FLAG_WAIT_KILLABLE, &loaded);
    if (r < 0 && errno == EINVAL)
        r = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &loaded);
    return (int)r;
}

int filter_load(const struct filter *filter, int *ret_listener)
{
    int r = install(filter, true);

    if (r < 0 && errno == EBUSY) /* an outer sandbox has the listener */
        r = install(filter, false);
    *ret_listener = r > 0 ? r : -1;
    return r < 0 ? -1 : 0;
}
