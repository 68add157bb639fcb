#include "analysis/io/findings/findings.h"

#include "analysis/io/overlap.h"
#include "analysis/io/unlayered.h"
#include "model/io/accesses.h"

enum {
    NEGLIGIBLE_PCT = 5, // Of the job's time.
    MINOR_IO_PCT = 10,  // Of the processes' time.
    PREFETCHED_FILES = 16,
};

// In this order, because a later rule keeps quiet about what an earlier one explains.
static void (*const rules[])(struct review *) = {
    find_small_transfers, find_repeated_opens,  find_metadata,    find_syncs,
    find_ignored_io,      find_imbalance,       find_unhidden_io, find_cold_epoch,
    find_slow_range,      find_system_pressure, find_library_io,  find_late_process,
    find_communication,   find_bad_patterns,    find_bulk_stdio,  find_bad_sharing,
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
        suspects->process_ns = xcalloc(model_processes(review->model)->count, sizeof(int64_t));
    uint32_t *row = atom_index_at(&suspects->file_rows, operation->file);
    if (!*row) {
        ARRAY_PUSH(&suspects->files, (struct suspect_file){.key = operation->file});
        *row = (uint32_t)suspects->files.count;
    }
    int64_t *sums[] = {&suspects->time_ns, &suspects->process_ns[operation->site->process_index],
                       &suspects->files.items[*row - 1].time_ns};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        *sums[i] = add_capped(*sums[i], time_ns);
    suspects->kinds |= BIT(operation->site->kind);
    suspects->count = add_capped(suspects->count, count);
    suspects->bytes = add_capped(suspects->bytes, bytes);
}

void suspects_add_all(struct suspects *suspects, const struct review *review,
                      bool (*test)(const struct review *review, const struct operation *operation))
{
    bool has_any = false;
    ARRAY_EACH(sum, model_operation_sums(review->model))
        has_any = has_any || test(review, sum);
    if (!has_any)
        return;
    ARRAY_EACH(operation, model_operations(review->model))
        if (test(review, operation))
            suspects_add(suspects, review, operation, operation->count, operation->time_ns,
                         operation->bytes);
}

void suspects_deinit(struct suspects *suspects)
{
    free(suspects->process_ns);
    array_deinit(&suspects->files);
    atom_index_deinit(&suspects->file_rows);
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
    ATOM_INDEX_EACH(name, &suspects->file_rows)
    {
        if (!name)
            continue;
        __builtin_prefetch(suspects->files.items +
                           atom_index_get(&suspects->file_rows, name + PREFETCHED_FILES));
        const struct suspect_file *file =
            &suspects->files.items[atom_index_get(&suspects->file_rows, name) - 1];
        struct suspect_file *pattern = MAP_GET(&patterns, &(atom){file_pattern(file->key)});
        pattern->time_ns = add_capped(pattern->time_ns, file->time_ns);
        worst = costs_more(file, &worst) ? *file : worst;
        worst_pattern = costs_more(pattern, &worst_pattern) ? *pattern : worst_pattern;
    }
    return worst.time_ns > worst_pattern.time_ns / 2 ? worst.key : worst_pattern.key;
}

struct finding suspects_finding(const struct suspects *suspects, const struct review *review)
{
    struct finding finding = {.file = costliest_files(suspects), .kinds = suspects->kinds};
    for (size_t i = 0; suspects->process_ns && i < model_processes(review->model)->count; i++) {
        int64_t wall_ns =
            whole_ns((double)suspects->process_ns[i] * review->processes[i].wall_per_time);
        if (wall_ns > finding.stake_ns) {
            finding.stake_ns = wall_ns;
            finding.process = &model_processes(review->model)->items[i];
        }
    }
    return finding;
}

// How long the computing processes wait for their input, or UNKNOWN.
static int64_t longest_input_wait(const struct review *review)
{
    const struct model *model = review->model;
    int64_t longest = UNKNOWN;
    for (size_t i = 0; i < model_processes(model)->count; i++) {
        for (int layer = 0; review->processes[i].computes && layer < MAX_LAYERS; layer++) {
            if (!(model_layers(model)->loading & BIT(layer)))
                continue;
            struct coverage coverage =
                exact_coverage(model, &model_processes(model)->items[i], layer);
            if (coverage.busy_ns > 0)
                longest = max_i64(longest, coverage.exposed_ns);
        }
    }
    return longest;
}

// The calls of all ranks together take as long as the mean rank's, or the slowest one's on one
// file.
static int64_t joined_wall_ns(const struct model *model, const struct process *process,
                              int64_t time_ns)
{
    int64_t wall_ns = time_ns / ranks_in(process);
    ARRAY_EACH(access, model_accesses(model))
        if (access->key.process == process->facts.id &&
            call_is_listed("posix stdio", atom_slice(access->key.category)))
            wall_ns = max_i64(wall_ns, access->slowest_ns);
    return min_i64(wall_ns, time_ns);
}

static void weigh_processes(struct review *review)
{
    const struct model *model = review->model;
    review->processes = xcalloc(model_processes(model)->count, sizeof *review->processes);
    SCOPED(map_deinit) group_map compute = group_compute(model, DIM_PROCESS);
    SCOPED(map_deinit) group_map io = group_calls(model, DIM_PROCESS, BIT(model_layers(model)->io));
    for (size_t i = 0; i < model_processes(model)->count; i++) {
        process_id process = model_processes(model)->items[i].facts.id;
        review->processes[i].computes = MAP_FIND(
            &compute, (&(struct group_key){.host = process_host(process), .process = process}));
        review->processes[i].wall_per_time = 1;
    }
    int64_t input_wait_ns = longest_input_wait(review);
    ARRAY_EACH(group, &io) {
        const struct process *process = model_process(model, group->key.process);
        struct process_io *weights = &review->processes[process - model_processes(model)->items];
        int64_t wall_ns = exact_coverage(model, process, model_layers(model)->io).exposed_ns;
        wall_ns = wall_ns == UNKNOWN ? group->busiest_ns : wall_ns;
        if (ranks_in(process) > 1)
            wall_ns = joined_wall_ns(model, process, group_time(group));
        // A loader's I/O delays the job only while somebody waits for it.
        if (!weights->computes && input_wait_ns != UNKNOWN)
            wall_ns = min_i64(wall_ns, input_wait_ns);
        *weights = (struct process_io){
            .time_ns = group_time(group),
            .bytes = max_i64(group->bytes, 0),
            .count = group->count,
            .wall_per_time = group->time_ns > 0 ? (double)wall_ns / (double)group->time_ns : 1,
            .computes = weights->computes,
        };
    }
}

// A category that the preset does not know may be I/O as well, so no all-clear can be given if it
// takes much time.
static void doubt_all_clear(const struct model *model, int64_t all_ns, struct finding *finding)
{
    SCOPED(map_deinit) unlayered_map categories = find_unlayered(model);
    int64_t unknown_ns = 0;
    const struct unlayered_category *largest = NULL;
    ARRAY_EACH(category, &categories) {
        // DFTracer gives a program's own functions the categories C_APP, CPP_APP and PY_APP.
        if (category->is_known || slice_ends_with(atom_slice(category->key), "app"))
            continue;
        largest = largest ?: category;
        unknown_ns = add_capped(unknown_ns, category->time_ns);
    }
    if (!largest || unknown_ns < all_ns / 100 * MINOR_IO_PCT)
        return;
    finding->rule = "unlayered_time";
    finding->headline =
        atom_printf("The known I/O calls take little time, but calls of category %s, which has no "
                    "layer, take %s",
                    atom_text(largest->key) ?: "none", format_duration(largest->time_ns).text);
    finding->advice =
        "If they do I/O too, give them a layer in a preset, and list it under `libraries`.";
}

static int64_t longest_library_ns(const struct model *model)
{
    int64_t longest_ns = 0;
    for (int layer = 0; layer < MAX_LAYERS; layer++)
        if (model_layers(model)->libraries & BIT(layer))
            longest_ns = max_i64(longest_ns, layer_busy_ns(model, layer));
    return longest_ns;
}

// With nothing to fix, say what share I/O has. That counts the calls on ignored paths too.
static struct finding all_clear(const struct review *review)
{
    const struct model *model = review->model;
    int64_t io_ns = exact_coverage(model, NULL, model_layers(model)->io).busy_ns,
            count = review->total.count;
    io_ns = io_ns == UNKNOWN ? review->total.time_ns : io_ns;
    ARRAY_EACH(operation, model_operation_sums(model)) {
        if (model_class(model, operation)->ignored_by && operation->file) {
            io_ns = add_capped(io_ns, operation->time_ns);
            count = add_capped(count, operation->count);
        }
    }
    int64_t all_ns = take_census(model).process_time_ns;
    int64_t library_ns = longest_library_ns(model), longest_ns = max_i64(io_ns, library_ns);
    bool minor = longest_ns < all_ns / 100 * MINOR_IO_PCT;
    struct finding finding = {
        .rule = minor ? "not_io_bound" : "no_waste_found",
        .headline =
            atom_printf(minor ? "I/O is not the bottleneck: it takes %s of process time"
                              : "I/O takes %s of process time, but no rule finds time to win back",
                        format_share(min_i64(longest_ns, all_ns), all_ns).text),
        .evidence = atom_printf(
            "%s calls%s take %s, of the %s that the processes ran in all", format_count(count).text,
            count > review->total.count ? ", those on ignored paths included," : "",
            format_duration(io_ns).text, format_duration(all_ns).text),
        .stake_ns = UNKNOWN,
    };
    if (library_ns)
        finding.evidence =
            atom_printf("%s; calls to I/O libraries take %s", atom_text(finding.evidence),
                        format_duration(library_ns).text);
    int communication = model_layers(model)->communication;
    int64_t communication_ns = communication == NO_LAYER ? 0 : layer_busy_ns(model, communication);
    if (communication_ns)
        finding.evidence = atom_printf("%s; MPI takes %s", atom_text(finding.evidence),
                                       format_duration(communication_ns).text);
    if (minor)
        doubt_all_clear(model, all_ns, &finding);
    if (minor && has_unseen_io(model)) {
        finding.rule = "unseen_io";
        finding.headline = atom_of_string(
            "The recorded calls take little time, but the program also moves data without them");
        finding.advice = "The table `unseen` has the bytes. Record with --syscalls for raw system "
                         "calls, or with --wait for mapped files, io_uring and AIO.";
    }
    if (is_incomplete(model)) {
        finding.rule = "incomplete_input";
        finding.headline = atom_printf("Part of the input is missing; in the rest, I/O takes %s of "
                                       "process time, and no rule finds time to win back",
                                       format_share(min_i64(longest_ns, all_ns), all_ns).text);
        finding.advice = "The table `losses` says what is missing.";
    }
    return finding;
}

// The costliest line on the finding's files, among the calls of the kinds that it is about; or 0.
static atom source_of(const source_map *sources, const struct finding *finding)
{
    ARRAY_EACH(source, sources)
        if (finding->file && (finding->kinds & BIT(source->key.kind)) &&
            (source->key.file == finding->file || file_pattern(source->key.file) == finding->file))
            return source->key.source ?: source->key.function;
    return 0;
}

void find_io_problems(const struct model *model, finding_list *findings, struct results *results)
{
    struct review review = {
        .model = model,
        .total = io_total(model),
        .job_ns = span_duration(model->extent),
        .processes = NULL,
        .findings = {0},
    };
    if (review.job_ns <= 0 || count_jobs(model) > 1)
        return;
    weigh_processes(&review);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](&review);
    struct error *error = find_by_preset(&review);
    if (error)
        results_warn(results, "%s", error->message);
    else if (!review.findings.count && review.total.time_ns != UNKNOWN)
        ARRAY_PUSH(&review.findings, all_clear(&review));
    SCOPED(map_deinit) source_map sources = find_sources(model);
    ARRAY_EACH(finding, &review.findings) {
        finding->source = source_of(&sources, finding);
        ARRAY_PUSH(findings, *finding);
    }
    error_destroy(error);
    array_deinit(&review.findings);
    free(review.processes);
}

void analyse_findings(const struct model *model, struct results *results)
{
    SCOPED(array_deinit) finding_list findings = {0};
    find_io_problems(model, &findings, results);
    add_findings(&findings, span_duration(model->extent), results);
}
