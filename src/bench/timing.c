// Times one benchmark on both sides, in turns.
#include "base/clock.h"
#include "base/number.h"
#include "bench/launcher.h"
#include "bench/pattern.h"
#include "bench/steps.h"

#include <math.h>

enum {
    USUAL_RUNS = 10, // No early look at fewer.
    MOST_CHOSEN_RUNS = 200,
    MOST_OUTPUT_BYTES = 16 << 20, // Metrics are looked for in the end of a longer output.
};

struct runner {
    struct command command;
    struct launcher launcher;
    bool running;
};

struct timing {
    struct bench *bench;
    const struct benchmark *benchmark;
    struct error **errors;
    struct runner runners[SIDES];
    trial_list trials; // The four built-in metrics, then the benchmark's own.
    int64_t rounds;    // With the warm-up.
    int64_t runs;      // A side, without it.
    int64_t planned;
};

static const struct {
    const char *name, *unit;
} built_in[] = {{"wall", "ns"}, {"user", "ns"}, {"system", "ns"}, {"peak_rss", "bytes"}};

static void add_trial(struct timing *timing, struct output_metric metric)
{
    const struct benchmark *benchmark = timing->benchmark;
    SCOPED(text_deinit) struct text tags = {0};
    ARRAY_EACH(tag, &benchmark->tags)
        text_printf(&tags, "%s%s", tags.count ? "," : "", atom_text(*tag));
    struct measure measure = {
        benchmark->name,        metric.name,        metric.unit,
        benchmark->suite,       benchmark->command, atom_of_string(tags.items),
        metric.lower_is_better, metric.exact};
    ARRAY_PUSH(&timing->trials,
               (struct trial){measure, .threshold_pct = threshold_for(
                                           &benchmark->settings.thresholds, metric.name)});
}

// Without the commas of 1,234,567.
static bool parse_grouped(struct slice text, double *value_out)
{
    SCOPED(text_deinit) struct text digits = {0};
    for (size_t i = 0; i < text.size; i++) {
        struct slice group = {text.data + i + 1, min_size(text.size - i - 1, 3)};
        if (text.data[i] != ',' || group.size < 3 || !parse_digits(group, &(int64_t){0}))
            text_add_char(&digits, text.data[i]);
    }
    return parse_real(slice_trim(text_slice(&digits)), value_out);
}

static struct error *read_metric(const struct launcher *launcher,
                                 const struct output_metric *metric, double *value_out)
{
    SCOPED(pattern_destroy) struct pattern *pattern = NULL;
    TRY(pattern_create(atom_text(metric->pattern), &pattern));
    const struct transcript *streams[] = {&launcher->output, &launcher->errors};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        SCOPED(text_deinit) struct text text = {0};
        transcript_read(streams[i], MOST_OUTPUT_BYTES, &text);
        struct slice found = pattern_last_match(pattern, text_slice(&text));
        if (found.data && !parse_grouped(found, value_out))
            return error_new("metric %s: \"%.*s\" is not a number", atom_text(metric->name),
                             (int)min_size(found.size, 60), found.data);
        if (found.data)
            return NULL;
    }
    return error_new("metric %s: nothing in the output matches %s; it ends in: %s",
                     atom_text(metric->name), atom_text(metric->pattern),
                     transcript_ending(&launcher->output));
}

static struct error *run_once(struct timing *timing, enum side side, bool counts)
{
    const struct benchmark *benchmark = timing->benchmark;
    struct runner *runner = &timing->runners[side];
    TRY(run_steps("prepare", &benchmark->prepare, &benchmark->settings,
                  bench_tree(timing->bench, side)->folder));
    struct execution execution;
    TRY(launcher_run(&runner->launcher, !timing->rounds || benchmark->metrics.count, &execution));
    TRY(command_check(&runner->command, &execution,
                      transcript_size(&runner->launcher.errors) ? &runner->launcher.errors
                                                                : &runner->launcher.output));
    const int64_t usage[] = {execution.wall_ns, execution.user_ns, execution.system_ns,
                             execution.peak_rss_bytes};
    for (size_t i = 0; i < timing->trials.count; i++) {
        double value = i < COUNT_OF(usage) ? (double)usage[i] : 0;
        if (i >= COUNT_OF(usage))
            TRY(read_metric(&runner->launcher, &benchmark->metrics.items[i - COUNT_OF(usage)],
                            &value));
        if (counts)
            ARRAY_PUSH(&timing->trials.items[i].sides[side].values, value);
    }
    return NULL;
}

static void stop_side(struct timing *timing, enum side side, struct error *error)
{
    timing->errors[side] = error;
    timing->runners[side].running = false;
    ARRAY_EACH(trial, &timing->trials)
        trial->sides[side].values.count = 0;
}

static bool is_going_on(const struct timing *timing)
{
    return timing->runners[SIDE_NEW].running;
}

// Which side goes first follows the Thue-Morse sequence, so neither gains from drift or from a
// disturbance that has a period.
static void run_round(struct timing *timing, bool counts)
{
    tell_progress(timing->bench, counts ? "%s: run %lld of %lld" : "%s: warming up",
                  atom_text(timing->benchmark->name), (long long)timing->runs + 1,
                  (long long)timing->planned);
    const struct launcher *ran[SIDES] = {0};
    for (int turn = 0; turn < SIDES; turn++) {
        enum side side = (enum side)(turn ^ __builtin_parityll((uint64_t)timing->rounds));
        struct error *error = timing->runners[side].running ? run_once(timing, side, counts) : NULL;
        if (error)
            stop_side(timing, side, error);
        ran[side] = timing->runners[side].running ? &timing->runners[side].launcher : NULL;
    }
    if (!timing->rounds++)
        check_outputs(timing->bench, timing->benchmark->name, ran);
    timing->runs += counts;
}

static void run_until(struct timing *timing, int64_t runs)
{
    while (timing->runs < runs && is_going_on(timing))
        run_round(timing, true);
}

// Whether any measure could still go either way; with `alarms_only`, any that now looks worse.
static bool is_in_doubt(struct timing *timing, bool alarms_only)
{
    size_t benchmarks = timing->bench->suite->benchmarks.count;
    judge(&timing->trials);
    ARRAY_EACH(trial, &timing->trials) {
        bool worse = (trial_rise(trial) > 0) == trial->measure.lower_is_better;
        bool alarming = worse && trial->ruling != RULING_UNCHANGED && trial->p <= 4 * SIGNIFICANCE;
        if (!trial_is_settled(trial, benchmarks) && (alarming || !alarms_only))
            return true;
    }
    return false;
}

// The first runs are the pilot, from which the budget gives the number. Looking early is allowed
// only to stop on overwhelming evidence, which leaves the final test's level almost as it is. A
// narrow alarm must survive as many runs again.
static void run_chosen_number(struct timing *timing)
{
    const struct settings *settings = &timing->benchmark->settings;
    int64_t least = least_runs(timing->bench->suite->benchmarks.count), started_ns = monotonic_ns();
    timing->planned = least;
    run_until(timing, least);
    bool paired = timing->runners[SIDE_BASE].running;
    int64_t each_ns = (monotonic_ns() - started_ns) / least / (paired ? SIDES : 1) + 1;
    timing->planned = min_i64(max_i64(settings->budget_ns / each_ns, least), MOST_CHOSEN_RUNS);
    for (int64_t look = USUAL_RUNS; paired && look < timing->planned; look *= 2) {
        run_until(timing, look);
        if (!is_in_doubt(timing, false) && timing->runners[SIDE_BASE].running)
            return;
    }
    run_until(timing, timing->planned);
    if (paired && is_in_doubt(timing, true))
        run_until(timing, timing->planned *= 2);
}

void time_benchmark(struct bench *bench, const struct benchmark *benchmark, struct error **errors)
{
    struct timing timing = {bench, benchmark, errors, .planned = benchmark->settings.runs};
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        add_trial(&timing, (struct output_metric){atom_of_string(built_in[i].name),
                                                  atom_of_string(built_in[i].unit),
                                                  .lower_is_better = true});
    ARRAY_EACH(metric, &benchmark->metrics)
        add_trial(&timing, *metric);
    for (enum side side = 0; side < SIDES; side++) {
        struct runner *runner = &timing.runners[side];
        if (!bench_tree(bench, side) || errors[side])
            continue;
        command_init_benchmark(&runner->command, benchmark, bench_tree(bench, side)->folder);
        errors[side] = launcher_init(&runner->launcher, &runner->command);
        runner->running = !errors[side];
    }

    while (timing.rounds < benchmark->settings.warmup && is_going_on(&timing))
        run_round(&timing, false);
    if (benchmark->settings.runs)
        run_until(&timing, benchmark->settings.runs);
    else
        run_chosen_number(&timing);

    for (enum side side = 0; side < SIDES; side++) {
        launcher_deinit(&timing.runners[side].launcher);
        command_deinit(&timing.runners[side].command);
    }
    if (is_going_on(&timing)) {
        ARRAY_EACH(trial, &timing.trials)
            ARRAY_PUSH(&bench->outcome.trials, *trial);
        timing.trials.count = 0;
    }
    trials_deinit(&timing.trials);
}
