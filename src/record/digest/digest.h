// digest.h: turns the collectors' raw events into the capture, in order of time and on a thread of
// its own: it follows tasks, unwinds and names stacks, and works out files and waiting times.
#pragma once

#include "events/stacks/metrics.h"
#include "formats/capture/writer.h"
#include "formats/perf_data/chains.h"
#include "formats/perf_data/order.h"
#include "record/digest/flight.h"
#include "record/live/tally.h"
#include "record/session/collector.h"
#include "record/shared/footprint.h"
#include "record/wall/timeline.h"
#include "runtimes/stacks.h"

// A process's CPU time, as the kernel has counted it and as the samples have found it.
struct cpu_tally {
    int64_t before_ns; // Before the recording began.
    int64_t read_ns;   // By the last reading of its clock, with `before_ns`.
    int64_t ended_ns;  // Of its threads that have ended.
    int64_t brief_ns;  // The part of that which was missed in threads of a few periods.
    int64_t sampled_ns, unplaced_ns; // As written to the capture.
    int64_t sampled_by_read_ns;      // `sampled_ns` at the last reading.
    int64_t marked_ns;               // The kernel's count when the flight recorder's segment began.
    bool is_final;                   // The kernel's count is whole.
    bool has_timers;                 // They find its time in the kernel.
};

static inline int64_t kernel_ns(const struct cpu_tally *cpu)
{
    return max_i64(cpu->read_ns - cpu->before_ns, cpu->ended_ns);
}

// A process's resident memory. Zeroed for one that the recording has seen from its start.
struct memory_tally {
    int64_t earlier_peak_bytes; // The kernel's highest mark, where that was reached before.
    int64_t recent_peak_bytes;  // In the flight recorder's segment.
    int64_t anonymous_bytes;    // At the last reading.
    int64_t read_at_cpu_ns;     // The CPU time that it had used by then.
    bool is_final;              // That reading was at its end.
};

struct sampled_thread {
    pid_t key;
    int64_t born_ns; // 0 if it is older than the recording.
    int64_t sampled_ns;
    stack_id last_stack;
    int64_t run_ns, hidden_ns; // By the scheduler; and the part of that put down to the kernel.
    pid_t pid;                 // Known if it has any such part.
    int64_t placed_ns;         // Of that part, what `cpu-clock` has been given.
    int64_t ticked_ns;         // By its timer, in the kernel or not.
    int64_t ended_at_ns, used_ns,
        brief_ns; // Once it has ended. The last is its part of the tally's.
};

struct digested_process {
    pid_t key;
    struct process_facts facts;
    struct open_files *files; // Made when it is first needed.
    bool starting;            // It is still sonde's code that runs in it.
    struct cpu_tally cpu;
    struct memory_tally memory;
    struct footprint footprint; // When it was largest.
    struct space heap_space;    // The code that its allocations have met.
    struct space io_space;      // Likewise, its I/O calls.
};

// A thread that is off the CPU.
struct absence {
    pid_t key;
    process_id process;
    int64_t since_ns; // 0 if it is back.
    stack_id stack;
    enum awaited awaited;
    pid_t joined;    // The thread whose end it may be waiting for, or 0.
    atom name;       // The thread's, where nothing else tells it.
    bool is_sampled; // Its stack is then written with a mark for `awaited`.
    bool is_task;    // The stack is that of a runtime's task.
    int64_t seen_ns; // See `seen_after_ns` of a sample; or 0.
    // A runtime's frames that were read late hold only if the thread was still away by then.
    int64_t read_late_ns;
    stack_id native;
};

struct known_wait {
    struct known_wait_key {
        stack_id native, merged;
        uint16_t by_call; // These three are a struct call_wait, without its padding.
        bool is_futex, has_timeout;
    } key;
    enum awaited awaited;
    bool is_known;
};

struct sampled_build {
    struct module *key;
    size_t samples;
    uint64_t offsets[64]; // Of some of them.
};

struct checked_root {
    struct root_key {
        int64_t pid;
        struct code code;
    } key;
};

struct ended_task {
    pid_t key;
    int64_t since_ns;
};

typedef MAP(struct ended_task) ended_tasks;

struct digest {
    struct inbox inbox;
    struct family family;
    struct capture_writer writer;
    const struct syscall_table *syscalls;
    int64_t rank;
    pthread_t thread;

    int64_t epoch_ns; // Of the monotonic clock's zero.
    int64_t now_ns;   // The time of the event in hand, on that clock.
    struct record_queue queue;
    struct tasks tasks;
    struct chains chains;
    struct stack_merger merger;
    tidied_stacks tidied;
    atom library; // The preloaded one's path.
    MAP(struct digested_process) processes;
    MAP(struct absence) absences;
    MAP(struct known_wait) known_waits;
    MAP(struct checked_root) roots;
    bool last_stack_is_cut;
    struct text scratch;
    ARRAY(stack_id) io_stacks; // By the number of their origin.

    struct sampling_event sampling; // Zeroed unless CPU time is sampled.
    MAP(struct sampled_thread) threads;
    ARRAY(struct digested_process) earlier; // Whose pids have been used again.
    int64_t trees_ns;                       // The CPU time of all that sonde has reaped.
    int64_t stolen_ns;                      // From all cores, while the command ran.
    int64_t trees_peak_bytes;               // The resident memory of the largest of those.
    int64_t fork_peak_bytes;                // Of the command, while it was a copy of sonde.
    pid_t root;                             // The last that it started.
    int64_t uncounted_ns; // Unplaced time that has not yet made up a whole sample.

    bool has_wall; // Both CPU time and waits are recorded.
    atom folder;   // The run's root.
    struct timeline timeline;
    MAP(struct sampled_build) builds;
    struct live_tally *live; // NULL without a live view.

    struct flight flight;
    ended_tasks ended;
};

// The inbox takes events from now on. A digest must not move. `rank` may be UNKNOWN.
void digest_init(struct digest *digest, int64_t rank, const struct syscall_table *syscalls);
void digest_deinit(struct digest *digest);

// Starts the capture, on a copy of the output's descriptor, and the thread. `methods` has
// that of each job that is done, or NULL.
MUST_CHECK struct error *digest_start(struct digest *digest, const struct record_options *options,
                                      const struct output *output, const struct run *run,
                                      const char *const *methods);

// Digests what is left, and closes the capture. An error means that it ends early.
MUST_CHECK struct error *digest_finish(struct digest *digest);

// The rest is for the parts of the digest.

// The pointer lasts until the next process is added.
struct digested_process *digest_process(struct digest *digest, pid_t pid);
// The first that is no wrapper. There must be some process.
const struct process_facts *digest_main_process(const struct digest *digest);

static inline process_id digest_process_id(struct digest *digest, pid_t pid)
{
    return digest_process(digest, pid)->facts.id;
}

void digested_process_deinit(struct digested_process *process);

// Writes what was wrong with the stacks and the binaries so far.
void digest_write_problems(struct digest *digest);

// Writes the process's facts anew, as of an event at `at_ns`.
void digest_update_process(struct digest *digest, struct digested_process *process, int64_t at_ns);
// The event's stack, or 0 if it has none.
stack_id digest_stack(struct digest *digest, const struct observation *event);
// Its two steps: the second adds a runtime's frames.
stack_id digest_native_stack(struct digest *digest, const struct observation *event);
stack_id digest_merged_stack(struct digest *digest, const struct observation *event,
                             stack_id native);

// Adds a mapping to `space` or, for NULL, to the process itself; and ends its pin.
void digest_mapping(struct digest *digest, struct perf_record *record, int pinned,
                    struct space *space);

// accounts.c
void digest_account(struct digest *digest, const struct observation *event);
// The part of a sample's CPU time that is to be written, which may be none.
int64_t account_for_sample(struct digest *digest, const struct observation *event,
                           const struct sample_event *sample);
// Before its pid is used again.
// The most CPU time that the thread can have used beyond its samples; INT64_MAX until it has ended.
int64_t account_unsampled_ns(struct digest *digest, const struct digested_process *process,
                             pid_t tid);
void account_set_aside(struct digest *digest, struct digested_process *process);
// Writes every account, and the time that no sample has found.
void accounts_finish(struct digest *digest);
void peaks_settle(struct digest *digest); // Of the processes in `earlier`.
// For the flight recorder: notes where they stand as a segment begins; and writes each process and
// its account for the time of these segments alone.
void accounts_mark(struct digest *digest, account_marks *marks_out);
void accounts_write_window(struct digest *digest, const struct segment *segments, size_t count);

// ended.c
bool task_has_ended(pid_t tid);
// Forgets the threads and processes that had ended before `horizon_ns`.
void digest_forget_ended(struct digest *digest, int64_t horizon_ns);

// allocations.c
void digest_heap(struct digest *digest, const struct observation *event);
// For the mappings and the return addresses that the preloaded library has noted.
void digest_noted_mapping(struct digest *digest, struct space *space,
                          const struct observation *event);
stack_id digest_returns(struct digest *digest, const struct space *space,
                        const struct observation *event);

// io.c
void digest_io(struct digest *digest, const struct observation *event);

// ranges.c
void digest_ranges(struct digest *digest, const struct observation *event);

// builds.c
void builds_add_sample(struct digest *digest, struct code code);
void builds_finish(struct digest *digest);

// samples.c
void digest_sample(struct digest *digest, const struct observation *event);
struct sample digest_new_sample(struct digest *digest, process_id process, pid_t tid,
                                int64_t at_ns);
// After a stack was unwound: whether that should be done again.
bool digest_found_new_mappings(struct digest *digest, pid_t pid);

// waits.c
void digest_seen_blocked(struct digest *digest, const struct observation *event);
void digest_seen_awake(struct digest *digest, const struct observation *event);
void digest_queued(struct digest *digest, const struct observation *event);
void digest_thread_exit(struct digest *digest, pid_t pid, pid_t tid, int64_t at_ns);
void digest_switch(struct digest *digest, const struct observation *event);
void digest_wakeup(struct digest *digest, const struct observation *event);
void digest_blocked(struct digest *digest, const struct observation *event);
// For when the recording ends before the program.
void digest_end_absences(struct digest *digest, int64_t at_ns);
// Writes the part of each wait that lies before `at_ns`.
void digest_split_absences(struct digest *digest, int64_t at_ns);

// wall.c. These do nothing unless `has_wall`.
void wall_begin_run(struct digest *digest, const struct observation *event);
void wall_end_run(struct digest *digest, const struct observation *event);
void wall_thread_lives(struct digest *digest, pid_t pid, pid_t tid, int64_t at_ns, bool ends);
void wall_add_burst(struct digest *digest, const struct observation *event, stack_id stack,
                    int64_t time_ns);
void wall_add_run_time(struct digest *digest, const struct observation *event);
void wall_add_wait(struct digest *digest, const struct absence *absence, int64_t end_ns);
void wall_add_lock_queue(struct digest *digest, const struct observation *event);
void wall_keep_small(struct digest *digest);
// Writes the metric up to the event in hand.
void wall_catch_up(struct digest *digest);
// Once all the run's events are in.
void wall_finish_run(struct digest *digest);

// syscalls.c
void digest_descriptor(struct digest *digest, const struct observation *event);
void digest_syscall(struct digest *digest, const struct observation *event);
