#include "record/session.h"

#include "base/clock.h"
#include "record/ring_watchers.h"
#include "record/signals.h"
#include "record/tracer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define ROUND_NS (100 * MILLISECOND)
#define REST_NS (4 * MILLISECOND) // Of eager wakers.

// For each job the best method comes first. `lesser` says what using it instead means.
// A `helper` improves on the collector where it can, and `unhelped` says what lacking it means.
static const struct {
    const struct collector *collector;
    const char *lesser;
    const struct collector *helper;
    const char *unhelped;
} collectors[] = {
    {&ebpf_collector},
    {&ptrace_syscall_collector,
     "tracing system calls with ptrace, which is slow and can interrupt them"},
    {&switch_collector, NULL, &wakeup_collector,
     "the delay between waking and getting a core counts as blocked"},
    {&ptrace_wait_collector, "taking waits from blocking system calls, with ptrace"},
    {&perf_collector},
    {&timer_collector, "sampling with timers, at most at the kernel's tick rate"},
    {&heap_collector, NULL, &stray_collector},
    {&system_collector},
};

struct running_collector {
    const struct collector *collector;
    void *state;
};

// Destroys `cause`.
static void tell_of_lack(const struct session *session, const char *lack, struct error *cause)
{
    const char *note = atom_text(atom_printf("%s: %s", lack, cause->message));
    session->options->tell(note);
    inbox_put_loss(session->inbox, LOSS_REPAIRED, note, 1);
    error_destroy(cause);
}

static struct error *start_collector(struct collection *collection,
                                     const struct collector *collector)
{
    struct running_collector running = {collector};
    TRY(collector->start(&collection->session, &running.state));
    ARRAY_PUSH(&collection->running, running);
    return NULL;
}

static struct error *start_job(struct collection *collection, enum job job, const char **method)
{
    struct session *session = &collection->session;
    struct error *refusal = NULL;
    for (size_t i = 0; i < COUNT_OF(collectors); i++) {
        const struct collector *collector = collectors[i].collector;
        if (collector->job != job || (*method && strcmp(*method, collector->method) != 0))
            continue;
        struct error *error = start_collector(collection, collector);
        if (error) {
            error = refusal ? error_wrap(error, "%s; and", refusal->message) : error;
            error_destroy(refusal);
            refusal = error;
            continue;
        }
        *method = collector->method;
        if (refusal)
            tell_of_lack(session, collectors[i].lesser, refusal);
        if (collectors[i].helper && (error = start_collector(collection, collectors[i].helper)))
            tell_of_lack(session, collectors[i].unhelped, error);
        return NULL;
    }
    return refusal;
}

static void drain_all(const struct collection *collection)
{
    if (collection->session.task_rings)
        perf_rings_drain(collection->session.task_rings);
    ARRAY_EACH(running, &collection->running)
        if (running->collector->drain)
            running->collector->drain(running->state);
}

// Until a waker or the tick says to drain. False once the collection is stopping.
static bool await_work(struct collection *collection, struct pollfd *watched, bool *resting)
{
    struct session *session = &collection->session;
    struct pollfd *one = watched;
    *one++ = (struct pollfd){collection->stop_signal, POLLIN, 0};
    ARRAY_EACH(waker, &session->wakers)
        *one++ = (struct pollfd){
            waker->muted || (waker->eager && *resting) ? -1 : waker->descriptor, POLLIN, 0};
    poll(watched, 1 + session->wakers.count,
         (int)((*resting ? min_i64(REST_NS, session->tick_ns) : session->tick_ns) / MILLISECOND));
    *resting = false;
    one = watched + 1;
    ARRAY_EACH(waker, &session->wakers) {
        *resting |= waker->eager && one->revents;
        waker->descriptor = one++->revents & POLLHUP ? -1 : waker->descriptor;
    }
    return !watched->revents;
}

static void *keep_draining(void *argument)
{
    struct collection *collection = argument;
    const struct session *session = &collection->session;
    SCOPED(free_pointer)
    struct pollfd *watched = xcalloc(1 + session->wakers.count, sizeof *watched);
    if (session->task_rings)
        ask_for_prompt_wakeups();
    if (!session->launched) {
        drain_all(collection);
        sem_post(&collection->drained);
    }
    bool resting = false, going = true;
    for (int64_t round_ns = monotonic_ns(); going;) {
        going = await_work(collection, watched, &resting);
        drain_all(collection);
        if (monotonic_ns() - round_ns >= ROUND_NS / 2) {
            inbox_end_round(session->inbox);
            round_ns = monotonic_ns();
        }
    }
    return NULL;
}

struct error *collection_start(struct collection *collection, const char **methods)
{
    collection->session.tick_ns = ROUND_NS;
    pthread_mutex_init(&collection->session.pythons.lock, NULL);
    sem_init(&collection->drained, 0, 0);
    collection->stop_signal = eventfd(0, EFD_CLOEXEC);
    for (enum job job = 0; job < JOB_COUNT; job++)
        if (collection->session.options->jobs[job])
            TRY(start_job(collection, job, &methods[job]));
    if (collection->stop_signal >= 0)
        errno = start_quiet_thread(&collection->drainer, keep_draining, collection);
    collection->draining = collection->stop_signal >= 0 && !errno;
    if (!collection->draining)
        return error_errno("cannot start a thread");
    if (!collection->session.launched) // The first drain turns sampling on.
        TEMP_FAILURE_RETRY(sem_wait(&collection->drained));
    return NULL;
}

void collection_stop(struct collection *collection)
{
    struct session *session = &collection->session;
    if (collection->draining) {
        eventfd_write(collection->stop_signal, 1);
        pthread_join(collection->drainer, NULL);
    }
    if (session->tracer)
        tracer_destroy(session->tracer);
    ARRAY_EACH(running, &collection->running)
        if (running->collector->stop)
            running->collector->stop(running->state);
    if (session->task_rings)
        perf_rings_close(session->task_rings);
    inbox_put_loss(session->inbox, LOSS_WARNING, UNKNOWN_PYTHON, session->pythons.met_unknown);
    inbox_put_loss(session->inbox, LOSS_WARNING,
                   "a Python has only native frames, because its memory may not be read from "
                   "outside; use --cpu-method timer",
                   session->pythons.met_refusal);
    map_deinit(&session->pythons.suspects);
    inbox_end_round(session->inbox);
    close(collection->stop_signal);
    array_deinit(&collection->running);
    array_deinit(&session->wakers);
    text_deinit(&session->environment);
}
