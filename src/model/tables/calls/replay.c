// Replays the journals, one process at a time and in order of start, into cells and coverage.
#include "base/system/workers.h"
#include "base/text/number.h"
#include "model/io/accesses.h"
#include "model/io/coverage.h"
#include "model/io/epochs.h"
#include "model/io/layers.h"
#include "model/tables/calls/call_records.h"
#include "model/tables/calls/timeline.h"
#include "model/tables/grid.h"
#include "model/tables/runs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    EPOCH_BATCH = 1024, // Totals for each turn at the lock, at which many threads would else queue.
};

// What the replay needs of the operations whose cells are filed together.
struct target {
    uint32_t class;
    uint32_t stand_in;  // The operation that the cells are filed under.
    uint32_t open_cell; // Index + 1 of its latest cell.
    bool has_role;
    uint8_t origin; // enum origin
};

struct replay {
    struct model *model;
    ARRAY(struct target) targets;
    uint32_t *followed; // For each operation, for `follow_access`.
    bool stored, covering, cells_have_epochs;
    struct coverage_plan plan;

    ARRAY(block_list)
    tasks; // By lane of the timeline. The whole run's is there only if it is wanted.
    atomic_bool has_untimed_calls; // They are in no window.
    pthread_mutex_t lock;          // For the model's bins, epoch totals and accesses, and `error`.
    struct error *error;
};

// One process's pass.
struct sweep {
    struct replay *replay;
    struct model *model;
    const struct grid *grid;
    struct timeline_lane *lane;
    struct span bucket;
    const struct span *epochs;
    size_t epoch_count, epoch;
    bin_map bins;
    struct access_follower accesses;
    struct epoch_total *by_class;       // Of the epoch in each one's key, until another is met.
    ARRAY(struct epoch_total) finished; // Not yet in the model.
};

static void make_targets(struct replay *replay)
{
    const struct model *model = replay->model;
    const struct grid *grid = model_grid(model);
    const operation_list *operations = model_operations(model);
    bool by_file = (model->query->needs & NEED_FILE_TIMELINE) || model->query->trace_wins;
    SCOPED(free_pointer) uint32_t *targets = xcalloc(operations->count, sizeof *targets);
    size_t first_of_site = 0;
    for (uint32_t i = 0; i < operations->count; i++) {
        const struct operation *operation = &operations->items[i];
        // Rows that will be split must stay apart: the remainders depend on each one's count.
        if (by_file || !i || operation->site != operation[-1].site ||
            grid->row_width_ns[operation->site->origin] > grid->granularity_ns)
            first_of_site = replay->targets.count;
        size_t index = first_of_site;
        while (index < replay->targets.count &&
               replay->targets.items[index].class != operation->class)
            index++;
        if (index == replay->targets.count)
            ARRAY_PUSH(&replay->targets, (struct target){
                                             .class = operation->class,
                                             .stand_in = i,
                                             .has_role = class_has_role(model, operation->class),
                                             .origin = operation->site->origin,
                                         });
        targets[i] = (uint32_t)index;
    }
    // Calls come in about the order of their rows, and in no order of their operations.
    ARRAY_EACH(each, operations_parts(model)) {
        struct call_part *part = *each;
        part->targets = xcalloc(part->settled_rows, sizeof *part->targets);
        for (size_t row = 0; row < part->settled_rows; row++) {
            uint32_t operation = part->operations[row];
            part->targets[row] = operation == DROPPED ? DROPPED : targets[operation];
        }
    }
}

// A worker that has no epochs of its own is in those of its parent.
static void choose_epochs(struct sweep *sweep, const struct process *process)
{
    const epoch_spans *epochs = model_epochs(sweep->model, process);
    const struct process *parent = model_parent(sweep->model, process);
    if (!epochs->count && parent)
        epochs = model_epochs(sweep->model, parent);
    sweep->epochs = epochs->items;
    sweep->epoch_count = epochs->count;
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

static void flush_epochs(struct sweep *sweep)
{
    pthread_mutex_lock(&sweep->replay->lock);
    ARRAY_EACH(total, &sweep->finished)
        epoch_totals_add(model_epoch_totals(sweep->model), total);
    pthread_mutex_unlock(&sweep->replay->lock);
    sweep->finished.count = 0;
}

static void finish_epoch(struct sweep *sweep, const struct epoch_total *total)
{
    if (total->key.epoch)
        ARRAY_PUSH(&sweep->finished, *total);
    if (sweep->finished.count == EPOCH_BATCH)
        flush_epochs(sweep);
}

ALWAYS_INLINE void add_to_epoch(struct sweep *sweep, const struct target *target, int32_t epoch,
                                const struct call_record *record)
{
    uint32_t class = target->class;
    struct epoch_total *total = &sweep->by_class[class];
    if (total->key.epoch != epoch) {
        finish_epoch(sweep, total);
        *total = (struct epoch_total){.key = {.epoch = epoch, .class = class}, .bytes = UNKNOWN};
    }
    total->count = add_capped(total->count, record->tally.count);
    total->time_ns = add_capped(total->time_ns, record->tally.time_ns);
    total->bytes = add_known(total->bytes, tally_bytes(&record->tally));
    total->folded |= record->aggregate && target->origin == ORIGIN_PROFILE;
}

ALWAYS_INLINE void add_to_cell(struct sweep *sweep, struct target *target,
                               const struct call_record *record, int64_t at_ns, int64_t width_ns)
{
    const struct grid *grid = sweep->grid;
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
    int32_t epoch = record->aggregate && sweep->replay->stored
                        ? record->epoch
                        : epoch_at(sweep, at_ns, at_ns + width_ns / 2);

    if (epoch && target->has_role)
        add_to_epoch(sweep, target, epoch, record);
    epoch = sweep->replay->cells_have_epochs ? epoch : 0;

    uint32_t *open = &target->open_cell;
    struct cell *cell = *open ? &sweep->lane->cells.items[*open - 1] : NULL;
    if (!cell || cell->start_ns != start_ns || cell->epoch != epoch || cell->parts != parts) {
        cell = ARRAY_ADD(&sweep->lane->cells);
        *cell = (struct cell){
            .operation = target->stand_in,
            .parts = parts,
            .epoch = epoch,
            .estimated = parts > 1,
            .start_ns = start_ns,
            .tally = EMPTY_TALLY,
        };
        *open = (uint32_t)sweep->lane->cells.count;
    }
    cell->estimated |= record->estimated;
    tally_add(&cell->tally, &record->tally);
}

static void add_to_totals(struct sweep *sweep, uint32_t operation, struct tally tally,
                          bool aggregate)
{
    operations_add_tally(sweep->model, operation, &tally);
    if (!aggregate || !sweep->replay->stored)
        bins_add_tally(&sweep->bins, operation, &tally, sweep->model->query->needs);
}

static void follow_transfer(struct sweep *sweep, uint32_t index, struct tally tally)
{
    const struct operation *operation = &model_operations(sweep->model)->items[index];
    if ((sweep->model->query->needs & NEED_LAYERS) && operation->file &&
        (operation->site->kind == KIND_READ || operation->site->kind == KIND_WRITE))
        follow_access(&sweep->accesses, operation, &sweep->replay->followed[index], &tally);
}

// Replays a task into its process, or into the whole run's coverage.
static void sweep_blocks(struct replay *replay, size_t task)
{
    struct model *model = replay->model;
    const struct query *query = model->query;
    size_t classes = model_layers(model)->classes.count;
    bool of_process = task < model_processes(model)->count;
    SCOPED(free_pointer) struct epoch_total *by_class = xcalloc(classes, sizeof *by_class);
    struct sweep sweep = {
        .replay = replay,
        .model = model,
        .grid = model_grid(model),
        .lane = &timeline_of(model)->lanes.items[task],
        .bucket = NO_SPAN,
        .by_class = by_class,
    };
    if (of_process)
        choose_epochs(&sweep, &model_processes(model)->items[task]);
    bool totals = of_process && query_has_window(query);
    bool cells = of_process && ((query->needs & NEED_TIMELINE) || query->trace_wins);
    SCOPED(free_pointer) struct interval_union *unions = coverage_start(&replay->plan);
    struct interval_writer *intervals = NULL;
    if (replay->covering && query->intervals)
        intervals = query->intervals->open(query->intervals, model, task);

    struct journal_reader reader;
    journal_reader_init(&reader, &replay->tasks.items[task]);
    for (struct journal_record entry; journal_read(&reader, &entry);) {
        struct call_record record;
        get_call_record(entry.payload, &record);
        const struct call_part *part = entry.block->journal->owner;
        if (part->targets[record.site] == DROPPED)
            continue;
        struct target *target = &replay->targets.items[part->targets[record.site]];
        int64_t width_ns = 0;
        if (record.aggregate && entry.at_ns != NO_TIME)
            width_ns = sweep.grid->row_width_ns[target->origin];
        if (entry.at_ns == NO_TIME && query_has_window(query)) {
            replay->has_untimed_calls = true;
            continue;
        }
        if (!grid_includes(sweep.grid, entry.at_ns, width_ns))
            continue;
        if (of_process && record.tally.offset.min != UNKNOWN && record.tally.bytes &&
            !record.aggregate)
            follow_transfer(&sweep, part->operations[record.site], record.tally);
        if (totals)
            add_to_totals(&sweep, part->operations[record.site], record.tally, record.aggregate);
        if (cells)
            add_to_cell(&sweep, target, &record, entry.at_ns, width_ns);
        if (!replay->covering || record.aggregate || entry.at_ns == NO_TIME)
            continue;
        struct span span = {entry.at_ns, entry.at_ns + record.tally.time_ns};
        if (intervals)
            query->intervals->write(intervals, target->class, span);
        else
            coverage_add(&replay->plan, unions, target->class, span);
    }

    if (intervals)
        query->intervals->close(intervals);
    else if (replay->covering)
        sweep.lane->coverage = coverage_result(&replay->plan, unions);
    coalesce_cells(sweep.lane);
    for (size_t i = 0; i < classes; i++)
        finish_epoch(&sweep, &by_class[i]);
    flush_epochs(&sweep);
    array_deinit(&sweep.finished);
    pthread_mutex_lock(&replay->lock);
    replay->error = error_first(replay->error, journal_reader_finish(&reader));
    ARRAY_EACH(bin, &sweep.bins)
        ARRAY_PUSH(model_bins(model), *bin);
    access_follower_finish(&sweep.accesses, model);
    pthread_mutex_unlock(&replay->lock);
    map_deinit(&sweep.bins);
}

static void sweep_task(void *argument, size_t index)
{
    struct replay *replay = argument;
    sweep_blocks(replay, replay->tasks.count - 1 - index); // The whole run takes the longest.
}

static void replay_deinit(struct replay *replay)
{
    array_deinit(&replay->targets);
    free(replay->followed);
    coverage_plan_deinit(&replay->plan);
    ARRAY_EACH(blocks, &replay->tasks)
        array_deinit(blocks);
    array_deinit(&replay->tasks);
}

struct error *replay_calls(struct model *model)
{
    const struct query *query = model->query;
    SCOPED(replay_deinit)
    struct replay replay = {
        .model = model,
        .stored = model_stored(model),
        .covering =
            (query->needs & NEED_LAYERS) && model_layers(model)->preset && !model_stored(model),
        .cells_have_epochs = (query->needs & NEED_EPOCH_TIMELINE) || query->trace_wins,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    make_targets(&replay);
    replay.followed = xcalloc(model_operations(model)->count, sizeof *replay.followed);
    coverage_plan_init(&replay.plan, model);
    bool whole_run = replay.covering && (query->needs & NEED_RUN_COVERAGE);
    for (size_t i = 0; i < model_processes(model)->count + whole_run; i++)
        ARRAY_PUSH(&replay.tasks, (block_list){0});
    ARRAY_EACH(part, operations_parts(model)) {
        ARRAY_EACH(block, &(*part)->journal.blocks) {
            const struct process *process = model_process(model, block->lane);
            if (!process || !replay.tasks.count)
                continue;
            ARRAY_PUSH(&replay.tasks.items[model_process_index(model, process)], *block);
            if (whole_run)
                ARRAY_PUSH(ARRAY_LAST(&replay.tasks), *block);
        }
    }
    workers_each(query->threads, replay.tasks.count, sweep_task, &replay);
    if (replay.has_untimed_calls)
        model_caution(
            model,
            "calls that were only counted have no times, so --since and --until leave them out");
    return error_take(&replay.error);
}
