#include "model/builder.h"

#include "base/number.h"
#include "model/call_records.h"

struct lane *builder_lane(struct builder *builder, struct process_key key)
{
    bool added;
    struct lane *lane = MAP_PUT(&builder->lanes, &key, &added);
    if (added) {
        lane->facts = process_facts_of(key);
        lane->rows = NO_SPAN;
    }
    return lane;
}

static void widen_process(struct process_facts *facts, struct span span)
{
    struct span extent = {facts->first_ns, facts->last_ns};
    span_join(&extent, span);
    facts->first_ns = extent.start_ns;
    facts->last_ns = extent.end_ns;
}

static void init_site(struct builder *builder, struct site_row *row)
{
    const struct lane *lane = builder_lane(builder, site_process(&row->key));
    row->lane = (uint32_t)(lane - builder->lanes.items);
    row->tally = EMPTY_TALLY;
    ARRAY_EACH(preset, &builder->query->presets)
        row->may_be_epoch |= condition_holds(preset, &preset->epochs, &row->key, 0);
}

ALWAYS_INLINE uint32_t site_index(struct builder *builder, const struct site *site)
{
    struct site without_file;
    if (!(builder->query->needs & NEED_FILES) && !builder->query->trace_wins) {
        without_file = *site;
        without_file.file = 0;
        without_file.aliased &= ~ALIAS_FILE;
        site = &without_file;
    }
    bool added;
    struct site_row *row = MAP_PUT(&builder->sites, site, &added);
    if (added)
        init_site(builder, row);
    return (uint32_t)(row - builder->sites.items);
}

struct site_row *builder_site(struct builder *builder, const struct site *site)
{
    uint32_t index = site_index(builder, site);
    return &builder->sites.items[index];
}

static void add_calls(struct sink *sink, const struct call *calls, size_t count)
{
    struct builder *builder = (struct builder *)sink;
    // With a window, the totals wait for the replay, which knows where the run starts.
    bool total = !query_has_window(builder->query), replay = query_replays_calls(builder->query);
    bool latency = builder->query->needs & NEED_LATENCY;
    uint32_t index = 0;
    for (const struct call *call = calls; count && call < calls + count; call++) {
        if (call == calls || memcmp(&call->site, &call[-1].site, sizeof call->site) != 0)
            index = site_index(builder, &call->site);
        struct site_row *row = &builder->sites.items[index];
        struct tally tally = tally_of(&call->cost);
        if (total) {
            tally_add(&row->tally, &tally);
            if (latency || tally.bytes)
                bins_add_tally(&builder->bins, index, &tally, latency);
        }
        if (replay) {
            uint8_t *at = journal_begin(&builder->journal, row->lane, call->start_ns);
            journal_end(&builder->journal, put_call(at, index, &call->cost));
        }
        if (call->start_ns == NO_TIME)
            continue;
        struct span span = {call->start_ns, call->start_ns + tally.time_ns};
        widen_process(&builder->lanes.items[row->lane].facts, span);
        if (row->may_be_epoch)
            ARRAY_PUSH(&builder->epochs,
                       (struct epoch_span){site_process(&call->site), span, index});
    }
}

static void add_aggregate(struct sink *sink, const struct aggregate *aggregate)
{
    struct builder *builder = (struct builder *)sink;
    const struct query *query = builder->query;
    uint32_t index = site_index(builder, &aggregate->site);
    struct site_row *row = &builder->sites.items[index];
    bool stored = builder->stored.runs > 0;
    if (!query_has_window(query)) {
        tally_add(&row->tally, &aggregate->tally);
        if (!stored)
            bins_add_tally(&builder->bins, index, &aggregate->tally, query->needs & NEED_LATENCY);
    }
    if (query_replays_calls(query)) {
        uint8_t *at = journal_begin(&builder->journal, row->lane, aggregate->start_ns);
        journal_end(&builder->journal, put_aggregate(at, index, aggregate));
    }
    if (aggregate->start_ns == NO_TIME)
        return;
    struct span start = {aggregate->start_ns, aggregate->start_ns};
    span_join(&builder->rows[aggregate->site.origin], start);
    if (!stored) {
        span_join(&builder->lanes.items[row->lane].rows, start);
        builder->row_starts_gcd = gcd(builder->row_starts_gcd, llabs(aggregate->start_ns));
    }
}

void builder_add_bin(struct builder *builder, const struct site *site, struct bin bin)
{
    bool wanted = bin.key.axis == AXIS_SIZE || (builder->query->needs & NEED_LATENCY);
    if (!wanted || query_has_window(builder->query))
        return;
    bin.key.owner = site_index(builder, site);
    bins_add(&builder->bins, &bin);
}

inline struct sample_total *builder_sample_total(struct builder *builder,
                                                 const struct sample_key *key)
{
    bool added;
    struct sample_total *total = MAP_PUT(&builder->samples, key, &added);
    if (added) {
        const struct lane *lane =
            builder_lane(builder, (struct process_key){key->host, 0, key->pid});
        total->lane = (uint32_t)(lane - builder->lanes.items);
    }
    return total;
}

static void add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct builder *builder = (struct builder *)sink;
    bool replay = query_replays_samples(builder->query);
    for (const struct sample *sample = samples; count && sample < samples + count; sample++) {
        struct sample_key key = sample->key;
        if (!(builder->query->needs & NEED_SAMPLES))
            key.stack = 0;
        struct sample_total *total = builder_sample_total(builder, &key);
        if (!builder->stored.runs)
            widen_process(&builder->lanes.items[total->lane].facts,
                          (struct span){sample->at_ns, sample->at_ns});
        total->preferred |= sample->preferred;
        if (builder->query->needs & NEED_SAMPLE_ORDER) {
            ARRAY_PUSH(&builder->single_samples, *sample);
        } else if (replay) {
            uint8_t *at = journal_begin(&builder->sample_journal, 0, sample->at_ns);
            at = varint_put(at, (uint64_t)(total - builder->samples.items));
            at = put_amount(put_amount(at, sample->count), sample->value);
            journal_end(&builder->sample_journal, varint_put(at, sample->fraction));
        } else {
            SAMPLE_ADD(total, sample);
        }
    }
}

static void add_counter(struct sink *sink, const struct counter *counter)
{
    struct builder *builder = (struct builder *)sink;
    span_join(&builder->counter_times, (struct span){counter->at_ns, counter->at_ns});
    struct slice name = atom_slice(counter->name);
    bool detail = slice_starts_with(name, "cpu-") && !slice_contains(name, ".iowait_pct");
    if (builder->query->needs & (detail ? NEED_ALL_COUNTERS : NEED_TIMELINE))
        ARRAY_PUSH(&builder->counters, *counter);
}

// Of two differing facts the greater stays, which does not depend on their order.
static atom join_atoms(atom a, atom b)
{
    return atom_compare(a, b) >= 0 ? a : b;
}

void process_facts_join(struct process_facts *into, const struct process_facts *from)
{
    into->parent_pid = max_i64(into->parent_pid, from->parent_pid);
    into->rank = max_i64(into->rank, from->rank);
    into->exit_status = max_i64(into->exit_status, from->exit_status);
    into->executable = join_atoms(into->executable, from->executable);
    into->command = join_atoms(into->command, from->command);
    widen_process(into, (struct span){from->first_ns, from->last_ns});
    into->opened |= from->opened;
    into->closed |= from->closed;
}

static void add_process(struct sink *sink, const struct process_facts *facts)
{
    process_facts_join(&builder_lane((struct builder *)sink, facts->key)->facts, facts);
}

static void add_thread(struct sink *sink, const struct thread_name *thread)
{
    ARRAY_PUSH(&((struct builder *)sink)->threads, *thread);
}

void aliases_add(alias_map *aliases, const struct alias_row *alias)
{
    bool added;
    struct alias_row *row = MAP_PUT(aliases, &alias->key, &added);
    bool ambiguous = row->ambiguous || alias->ambiguous || (!added && row->name != alias->name);
    if (added || place_compare(alias->place, row->place) < 0)
        *row = *alias;
    row->ambiguous = ambiguous;
}

static void add_alias(struct sink *sink, const struct alias *alias)
{
    aliases_add(&((struct builder *)sink)->aliases,
                &(struct alias_row){{alias->space, alias->hash}, alias->name, alias->place, false});
}

static void add_profile_width(struct sink *sink, int64_t width_ns)
{
    struct builder *builder = (struct builder *)sink;
    builder->declared_width_ns = lcm(builder->declared_width_ns, width_ns);
}

static void add_loss(struct sink *sink, const struct loss *loss)
{
    losses_add(&((struct builder *)sink)->losses, loss);
}

static void add_run(struct sink *sink, const struct run *run)
{
    ARRAY_PUSH(&((struct builder *)sink)->runs, *run);
}

static void add_sampling(struct sink *sink, const struct sampling *sampling)
{
    ARRAY_PUSH(&((struct builder *)sink)->samplings, *sampling);
}

static void add_code(struct sink *sink, const struct code_line *line)
{
    code_lines_add(&((struct builder *)sink)->code, line);
}

static void add_measurement(struct sink *sink, const struct measurement *measurement)
{
    ARRAY_PUSH(&((struct builder *)sink)->measurements, *measurement);
}

void builder_init(struct builder *builder, const struct query *query)
{
    *builder = (struct builder){
        .sink = {add_calls, add_aggregate, add_samples, add_counter, add_process, add_thread,
                 add_alias, add_profile_width, add_loss, add_run, add_sampling, add_code,
                 builder_add_hit, .heap = builder_follow_heap, .measurement = add_measurement},
        .query = query,
        .rows = {NO_SPAN, NO_SPAN},
        .counter_times = NO_SPAN,
    };
}

void builder_deinit(struct builder *builder)
{
    map_deinit(&builder->sites);
    map_deinit(&builder->lanes);
    map_deinit(&builder->bins);
    journal_deinit(&builder->journal);
    array_deinit(&builder->epochs);
    map_deinit(&builder->samples);
    journal_deinit(&builder->sample_journal);
    array_deinit(&builder->single_samples);
    heap_share_deinit(&builder->heaps);
    map_deinit(&builder->code);
    map_deinit(&builder->hits);
    journal_deinit(&builder->hit_journal);
    array_deinit(&builder->samplings);
    array_deinit(&builder->counters);
    array_deinit(&builder->threads);
    map_deinit(&builder->aliases);
    map_deinit(&builder->losses);
    array_deinit(&builder->runs);
    array_deinit(&builder->measurements);
    array_deinit(&builder->stored.coverage);
    array_deinit(&builder->stored.judgements);
    array_deinit(&builder->stored.causes);
}
