// CPU samples and context switches from perf events, each with a copy of the top of the stack.
#include "base/clock.h"
#include "record/perf_rings.h"
#include "record/registers.h"

#include <errno.h>
#include <unistd.h>

#define STALE_NS (50 * MILLISECOND) // By then, a thread's Python frames say nothing of a sample.

enum {
    SAMPLE_BYTES = 64 << 10,    // The most that a record holds.
    MAX_STACK_BYTES = 62 << 10, // Only the part that is in use is copied.
    MAX_RING_BYTES = 32 << 20,
    MIN_RING_BYTES = 64 << 10,
    ALL_RINGS_BYTES = 256 << 20,
    SAMPLES_IN_A_RING = 16, // At least.
};

// With buffers for `samples` each, or the largest that the user may lock. Small ones get shorter
// copies of the stack.
static struct perf_rings *open_with_stacks(struct session *session, struct perf_event_attr attr,
                                           size_t samples)
{
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = REGISTER_MASK;
    attr.disabled = true; // Samples that nobody reads yet would go stale, and fill the buffers.
    size_t wanted =
        min_size(samples * SAMPLE_BYTES, ALL_RINGS_BYTES / (size_t)sysconf(_SC_NPROCESSORS_CONF));
    struct perf_rings *rings = NULL;
    bool too_large = true;
    for (size_t bytes = MAX_RING_BYTES; !rings && too_large && bytes >= MIN_RING_BYTES;
         bytes /= 2) {
        attr.sample_stack_user = (uint32_t)min_size(MAX_STACK_BYTES, bytes / SAMPLES_IN_A_RING);
        if (bytes <= wanted || bytes <= (size_t)SAMPLES_IN_A_RING * SAMPLE_BYTES)
            rings = perf_rings_open(session, attr, bytes, &too_large);
    }
    return rings;
}

#ifdef __x86_64__
// glibc keeps a thread's descriptor at the top of its stack. It holds its own address and the tid.
static bool is_stack_top(const struct perf_record *record, uint64_t bottom, uint64_t address)
{
    struct slice stack = record->sample.stack;
    uint64_t at = address - bottom;
    return at < stack.size && stack.size - at >= PTHREAD_TID + sizeof(pid_t) &&
           memcmp(stack.data + at, &address, sizeof address) == 0 &&
           memcmp(stack.data + at + PTHREAD_TID, &record->tid, sizeof(pid_t)) == 0;
}
#endif

// Past the top of any stack but the main thread's, the kernel copies on through what lies there.
static struct slice own_stack(UNUSED struct perf_ring *ring, const struct perf_record *record)
{
    struct slice stack = record->sample.stack;
#ifdef __x86_64__
    struct thread_registers registers;
    if (record->sample.registers.size < sizeof registers || record->tid == record->pid)
        return stack;
    memcpy(&registers, record->sample.registers.data, sizeof registers);
    uint64_t bottom = registers.values[STACK_POINTER], top = ring->stack_top;
    for (size_t at = -bottom % PTHREAD_ALIGNMENT; !is_stack_top(record, bottom, top);
         at += PTHREAD_ALIGNMENT) {
        if (at >= stack.size)
            return stack;
        top = bottom + at;
    }
    ring->stack_top = top;
    stack.size = top - bottom;
#endif
    return stack;
}

static struct event event_of(enum event_type type, const struct perf_rings *rings,
                             struct perf_ring *ring, const struct perf_record *record)
{
    struct event event = {type, record->pid, record->tid, (int64_t)record->time_ns};
    if (record->type != PERF_RECORD_SAMPLE)
        return event;
    event.parts[PART_KERNEL_CHAIN] = record->sample.chain;
    event.parts[PART_REGISTERS] = record->sample.registers;
    event.parts[PART_STACK] = own_stack(ring, record);
    struct pythons *pythons = &rings->session->pythons;
    if (pythons->alive && monotonic_ns() - event.at_ns < STALE_NS) {
        ring->python = ring->python ?: python_reader_create(pythons);
        event.parts[PART_PYTHON] = python_reader_stack(ring->python, record->pid, record->tid);
    }
    return event;
}

static void take_sample(const struct perf_rings *rings, struct perf_ring *ring,
                        const struct perf_record *record)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return;
    const struct perf_event *source = record->sample.event;
    struct sample_event sample = {source->metric, source->unit, (int64_t)record->sample.period};
    struct event event = event_of(EVENT_SAMPLE, rings, ring, record);
    event.parts[PART_DETAIL] = BYTES_OF(sample);
    inbox_put(rings->session->inbox, &event);
}

static struct error *start_sampling(struct session *session, void **state_out)
{
    TRY(perf_follow_tasks(session));
    struct perf_rings *rings = NULL;
    // Cycles where the machine counts them, and the kernel's frames where they are allowed.
    for (int choice = 0; !rings && choice < 4; choice++) {
        bool cycles = choice < 2;
        struct perf_event_attr attr = {
            .type = cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
            .config = cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
            .sample_freq = (uint64_t)session->options->rate_hz,
            .sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
            .freq = true,
            .exclude_kernel = choice % 2,
            .exclude_callchain_kernel = choice % 2,
            .exclude_callchain_user = true,
        };
        rings = open_with_stacks(session, attr, attr.sample_freq / 15); // That much of a second.
    }
    if (!rings && errno == EINVAL)
        return error_new("the rate is above kernel.perf_event_max_sample_rate");
    if (!rings)
        return perf_refusal(session, 2);
    if (rings->events.list.items[0].attr.exclude_kernel)
        inbox_put_loss(session->inbox, LOSS_REPAIRED,
                       "time in the kernel was not sampled, which needs "
                       "kernel.perf_event_paranoid=1",
                       1);
    rings->take = take_sample;
    rings->loss = "CPU samples were lost; lower the rate of --cpu, or raise `ulimit -l`";
    *state_out = rings;
    return NULL;
}

const struct collector perf_collector = {JOB_CPU, "perf", start_sampling, perf_rings_drain,
                                         perf_rings_close};

static void take_switch(const struct perf_rings *rings, struct perf_ring *ring,
                        const struct perf_record *record)
{
    struct event event = event_of(EVENT_LEAVES_CPU, rings, ring, record);
    if (record->type == PERF_RECORD_SWITCH && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        event.type = EVENT_RETURNS;
    else if (record->type == PERF_RECORD_SWITCH &&
             (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
        event.type = EVENT_PREEMPTED;
    else if (record->type != PERF_RECORD_SAMPLE)
        return;
    inbox_put(rings->session->inbox, &event);
}

// A switch happens in the kernel, so sampling one takes the right to sample the kernel.
static struct error *start_switches(struct session *session, void **state_out)
{
    TRY(perf_follow_tasks(session));
    struct perf_rings *rings =
        open_with_stacks(session,
                         (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                  .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                                  .sample_period = 1,
                                                  .context_switch = true},
                         MAX_RING_BYTES / SAMPLE_BYTES);
    if (!rings)
        return perf_refusal(session, 1);
    rings->take = take_switch;
    rings->loss = "context switches were lost, so some waiting is missing";
    *state_out = rings;
    return NULL;
}

const struct collector switch_collector = {JOB_WAIT, "switches", start_switches, perf_rings_drain,
                                           perf_rings_close};
