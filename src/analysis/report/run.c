#include "analysis/report/run.h"

#include "analysis/report/profile.h"
#include "analysis/stacks/top.h"

enum {
    MOST_ROWS = 250,
    MOST_HEAP_ROWS = 50,
    MOST_METRICS = 16,
    // For all of a run's metrics together.
    MOST_FUNCTIONS = 3000,
    MOST_NODES = 30000,
    MOST_CELLS = 120000,
};

void report_facts(const struct model *model, struct results *results)
{
    const struct run *run = &model->run;
    atom command = run->command, host = run->host;
    bool one_host = true;
    ARRAY_EACH(process, &model->processes) {
        command = command ?: process->facts.command;
        one_host &= process->facts.key.host == model->processes.items[0].facts.key.host;
    }
    if (!host && one_host && model->processes.count)
        host = model->processes.items[0].facts.key.host;
    // Many tracers count from boot, which is no date.
    const int64_t year_2001_ns = INT64_C(1000000000000000000), start_ns = model->extent.start_ns;
    struct table *table = results_add(results, "run", "Run");
    table_put(table, "source", "Input", atom_value(run->source));
    table_put(table, "label", "Label", atom_value(run->label));
    table_put(table, "command", "Command", atom_value(command));
    table_put(table, "commit", "Commit", atom_value(run->commit));
    table_put(table, "dirty", NULL, run->dirty == UNKNOWN ? NO_VALUE : boolean_value(run->dirty));
    table_put(table, "branch", "Branch", atom_value(run->branch));
    table_put(table, "host", "Host", atom_value(host));
    table_put(table, "started", "Started",
              start_ns < year_2001_ns ? NO_VALUE : signed_value(UNIT_INSTANT, start_ns));
    table_end_row(table);
}

static void add_overview(struct page *page, const struct model *model, const struct steps *steps)
{
    struct results *results = page_add(page, "overview");
    report_facts(model, results);
    struct census census = take_census(model);
    table_end_row(begin_summary(model, &census, results));
    analyse_losses(model, results);
    warn_of_losses(model, NULL, results);
    page_shorten(page, results, MOST_ROWS);

    struct table *table = results_add(results, "steps", "Steps");
    table_put(table, "count", NULL, count_value(steps->count));
    table_put(table, "start_ns", NULL,
              duration_value(steps->first_bucket * model->grid.granularity_ns));
    table_put(table, "width_ns", NULL, duration_value(steps->width_ns));
    table_end_row(table);
}

static void add_io(struct page *page, const struct model *model, const struct steps *steps)
{
    struct results *results = page_add(page, "io");
    analyse_io_totals(model, results);
    analyse_layers(model, results);
    analyse_epochs(model, results);
    analyse_system(model, results);
    analyse_view(model, DIM_FILE, BIT(model->layers.io), results);
    analyse_view(model, DIM_PATTERN, BIT(model->layers.io), results);
    analyse_view(model, DIM_PROCESS, BIT(model->layers.io), results);
    analyse_findings(model, results);
    table_clear(table_named(results, "bucket_overlap"));
    page_shorten(page, results, MOST_ROWS);
    split_by_step(model, steps, "layers", SPLIT_LAYER, results);
    split_by_step(model, steps, "kinds", SPLIT_KIND, results);
    split_by_step(model, steps, "by_file", SPLIT_FILE, results);
    split_by_step(model, steps, "by_pattern", SPLIT_PATTERN, results);
    split_by_step(model, steps, "by_process", SPLIT_PROCESS, results);
    report_heat_map(page, model, steps, results);
}

static void add_calls(struct page *page, const struct model *model, const struct steps *steps)
{
    struct results *results = page_add(page, "calls");
    analyse_calls_view(model, &(struct calls_view){0}, results);
    page_shorten(page, results, MOST_ROWS);
    split_by_step(model, steps, "calls", SPLIT_CALL, results);
}

static void add_heap(struct page *page, const struct model *model)
{
    static const struct {
        const char *metric, *title;
        enum heap_detail least;
    } stacks[] = {
        {"peak", "Live at the peak", HEAP_SURVIVORS},
        {"leaked", "Never freed", HEAP_SURVIVORS},
        {"temporary", "Temporary", HEAP_TOTALS},
        {"allocated", "Allocated", HEAP_TOTALS},
    };
    struct results *results = page_add(page, "heap");
    enum heap_detail detail = heap_least_detail(model);
    size_t rows = page_limit(page, MOST_HEAP_ROWS);
    summarise_heap(model, results);
    analyse_heap_levels(model, results);
    table_clear(table_named(results, "heap_timeline")); // The timeline has it.
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        if (detail <= stacks[i].least)
            analyse_heap_stacks(model, stacks[i].metric, stacks[i].title, rows, results);
    if (detail == HEAP_TIMESTAMPS)
        analyse_lifetimes(model, rows, results);
    analyse_heap_bins(model, results);
    page_shorten(page, results, MOST_HEAP_ROWS);
}

static bool has_lines(const struct metric *metric)
{
    for (const struct sample_row *row = metric->rows; row < metric->end; row++)
        if (row->key.sample.stack && frame_get(stack_leaf(row->key.sample.stack))->line)
            return true;
    return false;
}

// `sonde top`, by function and by line. Unlike the flame graph they are exact for thin calls too.
static void add_functions(struct page *page, const struct metric *metric, size_t most,
                          struct results *results)
{
    // Only a function that is asked for can fail to be found.
    error_destroy(analyse_top(metric, &(struct top_options){BY_FUNCTION, true}, results));
    if (has_lines(metric)) {
        error_destroy(analyse_top(metric, &(struct top_options){BY_LINE}, results));
        results->main->name = "lines";
    }
    page_shorten(page, results, most);
}

static const struct metric *find_base(const metric_list *metrics, const metric_list *bases,
                                      const struct metric *metric)
{
    // A folded file with two columns is a comparison in itself.
    if (!bases->count && slice_is(atom_slice(metric->name), "after"))
        return find_metric(metrics, "before");
    return metric_like(bases, metric);
}

static void add_profiles(struct page *page, const struct model *model, const struct model *base,
                         const struct steps *steps)
{
    SCOPED(array_deinit) metric_list metrics = list_metrics(model);
    SCOPED(array_deinit) metric_list bases = base ? list_metrics(base) : (metric_list){0};
    size_t shown = min_size(metrics.count, MOST_METRICS);
    if (shown < metrics.count)
        page_note_folded(page, "Metrics: the page holds %zu of %zu.", shown, metrics.count);
    for (const struct metric *metric = metrics.items; metric < metrics.items + shown; metric++) {
        if (!metric->total)
            continue;
        // Small metrics leave their room unused, so each may take more than its even share.
        size_t shares = (shown + 1) / 2;
        struct results *results = page_add(page, "profile");
        add_functions(page, metric, MOST_FUNCTIONS / shares, results);
        struct profile_source source = {model, steps, metric, find_base(&metrics, &bases, metric)};
        const char *folded = report_profile(&source, page_limit(page, MOST_NODES / shares),
                                            page_limit(page, MOST_CELLS / shares), results);
        if (folded)
            page_note_folded(page, "Flame graph of %s: %s", atom_slice(metric->name).data, folded);
    }
}

void report_run(struct page *page, const struct model *model, const struct model *base,
                const struct asm_options *code)
{
    struct steps steps = lay_steps(model);
    page->title = atom_text(model->run.label ?: model->run.command ?: model->run.source);
    page->commit = model->run.commit;
    add_overview(page, model, &steps);
    if (steps.count)
        report_tracks(page, model, &steps);
    add_profiles(page, model, base, &steps);
    if (model->heap.processes.count)
        add_heap(page, model);
    if (io_total(model).count)
        add_io(page, model, &steps);
    if (model->operations.count)
        add_calls(page, model, &steps);
    if (model->hits.count)
        report_code(page, model, code);
}
