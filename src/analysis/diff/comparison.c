#include "analysis/diff/comparison.h"

#include "analysis/stacks/places.h"
#include "analysis/wall/wall.h"
#include "base/text/number.h"
#include "base/text/units.h"
#include "model/heap/heaps.h"
#include "model/tables/calls/operations.h"
#include "model/tables/code.h"
#include "model/tables/samples.h"

// What a figure is of. A zeroed one stands for the total.
struct subject {
    atom name;
    struct function_place place;
};

struct adding {
    struct comparison *comparison;
    enum side side;
};

// How the figures of one metric are kept.
struct figure_kind {
    atom domain, name, whole;
    enum unit unit;
    enum nature nature;
    int64_t period; // What one sample adds to a row's count.
};

static void add_amount(const struct adding *adding, const struct figure_kind *metric,
                       struct subject subject, int64_t amount, int64_t samples)
{
    enum side side = adding->side;
    struct figure_key key = {.domain = metric->domain,
                             .name = subject.name,
                             .metric = metric->name,
                             .place = subject.place};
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

static void add_with_total(const struct adding *adding, const struct figure_kind *metric,
                           struct subject subject, int64_t amount, int64_t samples)
{
    add_amount(adding, metric, subject, amount, samples);
    add_amount(adding, metric, (struct subject){0}, amount, samples);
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
    atom domain = atom_of_string(domain_of_category(atom_slice(operation->site->category)));
    atom name = operation->site->name ?: atom_of_string("[unknown]"),
         count = atom_of_string("count");
    bool is_summary = operation_is_summary(operation);
    const struct figure_kind metrics[] = {
        {
            .domain = domain,
            .name = count,
            .unit = UNIT_COUNT,
            .nature = NATURE_EXACT,
        },
        {
            .domain = domain,
            .name = atom_of_string("errors"),
            .whole = count,
            .unit = UNIT_COUNT,
            .nature = NATURE_EXACT,
        },
        {
            .domain = domain,
            .name = atom_of_string("bytes"),
            .unit = UNIT_BYTES,
            .nature = NATURE_EXACT,
        },
        {
            .domain = domain,
            .name = atom_of_string("time"),
            .unit = UNIT_DURATION,
            .nature = NATURE_TIMED,
        },
    };
    const int64_t amounts[] = {operation->count, operation->errors, operation_bytes(operation),
                               operation_time(operation)};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        if (amounts[i] != UNKNOWN)
            (is_summary ? add_amount : add_with_total)(
                adding, &metrics[i], (struct subject){.name = name}, amounts[i], 0);
}

// Calls that a tracer folded into totals all have their mean, which would look far too certain.
static void add_durations(const struct adding *adding, const struct model *model)
{
    atom time = atom_of_string("time");
    ARRAY_EACH(bin, model_bins(model)) {
        const struct operation *operation = &model_operations(model)->items[bin->key.owner];
        const struct fileless_site *site = operation->site;
        if (bin->key.axis != AXIS_LATENCY || site->origin != ORIGIN_TRACE)
            continue;
        struct figure_key key = {.domain =
                                     atom_of_string(domain_of_category(atom_slice(site->category))),
                                 .name = site->name,
                                 .metric = time};
        struct figure *figure = site->name ? MAP_FIND(&adding->comparison->figures, &key) : NULL;
        struct level level = {.value = bin->key.number};
        level.counts[adding->side] = bin->count;
        if (figure)
            ARRAY_PUSH(&figure->durations, level);
    }
}

static struct figure_kind metric_of_samples(const struct sample_key *key)
{
    const struct metric_type *type = metric_type_of(key->metric, key->unit);
    struct figure_kind kind = {
        .domain = atom_of_string(metric_domain_name(type->domain)),
        .name = type->domain == DOMAIN_SPAN ? atom_of_string("self_time") : key->metric,
        .unit = UNIT_COUNT,
        .nature = type->nature,
    };
    struct slice unit = atom_slice(key->unit);
    if (slice_is(unit, "ns") || slice_is(unit, "nanoseconds"))
        kind.unit = UNIT_DURATION;
    else if (slice_is(unit, "bytes"))
        kind.unit = UNIT_BYTES;
    return kind;
}

// Folded stacks may hold summed periods in place of counts, which would make any change look
// certain. A fixed period shows as a large common factor; else the counts are unknown.
static void find_period(const struct sample_row *first, const struct sample_row *end,
                        struct figure_kind *metric)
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
    struct subject key;
    const struct sample_row *row;
};

typedef MAP(struct last_seen) seen_map;

static atom function_of(stack_id stack)
{
    return (stack ? frame_get(stack_leaf(stack))->function : 0) ?: atom_of_string("[unknown]");
}

static struct subject subject_of(const struct adding *adding, stack_id stack)
{
    struct subject subject = {.name = function_of(stack)};
    const struct frame *frame = stack ? frame_get(stack_leaf(stack)) : &(struct frame){0};
    if (frame->function) {
        subject.place = matched_place(&adding->comparison->matching, stack_leaf(stack));
    } else if (frame->module) { // Its offsets would differ between two builds.
        struct slice module = path_base_name(atom_slice(frame->module));
        subject.name = atom_printf("[%.*s]", (int)module.size, module.data);
    }
    return subject;
}

// A function that recurs counts once in its total.
static void add_samples(const struct adding *adding, const struct sample_row *row,
                        const struct figure_kind *self, const struct figure_kind *total,
                        seen_map *seen)
{
    stack_id stack = row->key.sample.stack;
    bool is_span = slice_is(atom_slice(self->domain), "span");
    // A system call among spans has its own rows.
    if (is_span && stack && (frame_get(stack_leaf(stack))->flags & FRAME_KERNEL))
        return;
    int64_t samples = row->count / max_i64(self->period, 1);
    // A span is known by its name alone, as its other figures are.
    struct subject leaf =
        is_span ? (struct subject){.name = function_of(stack)} : subject_of(adding, stack);
    add_with_total(adding, self, leaf, row->value, samples);
    for (; stack && !is_span; stack = stack_caller(stack)) {
        struct subject function = subject_of(adding, stack);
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
    atom gpu = metric_atom(METRIC_GPU);
    ARRAY_EACH(row, model_samples(model)) {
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
    struct figure_kind metric = {
        .domain = atom_of_string("gpu"),
        .name = atom_of_string(name),
        .unit = UNIT_PERCENT,
        .nature = NATURE_SAMPLED,
    };
    add_amount(adding, &metric, (struct subject){0}, WHOLE_SHARE, total);
    ARRAY_EACH(named, &counts)
        add_amount(adding, &metric, (struct subject){.name = named->key},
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

// Of the wall time, only the waiting is news beside the CPU's samples; and waiting for a core is
// the machine's doing. It is tested as if it had been sampled once a millisecond, as the CPU is.
static void add_waiting(const struct adding *adding, const struct model *model)
{
    struct figure_kind kind = {.domain = atom_of_string(metric_domain_name(DOMAIN_WALL)),
                               .name = atom_of_string("waiting"),
                               .unit = UNIT_DURATION,
                               .nature = NATURE_SAMPLED};
    add_amount(adding, &kind, (struct subject){0}, 0, 0);
    struct own_code own = model_own_code(model);
    ARRAY_EACH(row, model_samples(model)) {
        stack_id stack = row->key.sample.stack;
        enum awaited awaited;
        if (is_wall_row(row) && wait_mark_read(stack, &awaited) && awaited != AWAITS_CORE)
            add_with_total(adding, &kind, subject_of(adding, named_own_part(&own, stack) ?: stack),
                           row->value, row->value / MILLISECOND);
    }
}

// Such waits are mostly those of idle threads. The ones that matter are in the wall time.
static bool waits_are_sampled(const struct model *model)
{
    ARRAY_EACH(row, model_samples(model))
        if (row->key.sample.metric == metric_atom(METRIC_WAIT) &&
            !wait_mark_read(row->key.sample.stack, &(enum awaited){0}))
            return false;
    return true;
}

// A heap without samples of `leaked` has leaked nothing, which is a figure to compare like any
// other.
static void add_heap_totals(const struct adding *adding, const struct model *model)
{
    ARRAY_EACH(heap, &model_heaps(model)->processes) {
        for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
            struct sample_key key = {.metric = atom_of_string(heap_metric_name(metric)),
                                     .unit = metric_unit(METRIC_ALLOCATED)};
            struct figure_kind kind = metric_of_samples(&key);
            if (heap->facts.detail != HEAP_SURVIVORS || metric == HEAP_PEAK ||
                metric == HEAP_LEAKED)
                add_amount(adding, &kind, (struct subject){0}, 0, 0);
        }
    }
}

void comparison_add(struct comparison *comparison, enum side side, const struct model *model)
{
    struct adding adding = {.comparison = comparison, .side = side};
    ARRAY_EACH(operation, model_operations(model))
        add_operation(&adding, operation);
    add_durations(&adding, model);
    SCOPED(map_deinit) seen_map seen = {0};
    struct figure_kind self = {0}, total = {0};
    const sample_map *rows = model_samples(model);
    if (rows->count)
        matching_add_run(&comparison->matching, rows->items, rows->items + rows->count,
                         model->run.root);
    add_gpu_samples(&adding, model);
    add_heap_totals(&adding, model);
    bool has_wall = wall_total_ns(model);
    if (has_wall)
        add_waiting(&adding, model);
    atom gpu = metric_atom(METRIC_GPU), wall = metric_atom(METRIC_WALL);
    atom idle = has_wall && waits_are_sampled(model) ? metric_atom(METRIC_WAIT) : 0;
    ARRAY_EACH(row, model_samples(model)) {
        const struct sample_key *key = &row->key.sample;
        if (key->metric == gpu || key->metric == wall || key->metric == idle)
            continue;
        if (row == model_samples(model)->items || row[-1].key.sample.metric != key->metric) {
            self = metric_of_samples(key);
            find_period(row, ARRAY_LAST(model_samples(model)) + 1, &self);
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
        array_deinit(&figure->durations);
    }
    map_deinit(&comparison->figures);
    matching_deinit(&comparison->matching);
}

const struct figure *comparison_find(const struct comparison *comparison, struct figure_key key)
{
    return MAP_FIND(&comparison->figures, &key);
}
