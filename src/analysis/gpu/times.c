// The tables of where the GPUs' time went: by device, by cause and by step; and their streams.
#include "analysis/gpu/gpu.h"
#include "model/tables/grid.h"

#include <inttypes.h>

enum {
    SHOWN_DEVICES = 16,
    SHOWN_STALLS = 10,
    SHOWN_STEPS = 12,
    LEVELS = 9, // A stream's share of a bucket is a digit from 0 to this.
};

void put_gpu(struct table *table, const struct study *study, struct gpu_name gpu)
{
    table_put(table, "rank", "Rank", id_value(gpu.rank));
    table_put(table, "device", "GPU", id_value(gpu.device));
    table_put(table, "pid", study->needs_pids ? "PID" : NULL, id_value(gpu.pid));
}

static void put_busy(struct table *table, const struct busy_times *busy, int64_t idle_ns)
{
    table_put(table, "idle_ns", "Idle", duration_value(idle_ns));
    table_put(table, "compute_ns", "Compute", duration_value(busy->by_activity_ns[GPU_KERNEL]));
    table_put(table, "communication_ns", "Communication",
              duration_value(busy->by_activity_ns[GPU_COLLECTIVE]));
    table_put(table, "memory_ns", "Memory", duration_value(busy->by_activity_ns[GPU_COPY]));
}

static void put_device(struct table *table, const struct study *study,
                       const struct device_total *device)
{
    put_gpu(table, study, device->name);
    table_put(table, "host", NULL, atom_value(process_host(device->process)));
    table_put(table, "span_ns", "Span", duration_value(device->span_ns));
    put_busy(table, &device->busy, device->span_ns - device->busy.any_ns);
    table_put(table, "overlap_pct", "Overlap",
              percent_value(device->busy.overlap_ns, device->busy.by_activity_ns[GPU_COLLECTIVE]));
    table_put(table, "idle_pct", "Idle%",
              percent_value(device->span_ns - device->busy.any_ns, device->span_ns));
    table_put(table, "kernels", "Kernels", count_value(device->kernels));
    table_end_row(table);
}

void analyse_devices(const struct study *study, struct results *results)
{
    struct table *table = results_add(results, "devices", "Devices");
    table->people_limit = SHOWN_DEVICES;
    table->on_request = study->serialised || !study->devices.count;
    put_device(table, study, &(struct device_total){0});
    table_clear(table);
    ARRAY_EACH(device, &study->devices)
        put_device(table, study, device);
}

static int longest_stall_first(const void *first, const void *second)
{
    const struct stall *a = first, *b = second;
    ORDER_BY(COMPARE(b->window_ns, a->window_ns));
    ORDER_BY(COMPARE(b->time_ns, a->time_ns));
    ORDER_BY(COMPARE(a->key.cause, b->key.cause));
    return atom_compare(a->key.name, b->key.name);
}

static void put_stall(struct table *table, const struct study *study, const struct stall *stall)
{
    table_put(table, "window_ns", "Time", duration_value(stall->window_ns));
    table_put(table, "window_pct", "Share", percent_value(stall->window_ns, study->window_ns));
    table_put(table, "time_ns", NULL, duration_value(stall->time_ns));
    table_put(table, "idle_ns", NULL, duration_value(stall->idle_ns));
    table_put(table, "gaps", "Gaps", count_value(stall->gaps));
    table_put(table, "max_ns", "Longest", duration_value(stall->longest_ns));
    table_put(table, "cause", "Cause", text_value(stall_cause_name(stall->key.cause)));
    table_put(table, "name", NULL, atom_value(stall_name(stall->key)));
    bool is_unnamed = !stall->key.name && stall->key.cause == STALL_HOST;
    table_put(table, NULL, "In",
              is_unnamed ? text_value("[code that the trace does not name]")
                         : atom_value(stall_name(stall->key)));
    table_end_row(table);
}

void analyse_idle(const struct study *study, struct results *results)
{
    struct table *table =
        results_add(results, "idle",
                    study->lacks_steps ? "Time without compute, over all GPUs"
                                       : "Time without compute, over the steps of all GPUs");
    table->people_limit = SHOWN_STALLS;
    table->weight = "window_ns";
    put_stall(table, study, &(struct stall){0});
    table_clear(table);
    if (study->serialised) // The gaps are the profiler's own.
        return;
    SCOPED(array_deinit) ARRAY(struct stall) stalls = {0};
    ARRAY_EACH(stall, &study->stalls)
        ARRAY_PUSH(&stalls, *stall);
    ARRAY_SORT(&stalls, longest_stall_first);
    ARRAY_EACH(stall, &stalls)
        put_stall(table, study, stall);
}

struct awaited {
    int64_t key; // The step.
    const struct caused_wait *most;
};

static int step_order(const void *first, const void *second)
{
    const struct step_total *a = first, *b = second;
    ORDER_BY(COMPARE(a->number, b->number));
    ORDER_BY(gpu_name_compare(a->gpu, b->gpu));
    return COMPARE(a->span.start_ns, b->span.start_ns);
}

static void put_step(struct table *table, const struct study *study, const struct step_total *step,
                     int64_t origin_ns, const struct awaited *awaited)
{
    struct gpu_name last = {.rank = UNKNOWN, .pid = UNKNOWN, .device = UNKNOWN};
    if (awaited)
        last = awaited->most->key.last;
    table_put(table, "step", "Step", id_value(step->number));
    put_gpu(table, study, step->gpu);
    table_put(table, "start_ns", NULL, duration_value(step->span.start_ns - origin_ns));
    table_put(table, "time_ns", "Time", duration_value(span_duration(step->span)));
    int64_t idle_ns = span_duration(step->span) - step->busy.any_ns;
    put_busy(table, &step->busy, step->partly_traced ? UNKNOWN : idle_ns);
    table_put(table, "kernels", NULL, count_value(step->kernels));
    table_put(table, "wait_ns", "Waited", duration_value(step->wait_ns));
    table_put(table, "waited_for", NULL, id_value(last.rank));
    table_put(table, "waited_for_device", NULL, id_value(last.device));
    table_put(table, NULL, "Last to come", atom_value(awaited ? describe_gpu(last) : 0));
    table_put(table, "counted", NULL, boolean_value(step->counted));
    table_end_row(table);
}

void analyse_gpu_steps(const struct study *study, struct results *results)
{
    struct table *table = results_add(results, "steps", "Steps");
    table->people_limit = SHOWN_STEPS;
    put_step(table, study, &(struct step_total){0}, 0, NULL);
    table_clear(table);
    SCOPED(map_deinit) MAP(struct awaited) awaited = {0};
    ARRAY_EACH(wait, &study->caused_waits) {
        struct awaited *step = MAP_GET(&awaited, &wait->key.step);
        if (!step->most || wait->wait_ns > step->most->wait_ns)
            step->most = wait;
    }
    SCOPED(array_deinit) ARRAY(struct step_total) steps = {0};
    ARRAY_EACH(step, &study->steps)
        ARRAY_PUSH(&steps, *step);
    ARRAY_SORT(&steps, step_order);
    ARRAY_EACH(step, &steps)
        put_step(table, study, step, model_grid(study->model)->origin_ns,
                 MAP_FIND(&awaited, &step->number));
}

static int stream_order(const void *first, const void *second)
{
    const struct stream_track *a = first, *b = second;
    ORDER_BY(gpu_name_compare(a->key.gpu, b->key.gpu));
    ORDER_BY(COMPARE(b->total_ns, a->total_ns));
    return COMPARE(a->key.stream, b->key.stream);
}

// A digit for each bucket. Any work at all shows.
static struct value levels_of(const struct study *study, const struct stream_track *track,
                              enum gpu_activity activity)
{
    SCOPED(text_deinit) struct text digits = {0};
    double width_ns = (double)stream_bucket_ns(study);
    for (size_t i = 0; i < study->options.buckets; i++) {
        int64_t busy_ns = track->busy_ns[i * DEVICE_ACTIVITIES + activity];
        double share = (double)min_i64(busy_ns, (int64_t)width_ns) / width_ns;
        text_add_char(&digits, (char)('0' + max_i64((int64_t)(LEVELS * share + 0.5), busy_ns > 0)));
    }
    return atom_value(atom_of(text_slice(&digits)));
}

void report_streams(const struct study *study, size_t most, struct results *results)
{
    struct table *table = results_add(results, "streams", "Streams");
    SCOPED(array_deinit) ARRAY(struct stream_track) tracks = {0};
    ARRAY_EACH(track, &study->streams)
        ARRAY_PUSH(&tracks, *track);
    ARRAY_SORT(&tracks, stream_order);
    if (tracks.count > most)
        table->note = atom_text(atom_printf("The first %zu of %zu streams.", most, tracks.count));
    tracks.count = min_size(tracks.count, most);
    int64_t start_ns = study->model->extent.start_ns - model_grid(study->model)->origin_ns;
    ARRAY_EACH(track, &tracks) {
        struct gpu_name gpu = track->key.gpu;
        atom name = describe_gpu(gpu);
        if (gpu.rank != UNKNOWN)
            name = atom_printf("%s, GPU %" PRId64, atom_text(name), gpu.device);
        table_put(table, "gpu", NULL, atom_value(name));
        table_put(table, "stream", NULL, id_value(track->key.stream));
        table_put(table, "time_ns", NULL, duration_value(track->total_ns));
        table_put(table, "start_ns", NULL, duration_value(start_ns));
        table_put(table, "width_ns", NULL, duration_value(stream_bucket_ns(study)));
        for (enum gpu_activity activity = 0; activity < (int)DEVICE_ACTIVITIES; activity++)
            table_put(table, activity_name(activity), NULL, levels_of(study, track, activity));
        table_end_row(table);
    }
}
