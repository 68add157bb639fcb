// model.h: one finished run. Every table is sorted by content, so nothing that is computed from
// a model depends on how many threads read it. finish.h makes one.
#pragma once

#include "model/heap/tables.h"
#include "model/histogram.h"
#include "model/losses.h"
#include "model/query.h"

enum {
    MAX_BUCKETS = 10 * 1000 * 1000,
};

enum width_source {
    WIDTH_NONE, // The run has no profile rows.
    WIDTH_OPTION,
    WIDTH_TRACE,
    WIDTH_BUCKET_TIMES,
    WIDTH_DEFAULT,
};

struct grid {
    int64_t origin_ns; // The start of bucket 0, or NO_TIME if nothing has a time.
    int64_t granularity_ns, buckets;
    int64_t since_ns, until_ns;         // The part of the run that was asked for, on its clock.
    int64_t row_width_ns[ORIGIN_COUNT]; // Of aggregates as they were read; 0 if there are none.
    int64_t profile_width_ns;           // As the tracer wrote them.
    enum width_source profile_width_source;
    bool aligned_first, weighted;
};

struct span {
    int64_t start_ns, end_ns;
};

#define NO_SPAN ((struct span){NO_TIME, NO_TIME})

// Widens `*into` to hold `span`. Either may be NO_SPAN.
static inline void span_join(struct span *into, struct span span)
{
    if (into->start_ns == NO_TIME || (span.start_ns != NO_TIME && span.start_ns < into->start_ns))
        into->start_ns = span.start_ns;
    into->end_ns = max_i64(into->end_ns, span.end_ns);
}

// The calls of one site over the whole run.
struct operation {
    struct site site;
    uint32_t process;
    uint32_t class; // In `layers.classes`, with NEED_LAYERS.
    struct tally tally;
};

// The calls of an operation in `parts` buckets from `start_ns`; read them through timeline.h.
// Without NEED_FILE_TIMELINE, one operation stands for all that differ from it only by file.
struct cell {
    uint32_t operation;
    uint32_t parts;
    int32_t epoch; // From 1; 0 outside any, and without NEED_EPOCH_TIMELINE.
    bool estimated;
    int64_t start_ns;
    struct tally tally;
};

// The time during which at least one traced call of a layer was under way.
struct coverage {
    int64_t busy_ns;
    int64_t exposed_ns; // Of that, while the compute layer was not busy.
    int64_t own_ns;     // Of that, while no layer below was.
};

struct process {
    struct process_facts facts;
    ARRAY(struct cell) cells; // By operation, so by thread; then by time.
    ARRAY(struct span) epochs;
    struct coverage *coverage; // Per layer, or NULL if unknown.
};

struct layer {
    atom name;
    int parent;
};

struct layer_metric {
    atom name;
    uint64_t layers;
};

// What the preset makes of a call.
struct call_class {
    struct class_key {
        uint64_t layers, metrics, tags; // No layers or metrics if it is ignored.
        atom ignored_by;                // The rule, in words.
        uint32_t zero;
    } key;
};

// The calls of one class in one epoch, over all processes.
struct epoch_total {
    struct epoch_key {
        int32_t epoch;
        uint32_t class;
    } key;
    int64_t count, time_ns, bytes; // The last may be UNKNOWN.
    bool folded;
};

typedef MAP(struct epoch_total) epoch_map;

struct layers {
    atom preset_name, preset_text;
    ARRAY(struct layer) list; // Parents come first.
    ARRAY(struct layer_metric) metrics;
    MAP(struct call_class) classes;
    int io, compute;
    uint64_t loading;
};

// The samples of one key in one bucket, or over the whole run if `start_ns` is NO_TIME.
// With NEED_SAMPLE_ORDER a row is one sample, and each thread's rows are in the order of time.
struct sample_row {
    struct sample_row_key {
        struct sample_key sample;
        int64_t start_ns;
    } key;
    int64_t count, value;
    uint32_t fraction; // As in `struct sample`.
    bool preferred;
};

// Adds a sample, or another row, to a row.
#define SAMPLE_ADD(into, from)                                               \
    do {                                                                     \
        uint32_t sum_of_fractions = (into)->fraction + (from)->fraction;     \
        (into)->count = add_capped((into)->count, (from)->count);            \
        (into)->value = add_capped(add_capped((into)->value, (from)->value), \
                                   sum_of_fractions >= FRACTION_ONE);        \
        (into)->fraction = sum_of_fractions % FRACTION_ONE;                  \
    } while (0)

typedef MAP(struct sample_row) sample_map;

struct hit_row {
    struct hit hit;
    size_t line; // In the model's `code`.
};

struct model {
    struct run run;
    struct span extent; // From the first call to the end of the last, or NO_TIME.
    struct grid grid;
    ARRAY(struct process) processes;
    ARRAY(struct thread_name) threads;
    ARRAY(struct operation) operations;
    bin_map bins; // Owners are operations.
    struct layers layers;
    epoch_map epoch_totals;        // Of the classes in layers with a role, in no order.
    struct coverage *run_coverage; // Per layer, with NEED_RUN_COVERAGE; or NULL.
    sample_map samples;
    struct heap_tables heap;
    // GPU code by process, object and offset; then CPU code by module, offset and process.
    ARRAY(struct code_line) code;
    ARRAY(struct hit_row) hits;  // By line.
    bool code_has_other_metrics; // Their samples are not in `hits`.
    ARRAY(struct sampling) samplings;
    ARRAY(struct counter) counters; // By host, name and time.
    measurement_list measurements;  // By measure, then in the order they were taken.
    judgement_list judgements;
    cause_list causes;
    loss_map losses;
    atom_list cautions; // Warnings about this query, which are not stored with the run.
};

void model_deinit(struct model *model);

static inline const struct class_key *model_class(const struct model *model,
                                                  const struct operation *operation)
{
    return &model->layers.classes.items[operation->class].key;
}

// The length of the span, or UNKNOWN.
static inline int64_t span_duration(struct span span)
{
    return span.start_ns == NO_TIME ? UNKNOWN : span.end_ns - span.start_ns;
}

static inline int64_t process_duration(const struct process *process)
{
    return span_duration((struct span){process->facts.first_ns, process->facts.last_ns});
}

int process_key_compare(struct process_key a, struct process_key b);

// NULL if the run has no such process.
struct process *model_process(const struct model *model, atom host, int64_t pid);

// 0 if the thread has no name.
atom model_thread_name(const struct model *model, atom host, int64_t pid, int64_t tid);

// Whether --thread leaves the thread. `name` may be 0, for the model to look up.
bool query_selects_thread(const struct query *query, const struct model *model,
                          struct process_key process, int64_t tid, atom name);

// NO_LAYER if there is none of that name.
int model_layer(const struct model *model, atom name);

// A bit for each layer below `layer`, at any depth.
uint64_t model_layers_below(const struct model *model, int layer);

// "stochastic every 65536 cycles", for each way that GPU code was sampled; 0 if none was.
atom samplings_describe(const struct model *model);
