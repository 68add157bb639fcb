#include "record/ring_watchers.h"

#include "base/units.h"
#include "record/signals.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS (100 * MICROSECOND)

struct ring_watcher {
    struct perf_rings *rings;
    struct perf_ring *ring;
    pthread_t thread;
    pid_t tid;
    sem_t started;
    atomic_bool stopping;
};

// Without the right to real time, a short slice makes a waking thread go first, from Linux 6.12.
// Before 6.6, one that mostly sleeps does anyway.
static void go_first_on(int cpu)
{
    cpu_set_t *only = CPU_ALLOC(cpu + 1);
    if (!only)
        out_of_memory();
    CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), only);
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), only);
    sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), only);
    CPU_FREE(only);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0)
        return;
    struct { // The kernel's struct sched_attr, whose header clashes with the C library's.
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } request = {sizeof request, SCHED_OTHER, .nice = nice(0), .runtime_ns = SHORTEST_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &request, 0);
}

static void *watch(void *argument)
{
    struct ring_watcher *watcher = argument;
    watcher->tid = gettid();
    sem_post(&watcher->started);
    go_first_on(watcher->ring->cpu);
    sigset_t sampled;
    sigemptyset(&sampled);
    sigaddset(&sampled, SIGIO);
    while (!watcher->stopping)
        if (sigwaitinfo(&sampled, NULL) == SIGIO)
            perf_ring_drain(watcher->rings, watcher->ring);
    return NULL;
}

static struct ring_watcher *start_watcher(struct perf_rings *rings, struct perf_ring *ring)
{
    struct ring_watcher *watcher = xmalloc(sizeof *watcher);
    *watcher = (struct ring_watcher){rings, ring};
    sem_init(&watcher->started, 0, 0);
    if (start_quiet_thread(&watcher->thread, watch, watcher) != 0) {
        free(watcher);
        return NULL;
    }
    sem_wait(&watcher->started);
    return watcher;
}

// An event that sends a signal does so for each sample, whatever its buffer's watermark.
void ring_watchers_set(struct perf_rings *rings, bool on)
{
    if (on == rings->watched)
        return;
    rings->watched = on;
    ARRAY_EACH(ring, &rings->rings) {
        ring->watcher = ring->watcher ?: start_watcher(rings, ring);
        if (!ring->watcher)
            continue;
        for (size_t i = ring->first_descriptor; i < ring->end_descriptor; i++) {
            int descriptor = rings->descriptors.items[i];
            fcntl(descriptor, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, ring->watcher->tid});
            fcntl(descriptor, F_SETFL, on ? O_ASYNC : 0);
        }
        rings->session->wakers.items[ring->waker].muted = on;
    }
}

void ring_watchers_stop(struct perf_rings *rings)
{
    ring_watchers_set(rings, false);
    ARRAY_EACH(ring, &rings->rings) {
        if (!ring->watcher)
            continue;
        ring->watcher->stopping = true;
        pthread_kill(ring->watcher->thread, SIGIO);
        pthread_join(ring->watcher->thread, NULL);
        free(ring->watcher);
    }
}
