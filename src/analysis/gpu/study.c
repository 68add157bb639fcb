#include "analysis/gpu/study.h"

#include "analysis/gpu/sweep.h"
#include "analysis/stacks/names.h"

enum {
    MAX_NAME_BYTES = 90, // Generated kernels spell out all their parameters in their names.
};

void study_deinit(struct study *study)
{
    collectives_deinit(&study->collectives);
    ARRAY_EACH(kernel, &study->kernels) {
        array_deinit(&kernel->durations_ns);
        array_deinit(&kernel->delays_ns);
    }
    ARRAY_EACH(stream, &study->streams)
        free(stream->busy_ns);
    array_deinit(&study->devices);
    array_deinit(&study->steps);
    array_deinit(&study->launches);
    map_deinit(&study->stalls);
    map_deinit(&study->kernels);
    map_deinit(&study->sites);
    map_deinit(&study->caused_waits);
    map_deinit(&study->syncs);
    map_deinit(&study->streams);
}

struct kernel_total *kernel_total_of(struct study *study, atom name)
{
    bool added;
    struct kernel_total *kernel = MAP_PUT(&study->kernels, &name, &added);
    if (added) {
        kernel->bytes = kernel->wait_ns = UNKNOWN;
        kernel->main_site = NO_SITE;
    }
    return kernel;
}

struct stream_track *stream_track_of(struct study *study, struct stream_key key)
{
    struct stream_track *track = MAP_GET(&study->streams, &key);
    if (!track->busy_ns)
        track->busy_ns =
            xcalloc(study->options.buckets * DEVICE_ACTIVITIES, sizeof *track->busy_ns);
    return track;
}

static void add_to_stream(struct study *study, const struct device_work *device,
                          const struct work *work)
{
    struct span span = span_within(work->span, device->span);
    struct stream_key key = {.gpu = device->name, .stream = work->event.thread};
    struct stream_track *track = stream_track_of(study, key);
    int64_t buckets = (int64_t)study->options.buckets, start_ns = study->model->extent.start_ns;
    add_ns(&track->total_ns, span_duration(span));
    int64_t width_ns = stream_bucket_ns(study);
    for (int64_t i = max_i64(span.start_ns - start_ns, 0) / width_ns; i < buckets; i++) {
        struct span bucket = {start_ns + i * width_ns, start_ns + (i + 1) * width_ns};
        if (bucket.start_ns >= span.end_ns)
            break;
        add_ns(&track->busy_ns[i * DEVICE_ACTIVITIES + work->event.activity],
               overlap_ns(bucket, span));
    }
}

static struct single_launch describe_launch(const struct device_work *device,
                                            const struct work *work)
{
    struct single_launch launch = {.gpu = device->name,
                                   .event = work->event,
                                   .site = {.kernel = work->event.name},
                                   .step = work->step_number,
                                   .delay_ns = UNKNOWN};
    if (!work->launch)
        return launch;
    struct span call = work->launch->span;
    struct host_state state = host_at(device->threads, work->launch->tid, call.start_ns);
    launch.call = work->launch->name;
    launch.site.operation = state.operation;
    if (!state.operation && state.range)
        launch.site.operation = state.range->name;
    launch.site.python = state.python;
    launch.delay_ns = max_i64(work->event.start_ns - call.end_ns, 0);
    if (work->event.activity == GPU_COLLECTIVE && work->event.bytes == UNKNOWN && state.range)
        launch.event.bytes = state.range->bytes;
    return launch;
}

static void add_kernel(struct study *study, const struct single_launch *launch, int64_t wait_ns,
                       bool in_window)
{
    const struct gpu_event *event = &launch->event;
    if (study->options.single_launches)
        ARRAY_PUSH(&study->launches, *launch);
    struct kernel_total *kernel = kernel_total_of(study, event->name);
    kernel->activity = event->activity;
    add_ns(&kernel->time_ns, event->duration_ns);
    kernel->bytes = add_known(kernel->bytes, event->bytes);
    kernel->wait_ns = add_known(kernel->wait_ns, wait_ns);
    ARRAY_PUSH(&kernel->durations_ns, (double)event->duration_ns);
    if (launch->delay_ns != UNKNOWN)
        ARRAY_PUSH(&kernel->delays_ns, (double)launch->delay_ns);

    struct launch_site *site = MAP_GET(&study->sites, &launch->site);
    site->activity = event->activity;
    site->count++;
    add_ns(&site->time_ns, event->duration_ns);
    if (!in_window)
        return;
    site->window_count++;
    add_ns(&site->window_ns, event->duration_ns);
    study->tiny_kernels += event->activity == GPU_KERNEL && event->duration_ns < TINY_KERNEL_NS;
}

static void add_work(struct study *study, const struct device_work *device, const struct work *work,
                     struct collective_wait wait)
{
    const struct replay *replay = device->replay;
    struct single_launch launch = describe_launch(device, work);
    add_kernel(study, &launch, wait.wait_ns,
               !replay->counted || step_is_counted(replay, work->step));
    if (study->options.buckets)
        add_to_stream(study, device, work);
    device->total->kernels += work->event.activity != GPU_COPY;
    if (!work->step)
        return;
    struct step_total *step = &device->steps[work->step - replay->steps.items];
    step->kernels += work->event.activity != GPU_COPY;
    step->wait_ns = add_known(step->wait_ns, wait.wait_ns);
    struct caused_key key = {.step = step->number, .last = wait.last};
    if (wait.wait_ns > 0)
        add_ns(&MAP_GET(&study->caused_waits, &key)->wait_ns, wait.wait_ns);
}

static void study_device(struct study *study, struct device_work device)
{
    const struct replay *replay = device.replay;
    ARRAY_PUSH(&study->devices, (struct device_total){.name = device.name,
                                                      .process = replay->facts->process,
                                                      .bounds = device.span,
                                                      .span_ns = span_duration(device.span)});
    device.total = ARRAY_LAST(&study->devices);
    study->lacks_steps |= !replay->counted;
    size_t first_step = study->steps.count;
    ARRAY_RESERVE(&study->steps, replay->steps.count);
    ARRAY_EACH(step, &replay->steps) {
        ARRAY_PUSH(&study->steps, (struct step_total){
                                      .number = step->number,
                                      .gpu = device.name,
                                      .span = step->span,
                                      .wait_ns = UNKNOWN,
                                      .counted = step_is_counted(replay, step),
                                      .partly_traced = step->span.start_ns < replay->traced_from_ns,
                                  });
        study->counted_steps += step_is_counted(replay, step);
    }
    device.steps = study->steps.items + first_step;
    SCOPED(array_deinit) ARRAY(struct collective_wait) waits = {0};
    SCOPED(map_deinit) series_counts seen = {0};
    for (const struct work *work = device.first; work < device.end; work++) {
        struct collective_wait wait = {.wait_ns = UNKNOWN};
        if (work->event.activity == GPU_COLLECTIVE)
            wait = collective_wait(device.collectives, &seen, work);
        ARRAY_PUSH(&waits, wait);
        if (work_is_listed(replay, work))
            add_work(study, &device, work, wait);
    }
    device.waits = waits.items;
    sweep_device(study, &device);
}

// Beside a recording that ran freely, one that ran a kernel at a time says nothing of idle time.
static void add_kernels_alone(struct study *study, const struct device_work *device)
{
    for (const struct work *work = device->first; work < device->end; work++) {
        if (!work_is_listed(device->replay, work))
            continue;
        struct single_launch launch = describe_launch(device, work);
        add_kernel(study, &launch, UNKNOWN, false);
    }
}

// Returns false if the device has no chosen work, or all of that lies before or after the range.
static bool find_span(struct device_work *device)
{
    struct span span = NO_SPAN, range = device->replay->range;
    for (const struct work *work = device->first; work < device->end; work++)
        if (work->chosen)
            span_join(&span, work->span);
    device->span = span_within(span, range);
    return span.start_ns != NO_TIME && span.start_ns < range.end_ns &&
           span.end_ns >= range.start_ns;
}

void study_replay(struct study *study, const struct collectives *collectives,
                  const struct replay *replay)
{
    if (!replay->work.count)
        return;
    study->launches_without_work += replay->launches_without_work;
    SCOPED(host_threads_deinit) host_threads threads = host_threads_of(replay);
    struct device_work device = {.replay = replay,
                                 .threads = &threads,
                                 .collectives = collectives,
                                 .end = replay->work.items};
    while (device.end <= ARRAY_LAST(&replay->work)) {
        device.first = device.end;
        device.end = device_end(replay, device.first);
        device.name = (struct gpu_name){.rank = replay->facts->rank,
                                        .pid = process_pid(replay->facts->process),
                                        .device = device.first->event.device};
        if (!find_span(&device))
            continue;
        if (replay->facts->serialised && !study->serialised)
            add_kernels_alone(study, &device);
        else
            study_device(study, device);
    }
}

struct error *study_check_steps(const struct study *study)
{
    if (!study->options.steps.pattern || study->steps.count)
        return NULL;
    return error_new("no range, operator or Python function in %s matches --step %s; `sonde calls` "
                     "lists their names",
                     atom_text(study->model->run.source), study->options.steps.pattern);
}

int64_t stream_bucket_ns(const struct study *study)
{
    return max_i64(span_duration(study->model->extent), 0) / (int64_t)study->options.buckets + 1;
}

atom short_kernel_name(atom name)
{
    struct slice whole = atom_slice(name);
    if (!name || slice_starts_with(whole, "Memcpy ") || slice_starts_with(whole, "Memset "))
        return name;
    if (slice_starts_with(whole, "void "))
        name = atom_of(slice_from(whole, strlen("void ")));
    SCOPED(array_deinit) shown_names names = {0};
    name_frame(&(struct frame){.function = name}, &(struct naming){0}, &names);
    SCOPED(text_deinit) struct text text = {0};
    abbreviate_templates(&text, atom_slice(names.count ? names.items[0].text : name));
    if (text.count <= MAX_NAME_BYTES)
        return atom_of(text_slice(&text));
    int kept = MAX_NAME_BYTES;
    while (kept && ((unsigned char)text.items[kept] & 0xc0) == 0x80) // Inside a character.
        kept--;
    return atom_printf("%.*s…", kept, text.items);
}

const char *stall_cause_name(enum stall_cause cause)
{
    static const char *const names[STALL_CAUSES] = {
        [STALL_HOST] = "host",     [STALL_SYNC] = "sync", [STALL_QUEUED] = "queued",
        [STALL_STREAM] = "stream", [STALL_COPY] = "copy", [STALL_COMMUNICATION] = "communication",
        [STALL_RANK] = "rank",     [STALL_HELD] = "held", [STALL_UNKNOWN] = "unknown",
    };
    return names[cause];
}

atom stall_name(struct stall_key key)
{
    bool is_work =
        key.cause == STALL_STREAM || key.cause == STALL_COPY || key.cause == STALL_COMMUNICATION;
    return is_work ? short_kernel_name(key.name) : key.name;
}

int64_t cause_total(const struct study *study, enum stall_cause cause,
                    const struct stall **largest_out)
{
    int64_t total_ns = 0;
    const struct stall *largest = NULL;
    ARRAY_EACH(stall, &study->stalls) {
        if (stall->key.cause != cause)
            continue;
        add_ns(&total_ns, stall->window_ns);
        if (!largest || stall->window_ns > largest->window_ns)
            largest = stall;
    }
    *largest_out = largest;
    return total_ns;
}

const struct launch_site *main_site(const struct study *study, const struct kernel_total *kernel)
{
    return &study->sites.items[kernel->main_site];
}
