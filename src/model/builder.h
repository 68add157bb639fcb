// builder.h: the sink that gathers one thread's share of a run. finish.h joins the shares.
#pragma once

#include "model/heap/follower.h"
#include "model/journal.h"
#include "model/model.h"

struct site_row {
    struct site key;
    uint32_t lane;
    bool may_be_epoch; // Under some preset of the query.
    struct tally tally;
};

// A process as the reader named it. It is also a lane of the journals.
struct lane {
    struct process_key key;
    struct process_facts facts;
    struct span rows; // The first and the last start of its profile rows.
    int reader;       // Once ranks have met: the one that read it, plus 1; or MANY_READERS.
};

#define MANY_READERS (-1)

struct epoch_span {
    struct process_key process;
    struct span span;
    int64_t site; // UNKNOWN if it is known to be an epoch.
};

struct alias_row {
    struct alias_key {
        uint32_t space;
        atom hash;
    } key;
    atom name;
    struct place place;
    bool ambiguous; // It has been given other names too.
};

typedef MAP(struct alias_row) alias_map;

struct sample_total {
    struct sample_key key;
    uint32_t lane;
    int64_t count, value;
    uint32_t fraction;
    bool preferred;
};

typedef ARRAY(struct sample) sample_list;

typedef MAP(struct code_line) code_line_map;
typedef MAP(struct hit) hit_map;

// Coverage cannot be worked out from buckets, so a stored run brings its own.
struct stored_coverage {
    struct process_key process;
    bool whole_run;
    atom layer;
    struct coverage coverage;
};

// What stored runs say beside their events.
struct stored_facts {
    int runs;
    struct run run;
    struct grid grid;
    atom preset_text;
    ARRAY(struct stored_coverage) coverage;
    judgement_list judgements;
    cause_list causes;
};

struct builder {
    struct sink sink;
    const struct query *query;

    MAP(struct site_row) sites;
    MAP(struct lane) lanes;
    bin_map bins;           // Owners are sites.
    struct journal journal; // Of calls and aggregates, if the query needs their times.
    ARRAY(struct epoch_span) epochs;

    struct span rows[ORIGIN_COUNT]; // The first and the last start of aggregates.
    int64_t row_starts_gcd;         // Of profile rows.
    int64_t declared_width_ns;

    MAP(struct sample_total) samples;
    struct journal sample_journal;
    sample_list single_samples; // With NEED_SAMPLE_ORDER.

    struct heap_share heaps;

    code_line_map code;
    hit_map hits;
    struct journal hit_journal; // With a window.
    ARRAY(struct sampling) samplings;

    ARRAY(struct counter) counters;
    struct span counter_times;
    measurement_list measurements;
    ARRAY(struct thread_name) threads;
    alias_map aliases;
    loss_map losses;
    ARRAY(struct run) runs; // As the inputs describe themselves.
    struct stored_facts stored;
};

// Borrows `query`. A builder must not move.
void builder_init(struct builder *builder, const struct query *query);
void builder_deinit(struct builder *builder);

// These find or add a row, which the next one may move.
struct lane *builder_lane(struct builder *builder, struct process_key key);
struct site_row *builder_site(struct builder *builder, const struct site *site);
struct sample_total *builder_sample_total(struct builder *builder, const struct sample_key *key);

// For stored runs, whose histograms come apart from their rows.
void builder_add_bin(struct builder *builder, const struct site *site, struct bin bin);

// Parts of a builder that `finish` merges too.
void process_facts_join(struct process_facts *into, const struct process_facts *from);
void aliases_add(alias_map *aliases, const struct alias_row *alias);
void code_lines_add(code_line_map *lines, const struct code_line *line);

// The sink's `hit`, which lies in code.c beside the reading of its journal.
void builder_add_hit(struct sink *sink, const struct hit *hit, int64_t at_ns);

// Whether calls must be replayed in time order.
static inline bool query_replays_calls(const struct query *query)
{
    return (query->needs & NEED_TIMELINE) || query_has_window(query) || query->trace_wins;
}

static inline bool query_replays_samples(const struct query *query)
{
    return (query->needs & NEED_SAMPLE_TIMELINE) || query_has_window(query);
}
