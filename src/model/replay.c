// Replays the journals, one process at a time and in order of start, into cells and coverage.
#include "base/number.h"
#include "base/workers.h"
#include "model/call_records.h"
#include "model/coverage.h"
#include "model/finishing.h"

#include <pthread.h>
#include <stdatomic.h>

// What the replay needs of an operation, kept small.
struct target {
    uint32_t class;
    uint32_t stand_in;  // The operation that its cells are filed under.
    uint32_t open_cell; // Index + 1 of its latest cell.
    bool has_role;
};

struct replay {
    struct finishing *state;
    struct target *targets;
    bool covering, cells_have_epochs;
    struct coverage_plan plan;
    bool *spread;            // By task: other ranks have calls for it too, so it gives intervals.
    ARRAY(block_list) tasks; // By process; then all blocks, if the whole run's coverage is wanted.
    atomic_size_t taken;
    pthread_mutex_t lock; // For the model's bins and epoch totals, and `error`.
    struct error *error;
};

// One process's pass.
struct sweep {
    struct replay *replay;
    struct model *model;
    struct process *process;
    struct span bucket;
    const struct span *epochs;
    size_t epoch_count, epoch;
    bin_map bins;
    struct epoch_total *by_class; // Of the epoch in each one's key, until another is met.
};

struct stand_in {
    struct site key; // With the class in place of the file.
    uint32_t operation;
};

static struct target *make_targets(const struct finishing *state)
{
    const struct model *model = state->model;
    bool by_file = (state->query->needs & NEED_FILE_TIMELINE) || state->query->trace_wins;
    struct target *targets = xcalloc(model->operations.count, sizeof *targets);
    SCOPED(map_deinit) MAP(struct stand_in) firsts = {0};
    for (uint32_t i = 0; i < model->operations.count; i++) {
        const struct operation *operation = &model->operations.items[i];
        targets[i] =
            (struct target){operation->class, i, 0, class_has_role(model, operation->class)};
        // Rows that will be split must stay apart: the remainders depend on each one's count.
        if (by_file ||
            model->grid.row_width_ns[operation->site.origin] > model->grid.granularity_ns)
            continue;
        struct site key = operation->site;
        key.file = operation->class;
        bool added;
        struct stand_in *first = MAP_PUT(&firsts, &key, &added);
        if (added)
            first->operation = i;
        targets[i].stand_in = first->operation;
    }
    return targets;
}

// A worker that has no epochs of its own is in those of its parent.
static void choose_epochs(struct sweep *sweep)
{
    const struct process *owner = sweep->process;
    if (!owner->epochs.count && owner->facts.parent_pid != UNKNOWN)
        owner =
            model_process(sweep->model, owner->facts.key.host, owner->facts.parent_pid) ?: owner;
    sweep->epochs = owner->epochs.items;
    sweep->epoch_count = owner->epochs.count;
}

// `now_ns` never decreases; `at_ns` is at or after it.
static int32_t epoch_at(struct sweep *sweep, int64_t now_ns, int64_t at_ns)
{
    while (sweep->epoch < sweep->epoch_count && sweep->epochs[sweep->epoch].end_ns <= now_ns)
        sweep->epoch++;
    for (size_t i = sweep->epoch; i < sweep->epoch_count && sweep->epochs[i].start_ns <= at_ns; i++)
        if (at_ns < sweep->epochs[i].end_ns)
            return (int32_t)i + 1;
    return 0;
}

static void hand_in_epoch(struct sweep *sweep, struct epoch_total *total)
{
    if (total->key.epoch) {
        pthread_mutex_lock(&sweep->replay->lock);
        epoch_totals_add(&sweep->model->epoch_totals, total);
        pthread_mutex_unlock(&sweep->replay->lock);
    }
}

ALWAYS_INLINE void add_to_epoch(struct sweep *sweep, uint32_t operation, int32_t epoch,
                                const struct call_record *record)
{
    uint32_t class = sweep->replay->targets[operation].class;
    struct epoch_total *total = &sweep->by_class[class];
    if (total->key.epoch != epoch) {
        hand_in_epoch(sweep, total);
        *total = (struct epoch_total){{epoch, class}, .bytes = UNKNOWN};
    }
    total->count = add_capped(total->count, record->tally.count);
    total->time_ns = add_capped(total->time_ns, record->tally.time_ns);
    total->bytes = add_known(total->bytes, tally_bytes(&record->tally));
    total->folded |= record->aggregate &&
                     sweep->model->operations.items[operation].site.origin == ORIGIN_PROFILE;
}

ALWAYS_INLINE void add_to_cell(struct sweep *sweep, uint32_t operation,
                               const struct call_record *record, int64_t at_ns, int64_t width_ns)
{
    const struct grid *grid = &sweep->model->grid;
    if (at_ns >= sweep->bucket.end_ns && at_ns != NO_TIME) {
        sweep->bucket.start_ns = floor_to(at_ns, grid->granularity_ns, grid->origin_ns);
        sweep->bucket.end_ns = sweep->bucket.start_ns + grid->granularity_ns;
    }
    int64_t start_ns = sweep->bucket.start_ns;
    uint32_t parts = 1;
    if (width_ns > grid->granularity_ns) {
        start_ns = floor_to(at_ns, width_ns, grid->origin_ns);
        parts = (uint32_t)(width_ns / grid->granularity_ns);
    }
    // A profile row is put in the epoch that holds its middle; a stored row knows its own.
    int32_t epoch = record->aggregate && sweep->replay->state->stored
                        ? record->epoch
                        : epoch_at(sweep, at_ns, at_ns + width_ns / 2);

    if (epoch && sweep->replay->targets[operation].has_role)
        add_to_epoch(sweep, operation, epoch, record);
    epoch = sweep->replay->cells_have_epochs ? epoch : 0;

    uint32_t stand_in = sweep->replay->targets[operation].stand_in;
    uint32_t *open = &sweep->replay->targets[stand_in].open_cell;
    struct cell *cell = *open ? &sweep->process->cells.items[*open - 1] : NULL;
    if (!cell || cell->start_ns != start_ns || cell->epoch != epoch || cell->parts != parts) {
        cell = ARRAY_ADD(&sweep->process->cells);
        *cell = (struct cell){stand_in, parts, epoch, parts > 1, start_ns, EMPTY_TALLY};
        *open = (uint32_t)sweep->process->cells.count;
    }
    cell->estimated |= record->estimated;
    tally_add(&cell->tally, &record->tally);
}

static void add_to_totals(struct sweep *sweep, uint32_t operation, struct tally tally,
                          bool aggregate)
{
    tally_add(&sweep->model->operations.items[operation].tally, &tally);
    if (!aggregate || !sweep->replay->state->stored)
        bins_add_tally(&sweep->bins, operation, &tally,
                       sweep->replay->state->query->needs & NEED_LATENCY);
}

static int cell_order(const void *first, const void *second)
{
    const struct cell *a = first, *b = second;
    return COMPARE(a->operation, b->operation) ?: COMPARE(a->start_ns, b->start_ns) ?:
           COMPARE(a->epoch, b->epoch) ?: COMPARE(a->parts, b->parts);
}

void coalesce_cells(struct process *process)
{
    ARRAY_SORT(&process->cells, cell_order);
    size_t kept = 0;
    ARRAY_EACH(cell, &process->cells) {
        struct cell *last = &process->cells.items[kept ? kept - 1 : 0];
        if (kept && cell_order(last, cell) == 0) {
            tally_add(&last->tally, &cell->tally);
            last->estimated |= cell->estimated;
        } else {
            process->cells.items[kept++] = *cell;
        }
    }
    process->cells.count = process->cells.capacity = kept;
    process->cells.items = xrealloc(process->cells.items, kept, sizeof(struct cell));
}

// Replays a task into its process, or into the whole run's coverage.
static void sweep_blocks(struct replay *replay, size_t task)
{
    const struct query *query = replay->state->query;
    struct model *model = replay->state->model;
    struct process *process = task < model->processes.count ? &model->processes.items[task] : NULL;
    SCOPED(free_pointer)
    struct epoch_total *by_class = xcalloc(model->layers.classes.count, sizeof *by_class);
    struct sweep sweep = {replay, model, process, NO_SPAN, .by_class = by_class};
    if (process)
        choose_epochs(&sweep);
    bool totals = process && query_has_window(query);
    bool cells = process && ((query->needs & NEED_TIMELINE) || query->trace_wins);
    SCOPED(free_pointer) struct interval_union *unions = coverage_start(&replay->plan);

    SCOPED(interval_writer_deinit) struct interval_writer intervals = {0};
    if (replay->spread[task])
        interval_writer_init(&intervals, &replay->state->intervals, task);

    struct journal_reader reader;
    journal_reader_init(&reader, &replay->tasks.items[task]);
    for (struct journal_record entry; journal_read(&reader, &entry);) {
        struct call_record record;
        get_call_record(entry.payload, &record);
        const struct share *share = entry.block->journal->owner;
        uint32_t operation = share->operations[record.site];
        if (operation == DROPPED)
            continue;
        int64_t width_ns = 0;
        if (record.aggregate && entry.at_ns != NO_TIME)
            width_ns = model->grid.row_width_ns[model->operations.items[operation].site.origin];
        if (!grid_includes(&model->grid, entry.at_ns, width_ns))
            continue;
        if (totals)
            add_to_totals(&sweep, operation, record.tally, record.aggregate);
        if (cells)
            add_to_cell(&sweep, operation, &record, entry.at_ns, width_ns);
        if (!replay->covering || record.aggregate || entry.at_ns == NO_TIME)
            continue;
        struct span span = {entry.at_ns, entry.at_ns + record.tally.time_ns};
        if (intervals.open)
            interval_write(&intervals, replay->targets[operation].class, span);
        else
            coverage_add(&replay->plan, unions, replay->targets[operation].class, span);
    }
    if (replay->covering && !intervals.open)
        *(process ? &process->coverage : &model->run_coverage) =
            coverage_result(&replay->plan, unions);
    if (process)
        coalesce_cells(process);
    for (size_t class = 0; class < model->layers.classes.count; class ++)
        hand_in_epoch(&sweep, &by_class[class]);

    pthread_mutex_lock(&replay->lock);
    replay->error = error_first(replay->error, journal_reader_finish(&reader));
    ARRAY_EACH(bin, &sweep.bins)
        bins_add(&model->bins, bin);
    pthread_mutex_unlock(&replay->lock);
    map_deinit(&sweep.bins);
}

static void sweep_tasks(void *argument)
{
    struct replay *replay = argument;
    for (size_t taken; (taken = replay->taken++) < replay->tasks.count;)
        sweep_blocks(replay, replay->tasks.count - 1 - taken); // The whole run takes the longest.
}

static bool *find_spread_tasks(struct finishing *state, bool covering)
{
    const struct peers *peers = state->query->peers;
    size_t processes = state->model->processes.count;
    bool *spread = xcalloc(processes + 1, sizeof *spread);
    if (!peers || !covering)
        return spread;
    intervals_init(&state->intervals, state->model, state->query->threads);
    spread[processes] = true;
    ARRAY_EACH(share, &state->shares)
        for (size_t i = 0; i < share->builder->lanes.count; i++)
            if (share->processes[i] != DROPPED)
                spread[share->processes[i]] |=
                    (share->builder->lanes.items[i].reader ?: peers->rank + 1) != peers->rank + 1;
    return spread;
}

static void adopt_stored_coverage(struct finishing *state)
{
    const struct query *query = state->query;
    struct model *model = state->model;
    if (!state->only_stored || state->stored->preset_text != model->layers.preset_text ||
        query_has_window(query) || query->thread || query->keep_ignored) {
        ARRAY_PUSH(&model->cautions,
                   atom_of_string("a stored run keeps busy time and overlap only as it was "
                                  "imported, so they are left out; read the trace to get them"));
        return;
    }
    ARRAY_EACH(row, &state->stored->coverage) {
        struct process *process = model_process(model, row->process.host, row->process.pid);
        int layer = model_layer(model, row->layer);
        bool wanted = row->whole_run ? (query->needs & NEED_RUN_COVERAGE) && !query->process
                                     : process != NULL;
        if (!wanted || layer == NO_LAYER)
            continue;
        struct coverage **coverage = row->whole_run ? &model->run_coverage : &process->coverage;
        if (!*coverage)
            *coverage = xcalloc(model->layers.list.count, sizeof **coverage);
        (*coverage)[layer] = row->coverage;
    }
}

static void replay_deinit(struct replay *replay)
{
    free(replay->targets);
    free(replay->spread);
    coverage_plan_deinit(&replay->plan);
    ARRAY_EACH(blocks, &replay->tasks)
        array_deinit(blocks);
    array_deinit(&replay->tasks);
}

struct error *finish_timeline(struct finishing *state)
{
    const struct query *query = state->query;
    struct model *model = state->model;
    bool layered = (query->needs & NEED_LAYERS) && state->preset;
    SCOPED(replay_deinit)
    struct replay replay = {state, make_targets(state), layered && !state->stored,
                            (query->needs & NEED_EPOCH_TIMELINE) || query->trace_wins,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    coverage_plan_init(&replay.plan, model);
    replay.spread = find_spread_tasks(state, replay.covering);
    bool whole_run = replay.covering && (query->needs & NEED_RUN_COVERAGE);
    for (size_t i = 0; i < model->processes.count + whole_run; i++)
        ARRAY_PUSH(&replay.tasks, (block_list){0});
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(block, &share->builder->journal.blocks) {
            uint32_t process = share->processes[block->lane];
            if (process >= replay.tasks.count)
                continue; // DROPPED.
            ARRAY_PUSH(&replay.tasks.items[process], *block);
            if (whole_run)
                ARRAY_PUSH(ARRAY_LAST(&replay.tasks), *block);
        }
    }
    int threads = (int)min_size((size_t)query->threads, replay.tasks.count);
    workers_run(threads ?: 1, sweep_tasks, &replay);

    if (layered && state->stored)
        adopt_stored_coverage(state);
    if (state->stored && query_has_window(query) && model->operations.count)
        ARRAY_PUSH(&model->cautions,
                   atom_of_string("a stored run has histograms only for its whole length, so sizes "
                                  "and percentiles are left out"));
    return error_take(&replay.error);
}
