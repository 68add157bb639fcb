#include "analysis/bench/causes.h"

#include <math.h>

// In standard errors.
#define CLEAR 2.5
#define SETTLED 6.0

// Of the rise.
#define LEAST_SHARE 0.05
#define LEAST_LOST_OVERLAP 0.25

enum {
    MOST_CAUSES = 8,
};

static double spent_rise(const struct entry *entry)
{
    return count_rise(entry->spent);
}

static void absorb(struct entry *into, struct entry *from)
{
    amounts_add(&into->effect, &from->effect, 1);
    amounts_deinit(&from->effect);
    for (enum side side = 0; side < SIDES; side++) {
        into->spent[side] += from->spent[side];
        from->spent[side] = 0;
    }
}

// How well `gained` fits as the new home of what `lost` no longer spends; 0 if it does not.
static double kinship(const struct entry *lost, const struct entry *gained)
{
    double fall = -spent_rise(lost), rise = spent_rise(gained);
    if (rise <= 0 || lost->key.expense != gained->key.expense)
        return 0;
    double likeness = fmin(fall, rise) / fmax(fall, rise);
    if (lost->key.inner == gained->key.inner && lost->key.callee == gained->key.callee)
        return 1 + likeness;
    bool renamed = lost->spent[SIDE_NEW] <= fall / 10 && gained->spent[SIDE_BASE] <= rise / 10;
    return renamed && likeness > 0.7 ? likeness : 0;
}

// Work that moved to another caller, or into a function of another name, is not new.
static void cancel_moves(struct ledger *ledger, double least)
{
    ARRAY_EACH(lost, &ledger->entries) {
        struct entry *home = NULL;
        double best = 0;
        for (size_t i = 0; spent_rise(lost) < -least && i < ledger->entries.count; i++) {
            double fit = kinship(lost, &ledger->entries.items[i]);
            home = fit > best ? &ledger->entries.items[i] : home;
            best = fmax(best, fit);
        }
        if (home)
            absorb(home, lost);
    }
}

// Both a function and its caller may have changed. If the function costs its other callers what it
// always did, then it is this caller that asks more of it.
static void pass_blame_to_callers(struct ledger *ledger, double least)
{
    ARRAY_EACH(entry, &ledger->entries) {
        if (!entry->key.caller || spent_rise(entry) < least)
            continue;
        double others[SIDES] = {0};
        ARRAY_EACH(other, &ledger->entries)
            for (enum side side = 0; side < SIDES; side++)
                if (other->key.inner == entry->key.inner && other->key.caller != entry->key.caller)
                    others[side] += other->spent[side];
        if (others[SIDE_BASE] < 4 * least ||
            count_rise(others) / others[SIDE_BASE] >
                fmin(0.25, spent_rise(entry) / entry->spent[SIDE_BASE] / 4))
            continue;
        entry->function = entry->caller;
        entry->key.culprit = entry->caller.name;
        entry->key.path = entry->caller.path;
        entry->caller = (struct user_function){0};
    }
}

// A stack that is starting a child often cannot be unwound. That child's time goes to whoever is
// seen waiting for the same program; and a shell's, to whoever waits for any.
static void adopt_orphans(struct ledger *ledger)
{
    ARRAY_EACH(orphan, &ledger->entries) {
        if (orphan->key.culprit || orphan->key.expense != EXPENSE_PROGRAM)
            continue;
        struct slice name = atom_slice(orphan->key.callee);
        bool shell = slice_is(name, "sh") || slice_is(name, "dash") || slice_is(name, "bash");
        struct entry *parent = NULL;
        ARRAY_EACH(other, &ledger->entries)
            if (other->key.culprit && other->key.expense == EXPENSE_PROGRAM &&
                (shell || other->key.callee == orphan->key.callee) &&
                spent_rise(other) > (parent ? spent_rise(parent) : 0))
                parent = other;
        if (parent)
            absorb(parent, orphan);
    }
}

static void accuse(struct explanation *explanation, const struct entry *entry, double rise)
{
    struct suspect_key key = {entry->key.culprit, entry->key.path,
                              entry->key.culprit ? 0 : entry->key.callee};
    struct suspect *suspect = MAP_GET(&explanation->suspects, &key);
    enum expense expense = entry->key.expense;
    amounts_add(&suspect->effect, &entry->effect, 1);
    suspect->by_expense[expense] += rise;
    for (enum side side = 0; side < SIDES; side++)
        suspect->spent[expense][side] += entry->spent[side];
    if (rise > suspect->leads[expense]) {
        suspect->leads[expense] = rise;
        suspect->leaders[expense] = *entry;
        suspect->leaders[expense].effect = (struct amounts){0};
    }
}

// The wait that tells best why threads no longer overlap: for a lock, or else in changed code.
static const struct entry *find_bottleneck(const struct ledger *ledger, double lost)
{
    const struct entry *best = NULL;
    double best_score = 0;
    ARRAY_EACH(wait, &ledger->waits) {
        double score = spent_rise(wait) * (wait->wait_kind == WAIT_LOCK ? 4 : 1) *
                       (wait->function.changed ? 2 : 1);
        bool fits = wait->wait_kind == WAIT_LOCK ||
                    (wait->wait_kind >= WAIT_STREAM && wait->function.changed);
        if (fits && spent_rise(wait) >= lost / 4 && score > best_score) {
            best = wait;
            best_score = score;
        }
    }
    return best;
}

// What the path gained beyond all new work is old work that no longer runs side by side.
static void accuse_lost_overlap(struct explanation *explanation, const struct ledger *ledger)
{
    SCOPED(amounts_deinit) struct amounts lost = {0};
    amounts_add(&lost, &ledger->total, 1);
    ARRAY_EACH(entry, &ledger->entries)
        amounts_add(&lost, &entry->effect, -1);
    struct rise rise = ledger_rise(ledger, &lost);
    if (rise.amount < LEAST_LOST_OVERLAP * ledger_rise(ledger, &ledger->total).amount ||
        rise.clarity < CLEAR)
        return;
    const struct entry *place = find_bottleneck(ledger, rise.amount), *busiest = NULL;
    ARRAY_EACH(work, &ledger->on_path)
        busiest = !busiest || spent_rise(work) > spent_rise(busiest) ? work : busiest;
    if (!place && !busiest)
        return;
    struct entry entry = *(place ?: busiest);
    entry.key.expense = EXPENSE_TURN;
    entry.effect = lost;
    accuse(explanation, &entry, rise.amount);
}

// Roughly what the kernel spends on it, in nanoseconds. Only the proportions matter.
static double kernel_cost(const struct count *count)
{
    struct slice name = atom_slice(count->key.name);
    bool spawns = slice_contains(name, "fork") || slice_contains(name, "clone");
    if (count->key.counted > COUNTED_ALLOCATED)
        return 0;
    if (count->key.counted == COUNTED_ALLOCATED)
        return fmax(0, count_rise(count->bytes) / 20);
    return fmax(0,
                count_rise(count->times) * (spawns ? 300000 : 500) + count_rise(count->bytes) / 5);
}

// The stacks of an interpreted program's calls may lack its frames, which the CPU samples have.
static struct user_function find_caller(const struct ledger *ledger, const struct count *count)
{
    const struct entry *best = NULL;
    ARRAY_EACH(entry, &ledger->entries)
        if (entry->key.callee &&
            slice_contains(atom_slice(count->key.name), atom_text(entry->key.callee)) &&
            spent_rise(entry) > (best ? spent_rise(best) : 0))
            best = entry;
    return best && !count->key.culprit ? best->function : count->function;
}

// An ordinary user may be unable to sample the kernel. The timed runs still tell how much system
// time was added, and the counts tell who asked for it.
static void accuse_unseen(struct explanation *explanation, struct ledger *ledger, double unseen_ns)
{
    enum {
        MOST_UNDERESTIMATED = 30,
    };
    double total = 0;
    ARRAY_EACH(count, &explanation->counts)
        total += kernel_cost(count);
    ARRAY_EACH(count, &explanation->counts) {
        double part = kernel_cost(count) * fmin(unseen_ns / total, MOST_UNDERESTIMATED);
        if (!(part > 0))
            continue;
        bool call = count->key.counted == COUNTED_CALL;
        struct user_function function = find_caller(ledger, count);
        struct entry entry = {{function.name, function.path, function.name, 0, count->key.name,
                               call ? EXPENSE_LIBRARY_CPU : EXPENSE_ALLOCATOR_CPU},
                              function,
                              .spent = {0, part}};
        for (size_t run = 0; run < ledger->runs[SIDE_NEW]; run++)
            ARRAY_PUSH(&entry.effect.runs[SIDE_NEW], part);
        accuse(explanation, &entry, part);
        amounts_add(&ledger->total, &entry.effect, 1);
        amounts_deinit(&entry.effect);
    }
}

static int by_rise(const void *first, const void *second)
{
    const struct suspect *a = first, *b = second;
    return COMPARE(b->rise.amount, a->rise.amount) ?: atom_compare(a->key.culprit, b->key.culprit) ?:
           atom_compare(a->key.stranger, b->key.stranger);
}

static bool is_like(double profiled, double timed)
{
    return profiled >= timed / 2 && profiled <= timed * 2.5;
}

static void rank(struct explanation *explanation, const struct ledger *ledger, double timed_pct)
{
    struct rise total = ledger_rise(ledger, &ledger->total);
    double expected = explanation->expected > 0 ? explanation->expected : total.amount;
    double scale = total.amount > expected / 4 ? fmin(expected, total.amount) : expected;
    ARRAY_EACH(suspect, &explanation->suspects)
        suspect->rise = ledger_rise(ledger, &suspect->effect);
    MAP_SORT(&explanation->suspects, by_rise);
    // The spread of a few runs is itself uncertain, and many functions are looked at.
    double wary = CLEAR + 16 / (double)(ledger->runs[SIDE_BASE] + ledger->runs[SIDE_NEW]);
    size_t kept = 0;
    double sum = 0, doubtful = 0;
    ARRAY_EACH(suspect, &explanation->suspects) {
        bool large = suspect->rise.amount > 0 && suspect->rise.amount >= LEAST_SHARE * scale;
        if (large && suspect->rise.clarity >= (kept ? wary : CLEAR) && kept < MOST_CAUSES) {
            sum += suspect->rise.amount;
            explanation->suspects.items[kept++] = *suspect;
        } else {
            doubtful = fmax(doubtful, suspect->rise.amount);
            amounts_deinit(&suspect->effect);
        }
    }
    explanation->suspects.count = kept;

    // Memory that is allocated but never touched is no part of the RSS, so the heap may grow more.
    bool alike = ledger->kind == LEDGER_PEAK ? total.amount >= expected / 4
                                             : is_like(total.amount, expected);
    // A busy machine stretches the timed runs, but not the critical path.
    explanation->profiled_pct = 100 * total.amount / total.sides[SIDE_BASE];
    explanation->reproduced =
        explanation->expected > 0 && (alike || is_like(explanation->profiled_pct, timed_pct));
    const struct suspect *first = kept ? explanation->suspects.items : NULL;
    explanation->settled = explanation->reproduced && first && first->rise.clarity >= SETTLED &&
                           doubtful < first->rise.amount / 3 && total.clarity >= CLEAR;
    ARRAY_EACH(suspect, &explanation->suspects) {
        double whole = fmax(total.amount, sum);
        suspect->share_pct = explanation->reproduced ? 100 * suspect->rise.amount / whole : NAN;
        const double *parts = suspect->by_expense, least = suspect->rise.amount / 5;
        explanation->wants_calls |=
            parts[EXPENSE_LIBRARY_CPU] > least ||
            (parts[EXPENSE_WAIT] > least && suspect->leaders[EXPENSE_WAIT].wait_kind != WAIT_SLEEP);
        explanation->wants_heap |= parts[EXPENSE_ALLOCATOR_CPU] > least;
    }
}

void find_causes(const struct regression *regression, const struct evidence *evidence,
                 struct project *project, struct explanation *explanation_out)
{
    struct explanation *explanation = explanation_out;
    *explanation = (struct explanation){0};
    enum ledger_kind kind = regression_is_of_memory(regression) ? LEDGER_PEAK
                            : trial_is_cpu(regression->trial)   ? LEDGER_CPU
                                                                : LEDGER_WALL;
    SCOPED(ledger_deinit) struct ledger ledger;
    explanation->profiled =
        ledger_init(&ledger, kind, evidence, project) ||
        (kind == LEDGER_WALL && ledger_init(&ledger, LEDGER_CPU, evidence, project));
    if (!explanation->profiled)
        return;
    double system_ns = trial_rise(regression_trial(regression, "system"));
    explanation->expected = kind == LEDGER_PEAK ? trial_rise(regression->trial)
                            : kind == LEDGER_CPU
                                ? trial_rise(regression_trial(regression, "user")) + system_ns
                                : trial_rise(regression_trial(regression, "wall"));
    const struct trial *wall = regression_trial(regression, "wall");
    if (kind == LEDGER_WALL && wall != regression->trial && !(wall && wall->p <= SIGNIFICANCE))
        explanation->expected =
            0; // A benchmark's own metric rose, and the time cannot tell by how much.
    explanation->counts = take_counts(evidence, project);

    double least =
        fmax(explanation->expected, ledger_rise(&ledger, &ledger.total).amount) * LEAST_SHARE / 2;
    adopt_orphans(&ledger);
    cancel_moves(&ledger, fabs(least));
    pass_blame_to_callers(&ledger, fabs(least));
    ARRAY_EACH(entry, &ledger.entries) {
        // What a function spends as it always did would only add noise to what is new in it.
        struct rise rise = ledger_rise(&ledger, &entry->effect);
        if (fabs(rise.clarity) >= CLEAR || fabs(rise.amount) > rise.sides[SIDE_BASE] / 5)
            accuse(explanation, entry, rise.amount);
    }
    if (ledger.kind == LEDGER_WALL)
        accuse_lost_overlap(explanation, &ledger);
    double unseen_ns =
        fmin(system_ns, explanation->expected - ledger_rise(&ledger, &ledger.total).amount);
    if (kind != LEDGER_PEAK && !ledger.saw_kernel && explanation->expected > 0 &&
        unseen_ns > explanation->expected / 5) {
        explanation->wants_calls = explanation->wants_heap = true;
        accuse_unseen(explanation, &ledger, unseen_ns);
    }
    rank(explanation, &ledger, kind == LEDGER_WALL && wall ? wall->change_pct : NAN);
}

void explanation_deinit(struct explanation *explanation)
{
    ARRAY_EACH(suspect, &explanation->suspects)
        amounts_deinit(&suspect->effect);
    map_deinit(&explanation->suspects);
    map_deinit(&explanation->counts);
}
