// Feeds the timeline that the metric `wall-clock` comes from, and has it shared out before it grows
// large.
#include "record/digest/digest.h"

#define MAX_WINDOW_NS (60 * SECOND)

enum {
    MAX_ENTRIES = 1 << 18,
};

static struct timed_thread *thread_at(struct digest *digest, process_id process, pid_t tid,
                                      struct span span)
{
    bool added;
    struct timed_thread *thread =
        MAP_PUT(&digest->timeline.threads,
                (&(struct timed_thread_key){.process = process, .tid = tid}), &added);
    if (added)
        thread->life = span;
    span_join(&thread->life, span);
    pid_t pid = (pid_t)process_pid(process);
    thread->name = tasks_thread_name(&digest->tasks, tid) ?: thread->name;
    thread->executable = tasks_process(&digest->tasks, pid)->executable;
    digest->timeline.entries++;
    return thread;
}

void wall_thread_lives(struct digest *digest, pid_t pid, pid_t tid, int64_t at_ns, bool ends)
{
    if (digest->has_wall)
        thread_at(digest, digest_process_id(digest, pid), tid, (struct span){at_ns, at_ns})
            ->has_ended = ends;
}

static void add_burst(struct digest *digest, process_id process, pid_t tid, struct burst burst)
{
    if (burst.time_ns > 0)
        ARRAY_PUSH(&thread_at(digest, process, tid,
                              (struct span){burst.at_ns - burst.time_ns, burst.at_ns})
                        ->bursts,
                   burst);
}

void wall_add_burst(struct digest *digest, const struct observation *event, stack_id stack,
                    int64_t time_ns)
{
    if (digest->has_wall)
        add_burst(digest, digest_process_id(digest, event->pid), event->tid,
                  (struct burst){.at_ns = event->at_ns, .time_ns = time_ns, .stack = stack});
}

static bool is_blind(const struct digest *digest, const struct digested_process *process)
{
    return !digest->sampling.sees_kernel && !process->cpu.has_timers;
}

// Where nothing samples the kernel, its time is what a thread has run for beyond its samples. Up to
// a period of that is on the way to the next sample.
void wall_add_run_time(struct digest *digest, const struct observation *event)
{
    if (!digest->sampling.period_ns || !is_blind(digest, digest_process(digest, event->pid)))
        return;
    int64_t run_ns;
    EVENT_DETAIL(event, &run_ns);
    struct sampled_thread *thread = MAP_GET(&digest->threads, &event->tid);
    thread->run_ns += run_ns;
    int64_t hidden_ns =
        thread->run_ns - thread->sampled_ns - thread->hidden_ns - digest->sampling.period_ns;
    if (hidden_ns <= 0)
        return;
    thread->hidden_ns += hidden_ns;
    thread->pid = event->pid;
    stack_id stack = stack_push_mark(0, atom_of_string(HIDDEN_KERNEL_MARK), FRAME_UNPLACED);
    if (hidden_ns > run_ns / 2)
        thread->last_stack = stack;
    wall_add_burst(digest, event, stack, hidden_ns);
}

void wall_add_wait(struct digest *digest, const struct absence *absence, int64_t end_ns)
{
    struct span span = {absence->since_ns, end_ns};
    if (!digest->has_wall || end_ns <= span.start_ns)
        return;
    if (absence->awaited == AWAITS_CORE) {
        int64_t at_ns = min_i64(end_ns, digest->now_ns);
        add_burst(
            digest, absence->process, absence->key,
            (struct burst){.at_ns = at_ns,
                           .time_ns = at_ns - max_i64(span.start_ns, digest->timeline.run.start_ns),
                           .stack = wait_mark_push(absence->stack, AWAITS_CORE)});
        return;
    }
    ARRAY_PUSH(&thread_at(digest, absence->process, absence->key, span)->waits,
               (struct timed_wait){
                   .span = span,
                   .stack = absence->stack,
                   .awaited = absence->awaited,
                   .is_task = absence->is_task,
                   .joined_tid = absence->joined,
               });
}

void wall_add_lock_queue(struct digest *digest, const struct observation *event)
{
    if (!digest->has_wall)
        return;
    struct lock_queue queue;
    EVENT_DETAIL(event, &queue);
    struct timed_thread *first = thread_at(digest, digest_process_id(digest, event->pid),
                                           event->tid, (struct span){event->at_ns, event->at_ns});
    if (first->queues.count)
        first->queues.items[first->queues.count - 1].wait.span.end_ns = event->at_ns;
    ARRAY_PUSH(&first->queues, (struct timed_queue){.wait = {.span = {event->at_ns, INT64_MAX},
                                                             .stack = queue.stack,
                                                             .awaited = AWAITS_LOCK},
                                                    .tasks = queue.tasks});
}

static void share_out(struct digest *digest, int64_t end_ns)
{
    struct timeline *timeline = &digest->timeline;
    ARRAY_EACH(absence, &digest->absences)
        if (absence->since_ns)
            wall_add_wait(digest, absence, INT64_MAX);
    ARRAY_EACH(thread, &timeline->threads) {
        const struct digested_process *process =
            digest_process(digest, (pid_t)process_pid((process_id)thread->key.process));
        thread->is_blind = is_blind(digest, process);
        thread->unsampled_ns = account_unsampled_ns(digest, process, (pid_t)thread->key.tid);
    }
    const struct process_facts *main = digest_main_process(digest);
    timeline_share_out(timeline, end_ns,
                       &(struct sharing){.own = own_code_of(digest->folder, main),
                                         .main = main->id,
                                         .period_ns = digest->sampling.period_ns,
                                         .epoch_ns = digest->epoch_ns,
                                         .sink = &digest->writer.sink});
}

void wall_finish_run(struct digest *digest)
{
    struct timeline *timeline = &digest->timeline;
    if (timeline->root.tid)
        share_out(digest, timeline->run.end_ns ?: digest->now_ns);
    timeline_deinit(timeline);
    *timeline = (struct timeline){0};
}

void wall_begin_run(struct digest *digest, const struct observation *event)
{
    struct timeline *timeline = &digest->timeline;
    if (!digest->has_wall || (timeline->root.tid && !timeline->run.end_ns))
        return; // It is a descendant that was attached to.
    if (timeline->root.tid)
        wall_finish_run(digest);
    timeline->root = (struct timed_thread_key){.process = digest_process_id(digest, event->pid),
                                               .tid = event->pid};
    timeline->run.start_ns = event->at_ns;
}

void wall_end_run(struct digest *digest, const struct observation *event)
{
    if (event->pid == digest->timeline.root.tid)
        digest->timeline.run.end_ns = event->at_ns;
}

void wall_catch_up(struct digest *digest)
{
    const struct timeline *timeline = &digest->timeline;
    if (timeline->root.tid && digest->now_ns > timeline->run.start_ns)
        share_out(digest, timeline->run.end_ns ?: digest->now_ns);
}

void wall_keep_small(struct digest *digest)
{
    const struct timeline *timeline = &digest->timeline;
    if (!timeline->run.end_ns && (timeline->entries > MAX_ENTRIES ||
                                  digest->now_ns - timeline->run.start_ns > MAX_WINDOW_NS))
        wall_catch_up(digest);
}
