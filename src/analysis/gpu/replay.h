// replay.h: one recording in memory, with each piece of GPU work tied to its launch and its step.
#pragma once

#include "base/containers/map.h"
#include "model/tables/gpu.h"

struct step_choice {
    const char *pattern; // A shell pattern for the ranges that are steps; NULL for the usual names.
    int64_t first, last; // The steps that --steps asks for. UNKNOWN leaves that end open.
};

#define ALL_STEPS ((struct step_choice){.first = UNKNOWN, .last = UNKNOWN})

struct host_event {
    struct span span;
    int64_t tid, bytes;
    atom name;
    uint8_t activity; // enum gpu_activity
    bool synchronises, has_work;
};

struct step {
    struct span span;
    int64_t number, tid;
    bool launches; // Any work.
};

struct work {
    struct span span;
    struct gpu_event event;
    struct host_event *launch; // Or NULL.
    int64_t step_number;       // Of the step that launched it, or UNKNOWN.
    struct step *step;         // That step, if it was asked for; or NULL.
    bool chosen;               // By --steps. Other work still keeps the GPU busy.
};

struct replay {
    const struct gpu_recording *facts;
    struct span range;             // From --since to --until.
    ARRAY(struct work) work;       // All of it, by device and start.
    ARRAY(struct host_event) host; // By start.
    ARRAY(struct step) steps;      // Those asked for, by start. None overlap.
    int64_t launches_without_work;
    int64_t traced_from_ns; // What the GPUs did before this is not known.
    // The steps from the first to the last that launch work, if most work runs in them; else none.
    const struct step *counted, *counted_end;
};

// Without `context` it may leave out operators and Python functions, which are most events.
// `replay_out` needs deinitialising even on failure.
MUST_CHECK struct error *replay_load(const struct model *model, struct model_recording *recording,
                                     const struct step_choice *choice, bool context,
                                     struct replay *replay_out);
void replay_deinit(struct replay *replay);

// The index of the first step that ends after the instant; or the number of steps.
size_t step_from(const struct replay *replay, int64_t at_ns);

static inline int64_t overlap_ns(struct span a, struct span b)
{
    return max_i64(min_i64(a.end_ns, b.end_ns) - max_i64(a.start_ns, b.start_ns), 0);
}

// The part of `a` that lies in `b`. It ends before it starts if there is none.
static inline struct span span_within(struct span a, struct span b)
{
    return (struct span){max_i64(a.start_ns, b.start_ns), min_i64(a.end_ns, b.end_ns)};
}

// Whether --steps, --since and --until leave it.
static inline bool work_is_listed(const struct replay *replay, const struct work *work)
{
    return work->chosen && work->span.start_ns < replay->range.end_ns &&
           work->span.end_ns >= replay->range.start_ns;
}

// The driver moves pages of unified memory when they are touched, so no call launches that.
static inline bool work_moves_unified_memory(const struct work *work)
{
    return !work->launch && work->event.activity == GPU_COPY &&
           slice_ends_with(atom_slice(work->event.name), UNIFIED_MEMORY);
}

static inline bool step_is_counted(const struct replay *replay, const struct step *step)
{
    return step && replay->counted && step >= replay->counted && step < replay->counted_end;
}

// The end of the work that is on the same device as `first`.
const struct work *device_end(const struct replay *replay, const struct work *first);
