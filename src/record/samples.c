// Digests the time that threads spend on a CPU and off it.
#include "record/digest.h"

static struct sample sample_of(struct digest *digest, pid_t pid, pid_t tid, int64_t at_ns)
{
    return (struct sample){
        .key = {.thread = tasks_thread_name(&digest->tasks, tid), .pid = pid, .tid = tid},
        .at_ns = at_ns + digest->epoch_ns,
        .count = 1,
    };
}

// Unwinding stops at code that is not known to be mapped. So a stack that ends in a new place may
// have met a library that was loaded since, and the process's mappings are read again.
static bool found_new_mappings(struct digest *digest, pid_t pid)
{
    if (!digest->chains.steps.count)
        return false;
    bool added;
    (void)MAP_PUT(&digest->roots,
                  (&(struct root_key){pid, ARRAY_LAST(&digest->chains.steps)->code}), &added);
    if (!added || !proc_read(pid, "maps", &digest->scratch))
        return false;
    // It may have called exec since; the first mapping is its program's.
    atom executable = tasks_process(&digest->tasks, pid)->executable;
    struct slice maps = text_slice(&digest->scratch);
    struct perf_record record;
    if (!proc_next_mapping(&maps, pid, &record) || atom_of(record.mapping.path) != executable)
        return false;
    while (proc_next_mapping(&maps, pid, &record))
        tasks_apply(&digest->tasks, &record);
    return true;
}

void digest_sample(struct digest *digest, const struct event *event)
{
    struct sample_event taken;
    EVENT_DETAIL(event, &taken);
    struct sample sample = sample_of(digest, event->pid, event->tid, event->at_ns);
    if (event->parts[PART_TEXT].size)
        sample.key.thread = atom_of(event->parts[PART_TEXT]);
    sample.key.metric = taken.metric;
    sample.key.unit = taken.unit;
    sample.value = taken.value;
    sample.preferred = true;
    sample.key.stack = digest_stack(digest, event);
    if (taken.maps_unsure && found_new_mappings(digest, event->pid))
        sample.key.stack = digest_stack(digest, event);
    if (digest->chains.steps.count) {
        struct code code = digest->chains.steps.items[0].code;
        sample.instruction =
            (struct instruction){code.module ? code.module->key.path : 0, code.offset};
        if (code.module)
            capture_build(&digest->writer, code.module->key.path, module_identity(code.module));
    }
    digest->writer.sink.samples(&digest->writer.sink, &sample, 1);
}

static void end_absence(struct digest *digest, struct absence *absence, int64_t at_ns)
{
    if (!absence->since_ns)
        return;
    struct sample sample = sample_of(digest, absence->pid, absence->key, absence->since_ns);
    sample.key.metric = atom_of_string("wait");
    sample.key.unit = atom_of_string("ns");
    sample.key.stack = absence->stack;
    if (absence->preempted)
        sample.key.stack = stack_push(
            absence->stack,
            frame_of(&(struct frame){.function = atom_of_string("[waiting for a core]")}));
    sample.value = max_i64(at_ns - absence->since_ns, 0);
    digest->writer.sink.samples(&digest->writer.sink, &sample, 1);
    absence->since_ns = 0;
}

void digest_switch(struct digest *digest, const struct event *event)
{
    struct absence *absence = MAP_GET(&digest->absences, &event->tid);
    if (event->type == EVENT_LEAVES_CPU)
        *absence =
            (struct absence){event->tid, event->pid, event->at_ns, digest_stack(digest, event)};
    else if (event->type == EVENT_PREEMPTED)
        absence->preempted = true;
    else
        end_absence(digest, absence, event->at_ns);
}

void digest_wakeup(struct digest *digest, const struct event *event)
{
    struct absence *absence = MAP_FIND(&digest->absences, &event->tid);
    if (!absence || !absence->since_ns || absence->preempted)
        return;
    end_absence(digest, absence, event->at_ns);
    absence->since_ns = event->at_ns;
    absence->preempted = true;
}

void digest_blocked(struct digest *digest, const struct event *event)
{
    int64_t duration_ns;
    EVENT_DETAIL(event, &duration_ns);
    if (!digest_process(digest, event->pid)->starting ||
        tasks_process(&digest->tasks, event->pid)->executed)
        end_absence(digest,
                    &(struct absence){event->tid, event->pid, event->at_ns - duration_ns,
                                      digest_stack(digest, event)},
                    event->at_ns);
}

void digest_end_absences(struct digest *digest, int64_t at_ns)
{
    ARRAY_EACH(absence, &digest->absences)
        end_absence(digest, absence, at_ns);
}
