// Adds the study of one recording to that of the earlier ones.
#include "analysis/gpu/study.h"

static void join_busy(struct busy_times *busy, const struct busy_times *more)
{
    for (size_t i = 0; i < DEVICE_ACTIVITIES; i++)
        add_ns(&busy->by_activity_ns[i], more->by_activity_ns[i]);
    add_ns(&busy->any_ns, more->any_ns);
    add_ns(&busy->overlap_ns, more->overlap_ns);
}

// A later recording of the same GPU adds to its row, without the time between the two.
static void join_device(struct study *study, const struct device_total *later)
{
    ARRAY_EACH(total, &study->devices) {
        if (total->process != later->process || gpu_name_compare(total->name, later->name) != 0 ||
            total->bounds.end_ns > later->bounds.start_ns)
            continue;
        total->bounds.end_ns = later->bounds.end_ns;
        total->kernels += later->kernels;
        add_ns(&total->span_ns, later->span_ns);
        join_busy(&total->busy, &later->busy);
        return;
    }
    ARRAY_EACH(total, &study->devices)
        study->needs_pids |=
            total->name.rank == later->name.rank && total->name.device == later->name.device;
    ARRAY_PUSH(&study->devices, *later);
}

static void join_stall(struct study *study, const struct stall *later)
{
    struct stall *stall = MAP_GET(&study->stalls, &later->key);
    add_ns(&stall->time_ns, later->time_ns);
    add_ns(&stall->idle_ns, later->idle_ns);
    add_ns(&stall->window_ns, later->window_ns);
    stall->gaps += later->gaps;
    stall->longest_ns = max_i64(stall->longest_ns, later->longest_ns);
}

static void join_kernel(struct study *study, const struct kernel_total *later)
{
    struct kernel_total *kernel = kernel_total_of(study, later->key);
    kernel->activity = later->activity;
    add_ns(&kernel->time_ns, later->time_ns);
    kernel->bytes = add_known(kernel->bytes, later->bytes);
    kernel->wait_ns = add_known(kernel->wait_ns, later->wait_ns);
    ARRAY_EACH(duration_ns, &later->durations_ns)
        ARRAY_PUSH(&kernel->durations_ns, *duration_ns);
    ARRAY_EACH(delay_ns, &later->delays_ns)
        ARRAY_PUSH(&kernel->delays_ns, *delay_ns);
}

// Its kernel must have been joined.
static void join_site(struct study *study, const struct launch_site *later)
{
    struct launch_site *site = MAP_GET(&study->sites, &later->key);
    site->activity = later->activity;
    site->count += later->count;
    site->window_count += later->window_count;
    add_ns(&site->time_ns, later->time_ns);
    add_ns(&site->window_ns, later->window_ns);
    struct kernel_total *kernel = kernel_total_of(study, site->key.kernel);
    if (kernel->main_site == NO_SITE || site->time_ns > main_site(study, kernel)->time_ns)
        kernel->main_site = (size_t)(site - study->sites.items);
}

static void join_sync(struct study *study, const struct sync_site *later)
{
    struct sync_site *site = MAP_GET(&study->syncs, &later->key);
    site->count += later->count;
    add_ns(&site->stake_ns, later->stake_ns);
}

static void join_stream(struct study *study, const struct stream_track *later)
{
    struct stream_track *track = stream_track_of(study, later->key);
    add_ns(&track->total_ns, later->total_ns);
    for (size_t i = 0; i < study->options.buckets * DEVICE_ACTIVITIES; i++)
        add_ns(&track->busy_ns[i], later->busy_ns[i]);
}

static void join_totals(struct study *study, const struct study *later)
{
    study->launches_without_work += later->launches_without_work;
    study->counted_steps += later->counted_steps;
    study->tiny_kernels += later->tiny_kernels;
    study->lacks_steps |= later->lacks_steps;
    add_ns(&study->window_ns, later->window_ns);
    add_ns(&study->compute_ns, later->compute_ns);
    add_ns(&study->tiny_stake_ns, later->tiny_stake_ns);
    add_ns(&study->pageable_stake_ns, later->pageable_stake_ns);
}

void study_join(struct study *study, const struct study *later)
{
    ARRAY_EACH(device, &later->devices)
        join_device(study, device);
    ARRAY_EACH(step, &later->steps)
        ARRAY_PUSH(&study->steps, *step);
    ARRAY_EACH(launch, &later->launches)
        ARRAY_PUSH(&study->launches, *launch);
    ARRAY_EACH(stall, &later->stalls)
        join_stall(study, stall);
    ARRAY_EACH(kernel, &later->kernels)
        join_kernel(study, kernel);
    ARRAY_EACH(site, &later->sites)
        join_site(study, site);
    ARRAY_EACH(wait, &later->caused_waits)
        add_ns(&MAP_GET(&study->caused_waits, &wait->key)->wait_ns, wait->wait_ns);
    ARRAY_EACH(site, &later->syncs)
        join_sync(study, site);
    ARRAY_EACH(track, &later->streams)
        join_stream(study, track);
    join_totals(study, later);
}
