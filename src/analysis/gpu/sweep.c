#include "analysis/gpu/sweep.h"

enum {
    // A longer gap is not the cost of launching a kernel, or of passing from one stream to another.
    MAX_LAUNCH_GAP_NS = 100 * MICROSECOND,
};

struct sweep {
    struct study *study;
    const struct device_work *device;
    struct span whole; // What is accounted for: the device's span and its window.
    const struct work *running[DEVICE_ACTIVITIES]; // Of each activity, the one that ends last.
    const struct work *previous;                   // Of those, the one that does.
    const struct work *next; // The next to start that the host launches, or NULL.
    bool computed;           // Just before now.
};

static int64_t in_window(const struct sweep *sweep, struct span part)
{
    const struct replay *replay = sweep->device->replay;
    if (!replay->counted)
        return overlap_ns(part, sweep->device->span);
    int64_t inside_ns = 0;
    for (const struct step *step = replay->steps.items + step_from(replay, part.start_ns);
         step < replay->counted_end && step->span.start_ns < part.end_ns; step++)
        if (step >= replay->counted)
            inside_ns += overlap_ns(part, step->span);
    return inside_ns;
}

static void charge(struct sweep *sweep, enum stall_cause cause, atom name, struct span part,
                   bool is_idle)
{
    int64_t time_ns = overlap_ns(part, sweep->whole);
    if (!time_ns)
        return;
    struct study *study = sweep->study;
    struct stall *stall =
        MAP_GET(&study->stalls, (&(struct stall_key){.cause = cause, .name = name}));
    add_ns(&stall->time_ns, time_ns);
    add_ns(&stall->window_ns, in_window(sweep, part));
    if (is_idle)
        add_ns(&stall->idle_ns, overlap_ns(part, sweep->device->span));
    if (stall->last_gap != study->gap_count) {
        stall->last_gap = study->gap_count;
        stall->last_gap_ns = 0;
        stall->gaps++;
    }
    add_ns(&stall->last_gap_ns, time_ns);
    stall->longest_ns = max_i64(stall->longest_ns, stall->last_gap_ns);
}

// The thread that launches the next work. While that does nothing, as autograd's does between two
// backward passes, it waits for the thread that launched the last work, or for that of the step.
static struct host_state late_host_at(const struct sweep *sweep, int64_t at_ns)
{
    const struct replay *replay = sweep->device->replay;
    const struct work *const neighbours[] = {sweep->next, sweep->previous};
    int64_t tids[COUNT_OF(neighbours) + 1];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (neighbours[i] && neighbours[i]->launch)
            tids[count++] = neighbours[i]->launch->tid;
    if (replay->steps.count)
        tids[count++] = replay->steps.items[0].tid;
    struct host_state state = {.until_ns = INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        int64_t until_ns = state.until_ns;
        state = host_at(sweep->device->threads, tids[i], at_ns);
        state.until_ns = min_i64(state.until_ns, until_ns);
        if (state.activity)
            break;
    }
    return state;
}

// A call that began when the GPU was idle already, as a first cudaFree does, waits for nothing.
static bool is_blocked(const struct sweep *sweep, const struct host_state *state)
{
    return state->call && state->call->synchronises && sweep->previous &&
           state->call->span.start_ns < sweep->previous->span.end_ns;
}

static atom describe_sync(const struct host_state *state)
{
    if (state->caller == state->call->name)
        return state->caller;
    return atom_printf("%s in %s", atom_text(state->call->name), atom_slice(state->caller).data);
}

static void charge_host(struct sweep *sweep, struct span late)
{
    for (int64_t at_ns = late.start_ns; at_ns < late.end_ns;) {
        struct host_state state = late_host_at(sweep, at_ns);
        struct span part = {at_ns, min_i64(state.until_ns, late.end_ns)};
        if (is_blocked(sweep, &state))
            charge(sweep, STALL_SYNC, describe_sync(&state), part, true);
        else
            charge(sweep, STALL_HOST, state.activity, part, true);
        at_ns = part.end_ns;
    }
}

// A host that was blocked when the GPU ran dry could have been launching for that long.
static void note_sync(struct sweep *sweep, struct span gap)
{
    struct host_state state = late_host_at(sweep, gap.start_ns);
    if (!is_blocked(sweep, &state))
        return;
    int64_t blocked_ns = gap.start_ns - state.call->span.start_ns;
    gap.end_ns = min_i64(gap.end_ns, state.call->span.end_ns + blocked_ns);
    struct sync_key key = {.call = state.call->name, .activity = state.caller};
    struct sync_site *site = MAP_GET(&sweep->study->syncs, &key);
    site->count++;
    add_ns(&site->stake_ns, in_window(sweep, gap));
}

static bool is_pageable(const struct work *work)
{
    return work->event.activity == GPU_COPY &&
           slice_contains(atom_slice(work->event.name), "Pageable");
}

static void note_stakes(struct sweep *sweep, struct span gap)
{
    const struct work *next = sweep->next;
    if (next->event.activity == GPU_KERNEL && next->event.duration_ns < TINY_KERNEL_NS &&
        span_duration(gap) <= MAX_LAUNCH_GAP_NS)
        add_ns(&sweep->study->tiny_stake_ns, in_window(sweep, gap));
    // The runtime first copies pageable memory to a buffer of its own.
    if (next->launch && is_pageable(next)) {
        gap.start_ns = max_i64(gap.start_ns, next->launch->span.start_ns);
        add_ns(&sweep->study->pageable_stake_ns, in_window(sweep, gap));
    }
}

// Whether the next work, though launched by then, is on another stream than `work`.
static bool holds_up_next(const struct sweep *sweep, const struct work *work)
{
    const struct work *next = sweep->next;
    return work && next && next->launch && next->launch->span.end_ns <= work->span.end_ns &&
           next->event.thread != work->event.thread;
}

static void charge_idle(struct sweep *sweep, struct span gap)
{
    const struct work *next = sweep->next;
    if (next)
        note_stakes(sweep, gap);
    if (next && !next->launch) {
        charge(sweep, STALL_UNKNOWN, 0, gap, true);
        return;
    }
    // With its next work already in the queue, the GPU has not run dry.
    if (!next || next->launch->span.start_ns >= gap.start_ns)
        note_sync(sweep, gap);
    int64_t launched_ns = next ? next->launch->span.end_ns : gap.end_ns;
    launched_ns = min_i64(max_i64(launched_ns, gap.start_ns), gap.end_ns);
    charge_host(sweep, (struct span){gap.start_ns, launched_ns});
    struct span rest = {launched_ns, gap.end_ns};
    if (span_duration(rest) > MAX_LAUNCH_GAP_NS)
        charge(sweep, STALL_HELD, 0, rest, true);
    else if (holds_up_next(sweep, sweep->previous))
        charge(sweep, STALL_STREAM, sweep->previous->event.name, rest, true);
    else
        charge(sweep, STALL_QUEUED, 0, rest, true);
}

static void charge_collective(struct sweep *sweep, const struct work *work, struct span part)
{
    const struct collective_wait *wait = &sweep->device->waits[work - sweep->device->first];
    int64_t met_ns = work->event.start_ns + max_i64(wait->wait_ns, 0);
    met_ns = min_i64(max_i64(met_ns, part.start_ns), part.end_ns);
    if (met_ns > part.start_ns)
        charge(sweep, STALL_RANK, describe_gpu(wait->last), (struct span){part.start_ns, met_ns},
               false);
    charge(sweep, STALL_COMMUNICATION, work->event.name, (struct span){met_ns, part.end_ns}, false);
}

static void charge_copy(struct sweep *sweep, const struct work *work, struct span part)
{
    charge(sweep, holds_up_next(sweep, work) ? STALL_STREAM : STALL_COPY, work->event.name, part,
           false);
    if (is_pageable(work))
        add_ns(&sweep->study->pageable_stake_ns, in_window(sweep, part));
}

static void add_busy(struct busy_times *busy, const bool *runs, int64_t time_ns)
{
    for (size_t i = 0; i < DEVICE_ACTIVITIES; i++)
        if (runs[i])
            add_ns(&busy->by_activity_ns[i], time_ns);
    if (runs[GPU_KERNEL] || runs[GPU_COLLECTIVE] || runs[GPU_COPY])
        add_ns(&busy->any_ns, time_ns);
    if (runs[GPU_KERNEL] && runs[GPU_COLLECTIVE])
        add_ns(&busy->overlap_ns, time_ns);
}

// Throughout `part`, the same activities run.
static void account_for(struct sweep *sweep, struct span part, const bool *runs)
{
    const struct device_work *device = sweep->device;
    const struct replay *replay = device->replay;
    add_busy(&device->total->busy, runs, overlap_ns(part, device->span));
    for (size_t i = step_from(replay, part.start_ns);
         i < replay->steps.count && device->steps[i].span.start_ns < part.end_ns; i++)
        add_busy(&device->steps[i].busy, runs, overlap_ns(part, device->steps[i].span));
    sweep->study->gap_count += sweep->computed && !runs[GPU_KERNEL];
    sweep->computed = runs[GPU_KERNEL];
    if (!overlap_ns(part, sweep->whole))
        return;
    if (runs[GPU_KERNEL])
        add_ns(&sweep->study->compute_ns, in_window(sweep, part));
    else if (runs[GPU_COLLECTIVE])
        charge_collective(sweep, sweep->running[GPU_COLLECTIVE], part);
    else if (runs[GPU_COPY])
        charge_copy(sweep, sweep->running[GPU_COPY], part);
    else
        charge_idle(sweep, part);
}

// No work starts within `stretch`.
static void advance(struct sweep *sweep, struct span stretch)
{
    while (stretch.start_ns < stretch.end_ns) {
        struct span part = stretch;
        bool runs[DEVICE_ACTIVITIES];
        for (size_t i = 0; i < DEVICE_ACTIVITIES; i++) {
            runs[i] = sweep->running[i] && sweep->running[i]->span.end_ns > part.start_ns;
            if (runs[i])
                part.end_ns = min_i64(part.end_ns, sweep->running[i]->span.end_ns);
        }
        account_for(sweep, part, runs);
        stretch.start_ns = part.end_ns;
    }
}

static void keep_later(const struct work **kept, const struct work *work)
{
    if (!*kept || work->span.end_ns > (*kept)->span.end_ns)
        *kept = work;
}

static const struct work *next_from_host(const struct work *work, const struct work *end)
{
    while (work < end && work_moves_unified_memory(work))
        work++;
    return work;
}

// It goes through all the work, since that outside `whole` tells why the GPU is idle inside it.
void sweep_device(struct study *study, const struct device_work *device)
{
    const struct replay *replay = device->replay;
    struct sweep sweep = {
        .study = study, .device = device, .whole = device->span, .computed = true};
    if (replay->counted)
        span_join(&sweep.whole, (struct span){replay->counted->span.start_ns,
                                              replay->counted_end[-1].span.end_ns});
    int64_t now_ns = min_i64(sweep.whole.start_ns, device->first->span.start_ns);
    int64_t end_ns = sweep.whole.end_ns;
    const struct work *next = device->first;
    for (const struct work *work = device->first; work < device->end; work++) {
        next = next_from_host(next < work ? work : next, device->end);
        sweep.next = next < device->end ? next : NULL;
        advance(&sweep, (struct span){now_ns, work->span.start_ns});
        now_ns = work->span.start_ns;
        end_ns = max_i64(end_ns, work->span.end_ns);
        keep_later(&sweep.running[work->event.activity], work);
        keep_later(&sweep.previous, work);
    }
    sweep.next = NULL;
    advance(&sweep, (struct span){now_ns, end_ns});
    add_ns(&study->window_ns, in_window(&sweep, sweep.whole));
}
