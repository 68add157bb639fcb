#include "formats/benchmarks/results.h"

#include "base/instant.h"
#include "base/map.h"
#include "base/number.h"

struct run *result_run(struct result_list *list)
{
    if (!list->describes_run)
        list->run = UNKNOWN_RUN;
    list->describes_run = true;
    return &list->run;
}

double json_real(const struct json *value, int scale)
{
    struct slice text = json_text(value);
    double real;
    if (!text.size || !parse_real(text, &real))
        return NAN;
    // Moving the decimal point in the text keeps 0.0198 s at exactly 19,800,000 ns.
    SCOPED(free_pointer) char *digits = xasprintf("%.*s", (int)text.size, text.data);
    size_t mantissa = strcspn(digits, "eE");
    long exponent = digits[mantissa] ? strtol(digits + mantissa + 1, NULL, 10) : 0;
    SCOPED(free_pointer)
    char *moved = xasprintf("%.*se%ld", (int)mantissa, digits, min_i64(exponent, 9999) + scale);
    real = strtod(moved, NULL);
    return isfinite(real) ? real : NAN;
}

int64_t json_instant(const struct json *value)
{
    int64_t at_ns;
    return parse_instant(atom_slice(json_atom(value)).data, &at_ns) ? at_ns : 0;
}

atom json_name(const struct json *value)
{
    return json_text(value).size ? json_atom(value) : 0;
}

bool result_add(measurement_list *list, const struct measure *measure, double value, double stddev)
{
    if (isnan(value) || !measure->benchmark)
        return false;
    ARRAY_PUSH(list, (struct measurement){*measure, value, stddev >= 0 ? stddev : NAN});
    return true;
}

void result_skipped(const struct source *source, const struct json_batch *batch)
{
    source_loss(source, LOSS_DAMAGE, "a result without a name or a value was skipped", "byte",
                json_batch_position(batch));
}

void result_failed(const struct source *source, atom benchmark, const char *how)
{
    source_loss(source, LOSS_WARNING,
                atom_text(atom_printf("benchmark %s %s", atom_slice(benchmark).data, how)), NULL,
                0);
}

static void move_all(measurement_list *into, measurement_list *from)
{
    ARRAY_EACH(row, from)
        ARRAY_PUSH(into, *row);
    from->count = 0;
}

static void settle(void *state, void *work)
{
    struct result_list *into = state, *from = work;
    move_all(&into->raw, &from->raw);
    move_all(&into->summaries, &from->summaries);
    move_all(&into->spreads, &from->spreads);
    if (from->describes_run) // A later part repeats all that precedes the results.
        *result_run(into) = from->run;
    from->describes_run = false;
}

static void result_list_deinit(void *work)
{
    struct result_list *list = work;
    array_deinit(&list->raw);
    array_deinit(&list->summaries);
    array_deinit(&list->spreads);
}

struct stand_in {
    struct stand_in_key {
        atom benchmark, metric;
    } key;
    const struct measurement *summary, *spread;
    bool has_raw;
};

typedef MAP(struct stand_in) stand_in_map;

static struct stand_in *stand_in_of(stand_in_map *all, const struct measurement *row)
{
    struct stand_in_key key = {row->measure.benchmark, row->measure.metric};
    return MAP_GET(all, &key);
}

static void add_stand_ins(struct result_list *list)
{
    SCOPED(map_deinit) stand_in_map all = {0};
    ARRAY_EACH(row, &list->raw)
        stand_in_of(&all, row)->has_raw = true;
    ARRAY_EACH(row, &list->summaries)
        stand_in_of(&all, row)->summary = row;
    ARRAY_EACH(row, &list->spreads)
        stand_in_of(&all, row)->spread = row;
    ARRAY_EACH(one, &all)
        if (one->summary && !one->has_raw)
            result_add(&list->raw, &one->summary->measure, one->summary->value,
                       (one->spread ?: one->summary)->stddev);
}

struct error *read_results(struct source *source, const char *array, result_decoder *decode)
{
    const char *const arrays[] = {array, NULL};
    const struct json_reader reader = {arrays, sizeof(struct result_list), decode, settle,
                                       result_list_deinit};
    SCOPED(result_list_deinit) struct result_list list = {0};
    TRY(read_json(source, &reader, &list));
    add_stand_ins(&list);
    struct sink *sink = source_sink(source);
    if (list.describes_run && sink->run)
        sink->run(sink, &list.run);
    ARRAY_EACH(row, &list.raw) {
        row->place = (struct place){source->order, (uint64_t)(row - list.raw.items)};
        if (sink->measurement)
            sink->measurement(sink, row);
    }
    return NULL;
}
