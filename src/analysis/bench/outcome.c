#include "analysis/bench/outcome.h"

#include "analysis/bench/ranking.h"
#include "analysis/causes/wording.h"

#include <math.h>

enum {
    SHOWN_HUNK_LINES = 30,
    SHOWN_COMMITS = 5,
    SHOWN_DOUBTS = 10,
};

void bench_outcome_deinit(struct bench_outcome *outcome)
{
    trials_deinit(&outcome->trials);
    array_deinit(&outcome->failures);
    array_deinit(&outcome->doubts);
    array_deinit(&outcome->steps);
    array_deinit(&outcome->accounts);
    array_deinit(&outcome->causes);
    array_deinit(&outcome->commits);
    array_deinit(&outcome->hunks);
}

const struct account *find_account(const struct bench_outcome *outcome, const struct trial *trial)
{
    ARRAY_EACH(account, &outcome->accounts)
        if (account->benchmark == trial->measure.benchmark &&
            account->metric == trial->measure.metric)
            return account;
    return NULL;
}

struct value estimate_value(struct estimate estimate, atom unit)
{
    if (isnan(estimate.median))
        return NO_VALUE;
    double reach = fmax(estimate.high - estimate.median, estimate.median - estimate.low);
    double percent = 100 * reach / fabs(estimate.median);
    const char *amount = format_amount(estimate.median, unit);
    return isfinite(percent) ? figure_value(atom_printf("%s ±%.0f%%", amount, percent))
                             : text_value(amount);
}

struct value exact_value(double amount)
{
    return amount == round(amount) && fabs(amount) < 1e18 ? signed_value(UNIT_ID, (int64_t)amount)
                                                          : real_value(UNIT_EXACT, amount);
}

struct value p_value(double p)
{
    return isnan(p)    ? NO_VALUE
           : p < 0.001 ? text_value("<0.001")
                       : atom_value(atom_printf("%.3f", p));
}

static void put_trial(struct table *table, const struct trial *trial, bool compared)
{
    const struct measure *measure = &trial->measure;
    const struct readings *base = &trial->sides[SIDE_BASE], *new = &trial->sides[SIDE_NEW];
    table_put(table, "name", "Benchmark", atom_value(measure->benchmark));
    const char *counter = counter_name(measure);
    atom shown_metric = counter ? atom_printf(COUNT_METRIC " (%s)", counter) : measure->metric;
    table_put(table, "metric", NULL, atom_value(measure->metric));
    table_put(table, NULL, "Metric", atom_value(shown_metric));
    table_put(table, "base", NULL, exact_value(base->estimate.median));
    table_put(table, "new", NULL, exact_value(new->estimate.median));
    table_put(table, NULL, "Base", estimate_value(base->estimate, measure->unit));
    table_put(table, NULL, compared ? "New" : "Median",
              estimate_value(new->estimate, measure->unit));
    table_put(table, "change_pct", "Change", real_value(UNIT_CHANGE, trial->change_pct));
    table_put(table, "p_value", NULL, real_value(UNIT_EXACT, trial->p));
    table_put(table, NULL, "p", p_value(trial->p));
    table_put(table, "verdict", "Verdict", text_value(ruling_name(trial->ruling)));
    table_put(table, "unit", NULL, atom_value(measure->unit));
    table_put(table, "lower_is_better", NULL, boolean_value(measure->lower_is_better));
    table_put(table, "base_low", NULL, exact_value(base->estimate.low));
    table_put(table, "base_high", NULL, exact_value(base->estimate.high));
    table_put(table, "new_low", NULL, exact_value(new->estimate.low));
    table_put(table, "new_high", NULL, exact_value(new->estimate.high));
    table_put(table, "change_low_pct", NULL, real_value(UNIT_CHANGE, trial->low_pct));
    table_put(table, "change_high_pct", NULL, real_value(UNIT_CHANGE, trial->high_pct));
    table_put(table, "corrected_p_value", NULL, real_value(UNIT_EXACT, trial->corrected_p));
    table_put(table, "threshold_pct", NULL, real_value(UNIT_PERCENT, trial->threshold_pct));
    table_put(table, "base_runs", NULL, count_value(base->values.count));
    table_put(table, "new_runs", "Runs", count_value(new->values.count));
    table_put(table, "suite", NULL, atom_value(measure->suite));
    table_put(table, "tags", NULL, atom_value(measure->tags));
    table_put(table, "counter", NULL, text_value(counter));
    table_end_row(table);
}

void analyse_trials(const struct bench_outcome *outcome, bool every_row, struct results *results)
{
    atom base = outcome->names[SIDE_BASE];
    atom title =
        base ? atom_printf("%s against %s", atom_text(outcome->names[SIDE_NEW]), atom_text(base))
             : outcome->names[SIDE_NEW];
    struct table *table = results->main = results_add(results, "benchmarks", atom_text(title));
    put_trial(table, &(struct trial){0}, base);
    table_clear(table);
    // Regressions come first, so that they are the last to go where rows must be cut.
    for (int pass = 0; pass < 2; pass++) {
        ARRAY_EACH(trial, &outcome->trials) {
            bool hidden = trial_is_cpu(trial) && !(trial->is_aside && trial_is(trial, "system")) &&
                          base && !every_row && !find_account(outcome, trial) && !trial->undecided;
            if ((trial->ruling == RULING_REGRESSED) == !pass && !hidden)
                put_trial(table, trial, base);
        }
    }
}

static bool belongs(const struct clue *clue, const struct account *account)
{
    return clue->benchmark == account->benchmark && clue->metric == account->metric;
}

static void put_passage(struct table *table, atom text, atom code)
{
    table_put(table, NULL, "Text", atom_value(text));
    table_put(table, NULL, "Code", atom_value(code));
    table_end_row(table);
}

static atom describe_clues(const struct bench_outcome *outcome, const struct account *account)
{
    SCOPED(text_deinit) struct text text = {0};
    size_t commits = 0, lines = 0;
    ARRAY_EACH(clue, &outcome->commits) {
        if (!belongs(clue, account) || ++commits > SHOWN_COMMITS)
            continue;
        if (clue->commit)
            text_printf(&text, "%.7s %s (%s)\n", atom_text(clue->commit), atom_text(clue->subject),
                        atom_text(clue->author));
        else
            text_printf(&text, "%s\n", atom_text(clue->subject));
    }
    if (commits > SHOWN_COMMITS)
        text_printf(&text, "and %zu more commits\n", commits - SHOWN_COMMITS);
    ARRAY_EACH(clue, &outcome->hunks)
        for (struct slice rest = atom_slice(clue->hunks), line;
             belongs(clue, account) && slice_split(&rest, '\n', &line);)
            if (++lines <= SHOWN_HUNK_LINES)
                text_printf(&text, "%.*s\n", (int)line.size, line.data);
    if (lines > SHOWN_HUNK_LINES)
        text_printf(&text, "and %zu more lines, which JSON has\n", lines - SHOWN_HUNK_LINES);
    return text.count ? atom_of(text_slice(&text)) : 0;
}

static struct table *add_prose(struct results *results, const char *name, const char *title)
{
    struct table *table = results_add(results, name, title);
    table->layout = LAYOUT_PROSE;
    table->only_people = true;
    return table;
}

static void put_cause(struct table *table, const struct cause *cause, bool several_metrics)
{
    table_put(table, "benchmark", "Benchmark", atom_value(cause->benchmark));
    table_put(table, NULL, several_metrics ? "Metric" : NULL, atom_value(cause->metric));
    table_put(table, "rank", "#", id_value(cause->rank));
    table_put(table, "domain", "Domain", atom_value(cause->domain));
    table_put(table, "name", "Name", atom_value(cause->name));
    table_put(table, "source", "Source", path_value(cause->source));
    table_put(table, "base", NULL, exact_value(cause->base));
    table_put(table, "new", NULL, exact_value(cause->new));
    table_put(table, NULL, "Base", text_value(format_amount(cause->base, cause->unit)));
    table_put(table, NULL, "New", text_value(format_amount(cause->new, cause->unit)));
    table_put(table, "explained_pct", "Explains", real_value(UNIT_PERCENT, cause->explained_pct));
    table_put(table, "metric", NULL, atom_value(cause->metric));
    table_put(table, "unit", NULL, atom_value(cause->unit));
    table_put(table, "function", NULL, atom_value(cause->function));
    table_put(table, "detail", NULL, atom_value(cause->detail));
    table_put(table, "package", NULL, atom_value(cause->package));
    table_end_row(table);
}

static void add_causes(const struct bench_outcome *outcome, struct results *results)
{
    bool several_metrics = false;
    ARRAY_EACH(cause, &outcome->causes)
        several_metrics |= cause->metric != outcome->causes.items[0].metric;
    struct table *table = results_add(results, "causes", "Causes");
    put_cause(table, &(struct cause){0}, several_metrics);
    table_clear(table);
    ARRAY_EACH(cause, &outcome->causes)
        put_cause(table, cause, several_metrics);
}

static void put_account(struct table *table, const struct account *account)
{
    table_put(table, "benchmark", NULL, atom_value(account->benchmark));
    table_put(table, "metric", "Metric", atom_value(account->metric));
    table_put(table, "sentence", "Sentence", atom_value(account->sentence));
    table_end_row(table);
}

static void put_clue(struct table *table, const struct clue *clue, bool is_commit)
{
    table_put(table, "benchmark", "Benchmark", atom_value(clue->benchmark));
    table_put(table, "metric", "Metric", atom_value(clue->metric));
    table_put(table, "rank", "Cause", id_value(clue->rank ?: UNKNOWN));
    if (is_commit) {
        table_put(table, "commit_id", "Commit", atom_value(clue->commit));
        table_put(table, "author", "Author", atom_value(clue->author));
        table_put(table, "subject", "Subject", atom_value(clue->subject));
    } else {
        table_put(table, "file", "File", path_value(clue->path));
        table_put(table, "diff", "Diff", atom_value(clue->hunks));
    }
    table_end_row(table);
}

static void add_clues(const clue_list *clues, const char *name, struct results *results)
{
    struct table *table = results_add(results, name, NULL);
    bool commits = strcmp(name, "commits") == 0;
    table->on_request = table->unabridged = true;
    put_clue(table, &(struct clue){0}, commits);
    table_clear(table);
    ARRAY_EACH(clue, clues)
        put_clue(table, clue, commits);
}

static void put_failure(struct table *table, const struct failure *failure)
{
    bool base = failure->side == SIDE_BASE;
    table_put(table, NULL, "Benchmark",
              atom_value(atom_printf("%s%s", atom_slice(failure->benchmark).data,
                                     base ? ", on the base" : "")));
    table_put(table, "benchmark", NULL, atom_value(failure->benchmark));
    table_put(table, "side", NULL, text_value(base ? "base" : "new"));
    table_put(table, "message", "Why", atom_value(failure->message));
    table_end_row(table);
}

static void put_doubt(struct table *table, const struct doubt *doubt)
{
    table_put(table, "benchmark", "Benchmark", atom_value(doubt->benchmark));
    table_put(table, "metric", NULL, atom_value(doubt->metric));
    table_put(table, "reason", "Why", atom_value(doubt->reason));
    table_end_row(table);
}

void analyse_doubts(const struct bench_outcome *outcome, struct results *results)
{
    struct table *table = results_add(results, "undecided", "Cannot be judged, so the gate fails");
    table->layout = LAYOUT_LIST;
    table->people_limit = SHOWN_DOUBTS;
    put_doubt(table, &(struct doubt){0});
    table_clear(table);
    ARRAY_EACH(doubt, &outcome->doubts)
        put_doubt(table, doubt);
}

void analyse_causes(const struct bench_outcome *outcome, struct results *results)
{
    add_causes(outcome, results);
    struct table *table = add_prose(results, "clues", NULL);
    ARRAY_EACH(account, &outcome->accounts)
        if (account->note)
            put_passage(table, account->note, describe_clues(outcome, account));
    table = results_add(results, "explanations", NULL);
    table->on_request = table->unabridged = true;
    put_account(table, &(struct account){0});
    table_clear(table);
    ARRAY_EACH(account, &outcome->accounts)
        put_account(table, account);
    add_clues(&outcome->commits, "commits", results);
    add_clues(&outcome->hunks, "hunks", results);
}

void analyse_outcome(const struct bench_outcome *outcome, bool every_row, struct results *results)
{
    struct table *table = add_prose(results, "summary", NULL);
    ARRAY_EACH(step, &outcome->steps) {
        atom sentence = describe_steps(&outcome->steps, step);
        if (sentence)
            put_passage(table, sentence, 0);
    }
    ARRAY_EACH(account, &outcome->accounts)
        put_passage(table, account->sentence, 0);
    if (outcome->is_ranking)
        analyse_ranking(outcome, results);
    else
        analyse_trials(outcome, every_row, results);
    if (outcome->is_bisection)
        analyse_steps(&outcome->steps, results);
    analyse_doubts(outcome, results);
    analyse_causes(outcome, results);

    table = results_add(results, "failures", "Failed");
    table->layout = LAYOUT_LIST;
    put_failure(table, &(struct failure){0});
    table_clear(table);
    ARRAY_EACH(failure, &outcome->failures)
        put_failure(table, failure);
}
