#include "record/perf_rings.h"

#include "record/ring_watchers.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    TASK_RING_BYTES = 128 << 10,
};

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

void perf_rings_close(void *state)
{
    struct perf_rings *rings = state;
    ring_watchers_stop(rings);
    ARRAY_EACH(ring, &rings->rings) {
        munmap(ring->page, page_bytes() + ring->size);
        text_deinit(&ring->record);
        python_reader_destroy(ring->python);
    }
    ARRAY_EACH(descriptor, &rings->descriptors)
        close(*descriptor);
    array_deinit(&rings->rings);
    array_deinit(&rings->descriptors);
    perf_events_deinit(&rings->events);
    free(rings);
}

// The threads of an attached process each need an event, and share one buffer on a CPU.
static bool open_on_cpu(struct perf_rings *rings, struct perf_event_attr *attr, int cpu,
                        const pid_list *threads, size_t bytes, bool *too_large_out)
{
    int owner = -1;
    ARRAY_EACH(tid, threads) {
        int descriptor =
            (int)syscall(SYS_perf_event_open, attr, *tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (descriptor < 0 && (errno == ESRCH || errno == ENODEV))
            continue; // The thread has ended, or the CPU is offline.
        if (descriptor < 0)
            return false;
        ARRAY_PUSH(&rings->descriptors, descriptor);
        if (owner >= 0) {
            ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner);
            ARRAY_LAST(&rings->rings)->end_descriptor++;
            continue;
        }
        void *page =
            mmap(NULL, page_bytes() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        *too_large_out = page == MAP_FAILED;
        if (page == MAP_FAILED)
            return false;
        ARRAY_PUSH(&rings->rings,
                   (struct perf_ring){page, bytes, cpu, rings->descriptors.count - 1,
                                      rings->descriptors.count, rings->session->wakers.count,
                                      PTHREAD_MUTEX_INITIALIZER});
        ARRAY_PUSH(&rings->session->wakers,
                   (struct waker){descriptor, .eager = attr->wakeup_watermark == 1});
        owner = descriptor;
    }
    return true;
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static pid_list all_threads(const struct session *session)
{
    pid_list all = {0};
    for (size_t i = 0; session_process(session, i); i++) {
        SCOPED(array_deinit) pid_list threads = proc_threads(session_process(session, i));
        ARRAY_EACH(tid, &threads)
            ARRAY_PUSH(&all, *tid);
    }
    return all;
}

struct perf_rings *perf_rings_open(struct session *session, struct perf_event_attr attr,
                                   size_t bytes, bool *too_large_out)
{
    attr.size = sizeof attr;
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.inherit = attr.sample_id_all = attr.use_clockid = attr.watermark = attr.exclude_hv = true;
    attr.enable_on_exec = session->launched;
    attr.disabled |= session->launched;
    attr.clockid = CLOCK_MONOTONIC;
    attr.wakeup_watermark = attr.wakeup_watermark ?: (uint32_t)(bytes / 4);
    if (!session->launched)
        allow_many_descriptors();

    struct perf_rings *rings = xcalloc(1, sizeof *rings);
    rings->session = session;
    rings->held = attr.disabled && !attr.enable_on_exec;
    perf_events_add(&rings->events, BYTES_OF(attr), (struct slice){0});
    SCOPED(array_deinit) pid_list threads = all_threads(session);
    size_t wakers = session->wakers.count;
    bool opened = true;
    *too_large_out = false;
    errno = ESRCH;
    for (int cpu = 0; opened && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        opened = open_on_cpu(rings, &attr, cpu, &threads, bytes, too_large_out);
    if (opened && rings->rings.count)
        return rings;
    int cause = errno;
    session->wakers.count = wakers;
    perf_rings_close(rings);
    errno = cause;
    return NULL;
}

// The record at `position`, in one piece.
static struct slice record_at(struct perf_ring *ring, uint64_t position)
{
    const char *data = (const char *)ring->page + page_bytes();
    size_t at = position % ring->size, size = ((const struct perf_event_header *)(data + at))->size;
    if (at + size <= ring->size)
        return (struct slice){data + at, size};
    text_clear(&ring->record);
    text_add(&ring->record, (struct slice){data + at, ring->size - at});
    text_add(&ring->record, (struct slice){data, at + size - ring->size});
    return text_slice(&ring->record);
}

void perf_ring_drain(struct perf_rings *rings, struct perf_ring *ring)
{
    struct inbox *inbox = rings->session->inbox;
    pthread_mutex_lock(&ring->lock);
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->page->data_tail; tail < head;) {
        struct slice bytes = record_at(ring, tail);
        struct perf_record record;
        if (!perf_record_decode(&rings->events, bytes, &record))
            inbox_put_loss(inbox, LOSS_DAMAGE, rings->loss, 1);
        else if (record.type == PERF_RECORD_LOST)
            inbox_put_loss(inbox, LOSS_DAMAGE, rings->loss, (int64_t)record.lost);
        else if (record.type == PERF_RECORD_THROTTLE)
            inbox_put_loss(inbox, LOSS_WARNING,
                           "the kernel paused sampling as too costly; lower the rate of --cpu", 1);
        else
            rings->take(rings, ring, &record);
        tail = bytes.size ? tail + bytes.size : head;
        __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&ring->lock);
}

void perf_rings_drain(void *state)
{
    struct perf_rings *rings = state;
    ARRAY_EACH(ring, &rings->rings)
        perf_ring_drain(rings, ring);
    if (rings != rings->session->task_rings)
        ring_watchers_set(rings, rings->session->pythons.alive > 0);
    for (size_t i = 0; rings->held && i < rings->descriptors.count; i++)
        ioctl(rings->descriptors.items[i], PERF_EVENT_IOC_ENABLE, 0);
    rings->held = false;
}

struct error *perf_refusal(const struct session *session, int level)
{
    int cause = errno;
    SCOPED(text_deinit) struct text setting = {0};
    long paranoid = proc_read(0, "sys/kernel/perf_event_paranoid", &setting)
                        ? strtol(setting.items, NULL, 10)
                        : 0;
    if (cause != EACCES && cause != EPERM)
        return error_new("perf events are not available (%s)", strerror(cause));
    if (paranoid > level && geteuid() != 0)
        return error_new("perf events are refused, which `sysctl kernel.perf_event_paranoid=%d` "
                         "would change",
                         level);
    return error_new(session->launched
                         ? "perf events are refused; in a container, add the capability PERFMON"
                         : "perf events on it are refused; run as its user, or with the capability "
                           "PERFMON");
}

static void take_task(const struct perf_rings *rings, UNUSED struct perf_ring *ring,
                      const struct perf_record *record)
{
    pythons_follow(&rings->session->pythons, record);
    put_task(rings->session->inbox, record);
}

// These records have buffers of their own, so that a burst of samples cannot cost a mapping.
struct error *perf_follow_tasks(struct session *session)
{
    if (session->task_rings)
        return NULL;
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.exclude_kernel = true;
    attr.wakeup_watermark = 1; // A Python must be noticed before it has run for long.
    bool too_large = false;
    for (int with_ids = 1; with_ids >= 0 && !session->task_rings; with_ids--) {
        attr.build_id = with_ids; // From Linux 5.12.
        session->task_rings = perf_rings_open(session, attr, TASK_RING_BYTES, &too_large);
    }
    if (!session->task_rings && too_large)
        return error_new("no memory may be locked for perf events, which `ulimit -l` would change");
    if (!session->task_rings)
        return perf_refusal(session, 2);
    for (size_t i = 0; !session->launched && session_process(session, i); i++)
        pythons_look_at(&session->pythons, session_process(session, i));
    session->task_rings->take = take_task;
    session->task_rings->loss = "reports of new processes or libraries were lost, so some code may "
                                "have no name";
    return NULL;
}
