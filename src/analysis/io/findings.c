#include "analysis/io/findings.h"

#include "analysis/io/overlap.h"

#include <inttypes.h>

enum {
    NEGLIGIBLE_PCT = 5, // Of the job's time.
    MINOR_IO_PCT = 10,  // Of the processes' time.
};

// In this order, because a later rule keeps quiet about what an earlier one explains.
static void (*const rules[])(struct review *) = {
    find_small_transfers, find_repeated_opens,  find_metadata,    find_syncs,
    find_ignored_io,      find_imbalance,       find_unhidden_io, find_cold_epoch,
    find_slow_range,      find_system_pressure,
};

bool report(struct review *review, struct finding finding)
{
    finding.stake_ns = min_i64(finding.stake_ns, review->job_ns);
    if (finding.stake_ns < max_i64(review->job_ns / 100 * NEGLIGIBLE_PCT, MILLISECOND))
        return false;
    ARRAY_PUSH(&review->findings, finding);
    return true;
}

const struct finding *reported(const struct review *review, const char *rule)
{
    ARRAY_EACH(finding, &review->findings)
        if (strcmp(finding->rule, rule) == 0)
            return finding;
    return NULL;
}

void suspects_add(struct suspects *suspects, const struct review *review,
                  const struct operation *operation, int64_t count, int64_t time_ns, int64_t bytes)
{
    if (!suspects->process_ns)
        suspects->process_ns = xcalloc(review->model->processes.count, sizeof(int64_t));
    int64_t *sums[] = {&suspects->time_ns, &suspects->process_ns[operation->process],
                       &MAP_GET(&suspects->files, &operation->site.file)->time_ns};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        *sums[i] = add_capped(*sums[i], time_ns);
    suspects->count = add_capped(suspects->count, count);
    suspects->bytes = add_capped(suspects->bytes, bytes);
}

void suspects_deinit(struct suspects *suspects)
{
    free(suspects->process_ns);
    map_deinit(&suspects->files);
}

static bool costs_more(const struct suspect_file *file, const struct suspect_file *than)
{
    return (COMPARE(file->time_ns, than->time_ns) ?: atom_compare(than->key, file->key)) > 0;
}

// The one file with most of the time, or else the pattern of files with the most.
static atom costliest_files(const struct suspects *suspects)
{
    SCOPED(map_deinit) MAP(struct suspect_file) patterns = {0};
    struct suspect_file worst = {0}, worst_pattern = {0};
    ARRAY_EACH(file, &suspects->files) {
        if (!file->key)
            continue;
        struct suspect_file *pattern = MAP_GET(&patterns, &(atom){file_pattern(file->key)});
        pattern->time_ns = add_capped(pattern->time_ns, file->time_ns);
        worst = costs_more(file, &worst) ? *file : worst;
        worst_pattern = costs_more(pattern, &worst_pattern) ? *pattern : worst_pattern;
    }
    return worst.time_ns > worst_pattern.time_ns / 2 ? worst.key : worst_pattern.key;
}

struct finding suspects_finding(const struct suspects *suspects, const struct review *review)
{
    struct finding finding = {.file = costliest_files(suspects)};
    for (size_t i = 0; suspects->process_ns && i < review->model->processes.count; i++) {
        int64_t wall_ns =
            whole_ns((double)suspects->process_ns[i] * review->processes[i].wall_per_time);
        if (wall_ns > finding.stake_ns) {
            finding.stake_ns = wall_ns;
            finding.process = &review->model->processes.items[i];
        }
    }
    return finding;
}

// How long the computing processes wait for their input, or UNKNOWN.
static int64_t longest_input_wait(const struct review *review)
{
    const struct model *model = review->model;
    int64_t longest = UNKNOWN;
    for (size_t i = 0; i < model->processes.count; i++) {
        for (int layer = 0; review->processes[i].computes && layer < MAX_LAYERS; layer++) {
            if (!(model->layers.loading & BIT(layer)))
                continue;
            struct coverage coverage = exact_coverage(model, &model->processes.items[i], layer);
            if (coverage.busy_ns > 0)
                longest = max_i64(longest, coverage.exposed_ns);
        }
    }
    return longest;
}

static void weigh_processes(struct review *review)
{
    const struct model *model = review->model;
    review->processes = xcalloc(model->processes.count, sizeof *review->processes);
    SCOPED(map_deinit) group_map compute = group_compute(model, DIM_PROCESS);
    SCOPED(map_deinit) group_map io = group_calls(model, DIM_PROCESS, BIT(model->layers.io));
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process_key *process = &model->processes.items[i].facts.key;
        review->processes[i].computes =
            MAP_FIND(&compute, (&(struct group_key){.host = process->host, .pid = process->pid}));
        review->processes[i].wall_per_time = 1;
    }
    int64_t input_wait_ns = longest_input_wait(review);
    ARRAY_EACH(group, &io) {
        const struct process *process = model_process(model, group->key.host, group->key.pid);
        struct process_io *weights = &review->processes[process - model->processes.items];
        int64_t wall_ns = exact_coverage(model, process, model->layers.io).exposed_ns;
        wall_ns = wall_ns == UNKNOWN ? group->busiest_ns : wall_ns;
        // A loader's I/O delays the job only while somebody waits for it.
        if (!weights->computes && input_wait_ns != UNKNOWN)
            wall_ns = min_i64(wall_ns, input_wait_ns);
        *weights = (struct process_io){
            group_time(group), max_i64(group->bytes, 0), group->count,
            group->time_ns > 0 ? (double)wall_ns / (double)group->time_ns : 1, weights->computes};
    }
}

// With nothing to fix, say what share I/O has. That counts the calls on ignored paths too.
static struct finding all_clear(const struct review *review)
{
    const struct model *model = review->model;
    int64_t io_ns = exact_coverage(model, NULL, model->layers.io).busy_ns,
            count = review->total.count;
    io_ns = io_ns == UNKNOWN ? review->total.time_ns : io_ns;
    ARRAY_EACH(operation, &model->operations) {
        if (model_class(model, operation)->ignored_by && operation->site.file) {
            io_ns = add_capped(io_ns, operation->tally.time_ns);
            count = add_capped(count, operation->tally.count);
        }
    }
    int64_t all_ns = take_census(model).process_time_ns;
    bool minor = io_ns < all_ns / 100 * MINOR_IO_PCT;
    return (struct finding){
        minor ? "not_io_bound" : "no_waste_found",
        atom_printf(minor ? "I/O is not the bottleneck: it takes %s of process time"
                          : "I/O takes %s of process time, but no rule finds time to win back",
                    format_share(min_i64(io_ns, all_ns), all_ns).text),
        atom_printf("%s calls%s take %s, of the %s that the processes ran in all",
                    format_count(count).text,
                    count > review->total.count ? ", those on ignored paths included," : "",
                    format_duration(io_ns).text, format_duration(all_ns).text),
        UNKNOWN,
    };
}

static atom describe_place(const struct finding *finding)
{
    SCOPED(text_deinit) struct text place = {0};
    if (finding->file)
        text_add_item(&place, atom_text(finding->file));
    if (finding->process && finding->process->facts.key.pid != UNKNOWN) {
        const struct process_facts *facts = &finding->process->facts;
        text_add_item(&place, "worst in process");
        text_printf(&place, " %" PRId64, facts->key.pid);
        if (facts->rank != UNKNOWN)
            text_printf(&place, " (rank %" PRId64 ")", facts->rank);
        if (facts->key.host)
            text_printf(&place, " on %s", atom_text(facts->key.host));
    }
    if (finding->range.end_ns) {
        text_add_item(&place, "from");
        text_printf(&place, " %s to %s", format_duration(finding->range.start_ns).text,
                    format_duration(finding->range.end_ns).text);
    }
    return place.count ? atom_of(text_slice(&place)) : 0;
}

static void put_finding(struct table *table, int64_t rank, const struct finding *finding,
                        int64_t job_ns)
{
    const struct process_key *process = finding->process ? &finding->process->facts.key : NULL;
    bool ranged = finding->range.end_ns;
    table_put(table, "finding", "Finding", atom_value(finding->headline));
    table_put(table, "rank", NULL, id_value(rank));
    table_put(table, "rule", NULL, text_value(finding->rule));
    table_put(table, "evidence", "Evidence", atom_value(finding->evidence));
    table_put(table, "stake_ns", NULL, duration_value(finding->stake_ns));
    table_put(table, "stake_pct", NULL, percent_value(finding->stake_ns, job_ns));
    table_put(table, NULL, "At stake",
              atom_value(finding->stake_ns == UNKNOWN
                             ? 0
                             : atom_printf("up to %s, %s of the job",
                                           format_duration(finding->stake_ns).text,
                                           format_share(finding->stake_ns, job_ns).text)));
    table_put(table, NULL, "Where", atom_value(describe_place(finding)));
    table_put(table, "file", NULL, atom_value(finding->file));
    table_put(table, "host", NULL, atom_value(process ? process->host : 0));
    table_put(table, "pid", NULL, id_value(process ? process->pid : UNKNOWN));
    table_put(table, "start_ns", NULL, duration_value(ranged ? finding->range.start_ns : UNKNOWN));
    table_put(table, "end_ns", NULL, duration_value(ranged ? finding->range.end_ns : UNKNOWN));
    table_put(table, "advice", "Try", text_value(finding->advice));
    table_end_row(table);
}

static int highest_stake_first(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    return COMPARE(b->stake_ns, a->stake_ns) ?: strcmp(a->rule, b->rule);
}

void analyse_findings(const struct model *model, struct results *results)
{
    struct table *table = results_add(results, "findings", "Findings");
    table->layout = LAYOUT_LIST;
    put_finding(table, 0, &(struct finding){0}, 0);
    table_clear(table);
    struct review review = {model, io_total(model), span_duration(model->extent), NULL, {0}};
    if (review.job_ns <= 0)
        return;
    weigh_processes(&review);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](&review);
    if (!review.findings.count && review.total.time_ns != UNKNOWN)
        ARRAY_PUSH(&review.findings, all_clear(&review));
    ARRAY_SORT(&review.findings, highest_stake_first);
    ARRAY_EACH(finding, &review.findings)
        put_finding(table, finding - review.findings.items + 1, finding, review.job_ns);
    array_deinit(&review.findings);
    free(review.processes);
}
