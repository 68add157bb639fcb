// study.h: all that is added up from a run's GPU recordings.
#pragma once

#include "analysis/gpu/collectives.h"
#include "analysis/statistics.h"
#include "base/text/units.h"

enum {
    TINY_KERNEL_NS = 10 * MICROSECOND,
};

// Each is the length of a union of intervals.
struct busy_times {
    int64_t by_activity_ns[DEVICE_ACTIVITIES];
    int64_t any_ns;
    int64_t overlap_ns; // Of communication and compute.
};

struct device_total {
    struct gpu_name name;
    process_id process;
    struct span bounds; // From its first recording to its last.
    int64_t span_ns, kernels;
    struct busy_times busy;
};

struct step_total {
    int64_t number;
    struct gpu_name gpu;
    struct span span;
    struct busy_times busy;   // Within its span.
    int64_t kernels, wait_ns; // Of the work that it launched. The wait may be UNKNOWN.
    bool counted;
    bool partly_traced; // The trace may lack some of the work in its span.
};

// Why a GPU did not compute.
enum stall_cause {
    STALL_HOST,          // The next work had not been launched.
    STALL_SYNC,          // Likewise, and the host was in a synchronising call.
    STALL_QUEUED,        // It had been launched, but had not started.
    STALL_HELD,          // Likewise, for longer than starting a kernel takes.
    STALL_STREAM,        // It had been launched, behind work on another stream.
    STALL_COPY,          // A copy ran.
    STALL_COMMUNICATION, // A collective ran.
    STALL_RANK,          // A collective waited for another rank.
    STALL_UNKNOWN,       // The trace does not have the launch.
    STALL_CAUSES,
};

// Sums over all GPUs. The *window* of a GPU is its counted steps if it has any, and else its span.
struct stall {
    struct stall_key {
        uint32_t cause; // enum stall_cause
        atom name;
    } key;
    int64_t time_ns;
    int64_t idle_ns;   // The part within the span in which nothing ran at all.
    int64_t window_ns; // The part within the window.
    int64_t gaps, longest_ns;
    int64_t last_gap, last_gap_ns; // The number of the latest, and this stall's part of it.
};

#define NO_SITE SIZE_MAX

struct kernel_total {
    atom key;
    uint8_t activity; // enum gpu_activity
    int64_t time_ns, bytes, wait_ns;
    real_list durations_ns, delays_ns;
    size_t main_site; // An index. NO_SITE until its study has been joined to the whole.
};

// One kernel, from one place.
struct launch_site {
    struct launch_key {
        atom kernel, operation, python;
    } key;
    uint8_t activity;
    int64_t count, time_ns;
    int64_t window_count, window_ns; // Of the work that counted steps launched, or else of all.
};

struct single_launch {
    struct gpu_name gpu;
    struct gpu_event event;
    struct launch_key site;
    atom call;
    int64_t step, delay_ns;
};

struct caused_wait {
    struct caused_key {
        int64_t step;
        struct gpu_name last;
    } key;
    int64_t wait_ns;
};

struct sync_site {
    struct sync_key {
        atom call, activity;
    } key;
    int64_t count, stake_ns;
};

struct stream_track {
    struct stream_key {
        struct gpu_name gpu;
        int64_t stream;
    } key;
    int64_t *busy_ns; // For each bucket, each of the DEVICE_ACTIVITIES.
    int64_t total_ns;
};

struct study_options {
    struct step_choice steps;
    bool single_launches;
    size_t buckets; // Of the streams over time; 0 for none.
};

struct study {
    const struct model *model;
    struct study_options options;
    struct collectives collectives;
    ARRAY(struct device_total) devices;
    ARRAY(struct step_total) steps;
    MAP(struct stall) stalls;
    MAP(struct kernel_total) kernels;
    MAP(struct launch_site) sites;
    MAP(struct caused_wait) caused_waits;
    MAP(struct sync_site) syncs;
    MAP(struct stream_track) streams;
    ARRAY(struct single_launch) launches;
    int64_t gap_count, launches_without_work;

    // Over the windows of all GPUs.
    int64_t window_ns, compute_ns;
    int64_t counted_steps;
    int64_t tiny_kernels, tiny_stake_ns, pageable_stake_ns;
    bool lacks_steps; // Some GPU's window is its span.
    bool needs_pids;  // Nothing else tells some two GPUs apart.
    bool serialised;  // Every recording with work is.
};

// `study_out` needs deinitialising even on failure.
MUST_CHECK struct error *study_gpus(const struct model *model, const struct study_options *options,
                                    struct study *study_out);
void study_deinit(struct study *study);
// Fails if the pattern for steps matched nothing.
MUST_CHECK struct error *study_check_steps(const struct study *study);

// These four serve `study_gpus`, which studies each recording by itself and joins them in order.
void study_replay(struct study *study, const struct collectives *collectives,
                  const struct replay *replay);
void study_join(struct study *study, const struct study *later);
struct kernel_total *kernel_total_of(struct study *study, atom name);
struct stream_track *stream_track_of(struct study *study, struct stream_key key);

static inline void add_ns(int64_t *sum, int64_t ns)
{
    *sum = add_capped(*sum, ns);
}

// A kernel without its parameters and the arguments of its templates. A copy keeps its name.
atom short_kernel_name(atom name);

// The place that launched most of its time.
const struct launch_site *main_site(const struct study *study, const struct kernel_total *kernel);

// With `options.buckets`. They start with the model's extent.
int64_t stream_bucket_ns(const struct study *study);

// As people see it; or 0.
atom stall_name(struct stall_key key);
const char *stall_cause_name(enum stall_cause cause);
// The window's time of one cause, and the stall that has most of it, which may be NULL.
int64_t cause_total(const struct study *study, enum stall_cause cause,
                    const struct stall **largest_out);
