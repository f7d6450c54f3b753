#include "base/loop.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/fd.h"

struct loop {
    int epoll_fd;
    struct timer *timers; /* soonest first */
    struct epoll_event pending[64];
    int pending_count;
};

struct loop *loop_new(void)
{
    struct loop *loop = calloc(1, sizeof *loop);

    if (loop && (loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0) {
        free(loop);
        return NULL;
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (loop)
        fd_drop(&loop->epoll_fd);
    free(loop);
}

int loop_watch(struct loop *loop, struct watch *watch, unsigned events)
{
    struct epoll_event event = {
        .events = (events & LOOP_READ ? EPOLLIN : 0) | (events & LOOP_WRITE ? EPOLLOUT : 0),
        .data.ptr = watch,
    };
    int operation = !events ? EPOLL_CTL_DEL : watch->wanted ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    if (events == watch->wanted)
        return 0;
    if (epoll_ctl(loop->epoll_fd, operation, watch->fd, &event) < 0 && events)
        return -1;
    watch->wanted = events;
    for (int i = 0; !events && i < loop->pending_count; i++)
        if (loop->pending[i].data.ptr == watch)
            loop->pending[i].data.ptr = NULL;
    return 0;
}

void loop_set_timer(struct loop *loop, struct timer *timer, uint64_t deadline_us)
{
    struct timer **link = &loop->timers;

    while (*link && *link != timer)
        link = &(*link)->next;
    if (*link)
        *link = timer->next;
    timer->deadline_us = deadline_us;
    if (deadline_us == UINT64_MAX)
        return;
    for (link = &loop->timers; *link && (*link)->deadline_us <= deadline_us;)
        link = &(*link)->next;
    timer->next = *link;
    *link = timer;
}

static void dispatch(const struct epoll_event *event)
{
    struct watch *watch = event->data.ptr;
    unsigned events = (event->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? LOOP_READ : 0) |
                      (event->events & (EPOLLOUT | EPOLLHUP | EPOLLERR) ? LOOP_WRITE : 0);

    if (watch && (events & watch->wanted))
        watch->ready(watch, events & watch->wanted);
}

int loop_step(struct loop *loop)
{
    int timeout = loop->timers ? clock_ms_until(loop->timers->deadline_us) : -1;
    int count = epoll_wait(loop->epoll_fd, loop->pending, COUNT_OF(loop->pending), timeout);

    if (count < 0 && errno != EINTR)
        return -1;
    loop->pending_count = count;
    for (int i = 0; i < count; i++)
        dispatch(&loop->pending[i]);
    loop->pending_count = 0;
    for (uint64_t now = clock_now_us(); loop->timers && loop->timers->deadline_us <= now;) {
        struct timer *timer = loop->timers;

        loop->timers = timer->next;
        timer->expired(timer);
    }
    return 0;
}
