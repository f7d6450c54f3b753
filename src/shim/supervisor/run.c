#include "shim/supervisor/run.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "shim/host.h"
#include "shim/supervisor/link.h"
#include "shim/supervisor/stage.h"

enum {
    CGROUP_LOOK_MS = 10,
    LAST_FLUSH_MS = 1000, /* for a reader of live output, once the run has been stopped */
};

enum phase { PHASE_IDLE, PHASE_STARTING, PHASE_RUNNING, PHASE_OVER };

struct supervisor {
    struct run run;
    int channel;
    enum phase phase;
    struct watch caller, caller_exit, signals;
    struct timer deadline, patience, cgroup_look;
    bool stopping;
    nyxbox_status stopped_as; /* SIGNALED stands for a limit */
    uint64_t start_us;
    struct failure failure;
    struct ended ended;
    bool has_ended;
};

static void close_init(struct run *run)
{
    loop_watch(run->loop, &run->init, 0);
    fd_drop(&run->init.fd);
}

/* Asks init to end the tree. Only init knows its exact status and cost. */
static void stop(struct supervisor *self, nyxbox_status why)
{
    struct run *run = &self->run;

    if (self->stopping)
        return;
    self->stopping = true;
    self->stopped_as = why;
    if (self->phase == PHASE_RUNNING)
        channel_send(run->init.fd, MESSAGE_KILL, NULL, NULL, NULL, 0);
    loop_set_timer(
        run->loop, &self->patience,
        clock_after_ms(self->phase == PHASE_RUNNING ? run->link->kill_ms : LAST_FLUSH_MS));
}

static void on_deadline(struct timer *timer)
{
    stop(timer->owner, NYXBOX_STATUS_TIMED_OUT);
}

static void on_patience_spent(struct timer *timer)
{
    struct supervisor *self = timer->owner;

    if (self->phase == PHASE_STARTING)
        error_set(&self->failure.error, NYXBOX_ERROR_SPAWN, 0, "the sandbox did not start in time");
    if (self->phase == PHASE_OVER)
        streams_abandon(&self->run.streams);
    self->phase = PHASE_OVER;
}

static void on_cgroup_look(struct timer *timer)
{
    struct supervisor *self = timer->owner;
    nyxbox_limit limit = cgroups_limit_hit(&self->run.cgroups);

    if (self->phase != PHASE_RUNNING)
        return;
    if (limit == NYXBOX_LIMIT_MEMORY || limit == NYXBOX_LIMIT_CPU_TIME)
        stop(self, NYXBOX_STATUS_SIGNALED);
    else
        loop_set_timer(self->run.loop, timer, clock_after_ms(CGROUP_LOOK_MS));
}

static void on_dismissal(struct watch *watch, unsigned events)
{
    struct supervisor *self = watch->owner;

    (void)events;
    loop_watch(self->run.loop, watch, 0);
    stop(self, NYXBOX_STATUS_KILLED);
}

static void on_caller(struct watch *watch, unsigned events)
{
    struct supervisor *self = watch->owner;
    struct run *run = &self->run;
    AUTO_MESSAGE struct message message = { 0 };

    if (channel_receive(watch->fd, SIZE_MAX, &message) < 0) {
        if (errno != EPIPE && self->phase == PHASE_IDLE)
            error_set(&self->failure.error, NYXBOX_ERROR_IO, errno, "cannot receive the plan");
        on_dismissal(watch, events);
    } else if (message.type == MESSAGE_KILL) {
        stop(self, NYXBOX_STATUS_KILLED);
    } else if (message.type == MESSAGE_RESIZE && self->phase == PHASE_RUNNING) {
        channel_send_bytes(run->init.fd, MESSAGE_RESIZE, &message.body, NULL, 0);
    } else if (message.type == MESSAGE_PLAN && self->phase == PHASE_IDLE) {
        self->phase = PHASE_STARTING;
        if (message_decode(&message, &plan_schema, &run->plan) < 0)
            error_set(&self->failure.error, NYXBOX_ERROR_IO, errno, "cannot read the plan");
        else if (plan_shape(&run->plan) != run->shape)
            error_set(&self->failure.error, NYXBOX_ERROR_STATE, 0,
                      "the plan is for another kind of sandbox");
        else
            streams_open(&run->streams, run, &message, &self->failure.error);
    }
}

static void take_start(struct supervisor *self, struct message *message)
{
    struct run *run = &self->run;
    struct started started;

    self->phase = PHASE_OVER;
    if (message_decode(message, &started_schema, &started) < 0)
        return;
    self->phase = PHASE_RUNNING;
    run->report.isolation = started.isolation | run->link->isolation;
    run->report.gaps |= started.gaps & GAP_ALL;
    LIST_EACH (warning, &started.warnings)
        strings_add(&run->report.warnings, *warning);
    record_free(&started_schema, &started);
    for (size_t i = 0; !(run->shape & SHAPE_REMOTE) && i < SMALLER(message->fd_count, FOLDER_COUNT);
         i++)
        run->folders[i] = fd_release(&message->fds[i]);
}

static void take_failure(struct supervisor *self, const struct message *message)
{
    nyxbox_error *error = &self->failure.error;

    self->phase = PHASE_OVER;
    if (message_decode(message, &failure_schema, &self->failure) == 0 &&
        (error->kind < NYXBOX_ERROR_BACKEND_UNAVAILABLE || error->kind > NYXBOX_ERROR_IO))
        error->kind = NYXBOX_ERROR_IO;
}

static void on_init(struct watch *watch, unsigned events)
{
    struct supervisor *self = watch->owner;
    AUTO_MESSAGE struct message message = { 0 };

    (void)events;
    if (channel_receive(watch->fd, LONGEST_FROM_INIT, &message) < 0) {
        /* Out of descriptors, only what was attached is lost: a connection, which is dropped. */
        if (errno != EMFILE || message.type != MESSAGE_CONNECTION)
            self->phase = PHASE_OVER;
    } else if (message.type == MESSAGE_STARTED && self->phase == PHASE_STARTING) {
        take_start(self, &message);
    } else if (message.type == MESSAGE_FAILED && self->phase == PHASE_STARTING) {
        take_failure(self, &message);
    } else if (message.type == MESSAGE_ENDED && self->phase == PHASE_RUNNING) {
        self->has_ended = message_decode(&message, &ended_schema, &self->ended) == 0;
        self->phase = PHASE_OVER;
    } else {
        for (const struct run_feature *const *feature = run_features; *feature; feature++)
            if ((*feature)->message)
                (*feature)->message(&self->run, &message);
    }
    if (self->phase == PHASE_OVER)
        loop_watch(self->run.loop, watch, 0);
}

static int watch_caller(struct supervisor *self, pid_t caller, nyxbox_error *err)
{
    struct watch *watches[] = { &self->caller, &self->caller_exit, &self->signals };
    sigset_t dismissals;

    sigemptyset(&dismissals);
    sigaddset(&dismissals, SIGTERM);
    sigaddset(&dismissals, SIGINT);
    sigaddset(&dismissals, SIGHUP);
    /* The channel alone would not do: a fork of the caller can keep it open. */
    self->caller = (struct watch){ self->channel, on_caller, self };
    self->caller_exit = (struct watch){ host_watch_process(caller), on_dismissal, self };
    if (self->caller_exit.fd < 0)
        return FAIL(err, IO, errno, "cannot watch the caller");
    self->signals = (struct watch){ host_watch_signals(&dismissals), on_dismissal, self };
    if (self->signals.fd < 0 || !(self->run.loop = loop_new()))
        return FAIL(err, IO, errno, "cannot watch for events");
    for (size_t i = 0; i < COUNT_OF(watches); i++) {
        self->run.cancel_fds[i] = watches[i]->fd;
        if (loop_watch(self->run.loop, watches[i], LOOP_READ) < 0)
            return FAIL(err, IO, errno, "cannot watch for events");
    }
    return 0;
}

static int wait_through(struct supervisor *self, enum phase phase, nyxbox_error *err)
{
    while (self->phase == phase && (phase == PHASE_RUNNING || !self->stopping))
        if (loop_step(self->run.loop) < 0)
            return FAIL(err, IO, errno, "cannot wait for events");
    return 0;
}

int link_send_plan(struct run *run, const struct plan *plan, nyxbox_error *err)
{
    int fds[3 + MOST_CGROUPS];
    size_t count = 3 + cgroups_entrances(&run->cgroups, fds + 3);

    memcpy(fds, run->streams.child_ends, 3 * sizeof(int));
    /* An init that has gone left its reason in the channel. */
    if (channel_send(run->init.fd, MESSAGE_PLAN, &plan_schema, plan, fds, count) < 0 &&
        errno != EPIPE && errno != ECONNRESET)
        return FAIL(err, IO, errno, "cannot send the plan to init");
    return 0;
}

static void release_link(struct run *run)
{
    close_init(run);
    run->link->release(run);
}

static void release_stage(struct run *run)
{
    for (const struct run_feature *const *feature = run_features; *feature; feature++)
        if ((*feature)->release)
            (*feature)->release(run);
    stage_release(run);
}

static void explain_silence(struct run *run, int kind, nyxbox_error *err)
{
    if (!err->kind)
        error_set(err, kind, 0, "the sandbox ended without a report");
    if (run->link->explain)
        run->link->explain(run, err);
}

static int try_start(struct supervisor *self)
{
    struct run *run = &self->run;
    nyxbox_error *err = &self->failure.error;

    self->phase = PHASE_STARTING;
    self->failure = (struct failure){ 0 };
    if (stage_workspace(run, err) < 0)
        return -1;
    for (const struct run_feature *const *feature = run_features; *feature; feature++)
        if ((*feature)->stage && (*feature)->stage(run, err) < 0)
            return -1;
    if (run->link->connect(run, err) < 0)
        return -1;
    if (loop_watch(run->loop, &run->init, LOOP_READ) < 0)
        return FAIL(err, IO, errno, "cannot watch init");
    loop_set_timer(run->loop, &self->patience, clock_after_ms(run->link->start_ms));
    if (wait_through(self, PHASE_STARTING, err) < 0)
        return -1;
    if (self->phase == PHASE_RUNNING)
        return 0;
    if (!self->stopping && (!err->kind || (err->kind == NYXBOX_ERROR_SPAWN && !err->errnum)))
        explain_silence(run, NYXBOX_ERROR_SPAWN, err);
    return -1;
}

static bool fall_to_weaker_tier(struct supervisor *self)
{
    struct run *run = &self->run;
    nyxbox_error *error = &self->failure.error;

    if (local_next_tier(run)) {
        free(run->report.weaker_because);
        run->report.weaker_because = run->tier == TIER_BARE ? strdup(error->message) : NULL;
        return true;
    }
    if (run->report.weaker_because)
        error_set(error, 0, 0, "%s; %s", run->report.weaker_because, error->message);
    error->kind = run->shape ? NYXBOX_ERROR_BACKEND_UNAVAILABLE : NYXBOX_ERROR_IO;
    return false;
}

/* Changes the run so that another start is worth trying. */
static bool arrange_retry(struct supervisor *self, bool *was_prepared)
{
    struct run *run = &self->run;
    bool stale = *was_prepared;

    *was_prepared = false;
    if (self->stopping || (run->shape & SHAPE_REMOTE))
        return false;
    switch (self->failure.retry) {
    case RETRY_WEAKER_TIER:
        return fall_to_weaker_tier(self);
    case RETRY_ON_DISK:
        return run->upper_on_disk = !run->upper_on_disk;
    case RETRY_WITH_COPY:
        return stage_give_up_overlay(run);
    case RETRY_AFRESH:
        return stale;
    default:
        return false;
    }
}

static int start(struct supervisor *self)
{
    struct run *run = &self->run;
    bool was_prepared = true;

    if (run->shape & SHAPE_REMOTE) {
        run->link = run->plan.backend == NYXBOX_BACKEND_DOCKER ? &link_docker : &link_vm;
        run->plan.sampled = run->plan.limits;
    } else if (cgroups_create(&run->cgroups, &run->plan, &self->failure.error) < 0) {
        return -1;
    }
    while (try_start(self) < 0) {
        if (!arrange_retry(self, &was_prepared))
            return -1;
        release_link(run);
        release_stage(run);
    }
    return 0;
}

static void watch_child(struct supervisor *self)
{
    struct run *run = &self->run;

    self->start_us = clock_now_us();
    loop_set_timer(run->loop, &self->patience, UINT64_MAX);
    if (self->stopping) { /* in the same instant as the start */
        self->stopping = false;
        stop(self, self->stopped_as);
    }
    loop_set_timer(run->loop, &self->deadline, clock_after_ms(run->plan.timeout_ms));
    if (run->cgroups.count > 0)
        loop_set_timer(run->loop, &self->cgroup_look, clock_after_ms(CGROUP_LOOK_MS));
    channel_send(self->channel, MESSAGE_STARTED, NULL, NULL, NULL, 0);
    if (streams_start(&run->streams, &run->report.error) == 0)
        wait_through(self, PHASE_RUNNING, &run->report.error);
    self->phase = PHASE_OVER;
}

static void settle_status(struct supervisor *self)
{
    struct report *report = &self->run.report;
    const struct ended *ended = &self->ended;
    bool by_signal = ended->signal > 0 && ended->signal < 128;

    report->status = by_signal ? NYXBOX_STATUS_SIGNALED : NYXBOX_STATUS_EXITED;
    report->signal = by_signal ? ended->signal : 0;
    report->exit_code = by_signal ? -1 : ended->exit_code & 0xff;
    report->limit =
        (unsigned)ended->limit <= NYXBOX_LIMIT_SCRATCH ? ended->limit : NYXBOX_LIMIT_NONE;
    report->duration_us = self->has_ended ? ended->duration_us : clock_now_us() - self->start_us;
    report->cpu_us = self->has_ended ? ended->cpu_us : NYXBOX_NONE;
    report->peak_memory_bytes = self->has_ended ? ended->peak_memory_bytes : NYXBOX_NONE;
    cgroups_account(&self->run.cgroups, report);
    if (ended->sampled)
        report->accounting = ACCOUNTING_SAMPLED;
    if (!self->has_ended || (ended->was_stopped && self->stopping))
        report->status = self->stopping ? self->stopped_as : NYXBOX_STATUS_KILLED;
    /* The kernel may have killed just one process, and its parent exited before we noticed. */
    if (report->limit == NYXBOX_LIMIT_MEMORY || report->limit == NYXBOX_LIMIT_CPU_TIME ||
        (report->status == NYXBOX_STATUS_SIGNALED && !report->signal)) {
        report->status = NYXBOX_STATUS_SIGNALED;
        report->signal = SIGKILL;
    }
    if (report->status != NYXBOX_STATUS_EXITED)
        report->exit_code = -1;
    if (report->status != NYXBOX_STATUS_SIGNALED)
        report->signal = 0;
}

static void note_failure(struct report *report, int result, const nyxbox_error *error)
{
    if (result < 0 && !report->error.kind)
        report->error = *error;
}

static void finish(struct supervisor *self)
{
    struct run *run = &self->run;
    nyxbox_error error = { 0 };

    if (!self->has_ended) {
        if (!self->stopping)
            explain_silence(run, NYXBOX_ERROR_IO, &run->report.error);
        release_link(run);
    }
    settle_status(self);
    if (self->stopping)
        loop_set_timer(run->loop, &self->patience,
                       clock_after_ms(LARGER(LAST_FLUSH_MS, run->link->stream_quiet_ms)));
    note_failure(&run->report, streams_finish(&run->streams, run->link->stream_quiet_ms, &error),
                 &error);
    if (run->link->collect && self->has_ended)
        note_failure(&run->report, run->link->collect(run, &error), &error);
    note_failure(&run->report, stage_open_workspace(run, &error), &error);
    for (const struct run_feature *const *feature = run_features; *feature; feature++)
        if ((*feature)->finish)
            note_failure(&run->report, (*feature)->finish(run, &error), &error);
}

/* Whatever the caller could find is gone before it hears of the end. */
static void clean_up(struct supervisor *self)
{
    struct run *run = &self->run;

    if (!self->has_ended || run->run_dir_fd >= 0 || (run->shape & SHAPE_REMOTE))
        release_link(run);
    release_stage(run);
    cgroups_remove(&run->cgroups);
}

static void *exit_with_caller(void *caller_exit)
{
    poll(&(struct pollfd){ .fd = *(int *)caller_exit, .events = POLLIN }, 1, -1);
    _exit(1);
}

static int send_report(struct supervisor *self)
{
    enum { FITS_THE_CHANNEL = 32 << 10 };
    AUTO_BUFFER struct buffer body = { 0 };

    if (buffer_reserve(&body, 1024) < 0 ||
        record_encode(&report_schema, &self->run.report, &body) < 0)
        return -1;
    /* A long report waits for its reader, and a dead caller's fork may hold the channel open. */
    if (body.size > FITS_THE_CHANNEL)
        host_start_thread(exit_with_caller, &self->caller_exit.fd);
    return channel_send_bytes(self->channel, MESSAGE_REPORT, &body, NULL, 0);
}

static int take_plan(struct supervisor *self, pid_t caller)
{
    struct run *run = &self->run;
    nyxbox_error *err = &self->failure.error;

    /* Every other signal stays blocked; a blocked SIGPIPE lets a write fail instead. */
    if (!(run->shape & SHAPE_REMOTE))
        local_prepare(run);
    if (watch_caller(self, caller, err) < 0)
        return -1;
    self->stopping = getppid() != caller && kill(caller, 0) < 0 && errno == ESRCH;
    return wait_through(self, PHASE_IDLE, err) < 0 || err->kind || self->stopping ? -1 : 0;
}

int supervise(int channel, uint32_t shape, pid_t caller)
{
    /* Static, since a thread that relays a stream may outlast this call. */
    static struct supervisor self;
    struct run *run = &self.run;
    int r;

    self = (struct supervisor){
        .run = { .shape = shape,
                 .link = &link_local,
                 .init = { -1, on_init, &self },
                 .tier = local_first_tier(shape),
                 .run_dir_fd = -1,
                 .folders = { -1, -1, -1 } },
        .channel = channel,
        .deadline = { on_deadline, &self },
        .patience = { on_patience_spent, &self },
        .cgroup_look = { on_cgroup_look, &self },
    };
    if (take_plan(&self, caller) < 0 || start(&self) < 0) {
        if (self.failure.error.errnum == ECANCELED || (self.stopping && !self.failure.error.kind))
            error_set(&self.failure.error, NYXBOX_ERROR_STATE, ECANCELED,
                      "the run was ended before the child started");
        clean_up(&self);
        r = channel_send(channel, MESSAGE_FAILED, &failure_schema, &self.failure, NULL, 0);
    } else {
        watch_child(&self);
        finish(&self);
        clean_up(&self);
        r = send_report(&self);
    }
    release_link(run);
    return r < 0 ? 1 : 0;
}
