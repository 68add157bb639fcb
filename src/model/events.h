// events.h: what readers produce, and the sink they push it into.
//
// A sink serves one thread, and events may reach it in any order: whatever depends on order
// carries its `place`. Sinks do not fail; one that cannot keep up reports it when it is finished.
#pragma once

#include "base/atom.h"
#include "model/code.h"
#include "model/kinds.h"
#include "model/measurements.h"
#include "model/stacks.h"
#include "model/tally.h"

// Readers refuse values outside these, so that no sum or difference of two overflows.
#define MIN_TIME_NS (-(INT64_C(1) << 60))
#define MAX_TIME_NS (INT64_C(1) << 62)
#define MAX_DURATION_NS (INT64_C(1) << 60)

#define NO_TIME INT64_MIN

static inline bool time_is_valid(int64_t start_ns, int64_t duration_ns)
{
    return start_ns >= MIN_TIME_NS && start_ns <= MAX_TIME_NS && duration_ns >= 0 &&
           duration_ns <= MAX_DURATION_NS;
}

// A position in the input. Files are numbered in the order of their sorted paths.
struct place {
    uint64_t file;
    uint64_t position; // A line, or a byte.
};

static inline int place_compare(struct place a, struct place b)
{
    return COMPARE(a.file, b.file) ?: COMPARE(a.position, b.position);
}

enum origin {
    ORIGIN_TRACE,   // Seen call by call.
    ORIGIN_PROFILE, // Folded into totals by the tracer.
    ORIGIN_COUNT,
};

// A reader that meets a hash before its name gives the hash, and sets one of these bits.
enum alias_space {
    ALIAS_HOST = 1,
    ALIAS_FILE = 2,
};

struct process_key {
    atom host;
    uint32_t aliased; // ALIAS_HOST or 0.
    int64_t pid;
};

// Who called what. Atoms are 0, and numbers UNKNOWN, where the source does not say.
struct site {
    atom host, service;
    atom category; // Lower case.
    atom name, file;
    atom error; // Such as ENOENT.
    stack_id stack;
    uint8_t kind;     // enum kind
    uint8_t origin;   // enum origin
    uint16_t aliased; // enum alias_space bits
    int64_t pid, tid;
};

static inline struct process_key site_process(const struct site *site)
{
    return (struct process_key){site->host, site->aliased & ALIAS_HOST, site->pid};
}

// One I/O call, system call or span.
struct call {
    struct site site;
    int64_t start_ns; // Or NO_TIME.
    struct cost cost;
};

// Many calls that started in one bucket. The run's profile width says how long that is.
struct aggregate {
    struct site site;
    int64_t start_ns; // Or NO_TIME.
    struct tally tally;
    int32_t epoch;  // From a stored run; else 0.
    bool estimated; // Likewise.
};

struct sample_key {
    atom metric, unit;
    atom host;
    atom thread; // Its name.
    int64_t pid, tid;
    stack_id stack;
    uint32_t zero;
};

// Whether all frames of a metric are finished names, as with FRAME_VERBATIM.
static inline bool metric_is_verbatim(atom metric)
{
    return slice_is(atom_slice(metric), "span");
}

// A place in a file of code; for the kernel, JIT code or no module, an address.
struct instruction {
    atom module;
    uint64_t offset;
};

#define FRACTION_ONE 1000000000 // Fractional weights are kept in billionths.

// `count` samples of one stack, which together weigh `value`. Both are at least 0, and a count of
// 0 beside a weight means that the source does not say how many samples there were.
struct sample {
    struct sample_key key;
    int64_t at_ns; // Or NO_TIME.
    int64_t count, value;
    uint32_t fraction;              // Of a unit, on top of `value`; below FRACTION_ONE.
    bool preferred;                 // The source names this metric as the one to show.
    struct place place;             // Optional: orders samples that have no time.
    struct instruction instruction; // Optional: the one that was running.
};

struct counter {
    struct process_key source; // Only the host is kept.
    atom name;                 // Such as cpu.iowait_pct.
    int64_t at_ns;
    double value;
};

// One raw value of a benchmark.
struct measurement {
    struct measure measure;
    double value;       // Finite.
    double stddev;      // If the source gives only a summary of its runs, their spread; else NaN.
    struct place place; // Orders the values of a measure.
};

typedef ARRAY(struct measurement) measurement_list;

// Facts about a process. Those given at different times are joined.
struct process_facts {
    struct process_key key;
    int64_t parent_pid, rank, exit_status;
    atom executable, command;
    int64_t first_ns, last_ns; // Or NO_TIME. Its events widen this.
    bool opened, closed;       // The trace has its first and its last record.
};

static inline struct process_facts process_facts_of(struct process_key key)
{
    return (struct process_facts){key, UNKNOWN, UNKNOWN, UNKNOWN, 0, 0, NO_TIME, NO_TIME, 0, 0};
}

// Atoms are 0, and numbers UNKNOWN, where nobody said.
struct run {
    int64_t id; // In the database that it came from.
    atom label, commit, branch, host, command, source, benchmark;
    int64_t commit_time_ns, dirty, parent_id;
    int64_t measured_ns; // When a run without timed events was made, since 1970; or 0.
};

#define UNKNOWN_RUN \
    ((struct run){.id = UNKNOWN, .commit_time_ns = UNKNOWN, .dirty = UNKNOWN, .parent_id = UNKNOWN})

struct thread_name {
    struct process_key process;
    int64_t tid;
    atom name;
};

// The name that a hash stands for. The first definition serves references that found none.
struct alias {
    enum alias_space space;
    atom hash, name;
    struct place place;
};

enum severity {
    LOSS_REPAIRED, // Nothing is missing. Recorded, but not warned of.
    LOSS_WARNING,  // The input is whole, but the result needs a word of caution.
    LOSS_DAMAGE,   // Part of the input could not be read. Fails --strict.
};

// Losses of one reason are added up, and the first place is kept.
struct loss {
    enum severity severity;
    const char *reason; // A clause with no numbers in it, such as "a line is not valid JSON".
    int64_t count;
    struct place place;
    const char *path; // With `unit`, how the place is shown: "PATH, line 7". Both are optional.
    const char *unit;
};

struct heap_facts;

// A list of events may be NULL if its count is 0.
struct sink {
    void (*calls)(struct sink *sink, const struct call *calls, size_t count);
    void (*aggregate)(struct sink *sink, const struct aggregate *aggregate);
    void (*samples)(struct sink *sink, const struct sample *samples, size_t count);
    void (*counter)(struct sink *sink, const struct counter *counter);
    void (*process)(struct sink *sink, const struct process_facts *facts);
    void (*thread)(struct sink *sink, const struct thread_name *thread);
    void (*alias)(struct sink *sink, const struct alias *alias);
    void (*profile_width)(struct sink *sink, int64_t width_ns);
    void (*loss)(struct sink *sink, const struct loss *loss);
    void (*run)(struct sink *sink, const struct run *run);                // Optional.
    void (*sampling)(struct sink *sink, const struct sampling *sampling); // Optional.
    // Only with NEED_CODE. The sink that gets a hit must get its instruction too.
    void (*code)(struct sink *sink, const struct code_line *line);
    void (*hit)(struct sink *sink, const struct hit *hit, int64_t at_ns);
    // Optional; see heap/events.h. The sink's own thread must feed and close what it returns.
    struct heap_sink *(*heap)(struct sink *sink, const struct heap_facts *facts);
    void (*measurement)(struct sink *sink, const struct measurement *measurement); // Optional.
};
