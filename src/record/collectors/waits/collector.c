// Waits, sampled through /proc by a thread of sonde's. That needs no privilege, never stops the
// program, and costs the same however often the program blocks.
#include "base/system/clock.h"
#include "record/collectors/perf/watchers.h"
#include "record/collectors/system/limits.h"
#include "record/collectors/waits/threads.h"
#include "record/session/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MIN_INTERVAL_NS MILLISECOND
#define MAX_INTERVAL_NS (100 * MILLISECOND)
#define MAX_RANGES_INTERVAL_NS (2 * MILLISECOND) // A single range needs samples of its own.

enum {
    LOOKS_IN_A_RUN = 300, // The interval is this part of the run so far.
    // The pause is at least so many times the cost of a look. From the first second on, that grows
    // with the square of the time, so that the looks of a minute cost about 0.15 s in all.
    EARLY_REST = 20,
    LATE_REST = 1000,
    LATE_RANGES_REST = 20,
};

struct watched_process {
    pid_t key;
    bool has_run; // Any of its threads, since the last look.
    int64_t threads, running_threads;
    bool has_lock_queue;
    atom executable;
    int64_t examined_ns; // When it was last searched for an interpreter.
};

struct wait_sampler {
    struct onlooker onlooker;
    MAP(struct watched_thread) threads;
    MAP(struct watched_process) processes;
    int64_t looked_ns;
    uint64_t family_additions; // When it was last searched.
    pthread_t thread;
    int stop_signal; // An eventfd.
};

// Without perf events, nothing else tells of an interpreter. It is loaded soon after an exec.
static void look_for_interpreter(struct session *session, struct watched_process *process)
{
    atom executable = proc_executable(process->key);
    int64_t now_ns = monotonic_ns();
    if (executable != process->executable)
        process->examined_ns = now_ns;
    process->executable = executable;
    if (now_ns - process->examined_ns < SECOND / 2)
        live_processes_look_at(&session->interpreted, process->key);
}

static void watch_process(struct wait_sampler *sampler, pid_t pid, bool is_new)
{
    struct session *session = sampler->onlooker.session;
    int64_t now_ns = monotonic_ns();
    SCOPED(array_deinit) pid_list tids = proc_threads(pid);
    ARRAY_EACH(tid, &tids) {
        bool added;
        struct watched_thread *thread = MAP_PUT(&sampler->threads, tid, &added);
        int64_t since_ns = is_new ? (sampler->looked_ns + now_ns) / 2 : now_ns;
        if (!added || !thread_watch(thread, pid, since_ns, is_new))
            continue;
        bool is_first;
        struct watched_process *process = MAP_PUT(&sampler->processes, &pid, &is_first);
        if (is_first && !session->task_rings)
            look_for_interpreter(session, process);
    }
}

// Only a thread that has run can have started a process. But one whose parent ended before it was
// seen is known only to the other collectors.
static pid_list find_new_processes(struct wait_sampler *sampler, const pid_list *stirred_threads)
{
    SCOPED(array_deinit) pid_list found = {0};
    ARRAY_EACH(tid, stirred_threads)
        proc_add_thread_children(*tid, &found);
    struct family *family = sampler->onlooker.session->family;
    pthread_mutex_lock(&family->lock);
    if (family->additions != sampler->family_additions)
        ARRAY_EACH(pid, &family->pids)
            ARRAY_PUSH(&found, *pid);
    sampler->family_additions = family->additions;
    pthread_mutex_unlock(&family->lock);
    pid_list new = {0};
    ARRAY_EACH(pid, &found)
        if (!MAP_FIND(&sampler->processes, pid) && *pid != getpid()) // It may be sonde's parent.
            ARRAY_PUSH(&new, *pid);
    return new;
}

// Gives those that have run.
static pid_list look_at_threads(struct wait_sampler *sampler)
{
    pid_list stirred = {0};
    ARRAY_EACH(process, &sampler->processes) {
        process->has_run = false;
        process->threads = process->running_threads = 0;
    }
    ARRAY_EACH(thread, &sampler->threads) {
        if (thread->descriptor < 0)
            continue;
        struct watched_process *process = MAP_GET(&sampler->processes, &thread->pid);
        process->threads++;
        if (!thread_look(thread, &sampler->onlooker))
            continue;
        process->has_run = true;
        process->running_threads +=
            thread->descriptor >= 0 && !thread->is_blocked && !thread->is_zombie;
        ARRAY_PUSH(&stirred, thread->key);
    }
    return stirred;
}

// Their ids may be used again, so those that are gone are forgotten.
static void forget_ended(struct wait_sampler *sampler)
{
    bool any = false;
    ARRAY_EACH(thread, &sampler->threads)
        any |= thread->descriptor < 0;
    if (!any)
        return;
    typeof(sampler->threads) threads = {0};
    typeof(sampler->processes) processes = {0};
    ARRAY_EACH(thread, &sampler->threads) {
        if (thread->descriptor >= 0) {
            *MAP_GET(&threads, &thread->key) = *thread;
            *MAP_GET(&processes, &thread->pid) = *MAP_GET(&sampler->processes, &thread->pid);
        }
    }
    map_deinit(&sampler->threads);
    map_deinit(&sampler->processes);
    sampler->threads = threads;
    sampler->processes = processes;
}

// Tasks that queue at a lock cost the run time only as far as there are idle cores for them.
static void look_for_lock_queue(struct onlooker *onlooker, struct watched_process *process)
{
    struct session *session = onlooker->session;
    int64_t idle_cores = 0;
    if (process->threads > process->running_threads)
        idle_cores = count_allowed_cores(process->key) - process->running_threads;
    struct lock_queue queue = {0};
    if (idle_cores > 0) {
        queue = live_lock_queue_read(&onlooker->interpreted, &session->interpreted, process->key);
        queue.tasks = min_i64(queue.tasks, idle_cores);
    }
    if (queue.tasks || process->has_lock_queue)
        inbox_put(session->inbox, &(struct observation){.type = EVENT_LOCK_QUEUE,
                                                        .pid = process->key,
                                                        .tid = process->key,
                                                        .at_ns = monotonic_ns(),
                                                        .parts = {BYTES_OF(queue)}});
    process->has_lock_queue = queue.tasks;
}

static void look(struct wait_sampler *sampler)
{
    struct session *session = sampler->onlooker.session;
    SCOPED(array_deinit) pid_list stirred = look_at_threads(sampler);
    SCOPED(array_deinit) pid_list changed = find_new_processes(sampler, &stirred);
    ARRAY_EACH(process, &sampler->processes) {
        if (!process->has_run)
            continue;
        ARRAY_PUSH(&changed, process->key);
        if (!session->task_rings)
            look_for_interpreter(session, process);
        struct watched_thread *first = MAP_FIND(&sampler->threads, &process->key);
        if (first)
            thread_look_for_task(first, &sampler->onlooker, process->running_threads);
        look_for_lock_queue(&sampler->onlooker, process);
    }
    ARRAY_EACH(pid, &changed)
        watch_process(sampler, *pid, true);
    forget_ended(sampler);
    sampler->looked_ns = monotonic_ns();
}

// The pauses vary, so that they cannot fall in step with a loop of the program's.
static int64_t choose_pause_ns(int64_t elapsed_ns, int64_t cost_ns, bool has_ranges, unsigned *seed)
{
    int64_t longest_ns = has_ranges ? MAX_RANGES_INTERVAL_NS : MAX_INTERVAL_NS;
    int64_t late_rest = has_ranges ? LATE_RANGES_REST : LATE_REST;
    int64_t pause_ns = min_i64(max_i64(elapsed_ns / LOOKS_IN_A_RUN, MIN_INTERVAL_NS), longest_ns);
    int64_t seconds = elapsed_ns / SECOND;
    pause_ns =
        max_i64(pause_ns, cost_ns * min_i64(EARLY_REST * (2 + seconds * seconds) / 2, late_rest));
    return pause_ns / 2 + rand_r(seed) % 1024 * (pause_ns / 1024);
}

// False once the collector is stopping.
static bool pause_for(const struct wait_sampler *sampler, int64_t pause_ns)
{
    struct timespec pause = timespec_of(pause_ns);
    return ppoll(&(struct pollfd){.fd = sampler->stop_signal, .events = POLLIN}, 1, &pause, NULL) <=
           0;
}

static void *keep_looking(void *argument)
{
    struct wait_sampler *sampler = argument;
    const struct session *session = sampler->onlooker.session;
    ask_for_prompt_wakeups();
    while (!session->began_ns)
        if (!pause_for(sampler, MIN_INTERVAL_NS))
            return NULL;
    for (size_t i = 0; session_process(session, i); i++)
        watch_process(sampler, session_process(session, i), false);
    sampler->looked_ns = monotonic_ns();
    unsigned seed = 1;
    int64_t cost_ns = 0, cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t kept_ns = session->options->last_ns ?: INT64_MAX;
    while (
        pause_for(sampler, choose_pause_ns(min_i64(sampler->looked_ns - session->began_ns, kept_ns),
                                           cost_ns, session->has_ranges, &seed))) {
        look(sampler);
        int64_t before_ns = cpu_ns;
        cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        cost_ns +=
            (cpu_ns - before_ns - cost_ns) / 16; // One costly look must not cause a long gap.
    }
    return NULL;
}

static struct error *start_sampler(struct session *session, void **state_out)
{
    if (access("/proc/self/schedstat", R_OK) != 0)
        return error_new("this kernel has no /proc/PID/schedstat");
    struct wait_sampler *sampler = xmalloc(sizeof *sampler);
    *sampler =
        (struct wait_sampler){.onlooker.session = session, .stop_signal = eventfd(0, EFD_CLOEXEC)};
    if (sampler->stop_signal < 0 ||
        (errno = start_quiet_thread(&sampler->thread, keep_looking, sampler))) {
        struct error *error = error_errno("cannot start a thread");
        close(sampler->stop_signal);
        free(sampler);
        return error;
    }
    *state_out = sampler;
    return NULL;
}

static void stop_sampler(void *state)
{
    struct wait_sampler *sampler = state;
    eventfd_write(sampler->stop_signal, 1);
    pthread_join(sampler->thread, NULL);
    close(sampler->stop_signal);
    ARRAY_EACH(thread, &sampler->threads)
        thread_unwatch(thread, &sampler->onlooker, monotonic_ns());
    inbox_put_loss(sampler->onlooker.session->inbox, LOSS_WAIT_STACKS_UNREADABLE,
                   sampler->onlooker.met_refusal);
    onlooker_deinit(&sampler->onlooker);
    map_deinit(&sampler->threads);
    map_deinit(&sampler->processes);
    free(sampler);
}

const struct collector wait_sample_collector = {
    .job = JOB_WAIT,
    .method = "samples",
    .start = start_sampler,
    .stop = stop_sampler,
};
