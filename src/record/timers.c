// CPU samples from the timers of the preloaded library (preload/sampler.c).
#include "base/clock.h"
#include "preload/slots.h"
#include "record/preloading.h"
#include "record/python_stacks.h"
#include "record/registers.h"

#define NOTICEABLE_NS (30 * MILLISECOND)

struct timers {
    struct session *session;
    struct shared_memory memory;
    struct shared_slots *shared;
    int64_t period_ns;
    int64_t sampled_ns;
    python_stack python;
};

static struct error *start_timers(struct session *session, void **state_out)
{
    if (!session->launched)
        return error_new("timers need sonde to start the program");
    struct shared_memory memory;
    TRY(preload_with_memory(session, SLOTS_VARIABLE, sizeof(struct shared_slots), &memory));
    struct shared_slots *shared = memory.bytes;
    shared->period_ns = SECOND / session->options->rate_hz;
    shared->recording = true;
    session->tick_ns = min_i64(session->tick_ns, 20 * MILLISECOND);
    session->timers = true;

    struct timers *timers = xmalloc(sizeof *timers);
    *timers = (struct timers){session, memory, shared, shared->period_ns};
    *state_out = timers;
    return NULL;
}

// The program can write anything here, so no size is trusted.
static void take_slot(struct timers *timers, const struct slot *slot)
{
    struct inbox *inbox = timers->session->inbox;
    bool followed = session_follows_tasks(timers->session);
    struct slice name = {slot->thread_name, strnlen(slot->thread_name, sizeof slot->thread_name)};
    struct slice bytes = {slot->bytes, min_size(slot->size, SLOT_BYTES)};
    if (slot->message == MESSAGE_SAMPLE) {
        struct sample_event sample = {atom_of_string("cpu-clock"), atom_of_string("ns"),
                                      max_i64(slot->periods, 1) * timers->period_ns, !followed};
        timers->sampled_ns = add_capped(timers->sampled_ns, sample.value);
        struct thread_registers registers = registers_of_context(&slot->machine);
        struct slice places = {slot->python, min_size(slot->python_size, SLOT_BYTES)};
        for (timers->python.count = 0; python_stack_take(&timers->python, &places);)
            ;
        python_stack_reverse(&timers->python);
        inbox_put(inbox, &(struct event){EVENT_SAMPLE,
                                         slot->pid,
                                         slot->tid,
                                         slot->at_ns,
                                         {BYTES_OF(sample),
                                          name,
                                          {0},
                                          BYTES_OF(registers),
                                          bytes,
                                          ITEMS_OF(timers->python)}});
    } else if (!followed && slot->message == MESSAGE_MAPPED) {
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    } else if (!followed) {
        // A child of posix_spawn runs no fork handler, and is first heard of after its exec.
        if (slot->pid != timers->session->pid)
            put_fork(inbox, slot->pid, slot->tid, slot->parent_pid, slot->parent_pid, slot->at_ns);
        put_name(inbox, slot->pid, slot->tid, name, slot->message == MESSAGE_EXECUTED, slot->at_ns);
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    }
}

static void drain_timers(void *state)
{
    struct timers *timers = state;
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
    struct inbox *inbox = timers->session->inbox;
    inbox_put_loss(inbox, LOSS_DAMAGE, "CPU samples were lost; lower the rate of --cpu",
                   timers->shared->lost);
    timers->shared->recording = false;
    int64_t used_ns = usage_cpu_ns(&timers->session->usage);
    inbox_put_loss(inbox, LOSS_WARNING,
                   "timers missed over a fifth of the CPU time; static programs, cleared "
                   "environments and very short threads need perf events",
                   used_ns - timers->sampled_ns > max_i64(used_ns / 5, NOTICEABLE_NS));
    inbox_put_loss(inbox, LOSS_WARNING, UNKNOWN_PYTHON, timers->shared->unknown_pythons);
    shared_memory_deinit(&timers->memory);
    array_deinit(&timers->python);
    free(timers);
}

const struct collector timer_collector = {JOB_CPU, "timer", start_timers, drain_timers,
                                          stop_timers};
