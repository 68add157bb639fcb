#include "analysis/gpu/comparison.h"

#include "analysis/bench/outcome.h"
#include "analysis/diff/significance.h"

#include <math.h>

#define SIGNIFICANCE 0.05
#define LEAST_CHANGE 0.01 // Of the step's time, for a cause to be named.

enum {
    SHOWN_CHANGES = 10,
};

enum part_kind {
    PART_KERNEL,
    PART_OPERATOR, // The same time again, by who launched it.
    PART_STALL,
};

void gpu_comparison_deinit(struct gpu_comparison *comparison)
{
    map_deinit(&comparison->parts);
    array_deinit(&comparison->times_ns[SIDE_BASE]);
    array_deinit(&comparison->times_ns[SIDE_NEW]);
}

static struct step_part *add_part(struct gpu_comparison *comparison, enum side side,
                                  struct step_part_key key, int64_t time_ns, int64_t count)
{
    struct step_part *part = MAP_GET(&comparison->parts, &key);
    part->time_ns[side] += (double)time_ns;
    part->count[side] += (double)count;
    return part;
}

static void add_parts(struct gpu_comparison *comparison, enum side side, const struct study *study)
{
    ARRAY_EACH(site, &study->sites) {
        if (site->activity != GPU_KERNEL)
            continue;
        struct step_part_key key = {.kind = PART_KERNEL, .name = site->key.kernel};
        const struct kernel_total *kernel = MAP_FIND(&study->kernels, &site->key.kernel);
        add_part(comparison, side, key, site->window_ns, site->window_count)->operation =
            main_site(study, kernel)->key.operation;
        key = (struct step_part_key){.kind = PART_OPERATOR, .name = site->key.operation};
        if (key.name)
            add_part(comparison, side, key, site->window_ns, site->window_count);
    }
    ARRAY_EACH(stall, &study->stalls) {
        struct step_part_key key = {
            .kind = PART_STALL, .cause = stall->key.cause, .name = stall_name(stall->key)};
        // Two runs have different pids.
        const char *name = atom_slice(key.name).data, *pid = strstr(name, " of pid ");
        if (key.cause == STALL_RANK && pid)
            key.name = atom_of((struct slice){name, (size_t)(pid - name)});
        add_part(comparison, side, key, stall->window_ns, stall->gaps);
    }
}

struct step_mean {
    int64_t key;
    double time_ns, gpus;
};

static void add_step_times(const struct study *study, real_list *times_ns)
{
    SCOPED(map_deinit) MAP(struct step_mean) means = {0};
    ARRAY_EACH(step, &study->steps) {
        if (!step->counted)
            continue;
        struct step_mean *sum = MAP_GET(&means, &step->number);
        sum->time_ns += (double)span_duration(step->span);
        sum->gpus++;
    }
    ARRAY_EACH(sum, &means)
        ARRAY_PUSH(times_ns, sum->time_ns / sum->gpus);
}

struct error *gpu_comparison_add(struct gpu_comparison *comparison, enum side side,
                                 const struct model *model, const char *step_pattern)
{
    struct study_options options = {.steps = ALL_STEPS};
    options.steps.pattern = step_pattern;
    SCOPED(study_deinit) struct study study;
    TRY(study_gpus(model, &options, &study));
    if (!study.window_ns || study.serialised)
        return NULL;
    TRY(study_check_steps(&study));
    add_parts(comparison, side, &study);
    comparison->window_ns[side] += (double)study.window_ns;
    comparison->compute_ns[side] += (double)study.compute_ns;
    comparison->has_steps |= study.counted_steps > 0;
    comparison->lacks_steps |= study.lacks_steps;
    if (study.lacks_steps) {
        comparison->windows[side] += (double)study.devices.count;
        ARRAY_PUSH(&comparison->times_ns[side],
                   (double)study.window_ns / (double)study.devices.count);
    } else {
        comparison->windows[side] += (double)study.counted_steps;
        add_step_times(&study, &comparison->times_ns[side]);
    }
    return NULL;
}

// For each step and GPU.
struct mean_change {
    double base, new;
};

static struct mean_change mean_change(const struct gpu_comparison *comparison, const double *sums)
{
    return (struct mean_change){.base = sums[SIDE_BASE] / comparison->windows[SIDE_BASE],
                                .new = sums[SIDE_NEW] / comparison->windows[SIDE_NEW]};
}

static double growth(struct mean_change change)
{
    return change.new - change.base;
}

struct ranked_part {
    const struct step_part *part;
    struct mean_change time, count;
};

typedef ARRAY(struct ranked_part) ranked_parts;

static int largest_change_first(const void *first, const void *second)
{
    const struct ranked_part *a = first, *b = second;
    ORDER_BY(COMPARE(fabs(growth(b->time)), fabs(growth(a->time))));
    ORDER_BY(COMPARE(a->part->key.kind, b->part->key.kind));
    ORDER_BY(COMPARE(a->part->key.cause, b->part->key.cause));
    return atom_compare(a->part->key.name, b->part->key.name);
}

static atom shown_name(const struct step_part *part)
{
    return part->key.kind == PART_KERNEL ? short_kernel_name(part->key.name) : part->key.name;
}

static int64_t whole_ns(double ns)
{
    return llround(fmax(fmin(ns, (double)MAX_TIME_NS), -(double)MAX_TIME_NS));
}

static void put_times(struct table *table, struct mean_change time)
{
    table_put(table, "base_ns", "Base", duration_value(whole_ns(time.base)));
    table_put(table, "new_ns", "New", duration_value(whole_ns(time.new)));
    table_put(table, "change_ns", NULL, signed_value(UNIT_DURATION, whole_ns(growth(time))));
    table_put(table, "change_pct", "Change",
              real_value(UNIT_CHANGE, 100 * growth(time) / time.base));
}

static void add_changes(const ranked_parts *parts, const char *unit, struct results *results)
{
    struct table *table = results_add(
        results, "gpu_changes", atom_text(atom_printf("Changes on a GPU, for each %s", unit)));
    table->people_limit = SHOWN_CHANGES;
    ARRAY_EACH(ranked, parts) {
        const struct step_part *part = ranked->part;
        const char *kind = part->key.kind == PART_KERNEL ? "kernel" : "operator";
        if (part->key.kind == PART_STALL)
            kind = stall_cause_name(part->key.cause);
        put_times(table, ranked->time);
        table_put(table, "base_count", NULL, real_value(UNIT_NUMBER, ranked->count.base));
        table_put(table, "new_count", NULL, real_value(UNIT_NUMBER, ranked->count.new));
        table_put(table, "kind", "Kind", text_value(kind));
        table_put(table, "short_name", "Name", atom_value(shown_name(part)));
        table_put(table, "name", NULL, atom_value(part->key.name));
        table_put(table, "operator", NULL, atom_value(part->operation));
        table_end_row(table);
    }
}

// The part of that kind which moved most in the direction of `sign`, or NULL.
static const struct ranked_part *largest_part(const ranked_parts *parts, enum part_kind kind,
                                              double sign)
{
    ARRAY_EACH(ranked, parts)
        if (ranked->part->key.kind == kind && growth(ranked->time) * sign > 0)
            return ranked;
    return NULL;
}

static void add_growth(struct text *text, const struct ranked_part *ranked)
{
    double change_ns = growth(ranked->time);
    text_printf(text, " (%s%s)", change_ns > 0 ? "+" : "-",
                format_duration(whole_ns(fabs(change_ns))).text);
}

static void name_stall(struct text *text, const struct ranked_part *stall)
{
    static const char *const words[STALL_CAUSES] = {
        [STALL_HOST] = "waiting for the host",
        [STALL_SYNC] = "synchronising",
        [STALL_QUEUED] = "the gaps between launched kernels",
        [STALL_HELD] = "launched work that did not start",
        [STALL_STREAM] = "waiting for another stream",
        [STALL_COPY] = "copying",
        [STALL_COMMUNICATION] = "communication",
        [STALL_RANK] = "waiting for ",
        [STALL_UNKNOWN] = "idle time",
    };
    const struct step_part_key *key = &stall->part->key;
    text_printf(text, "; the largest change is in %s", words[key->cause]);
    if (key->name)
        text_printf(text, key->cause == STALL_RANK ? "%s" : ", in `%s`", atom_text(key->name));
    add_growth(text, stall);
}

// One kernel that takes the place of another changes much by itself, and little in its operator.
static void name_kernel(struct text *text, const ranked_parts *parts, double sign)
{
    const struct ranked_part *launcher = largest_part(parts, PART_OPERATOR, sign), *kernel = NULL;
    ARRAY_EACH(ranked, parts)
        if (!kernel && ranked->part->key.kind == PART_KERNEL && growth(ranked->time) * sign > 0 &&
            (!launcher || !ranked->part->operation ||
             ranked->part->operation == launcher->part->key.name))
            kernel = ranked;
    if (!launcher || (kernel && !kernel->part->operation)) {
        if (kernel) {
            text_printf(text, "; the largest change is in the kernel `%s`",
                        atom_text(shown_name(kernel->part)));
            add_growth(text, kernel);
        }
        return;
    }
    text_printf(text, "; the largest change is in the kernels of `%s`",
                atom_text(launcher->part->key.name));
    add_growth(text, launcher);
    if (!kernel)
        return;
    const char *name = atom_text(shown_name(kernel->part));
    if (kernel->count.base == 0)
        text_printf(text, ", where `%s` is new", name);
    else if (kernel->count.new == 0)
        text_printf(text, ", where `%s` is gone", name);
    else
        text_printf(text, ", most of all in `%s`", name);
    add_growth(text, kernel);
}

static const char *lead_of(const struct gpu_comparison *comparison, const ranked_parts *parts,
                           struct rank_test test)
{
    struct mean_change time = mean_change(comparison, comparison->window_ns);
    struct mean_change compute = mean_change(comparison, comparison->compute_ns);
    SCOPED(text_deinit) struct text text = {0};
    text_printf(&text, "%s went from %s to %s (%+.1f%%)",
                comparison->has_steps ? "A step" : "The time from a GPU's first work to its last",
                format_duration(whole_ns(time.base)).text, format_duration(whole_ns(time.new)).text,
                100 * growth(time) / time.base);
    bool can_test = test.least_p <= SIGNIFICANCE;
    if (can_test && test.p > SIGNIFICANCE) {
        text_printf(&text, ", which is within the noise");
    } else if (fabs(growth(time)) >= LEAST_CHANGE * time.base) {
        const struct ranked_part *stall = largest_part(parts, PART_STALL, growth(time));
        if (growth(compute) / growth(time) >= 0.5 || !stall)
            name_kernel(&text, parts, growth(time));
        else
            name_stall(&text, stall);
        const char *units = comparison->has_steps ? "steps" : "runs";
        if (!can_test)
            text_printf(&text, ". There are too few %s to tell that from noise", units);
        else if (ranks_contradict(test, growth(time)))
            text_printf(&text, ". That is the mean; most %s changed the other way", units);
    }
    return atom_text(atom_printf("%s.", text_string(&text)));
}

static void put_total(struct table *table, const char *name, struct mean_change time, double p)
{
    table_put(table, "part", "Part", text_value(name));
    put_times(table, time);
    table_put(table, "p_value", NULL, real_value(UNIT_EXACT, p));
    table_put(table, NULL, "p", p_value(p));
    table_end_row(table);
}

static void add_totals(const struct gpu_comparison *comparison, const char *unit, double p,
                       struct results *results)
{
    struct table *table = results_add(results, "gpu_steps",
                                      atom_text(atom_printf("A GPU's time, for each %s", unit)));
    put_total(table, unit, mean_change(comparison, comparison->window_ns), p);
    put_total(table, "compute", mean_change(comparison, comparison->compute_ns), NAN);
    for (enum stall_cause cause = 0; cause < STALL_CAUSES; cause++) {
        double sums[SIDES] = {0};
        ARRAY_EACH(part, &comparison->parts)
            for (enum side side = 0; side < SIDES; side++)
                if (part->key.kind == PART_STALL && part->key.cause == cause)
                    sums[side] += part->time_ns[side];
        if (sums[SIDE_BASE] > 0 || sums[SIDE_NEW] > 0)
            put_total(table, stall_cause_name(cause), mean_change(comparison, sums), NAN);
    }
}

void analyse_gpu_changes(const struct gpu_comparison *comparison, struct results *results)
{
    if (!comparison->times_ns[SIDE_BASE].count || !comparison->times_ns[SIDE_NEW].count)
        return;
    if (comparison->has_steps && comparison->lacks_steps) {
        results_warn(results, "only some of the GPU traces have steps, so they are compared whole");
        return;
    }
    SCOPED(array_deinit) ranked_parts parts = {0};
    ARRAY_EACH(part, &comparison->parts)
        ARRAY_PUSH(&parts, (struct ranked_part){.part = part,
                                                .time = mean_change(comparison, part->time_ns),
                                                .count = mean_change(comparison, part->count)});
    ARRAY_SORT(&parts, largest_change_first);
    struct rank_test test =
        rank_test(&comparison->times_ns[SIDE_BASE], &comparison->times_ns[SIDE_NEW]);
    const char *unit = comparison->has_steps ? "step" : "run";
    results->lead = lead_of(comparison, &parts, test);
    add_totals(comparison, unit, test.least_p <= SIGNIFICANCE ? test.p : NAN, results);
    add_changes(&parts, unit, results);
}
