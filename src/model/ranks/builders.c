#include "model/ranks/builders.h"

#include "base/clock.h"
#include "base/number.h"
#include "model/ranks/rows.h"

// One builder on its way. While it is read, its rows are merged into `builder`.
struct transfer {
    struct wire *wire;
    struct builder *builder;
    int rank;
    ARRAY(uint32_t) sites; // What the sender's have become.
};

bool builder_needs_root(const struct builder *builder)
{
    return builder->heaps.waiting.count || builder->hit_journal.batch.count ||
           builder->hit_journal.blocks.count;
}

static void carry_lanes(struct transfer *transfer)
{
    struct wire *wire = transfer->wire;
    WIRE_EACH(wire, lane, &transfer->builder->lanes) {
        lane->reader = lane->reader ?: transfer->rank + 1;
        WIRE_ROW(wire, lane);
        WIRE_ATOMS(wire, &lane->key.host, &lane->facts.key.host, &lane->facts.executable,
                   &lane->facts.command);
        if (!wire->next)
            continue;
        struct lane *joined = builder_lane(transfer->builder, lane->key);
        process_facts_join(&joined->facts, &lane->facts);
        span_join(&joined->rows, lane->rows);
        joined->reader =
            !joined->reader || joined->reader == lane->reader ? lane->reader : MANY_READERS;
    }
}

static void carry_sites(struct transfer *transfer)
{
    struct wire *wire = transfer->wire;
    struct builder *builder = transfer->builder;
    WIRE_EACH(wire, row, &builder->sites) {
        struct site *site = &row->key;
        WIRE_ROW(wire, row);
        WIRE_ATOMS(wire, &site->host, &site->service, &site->category, &site->name, &site->file,
                   &site->error);
        wire_stack(wire, &site->stack);
        if (!wire->next)
            continue;
        struct site_row *joined = builder_site(builder, site);
        tally_add(&joined->tally, &row->tally);
        ARRAY_PUSH(&transfer->sites, (uint32_t)(joined - builder->sites.items));
    }
    WIRE_EACH(wire, epoch, &builder->epochs) {
        WIRE_ROW(wire, epoch);
        wire_atom(wire, &epoch->process.host);
        if (transfer->sites.count)
            ARRAY_PUSH(&builder->epochs, (struct epoch_span){epoch->process, epoch->span,
                                                             transfer->sites.items[epoch->site]});
    }
}

// The rest of what the grid and the names depend on.
static void carry_facts(struct transfer *transfer)
{
    struct wire *wire = transfer->wire;
    struct builder *builder = transfer->builder;
    struct span *spans[] = {&builder->counter_times, &builder->rows[ORIGIN_TRACE],
                            &builder->rows[ORIGIN_PROFILE]};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        struct span span = *spans[i];
        WIRE_ROW(wire, &span);
        span_join(spans[i], span);
    }
    int64_t widths[] = {builder->row_starts_gcd, builder->declared_width_ns};
    WIRE_ROW(wire, &widths);
    builder->row_starts_gcd = gcd(builder->row_starts_gcd, widths[0]);
    builder->declared_width_ns = lcm(builder->declared_width_ns, widths[1]);

    WIRE_EACH(wire, thread, &builder->threads) {
        WIRE_ROW(wire, thread);
        WIRE_ATOMS(wire, &thread->process.host, &thread->name);
        if (wire->next)
            ARRAY_PUSH(&builder->threads, *thread);
    }
    WIRE_EACH(wire, alias, &builder->aliases) {
        WIRE_ROW(wire, alias);
        WIRE_ATOMS(wire, &alias->key.hash, &alias->name);
        if (wire->next)
            aliases_add(&builder->aliases, alias);
    }
}

static void carry_samples(struct transfer *transfer)
{
    struct wire *wire = transfer->wire;
    struct builder *builder = transfer->builder;
    WIRE_EACH(wire, total, &builder->samples) {
        WIRE_ROW(wire, total);
        wire_sample_key(wire, &total->key);
        if (!wire->next)
            continue;
        struct sample_total *joined = builder_sample_total(builder, &total->key);
        SAMPLE_ADD(joined, total);
        joined->preferred |= total->preferred;
    }
    WIRE_EACH(wire, sample, &builder->single_samples) {
        WIRE_ROW(wire, sample);
        wire_sample_key(wire, &sample->key);
        wire_atom(wire, &sample->instruction.module);
        if (wire->next)
            ARRAY_PUSH(&builder->single_samples, *sample);
    }
    WIRE_EACH(wire, line, &builder->code) {
        WIRE_ROW(wire, line);
        WIRE_ATOMS(wire, &line->key.host, &line->key.object, &line->symbol, &line->kernel,
                   &line->text, &line->source);
        if (wire->next)
            code_lines_add(&builder->code, line);
    }
    WIRE_EACH(wire, hit, &builder->hits) {
        struct hit_key *key = &hit->key;
        WIRE_ROW(wire, hit);
        WIRE_ATOMS(wire, &key->place.host, &key->place.object, &key->thread, &key->metric,
                   &key->kernel, &key->stall, &key->type);
        if (wire->next)
            hit_sums_add(&MAP_GET(&builder->hits, key)->sums, &hit->sums);
    }
}

// Rows that are only appended, and have these atoms.
#define CARRY_LIST(wire, list, ...)    \
    WIRE_EACH(wire, row, list) {       \
        WIRE_ROW(wire, row);           \
        WIRE_ATOMS(wire, __VA_ARGS__); \
        if ((wire)->next)              \
            ARRAY_PUSH(list, *row);    \
    }

static void carry_heaps(struct wire *wire, struct heap_share *heaps)
{
    CARRY_LIST(wire, &heaps->tables.processes, &row->facts.process.host)
    CARRY_LIST(wire, &heaps->tables.bins, &row->owner.process.host)
    WIRE_EACH(wire, row, &heaps->tables.lifetimes) {
        WIRE_ROW(wire, row);
        wire_atom(wire, &row->owner.process.host);
        wire_stack(wire, &row->stack);
        if (wire->next)
            ARRAY_PUSH(&heaps->tables.lifetimes, *row);
    }
    WIRE_EACH(wire, curve, &heaps->curves) {
        WIRE_ROW(wire, &curve->process);
        wire_atom(wire, &curve->process.host);
        WIRE_EACH(wire, step, &curve->steps) {
            WIRE_ROW(wire, step);
            if (wire->next)
                ARRAY_PUSH(&curve->steps, *step);
        }
        if (wire->next)
            ARRAY_PUSH(&heaps->curves, *curve);
    }
}

static void carry_details(struct transfer *transfer)
{
    struct wire *wire = transfer->wire;
    struct builder *builder = transfer->builder;
    WIRE_EACH(wire, bin, &builder->bins) {
        WIRE_ROW(wire, bin);
        if (!transfer->sites.count)
            continue;
        bin->key.owner = transfer->sites.items[bin->key.owner];
        bins_add(&builder->bins, bin);
    }
    WIRE_EACH(wire, loss, &builder->losses) {
        WIRE_ROW(wire, loss);
        WIRE_ATOMS(wire, &loss->key, &loss->place);
        if (wire->next)
            losses_merge(&builder->losses, loss);
    }
    CARRY_LIST(wire, &builder->counters, &row->source.host, &row->name)
    CARRY_LIST(wire, &builder->runs, &row->label, &row->commit, &row->branch, &row->host,
               &row->command, &row->source, &row->benchmark)
    CARRY_LIST(wire, &builder->measurements, &row->measure.benchmark, &row->measure.metric,
               &row->measure.unit, &row->measure.suite, &row->measure.command, &row->measure.tags)
    carry_samples(transfer);
    carry_heaps(wire, &builder->heaps);
}

// Writes all the builders, or reads a message into the last.
static void carry(struct wire *wire, int rank, struct builder *builders, size_t count, bool whole)
{
    for (size_t i = 0, sent = wire_number(wire, count); i < sent; i++) {
        struct transfer transfer = {wire, &builders[wire->next ? count - 1 : i], rank};
        carry_lanes(&transfer);
        carry_sites(&transfer);
        carry_facts(&transfer);
        if (whole)
            carry_details(&transfer);
        array_deinit(&transfer.sites);
    }
}

// Of what has gone to rank 0, forgets all that would else be counted again.
static void forget_sent(struct builder *builder)
{
    map_deinit(&builder->bins);
    array_deinit(&builder->epochs);
    array_deinit(&builder->single_samples);
    ARRAY_EACH(total, &builder->samples)
        total->count = total->value = total->fraction = 0;
}

void builders_exchange(struct peers *peers, struct builder *builders, size_t count)
{
    int64_t start_ns = monotonic_ns();
    struct builder *others = &builders[count - 1];
    SCOPED(wire_deinit) struct wire in = {0}, out = {0};
    for (int taken = 0; peers_from_child(peers, &taken, &in.message);) {
        wire_rewind(&in);
        carry(&in, peers->rank, builders, count, true);
    }
    carry(&out, peers->rank, builders, count, peers->rank != 0);
    if (peers->rank)
        peers_to_parent(peers, text_slice(&out.message));
    peers_broadcast(peers, peers->rank ? &in.message : &out.message);
    if (peers->rank) {
        const struct query *query = others->query;
        builder_deinit(others);
        builder_init(others, query);
        for (size_t i = 0; i < count; i++)
            forget_sent(&builders[i]);
        wire_rewind(&in);
        carry(&in, peers->rank, builders, count, false);
    }
    peers->merge_ns += monotonic_ns() - start_ns;
}
