// CPU samples from the timers of the preloaded library (preload/sampler/sampler.c).
#include "base/containers/map.h"
#include "base/system/clock.h"
#include "record/session/preloading.h"
#include "record/shared/slots.h"
#include "runtimes/stacks.h"
#include "symbols/unwind/registers.h"

struct timed_process {
    int32_t key; // Its pid.
    uint64_t started;
};

struct timers {
    struct session *session;
    struct shared_memory memory;
    struct shared_slots *shared;
    bool kernel_only;
    unsigned missed_count;
    runtime_stack calls;
    MAP(struct timed_process) processes;
};

static struct error *start_any_timers(struct session *session, bool kernel_only, void **state_out)
{
    if (!session->launched)
        return error_new("timers need sonde to start the program");
    struct shared_memory memory;
    TRY(preload_with_memory(session, SLOTS_VARIABLE, sizeof(struct shared_slots), &memory));
    struct shared_slots *shared = memory.bytes;
    shared->period_ns = pace_period_ns(&session->pace);
    shared->kernel_only = kernel_only;
    shared->tells_tasks = !session_follows_tasks(session);
    shared->recording = true;
    session->tick_ns = min_i64(session->tick_ns, 20 * MILLISECOND);
    session->timers = true;
    struct timers *timers = *state_out = xmalloc(sizeof *timers);
    *timers = (struct timers){
        .session = session, .memory = memory, .shared = shared, .kernel_only = kernel_only};
    return NULL;
}

static struct error *start_timers(struct session *session, void **state_out)
{
    TRY(start_any_timers(session, false, state_out));
    put_sampling(session);
    struct error *obstacle = check_preloadable(session->program);
    if (obstacle)
        inbox_put_note(session->inbox, LOSS_TIMERS_CANNOT_LOAD, atom_of_string(obstacle->message));
    error_destroy(obstacle);
    return NULL;
}

// Where perf events may not see the kernel, timers find out who called it. The user did not ask for
// the library, so it keeps out of the environment, unless the heap is to be followed through that.
static struct error *start_kernel_ticks(struct session *session, void **state_out)
{
    *state_out = NULL;
    if (!session->kernel_is_hidden || session->is_forced)
        return NULL;
    // A traced thread can get their signal as it enters a call, which then fails with EINTR.
    if (session->tracer)
        return error_new("the timers that find them would disturb a program under ptrace");
    if (session->launched)
        TRY(check_preloadable(session->program));
    TRY(start_any_timers(session, true, state_out));
    if (!session->options->jobs[JOB_HEAP] && !session->options->jobs[JOB_IO]) {
        text_printf(&session->environment, HIDDEN_VARIABLE "=1");
        text_add_char(&session->environment, '\0');
    }
    return NULL;
}

static void take_sample(struct timers *timers, const struct slot *slot, struct slice name,
                        struct slice stack)
{
    struct sample_event sample = {.metric = metric_atom(METRIC_CPU_CLOCK),
                                  .unit = metric_unit(METRIC_CPU_CLOCK),
                                  .value = min_i64(max_i64(slot->cpu_ns, 1), MAX_DURATION_NS),
                                  .maps_unsure = !session_follows_tasks(timers->session),
                                  .is_kernel_tick = timers->kernel_only,
                                  .is_fault =
                                      timers->kernel_only && context_is_fault(&slot->machine)};
    if (!timers->kernel_only)
        timers->session->pace.sampled_ns += sample.value;
    struct thread_registers registers = registers_of_context(&slot->machine);
    struct slice places = {slot->places, min_size(slot->places_size, SLOT_BYTES)};
    for (timers->calls.count = 0; runtime_stack_take(&timers->calls, &places);)
        ;
    runtime_stack_reverse(&timers->calls);
    // As the kernel gives it: a mark, the running address, and the return addresses.
    uint64_t chain[2 + CHAIN_LENGTH] = {PERF_CONTEXT_USER, registers.values[PROGRAM_COUNTER]};
    size_t length = min_size(slot->chain_length, CHAIN_LENGTH);
    memcpy(chain + 2, slot->chain, length * sizeof *chain);
    struct slice links = {(const char *)chain, length ? (2 + length) * sizeof *chain : 0};
    inbox_put(timers->session->inbox,
              &(struct observation){
                  .type = EVENT_SAMPLE,
                  .pid = slot->pid,
                  .tid = slot->tid,
                  .at_ns = slot->at_ns,
                  .parts = {BYTES_OF(sample), name, links, BYTES_OF(registers), stack,
                            ITEMS_OF(timers->calls)},
              });
}

static void put_for_slot(const struct timers *timers, const struct slot *slot, enum event_type type,
                         struct slice detail)
{
    inbox_put(timers->session->inbox, &(struct observation){.type = type,
                                                            .pid = slot->pid,
                                                            .tid = slot->tid,
                                                            .at_ns = slot->at_ns,
                                                            .parts = {detail}});
}

// The program can write anything here, so no size is trusted.
static void take_slot(struct timers *timers, const struct slot *slot)
{
    struct inbox *inbox = timers->session->inbox;
    bool followed = session_follows_tasks(timers->session);
    struct slice name = {slot->thread_name, strnlen(slot->thread_name, sizeof slot->thread_name)};
    struct slice bytes = {slot->bytes, min_size(slot->size, SLOT_BYTES)};
    struct usage_event usage = {.moment = USAGE_LAST,
                                .cpu_ns = min_i64(max_i64(slot->cpu_ns, 0), MAX_DURATION_NS),
                                .threads = UNKNOWN,
                                .peak_rss_bytes = UNKNOWN};
    if (!timers->session->task_rings)
        timers->session->pace.tasks +=
            slot->message == MESSAGE_THREAD_ENDED || slot->message == MESSAGE_PROCESS_ENDED;
    if (slot->message == MESSAGE_SAMPLE) {
        take_sample(timers, slot, name, bytes);
    } else if (slot->message == MESSAGE_THREAD_ENDED) {
        put_for_slot(timers, slot, EVENT_THREAD_USAGE, BYTES_OF(usage.cpu_ns));
    } else if (slot->message == MESSAGE_PROCESS_ENDED) {
        usage.peak_rss_bytes = max_i64(slot->peak_rss_bytes, 0);
        put_for_slot(timers, slot, EVENT_USAGE, BYTES_OF(usage));
    } else if (!followed && slot->message == MESSAGE_UNLOADED) {
        put_for_slot(timers, slot, EVENT_UNLOADED, (struct slice){0});
        put_mappings(inbox, slot->pid, bytes, slot->at_ns + 1);
    } else if (!followed && slot->message == MESSAGE_MAPPED) {
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    } else if (!followed) {
        // A child of posix_spawn runs no fork handler, and is first heard of after its exec.
        bool added;
        struct timed_process *process = MAP_PUT(&timers->processes, &(int32_t){slot->pid}, &added);
        bool is_new = added || slot->message == MESSAGE_FORKED || process->started != slot->started;
        process->started = slot->started;
        if (is_new && slot->pid != timers->session->pid)
            put_fork(inbox, slot->pid, slot->tid, slot->parent_pid, slot->parent_pid, slot->at_ns);
        put_name(inbox, slot->pid, slot->tid, name, slot->message == MESSAGE_EXECUTED, slot->at_ns);
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    }
}

static void drain_timers(void *state)
{
    struct timers *timers = state;
    if (!timers)
        return;
    shared_memory_serve(&timers->memory);
    timers->shared->period_ns = pace_period_ns(&timers->session->pace);
    if (!timers->kernel_only) // Else perf events follow those too.
        take_missed_programs(timers->session->inbox, &timers->shared->missed,
                             &timers->missed_count);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (timers->shared->states[i] != SLOT_FULL)
            continue;
        take_slot(timers, &timers->shared->slots[i]);
        timers->shared->states[i] = SLOT_FREE;
    }
}

static void stop_timers(void *state)
{
    struct timers *timers = state;
    if (!timers)
        return;
    struct inbox *inbox = timers->session->inbox;
    timers->shared->recording = false;
    if (!timers->kernel_only) {
        inbox_put_loss(inbox, LOSS_TIMER_SAMPLES_LOST, timers->shared->lost);
        inbox_put_loss(inbox, LOSS_PROCESS_UNNAMED,
                       timers->shared->missed.count - timers->missed_count);
    }
    inbox_put_loss(inbox, LOSS_INTERPRETER_UNKNOWN, timers->shared->unknown_interpreters);
    shared_memory_deinit(&timers->memory);
    array_deinit(&timers->calls);
    map_deinit(&timers->processes);
    free(timers);
}

const struct collector timer_collector = {
    .job = JOB_CPU,
    .method = "timer",
    .start = start_timers,
    .drain = drain_timers,
    .stop = stop_timers,
};

const struct collector kernel_tick_collector = {
    .job = JOB_CPU,
    .method = "timer",
    .start = start_kernel_ticks,
    .drain = drain_timers,
    .stop = stop_timers,
};
