// The second exchange between ranks: what each has made of its own journals goes up the tree, and
// is added up on the way. All have the same processes, operations and classes, so indexes stay.
#include "base/clock.h"
#include "model/coverage.h"
#include "model/finishing.h"
#include "model/ranks/rows.h"

static void carry_coverage(struct wire *wire, const struct model *model, struct coverage **coverage)
{
    if (!wire_number(wire, *coverage != NULL))
        return;
    if (!*coverage)
        *coverage = xcalloc(model->layers.list.count, sizeof **coverage);
    wire_bytes(wire, *coverage, model->layers.list.count * sizeof **coverage);
}

static void carry_tables(struct wire *wire, const struct query *query, struct model *model)
{
    ARRAY_EACH(process, &model->processes) {
        size_t own = process->cells.count;
        WIRE_EACH(wire, cell, &process->cells) {
            WIRE_ROW(wire, cell);
            if (wire->next)
                ARRAY_PUSH(&process->cells, *cell);
        }
        if (process->cells.count > own)
            coalesce_cells(process);
        carry_coverage(wire, model, &process->coverage);
    }
    if (query_has_window(query)) { // Else the totals came with the sites.
        ARRAY_EACH(operation, &model->operations) {
            struct tally tally = operation->tally;
            if (!wire_number(wire, tally.count != 0))
                continue;
            WIRE_ROW(wire, &tally);
            if (wire->next)
                tally_add(&operation->tally, &tally);
        }
    }
    WIRE_EACH(wire, bin, &model->bins) {
        WIRE_ROW(wire, bin);
        if (wire->next)
            bins_add(&model->bins, bin);
    }
    WIRE_EACH(wire, total, &model->epoch_totals) {
        WIRE_ROW(wire, total);
        if (wire->next)
            epoch_totals_add(&model->epoch_totals, total);
    }
    WIRE_EACH(wire, row, &model->samples) {
        WIRE_ROW(wire, row);
        wire_sample_key(wire, &row->key.sample);
        if (!wire->next)
            continue;
        struct sample_row *sum = MAP_GET(&model->samples, &row->key);
        SAMPLE_ADD(sum, row);
        sum->preferred |= row->preferred;
    }
}

// For each lane: the class + 1, the step to the start and the length of each interval; then 0.
static struct error *write_intervals(struct wire *wire, struct intervals *intervals)
{
    struct error *error = intervals_close(intervals);
    ARRAY_EACH(blocks, &intervals->lanes) {
        struct journal_reader reader;
        journal_reader_init(&reader, blocks);
        uint32_t class;
        int64_t last_ns = MIN_TIME_NS;
        for (struct span span; !error && interval_read(&reader, &class, &span);
             last_ns = span.start_ns) {
            wire_number(wire, class + 1);
            wire_number(wire, (uint64_t)(span.start_ns - last_ns));
            wire_number(wire, (uint64_t)(span.end_ns - span.start_ns));
        }
        wire_number(wire, 0);
        error = error_first(error, journal_reader_finish(&reader));
    }
    return error;
}

static void read_intervals(struct wire *wire, struct intervals *intervals)
{
    for (size_t lane = 0; lane < intervals->lanes.count; lane++) {
        SCOPED(interval_writer_deinit) struct interval_writer writer;
        interval_writer_init(&writer, intervals, lane);
        struct span span = {MIN_TIME_NS};
        for (uint64_t class; (class = wire_number(wire, 0));) {
            span.start_ns += (int64_t)wire_number(wire, 0);
            span.end_ns = span.start_ns + (int64_t)wire_number(wire, 0);
            interval_write(&writer, (uint32_t)class - 1, span);
        }
    }
}

// The coverage that no one rank could give.
static struct error *cover_intervals(struct finishing *state)
{
    struct model *model = state->model;
    TRY(intervals_close(&state->intervals));
    SCOPED(coverage_plan_deinit) struct coverage_plan plan;
    coverage_plan_init(&plan, model);
    for (size_t lane = 0; lane < state->intervals.lanes.count; lane++) {
        bool whole_run = lane == model->processes.count;
        struct coverage **coverage =
            whole_run ? &model->run_coverage : &model->processes.items[lane].coverage;
        if (*coverage || (whole_run && !(state->query->needs & NEED_RUN_COVERAGE)))
            continue;
        SCOPED(free_pointer) struct interval_union *unions = coverage_start(&plan);
        struct journal_reader reader;
        journal_reader_init(&reader, &state->intervals.lanes.items[lane]);
        uint32_t class;
        for (struct span span; interval_read(&reader, &class, &span);)
            coverage_add(&plan, unions, class, span);
        TRY(journal_reader_finish(&reader));
        *coverage = coverage_result(&plan, unions);
    }
    return NULL;
}

struct error *gather_results(struct finishing *state)
{
    struct peers *peers = state->query->peers;
    int64_t start_ns = monotonic_ns();
    SCOPED(wire_deinit) struct wire in = {0}, out = {0};
    for (int taken = 0; peers_from_child(peers, &taken, &in.message);) {
        wire_rewind(&in);
        carry_tables(&in, state->query, state->model);
        read_intervals(&in, &state->intervals);
    }
    struct error *error;
    if (peers->rank) {
        carry_tables(&out, state->query, state->model);
        error = write_intervals(&out, &state->intervals);
        peers_to_parent(peers, text_slice(&out.message));
    } else {
        error = cover_intervals(state);
    }
    peers->merge_ns += monotonic_ns() - start_ns;
    return peers_agree(peers, error, 0);
}
