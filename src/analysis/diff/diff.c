#include "analysis/diff/diff.h"

#include "analysis/diff/significance.h"

#include <math.h>

#define RANKS_ALPHA 0.05
// A profile has hundreds of functions, each of which is a chance of a false alarm.
#define SAMPLES_ALPHA 0.001

static const struct figure *total_of(const struct comparison *comparison, atom domain, atom metric)
{
    return comparison_find(comparison,
                           (struct figure_key){.domain = domain, .name = 0, .metric = metric});
}

static bool in_every_run(const struct comparison *comparison, const struct figure *figure)
{
    return figure && figure->runs_with[SIDE_BASE] == comparison->runs[SIDE_BASE] &&
           figure->runs_with[SIDE_NEW] == comparison->runs[SIDE_NEW];
}

// The figure that says whether a run has this entry at all.
static const struct figure *presence_of(const struct comparison *comparison,
                                        const struct figure *figure)
{
    struct figure_key key = figure->key, total = figure->key;
    key.metric = atom_of_string("count");
    total.metric = atom_printf("%s.total", atom_slice(figure->key.metric).data);
    return comparison_find(comparison, total) ?: comparison_find(comparison, key) ?: figure;
}

// A metric that a run does not have at all was not recorded, which is not the same as 0.
static bool is_comparable(const struct comparison *comparison, const struct figure *figure)
{
    return in_every_run(comparison, total_of(comparison, figure->key.domain, figure->whole));
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

// Fills `values` with an amount for each run, in order of size, and returns the median.
static int64_t sort_runs(const struct figure *figure, enum side side, size_t runs,
                         real_list *values)
{
    SCOPED(free_pointer) int64_t *amounts = xcalloc(runs, sizeof *amounts);
    for (size_t i = 0; i < figure->amounts[side].count; i++)
        amounts[i] = figure->amounts[side].items[i];
    qsort(amounts, runs, sizeof *amounts, ascending);
    for (size_t i = 0; i < runs; i++)
        ARRAY_PUSH(values, (double)amounts[i]);
    int64_t low = amounts[(runs - 1) / 2];
    return low + (amounts[runs / 2] - low) / 2;
}

static bool is_constant(const real_list *sorted)
{
    return sorted->items[0] == *ARRAY_LAST(sorted);
}

// The samples that a side would have of a function that weighs 1 in each of its runs.
static double sampling_rate(const struct figure *total, enum side side)
{
    double weight = 0;
    ARRAY_EACH(amount, &total->amounts[side])
        weight += (double)*amount;
    return (double)total->runs_with[side] * (double)total->samples[side] / weight;
}

static double test_samples(const struct figure *figure, const struct figure *total)
{
    double base = sampling_rate(total, SIDE_BASE), new = sampling_rate(total, SIDE_NEW);
    double share = base / (base + new);
    return count_test(figure->samples[SIDE_BASE], figure->samples[SIDE_NEW],
                      share > 0 && share < 1 ? share : 0.5);
}

// Whether single calls moved the way that their sum did. If not, the sum may still have changed, by
// their number or by a few slow ones, so this never shows that a change is noise.
static bool calls_show_change(const struct figure *figure, struct change *change)
{
    bool slower;
    double p = counted_rank_test(&figure->durations, &slower);
    if (!(p < SAMPLES_ALPHA) || slower != (change->amounts[SIDE_NEW] > change->amounts[SIDE_BASE]))
        return false;
    change->p = p;
    return true;
}

// Returns whether the difference is real; else the verdict says why not.
static bool weigh_evidence(const struct figure *figure, const struct figure *total,
                           const real_list runs[SIDES], struct change *change)
{
    const real_list *base = &runs[SIDE_BASE], *new = &runs[SIDE_NEW];
    change->verdict = VERDICT_NOISE;
    if (figure->nature == NATURE_EXACT && is_constant(base) && is_constant(new)) {
        change->evidence = "exact";
        return true;
    }
    struct rank_test test = rank_test(base, new);
    if (test.least_p < RANKS_ALPHA) {
        change->evidence = "ranks";
        change->p = test.p;
        if (test.p >= RANKS_ALPHA)
            return false;
        change->verdict = VERDICT_INCONCLUSIVE;
        int64_t growth = change->amounts[SIDE_NEW] - change->amounts[SIDE_BASE];
        return !ranks_contradict(test, (double)growth);
    }
    if (figure->nature == NATURE_SAMPLED) {
        change->evidence = "samples";
        change->p = test_samples(figure, total);
        return change->p < SAMPLES_ALPHA;
    }
    // A count that varies a little, as of futex calls, must not hide one that has clearly moved.
    double gap = fmax(new->items[0] - *ARRAY_LAST(base), base->items[0] - *ARRAY_LAST(new));
    if (figure->nature == NATURE_EXACT && gap > 0) {
        change->evidence = "exact";
        return true;
    }
    if (calls_show_change(figure, change)) {
        change->evidence = "calls";
        return true;
    }
    change->verdict = VERDICT_INCONCLUSIVE;
    return false;
}

static struct change judge(const struct comparison *comparison, const struct figure *figure)
{
    const struct figure *total = total_of(comparison, figure->key.domain, figure->whole);
    struct change change = {
        .key = figure->key, .whole = figure->whole, .unit = figure->unit, .p = NAN};
    real_list runs[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++)
        change.amounts[side] = sort_runs(figure, side, comparison->runs[side], &runs[side]);
    int64_t growth = change.amounts[SIDE_NEW] - change.amounts[SIDE_BASE];

    const size_t *present = presence_of(comparison, figure)->runs_with;
    bool one_sided = !present[SIDE_BASE] || !present[SIDE_NEW];
    bool real = weigh_evidence(figure, total, runs, &change);
    if (one_sided && (real || change.verdict == VERDICT_INCONCLUSIVE))
        change.verdict = present[SIDE_NEW] ? VERDICT_NEW : VERDICT_VANISHED;
    else if (!growth)
        change.verdict = VERDICT_UNCHANGED;
    else if (real)
        change.verdict = growth > 0 ? VERDICT_INCREASED : VERDICT_DECREASED;
    array_deinit(&runs[SIDE_BASE]);
    array_deinit(&runs[SIDE_NEW]);
    return change;
}

// A metric's total is over all domains, so that one with a single entry does not come first.
static void find_effect(const struct changes *changes, struct change *change)
{
    double whole = 0;
    ARRAY_EACH(total, &changes->totals)
        if (total->key.metric == change->whole)
            whole += (double)max_i64(total->amounts[SIDE_BASE], total->amounts[SIDE_NEW]);
    change->effect =
        fabs((double)(change->amounts[SIDE_NEW] - change->amounts[SIDE_BASE])) / fmax(whole, 1);
    // So that the function that changed comes before all its callers.
    if (slice_contains(atom_slice(change->key.metric), ".total"))
        change->effect /= 2;
}

static int certainty(const struct change *change)
{
    return change->verdict <= VERDICT_VANISHED && change->evidence
               ? 2
               : change->verdict != VERDICT_UNCHANGED;
}

static int by_key(const void *first, const void *second)
{
    const struct figure_key *a = first, *b = second;
    ORDER_BY(atom_compare(a->domain, b->domain));
    ORDER_BY(atom_compare(a->name, b->name));
    ORDER_BY(atom_compare(a->place.file, b->place.file));
    ORDER_BY(atom_compare(a->place.module, b->place.module));
    return atom_compare(a->metric, b->metric);
}

static int largest_first(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    ORDER_BY(COMPARE(certainty(b), certainty(a)));
    ORDER_BY(COMPARE(b->effect, a->effect));
    // All callers of a function may change alike, and names such as `_start` say least.
    ORDER_BY(COMPARE(slice_starts_with(atom_slice(a->key.name), "_"),
                     slice_starts_with(atom_slice(b->key.name), "_")));
    return by_key(a, b);
}

static bool is_all_zeros(const struct figure *figure)
{
    for (enum side side = 0; side < SIDES; side++)
        ARRAY_EACH(amount, &figure->amounts[side])
            if (*amount)
                return false;
    return true;
}

static const char *where_found(const struct figure *figure)
{
    if (!figure->runs_with[SIDE_NEW])
        return "only in base";
    return figure->runs_with[SIDE_BASE] ? "not in every run" : "only in new";
}

// "syscall time (only in base), ...": the totals that cannot be compared.
static void describe_one_sided(const struct comparison *comparison, struct text *out)
{
    SCOPED(array_deinit) ARRAY(struct figure) totals = {0};
    ARRAY_EACH(figure, &comparison->figures)
        if (!figure->key.name && !is_comparable(comparison, figure))
            ARRAY_PUSH(&totals, *figure);
    ARRAY_SORT(&totals, by_key);
    ARRAY_EACH(total, &totals) {
        const struct figure *calls =
            total_of(comparison, total->key.domain, atom_of_string("count"));
        bool whole_domain = calls && !in_every_run(comparison, calls);
        if (whole_domain && total->key.metric != calls->key.metric)
            continue;
        text_printf(out, "%s%s %s (%s)", out->count ? ", " : "", atom_text(total->key.domain),
                    whole_domain ? "calls" : atom_slice(total->key.metric).data,
                    where_found(total));
    }
}

struct named_place {
    atom key;
    struct function_place place;
    bool has_others;
};

static void mark_namesakes(struct changes *changes)
{
    SCOPED(map_deinit) MAP(struct named_place) names = {0};
    ARRAY_EACH(change, &changes->rows) {
        struct function_place place = change->key.place;
        if (!place.file && !place.module)
            continue;
        bool added;
        struct named_place *named = MAP_PUT(&names, &change->key.name, &added);
        named->has_others |= !added && memcmp(&named->place, &place, sizeof place) != 0;
        named->place = place;
    }
    ARRAY_EACH(change, &changes->rows)
        change->has_namesake = MAP_GET(&names, &change->key.name)->has_others;
}

struct error *find_changes(const struct comparison *comparison, struct results *results,
                           struct changes *changes_out)
{
    *changes_out =
        (struct changes){.runs = {comparison->runs[SIDE_BASE], comparison->runs[SIDE_NEW]}};
    ARRAY_EACH(figure, &comparison->figures) {
        if (!is_comparable(comparison, figure) || is_all_zeros(figure))
            continue;
        if (figure->key.name)
            ARRAY_PUSH(&changes_out->rows, judge(comparison, figure));
        else
            ARRAY_PUSH(&changes_out->totals, judge(comparison, figure));
    }
    ARRAY_SORT(&changes_out->totals, by_key);
    ARRAY_EACH(change, &changes_out->rows)
        find_effect(changes_out, change);
    mark_namesakes(changes_out);
    ARRAY_SORT(&changes_out->rows, largest_first);

    SCOPED(text_deinit) struct text one_sided = {0};
    describe_one_sided(comparison, &one_sided);
    if (!changes_out->rows.count)
        return error_new("the runs have nothing in common to compare: %s", text_string(&one_sided));
    if (one_sided.count)
        results_warn(results, "not compared: %s", text_string(&one_sided));
    if (comparison->samplings[1])
        results_warn(
            results,
            "the sampling methods or intervals differ (%s; %s), so shares can be compared but "
            "sample counts cannot",
            atom_text(comparison->samplings[0]), atom_text(comparison->samplings[1]));
    return NULL;
}

void changes_deinit(struct changes *changes)
{
    array_deinit(&changes->rows);
    array_deinit(&changes->totals);
}

double change_percent(const struct change *change)
{
    int64_t base = change->amounts[SIDE_BASE], growth = change->amounts[SIDE_NEW] - base;
    if (!growth)
        return 0;
    return base ? 100 * (double)growth / (double)base : INFINITY;
}

static struct value side_value(const struct change *change, enum side side)
{
    return change->unit == UNIT_PERCENT ? percent_value(change->amounts[side], WHOLE_SHARE)
                                        : amount_value(change->unit, change->amounts[side]);
}

static const char *unit_name(enum unit unit)
{
    switch (unit) {
    case UNIT_DURATION:
        return "ns";
    case UNIT_BYTES:
        return "bytes";
    case UNIT_PERCENT:
        return "percent";
    default:
        return "count";
    }
}

// Functions that share a name are told apart by their file or module.
static atom name_for_people(const struct change *change)
{
    atom place = change->key.place.file ?: change->key.place.module;
    if (!change->has_namesake || !place)
        return change->key.name;
    return atom_printf("%s (%s)", atom_text(change->key.name), atom_text(place));
}

void put_change(struct table *table, const struct change *change)
{
    static const char *const verdicts[] = {"increased",    "decreased", "new",      "vanished",
                                           "inconclusive", "noise",     "unchanged"};

    table_put(table, "domain", "Domain", atom_value(change->key.domain));
    table_put(table, "name", NULL, atom_value(change->key.name));
    table_put(table, NULL, "Name", atom_value(name_for_people(change)));
    table_put(table, "metric", "Metric", atom_value(change->key.metric));
    table_put(table, "base", "Base", side_value(change, SIDE_BASE));
    table_put(table, "new", "New", side_value(change, SIDE_NEW));
    table_put(table, "change_pct", "Change", real_value(UNIT_CHANGE, change_percent(change)));
    table_put(table, "verdict", "Verdict", text_value(verdicts[change->verdict]));
    table_put(table, "unit", NULL, text_value(unit_name(change->unit)));
    table_put(table, "evidence", NULL, text_value(change->evidence));
    table_put(table, "p_value", NULL, real_value(UNIT_EXACT, change->p));
    atom p = change->p < 0.001 ? atom_of_string("<0.001") : atom_printf("%.3f", change->p);
    table_put(table, NULL, "p", atom_value(isnan(change->p) ? 0 : p));
    table_put(table, "file", NULL, path_value(change->key.place.file));
    table_put(table, "module", NULL, atom_value(change->key.place.module));
}

static const char *explain(const struct changes *changes)
{
    bool untested = false, ranked = false, sampled = false, exact = false, by_calls = false;
    ARRAY_EACH(change, &changes->rows) {
        struct slice evidence = slice_of(change->evidence ?: "");
        untested |= change->verdict == VERDICT_INCONCLUSIVE;
        exact |= slice_is(evidence, "exact");
        by_calls |= slice_is(evidence, "calls");
        ranked |= slice_is(evidence, "ranks");
        sampled |= slice_is(evidence, "samples");
    }
    SCOPED(text_deinit) struct text note = {0};
    const size_t *runs = changes->runs;
    if (runs[SIDE_BASE] + runs[SIDE_NEW] > 2)
        text_printf(&note, " Medians of %zu and %zu runs.", runs[SIDE_BASE], runs[SIDE_NEW]);
    if (exact)
        text_printf(&note, " Counts and bytes are exact.");
    if (ranked)
        text_printf(&note, " A change is noise unless a rank test gives p < %g.", RANKS_ALPHA);
    if (sampled)
        text_printf(&note, " A change is noise unless its sample counts give p < %g.",
                    SAMPLES_ALPHA);
    if (by_calls)
        text_printf(&note,
                    " A time changed if its single calls give p < %g, which a busier machine can "
                    "cause too.",
                    SAMPLES_ALPHA);
    if (untested)
        text_printf(&note,
                    " A time seen %s a side is mostly noise: give --base and --new four "
                    "times or more each, for a test.",
                    runs[SIDE_BASE] + runs[SIDE_NEW] > 2 ? "so few times" : "once");
    return note.count ? atom_text(atom_of(slice_trim(text_slice(&note)))) : NULL;
}

void analyse_changes(const struct changes *changes, struct results *results)
{
    struct table *totals = results_add(results, "totals", "Totals");
    ARRAY_EACH(change, &changes->totals) {
        put_change(totals, change);
        table_end_row(totals);
    }
    struct table *table = results->main = results_add(results, "changes", "Changes");
    table->people_limit = 1;
    table->note = explain(changes);
    ARRAY_EACH(change, &changes->rows) {
        put_change(table, change);
        table_end_row(table);
        if (change->verdict != VERDICT_UNCHANGED)
            table->people_limit = min_size(table_rows(table), 30);
    }
}
