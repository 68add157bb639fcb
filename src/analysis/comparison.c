#include "analysis/comparison.h"

#include "base/number.h"

struct adding {
    struct comparison *comparison;
    enum side side;
};

// How the figures of one metric are kept.
struct metric {
    atom domain, name, whole;
    enum unit unit;
    enum nature nature;
    int64_t period; // What one sample adds to a row's count.
};

static void add_amount(const struct adding *adding, const struct metric *metric, atom name,
                       int64_t amount, int64_t samples)
{
    enum side side = adding->side;
    struct figure_key key = {metric->domain, name, metric->name};
    struct figure *figure = MAP_GET(&adding->comparison->figures, &key);
    figure->whole = metric->whole ?: metric->name;
    figure->unit = metric->unit;
    figure->nature = figure->nature == NATURE_TIMED ? NATURE_TIMED : metric->nature;
    size_t run = adding->comparison->runs[side];
    figure->runs_with[side] += figure->amounts[side].count <= run;
    while (figure->amounts[side].count <= run)
        ARRAY_PUSH(&figure->amounts[side], 0);
    figure->amounts[side].items[run] = add_capped(figure->amounts[side].items[run], amount);
    figure->samples[side] = add_capped(figure->samples[side], samples);
}

static void add_with_total(const struct adding *adding, const struct metric *metric, atom name,
                           int64_t amount, int64_t samples)
{
    add_amount(adding, metric, name, amount, samples);
    add_amount(adding, metric, 0, amount, samples);
}

static const char *domain_of_category(struct slice category)
{
    if (slice_is(category, "syscall"))
        return "syscall";
    if (slice_contains(category, "posix") || slice_contains(category, "stdio"))
        return "io";
    return call_is_listed("gpu kernel gpu_memcpy gpu_memset", category) ? "gpu" : "span";
}

static void add_operation(const struct adding *adding, const struct operation *operation)
{
    const struct tally *tally = &operation->tally;
    atom domain = atom_of_string(domain_of_category(atom_slice(operation->site.category)));
    atom name = operation->site.name ?: atom_of_string("[unknown]"),
         count = atom_of_string("count");
    bool is_summary = slice_is(atom_slice(operation->site.category), "summary"); // Of the others.
    const struct metric metrics[] = {
        {domain, count, 0, UNIT_COUNT, NATURE_EXACT},
        {domain, atom_of_string("errors"), count, UNIT_COUNT, NATURE_EXACT},
        {domain, atom_of_string("bytes"), 0, UNIT_BYTES, NATURE_EXACT},
        {domain, atom_of_string("time"), 0, UNIT_DURATION, NATURE_TIMED},
    };
    const int64_t amounts[] = {tally->count, tally->errors, tally_bytes(tally), tally_time(tally)};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        if (amounts[i] != UNKNOWN)
            (is_summary ? add_amount : add_with_total)(adding, &metrics[i], name, amounts[i], 0);
}

static struct metric metric_of_samples(const struct sample_key *key)
{
    struct slice name = atom_slice(key->metric), unit = atom_slice(key->unit);
    struct metric metric = {atom_of_string("cpu"), key->metric, 0, UNIT_COUNT, NATURE_SAMPLED};
    if (slice_is(unit, "ns") || slice_is(unit, "nanoseconds"))
        metric.unit = UNIT_DURATION;
    if (slice_is(name, "span"))
        return (struct metric){key->metric, atom_of_string("self_time"), 0, UNIT_DURATION,
                               NATURE_TIMED};
    if (call_is_listed("wait delay contentions", name))
        return (struct metric){atom_of_string("wait"), key->metric, 0, metric.unit, NATURE_TIMED};
    if (slice_is(name, "syscalls"))
        return (struct metric){atom_of_string("caller"), key->metric, 0, metric.unit, NATURE_TIMED};
    if (metric_is_heap(key->metric))
        return (struct metric){atom_of_string("heap"), key->metric, 0, UNIT_BYTES, NATURE_EXACT};
    // Go's heap profiles are scaled up from samples whose number they do not give.
    if (slice_is(unit, "bytes") || slice_starts_with(name, "alloc_") ||
        slice_starts_with(name, "inuse_"))
        return (struct metric){atom_of_string("heap"), key->metric, 0,
                               slice_is(unit, "bytes") ? UNIT_BYTES : UNIT_COUNT, NATURE_TIMED};
    return metric;
}

// Folded stacks may hold summed periods in place of counts, which would make any change look
// certain. A fixed period shows as a large common factor; else the counts are unknown.
static void find_period(const struct sample_row *first, const struct sample_row *end,
                        struct metric *metric)
{
    int64_t factor = 0, total = 0;
    for (const struct sample_row *row = first;
         row < end && row->key.sample.metric == first->key.sample.metric; row++) {
        factor = gcd(factor, row->count);
        total = add_capped(total, row->count);
    }
    metric->period = factor >= 100000 && factor < total ? factor : 1;
    if (metric->nature == NATURE_SAMPLED && total / metric->period > 1000000000)
        metric->nature = NATURE_TIMED;
}

struct last_seen {
    atom key;
    const struct sample_row *row;
};

typedef MAP(struct last_seen) seen_map;

static atom function_of(stack_id stack)
{
    return (stack ? frame_get(stack_leaf(stack))->function : 0) ?: atom_of_string("[unknown]");
}

// A function that recurs counts once in its total.
static void add_samples(const struct adding *adding, const struct sample_row *row,
                        const struct metric *self, const struct metric *total, seen_map *seen)
{
    stack_id stack = row->key.sample.stack;
    bool is_span = slice_is(atom_slice(self->domain), "span");
    // A system call among spans has its own rows.
    if (is_span && stack && (frame_get(stack_leaf(stack))->flags & FRAME_KERNEL))
        return;
    int64_t samples = row->count / max_i64(self->period, 1);
    add_with_total(adding, self, function_of(stack), row->value, samples);
    for (; stack && !is_span; stack = stack_caller(stack)) {
        atom function = function_of(stack);
        struct last_seen *last = MAP_GET(seen, &function);
        if (last->row != row)
            add_amount(adding, total, function, row->value, samples);
        last->row = row;
    }
}

struct named_count {
    atom key;
    int64_t count;
};

// A GPU stack is a kernel, then its lines from the outermost. Two builds have different offsets and
// may be sampled at different rates, so what is compared is the share of the frame at `depth`.
static void add_gpu_shares(const struct adding *adding, const struct model *model, const char *name,
                           size_t depth)
{
    SCOPED(map_deinit) MAP(struct named_count) counts = {0};
    int64_t total = 0;
    atom gpu = atom_of_string(GPU_METRIC);
    ARRAY_EACH(row, &model->samples) {
        if (row->key.sample.metric != gpu)
            continue;
        stack_id stack = row->key.sample.stack;
        while (stack_depth(stack) > depth)
            stack = stack_caller(stack);
        atom function = function_of(stack_depth(stack) == depth ? stack : 0);
        struct named_count *named = MAP_GET(&counts, &function);
        named->count = add_capped(named->count, row->count);
        total = add_capped(total, row->count);
    }
    if (!total)
        return;
    struct metric metric = {atom_of_string("gpu"), atom_of_string(name), 0, UNIT_PERCENT,
                            NATURE_SAMPLED};
    add_amount(adding, &metric, 0, WHOLE_SHARE, total);
    ARRAY_EACH(named, &counts)
        add_amount(adding, &metric, named->key,
                   (int64_t)((__int128)named->count * WHOLE_SHARE / total), named->count);
}

static void add_gpu_samples(const struct adding *adding, const struct model *model)
{
    add_gpu_shares(adding, model, "share", 1);
    add_gpu_shares(adding, model, "line_share", 2);
    atom *samplings = adding->comparison->samplings, own = samplings_describe(model);
    samplings[0] = samplings[0] ?: own;
    if (own != samplings[0])
        samplings[1] = samplings[1] ?: own;
}

void comparison_add(struct comparison *comparison, enum side side, const struct model *model)
{
    struct adding adding = {comparison, side};
    ARRAY_EACH(operation, &model->operations)
        add_operation(&adding, operation);
    SCOPED(map_deinit) seen_map seen = {0};
    struct metric self = {0}, total = {0};
    add_gpu_samples(&adding, model);
    atom gpu = atom_of_string(GPU_METRIC);
    ARRAY_EACH(row, &model->samples) {
        const struct sample_key *key = &row->key.sample;
        if (key->metric == gpu)
            continue;
        if (row == model->samples.items || row[-1].key.sample.metric != key->metric) {
            self = metric_of_samples(key);
            find_period(row, ARRAY_LAST(&model->samples) + 1, &self);
            total = self;
            total.name = atom_printf("%s.total", atom_slice(self.name).data);
            total.whole = self.name;
        }
        add_samples(&adding, row, &self, &total, &seen);
    }
    comparison->runs[side]++;
}

void comparison_deinit(struct comparison *comparison)
{
    ARRAY_EACH(figure, &comparison->figures) {
        array_deinit(&figure->amounts[SIDE_BASE]);
        array_deinit(&figure->amounts[SIDE_NEW]);
    }
    map_deinit(&comparison->figures);
}

const struct figure *comparison_find(const struct comparison *comparison, struct figure_key key)
{
    return MAP_FIND(&comparison->figures, &key);
}
