// Digests the time that threads spend off the CPU.
#include "runtimes/waits.h"
#include "record/digest/digest.h"

static void write_wait(struct digest *digest, const struct absence *absence, stack_id stack,
                       int64_t at_ns)
{
    struct sample sample =
        digest_new_sample(digest, absence->process, absence->key, absence->since_ns);
    sample.key.thread = absence->name ?: sample.key.thread;
    sample.key.metric = metric_atom(METRIC_WAIT);
    sample.key.unit = metric_unit(METRIC_WAIT);
    sample.key.stack = stack;
    sample.value = max_i64(at_ns - absence->since_ns, 0);
    if (absence->seen_ns)
        sample.seen_after_ns = max_i64(absence->seen_ns - absence->since_ns, 1);
    live_add_wait(digest->live, absence, sample.value);
    digest->writer.sink.samples(&digest->writer.sink, &sample, 1);
}

static stack_id marked_stack(const struct absence *absence)
{
    bool is_marked = absence->is_sampled || absence->awaited == AWAITS_CORE;
    return is_marked ? wait_mark_push(absence->stack, absence->awaited) : absence->stack;
}

static void end_absence(struct digest *digest, struct absence *absence, int64_t at_ns)
{
    if (!absence->since_ns)
        return;
    if (at_ns < absence->read_late_ns)
        absence->stack = absence->native;
    // The start of a sampled wait is a guess, which can be before that of a new thread.
    const struct sampled_thread *thread = MAP_FIND(&digest->threads, &absence->key);
    if (thread)
        absence->since_ns = max_i64(absence->since_ns, thread->born_ns);
    if (!absence->is_sampled || at_ns > absence->since_ns) {
        write_wait(digest, absence, marked_stack(absence), at_ns);
        wall_add_wait(digest, absence, at_ns);
    }
    absence->since_ns = 0;
}

static struct absence absence_of(struct digest *digest, const struct observation *event,
                                 int64_t since_ns, struct call_wait by_call, bool maps_unsure)
{
    stack_id native = digest_native_stack(digest, event);
    if (maps_unsure && digest_found_new_mappings(digest, event->pid))
        native = digest_native_stack(digest, event);
    stack_id stack = digest_merged_stack(digest, event, native);
    struct known_wait *known = MAP_GET(
        &digest->known_waits, (&(struct known_wait_key){.native = native,
                                                        .merged = stack,
                                                        .by_call = by_call.awaited,
                                                        .is_futex = by_call.is_futex,
                                                        .has_timeout = by_call.has_timeout}));
    if (!known->is_known) {
        known->awaited = find_awaited(native, stack, by_call);
        known->is_known = true;
    }
    return (struct absence){.key = event->tid,
                            .process = digest_process_id(digest, event->pid),
                            .since_ns = since_ns,
                            .stack = stack,
                            .native = native,
                            .awaited = known->awaited};
}

void digest_switch(struct digest *digest, const struct observation *event)
{
    struct absence *absence = MAP_GET(&digest->absences, &event->tid);
    if (event->type == EVENT_LEAVES_CPU) {
        *absence = absence_of(digest, event, event->at_ns, (struct call_wait){0}, false);
        if (event->parts[PART_DETAIL].size)
            EVENT_DETAIL(event, &absence->read_late_ns);
    } else if (event->type == EVENT_PREEMPTED) {
        absence->awaited = AWAITS_CORE;
    } else {
        end_absence(digest, absence, event->at_ns);
    }
}

void digest_wakeup(struct digest *digest, const struct observation *event)
{
    struct absence *absence = MAP_FIND(&digest->absences, &event->tid);
    if (!absence || !absence->since_ns || absence->awaited == AWAITS_CORE)
        return;
    end_absence(digest, absence, event->at_ns);
    absence->since_ns = event->at_ns;
    absence->awaited = AWAITS_CORE;
}

void digest_blocked(struct digest *digest, const struct observation *event)
{
    int64_t duration_ns;
    EVENT_DETAIL(event, &duration_ns);
    if (digest_process(digest, event->pid)->starting &&
        !tasks_process(&digest->tasks, event->pid)->executed)
        return;
    struct absence absence =
        absence_of(digest, event, event->at_ns - duration_ns, (struct call_wait){0}, false);
    end_absence(digest, &absence, event->at_ns);
}

void digest_seen_blocked(struct digest *digest, const struct observation *event)
{
    struct blocked_event blocked;
    EVENT_DETAIL(event, &blocked);
    struct absence *absence = MAP_GET(&digest->absences, &event->tid);
    end_absence(digest, absence, blocked.since_ns);
    *absence = absence_of(digest, event, blocked.since_ns, blocked.wait, blocked.maps_unsure);
    if (blocked.task) {
        absence->is_task = true;
        absence->stack = blocked.task;
        absence->awaited = blocked.wait.awaited;
    }
    absence->name = atom_of(event->parts[PART_TEXT]);
    absence->joined = blocked.joined;
    absence->is_sampled = true;
    absence->seen_ns = event->at_ns;
}

void digest_seen_awake(struct digest *digest, const struct observation *event)
{
    int64_t at_ns;
    EVENT_DETAIL(event, &at_ns);
    end_absence(digest, MAP_GET(&digest->absences, &event->tid), at_ns);
}

// Where it waited is not known. It was most likely on its way to or from its last sample.
void digest_queued(struct digest *digest, const struct observation *event)
{
    int64_t queued_ns;
    EVENT_DETAIL(event, &queued_ns);
    struct sampled_thread *thread = MAP_GET(&digest->threads, &event->tid);
    end_absence(digest,
                &(struct absence){.key = event->tid,
                                  .process = digest_process_id(digest, event->pid),
                                  .since_ns = event->at_ns - queued_ns,
                                  .seen_ns = event->at_ns - queued_ns / 2,
                                  .stack = thread->last_stack,
                                  .awaited = AWAITS_CORE},
                event->at_ns);
}

void digest_thread_exit(struct digest *digest, pid_t pid, pid_t tid, int64_t at_ns)
{
    struct absence *absence = MAP_FIND(&digest->absences, &tid);
    if (absence && absence->is_sampled)
        end_absence(digest, absence, at_ns);
    wall_thread_lives(digest, pid, tid, at_ns, true);
}

void digest_end_absences(struct digest *digest, int64_t at_ns)
{
    ARRAY_EACH(absence, &digest->absences)
        end_absence(digest, absence, at_ns);
}

void digest_split_absences(struct digest *digest, int64_t at_ns)
{
    ARRAY_EACH(absence, &digest->absences) {
        if (!absence->since_ns || absence->since_ns >= at_ns)
            continue;
        write_wait(digest, absence, marked_stack(absence), at_ns);
        absence->since_ns = at_ns;
    }
}
