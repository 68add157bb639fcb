#include "model/finishing.h"

static void finishing_deinit(struct finishing *state)
{
    ARRAY_EACH(share, &state->shares) {
        free(share->operations);
        free(share->processes);
    }
    array_deinit(&state->shares);
    map_deinit(&state->aliases);
    intervals_deinit(&state->intervals);
    array_deinit(&state->singles);
}

static int counter_order(const void *first, const void *second)
{
    const struct counter *a = first, *b = second;
    return atom_compare(a->source.host, b->source.host) ?: atom_compare(a->name, b->name) ?:
           COMPARE(a->at_ns, b->at_ns) ?: COMPARE(a->value, b->value);
}

static void finish_counters(struct finishing *state)
{
    struct model *model = state->model;
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(counter, &share->builder->counters) {
            counter->source = resolve_process(state, counter->source);
            if (grid_includes(&model->grid, counter->at_ns, 0))
                ARRAY_PUSH(&model->counters, *counter);
        }
        array_deinit(&share->builder->counters);
    }
    ARRAY_SORT(&model->counters, counter_order);
}

static struct error *gather_shares(struct finishing *state, struct builder *builders, size_t count)
{
    bool read_events = false;
    for (struct builder *builder = builders; builder < builders + count; builder++) {
        TRY(journal_close(&builder->journal));
        ARRAY_PUSH(&state->shares, (struct share){.builder = builder});
        ARRAY_EACH(loss, &builder->losses)
            losses_merge(&state->model->losses, loss);
        if (builder->stored.runs)
            state->stored = &builder->stored;
        else
            read_events |= builder->sites.count || builder->samples.count ||
                           builder->measurements.count || builder->heaps.waiting.count;
    }
    ARRAY_EACH(share, &state->shares)
        share->builder->journal.owner = share;
    state->only_stored = state->stored && state->stored->runs == 1 && !read_events;
    state->model->run = state->only_stored ? state->stored->run : UNKNOWN_RUN;
    return NULL;
}

// Several inputs, such as the captures of one job's ranks, give the run the facts that they agree
// on.
static void adopt_facts(struct finishing *state)
{
    const struct run *first = NULL;
    bool one_commit = true, one_branch = true, one_label = true, one_host = true;
    struct run *into = &state->model->run;
    int64_t dirty = UNKNOWN;
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(run, &share->builder->runs) {
            first = first ?: run;
            one_commit &= run->commit == first->commit;
            one_branch &= run->branch == first->branch;
            one_label &= run->label == first->label;
            one_host &= run->host == first->host;
            dirty = max_i64(dirty, run->dirty);
            into->measured_ns = max_i64(into->measured_ns, run->measured_ns);
        }
    }
    if (!first)
        return;
    into->label = one_label ? first->label : 0;
    into->host = one_host ? first->host : 0;
    if (!one_commit && state->model->measurements.count)
        ARRAY_PUSH(&state->model->cautions,
                   atom_of_string("results of several commits were joined into one run; "
                                  "`sonde import --each` stores them apart"));
    if (!one_commit)
        return;
    into->commit = first->commit;
    into->commit_time_ns = first->commit_time_ns;
    into->branch = one_branch ? first->branch : 0;
    into->dirty = dirty;
}

// The run's host and command are those that all its processes share.
static void describe_run(struct model *model)
{
    const struct process_facts *first = NULL;
    bool one_host = true, one_command = true;
    atom command = 0;
    ARRAY_EACH(process, &model->processes) {
        first = first ?: &process->facts;
        command = command ?: process->facts.command;
        one_host &= process->facts.key.host == first->key.host;
        one_command &= !process->facts.command || process->facts.command == command;
    }
    if (first && one_host && !model->run.host)
        model->run.host = first->key.host;
    if (one_command && !model->run.command)
        model->run.command = command;
}

// Every rank takes these steps, and comes to the same processes, grid and operations.
static struct error *replay_own_share(struct finishing *state, struct builder *builders,
                                      size_t count)
{
    const struct query *query = state->query;
    TRY(gather_shares(state, builders, count));
    finish_aliases(state);
    TRY(finish_profile_width(state));
    TRY(finish_grid(state));
    if (!query->peers || !query->peers->rank)
        TRY(replay_heaps(state));
    TRY(finish_processes(state));
    finish_heaps(state);
    finish_operations(state);
    if (query->presets.count) {
        finish_layers(state);
        finish_epochs(state);
    }
    if (query_replays_calls(query))
        TRY(finish_timeline(state));
    return gather_samples(state);
}

struct error *model_finish(struct builder *builders, size_t count, const struct query *query,
                           struct model *model_out)
{
    *model_out = (struct model){.extent = NO_SPAN, .layers = {.io = NO_LAYER, .compute = NO_LAYER}};
    SCOPED(finishing_deinit) struct finishing state = {.query = query, .model = model_out};
    struct error *error = replay_own_share(&state, builders, count);
    TRY(query->peers ? peers_agree(query->peers, error, 0) ?: gather_results(&state) : error);
    if (query->peers && query->peers->rank)
        return NULL;
    if (query->trace_wins)
        let_traces_win(&state);
    compact_operations(model_out);
    sort_samples(&state);
    TRY(finish_code(&state));
    finish_counters(&state);
    finish_measurements(&state);
    adopt_facts(&state);
    describe_run(model_out);
    losses_sort(&model_out->losses);
    return NULL;
}
