#include "analysis/summary.h"

#include "analysis/bench/outcome.h"

#include "analysis/heap/heap.h"

struct seen_name {
    atom key;
};

struct seen_thread {
    struct thread_key {
        int64_t host, pid, tid;
    } key;
};

struct census take_census(const struct model *model)
{
    struct census census = {.processes = (int64_t)model->processes.count};
    SCOPED(map_deinit) MAP(struct seen_name) hosts = {0}, files = {0};
    SCOPED(map_deinit) MAP(struct seen_thread) threads = {0};
    ARRAY_EACH(process, &model->processes) {
        (void)MAP_GET(&hosts, &process->facts.key.host);
        census.process_time_ns =
            add_capped(census.process_time_ns, max_i64(process_duration(process), 0));
    }
    ARRAY_EACH(counter, &model->counters)
        (void)MAP_GET(&hosts, &counter->source.host);
    ARRAY_EACH(operation, &model->operations) {
        const struct site *site = &operation->site;
        if (!operation->tally.count)
            continue;
        census.events = add_capped(census.events, operation->tally.count);
        if (site->origin == ORIGIN_PROFILE)
            census.folded = add_capped(census.folded, operation->tally.count);
        if (site->file)
            (void)MAP_GET(&files, &site->file);
        struct thread_key thread = {site->host, site->pid, site->tid};
        (void)MAP_GET(&threads, &thread);
    }
    ARRAY_EACH(row, &model->samples) {
        const struct sample_key *key = &row->key.sample;
        struct thread_key thread = {key->host, key->pid, key->tid};
        (void)MAP_GET(&threads, &thread);
    }
    census.hosts = (int64_t)hosts.count;
    census.threads = (int64_t)threads.count;
    census.files = (int64_t)files.count;
    return census;
}

static struct value instant_value(int64_t at_ns)
{
    return at_ns == NO_TIME ? NO_VALUE : signed_value(UNIT_INSTANT, at_ns);
}

struct table *begin_summary(const struct model *model, const struct census *census,
                            struct results *results)
{
    static const char *const width_sources[] = {
        [WIDTH_OPTION] = "option",
        [WIDTH_TRACE] = "trace",
        [WIDTH_BUCKET_TIMES] = "bucket times",
        [WIDTH_DEFAULT] = "tracer's default",
    };
    const struct grid *grid = &model->grid;
    struct table *table = results_add(results, "summary", atom_text(model->run.source));
    table->layout = LAYOUT_RECORD;
    table_put(table, "source", NULL, atom_value(model->run.source));
    table_put(table, "label", "Label", atom_value(model->run.label));
    table_put(table, "command", NULL, atom_value(model->run.command));
    table_put(table, "job_time_ns", "Job time", duration_value(span_duration(model->extent)));
    table_put(table, "events", "Events", census->events ? count_value(census->events) : NO_VALUE);
    table_put(table, "files", "Files", census->events ? count_value(census->files) : NO_VALUE);
    table_put(table, "hosts", "Hosts", count_value(census->hosts));
    table_put(table, "processes", "Processes", count_value(census->processes));
    table_put(table, "threads", "Threads", count_value(census->threads));
    table_put(table, "started_ns", NULL, instant_value(grid->origin_ns));
    table_put(table, "first_event_ns", NULL, instant_value(model->extent.start_ns));
    table_put(table, "granularity_ns", NULL, duration_value(grid->granularity_ns));
    table_put(table, "folded_calls", "Folded calls",
              census->folded ? count_value(census->folded) : NO_VALUE);
    table_put(table, "profile_width_ns", "Profile width",
              amount_value(UNIT_OFFSET, grid->profile_width_ns ?: UNKNOWN));
    table_put(table, "profile_width_from", "Width from",
              text_value(width_sources[grid->profile_width_source]));
    table_put(
        table, "has_allocation_timestamps", NULL,
        boolean_value(model->heap.processes.count && heap_least_detail(model) == HEAP_TIMESTAMPS));
    return table;
}

static void put_loss(struct table *table, const struct loss_total *loss)
{
    static const char *const severities[] = {"repaired", "warning", "damage"};
    table_put(table, "reason", "Reason", atom_value(loss->key));
    table_put(table, "severity", "Severity", text_value(severities[loss->severity]));
    table_put(table, "count", "Count", count_value(loss->count));
    table_put(table, "place", "First at", path_value(loss->place));
    table_end_row(table);
}

void analyse_losses(const struct model *model, struct results *results)
{
    struct table *table = results_add(results, "losses", "Skipped or repaired");
    table->on_request = true;
    put_loss(table, &(struct loss_total){0});
    table_clear(table);
    ARRAY_EACH(loss, &model->losses)
        put_loss(table, loss);
}

void warn_of_losses(const struct model *model, const char *side, struct results *results)
{
    const char *prefix = side ? atom_text(atom_printf("%s: ", side)) : "";
    ARRAY_EACH(loss, &model->losses)
        if (loss->severity != LOSS_REPAIRED)
            results_warn(results, "%s%s", prefix, loss_describe(loss));
    ARRAY_EACH(caution, &model->cautions)
        results_warn(results, "%s%s", prefix, atom_text(*caution));
}

void summarise_measurements(const struct model *model, struct results *results)
{
    SCOPED(bench_outcome_deinit) struct bench_outcome outcome = {0};
    trials_add(&outcome.trials, SIDE_NEW, &model->measurements, DEFAULT_THRESHOLD_PCT);
    judge(&outcome.trials);
    analyse_trials(&outcome, true, results);
}
