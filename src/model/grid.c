// Chooses the buckets: where they start, how wide they are, and how rows that were already
// bucketed fit them.
#include "base/number.h"
#include "base/units.h"
#include "model/finishing.h"

#define TRACER_DEFAULT_WIDTH_NS SECOND

struct error *finish_profile_width(struct finishing *state)
{
    struct grid *grid = &state->model->grid;
    struct span rows = NO_SPAN;
    int64_t declared = 0, divisor = 0;
    ARRAY_EACH(share, &state->shares) {
        if (share->builder->stored.runs)
            continue;
        span_join(&rows, share->builder->rows[ORIGIN_PROFILE]);
        declared = lcm(declared, share->builder->declared_width_ns);
        divisor = gcd(divisor, share->builder->row_starts_gcd);
    }
    if (rows.start_ns != NO_TIME) {
        // One bucket time says nothing of the width but that it is a multiple of it.
        int64_t guess =
            rows.start_ns == rows.end_ns ? gcd(divisor, TRACER_DEFAULT_WIDTH_NS) : divisor;
        grid->profile_width_ns = state->query->profile_width_ns ?: declared ?: guess;
        grid->profile_width_source = state->query->profile_width_ns ? WIDTH_OPTION
                                     : declared                     ? WIDTH_TRACE
                                     : rows.start_ns != rows.end_ns ? WIDTH_BUCKET_TIMES
                                                                    : WIDTH_DEFAULT;
        grid->row_width_ns[ORIGIN_PROFILE] = grid->profile_width_ns;
    }
    if (state->stored) {
        const struct grid *stored = &state->stored->grid;
        if (!grid->profile_width_ns) {
            grid->profile_width_ns = stored->profile_width_ns;
            grid->profile_width_source = stored->profile_width_source;
        }
        for (int origin = 0; origin < ORIGIN_COUNT; origin++)
            grid->row_width_ns[origin] = lcm(grid->row_width_ns[origin], stored->granularity_ns);
    }
    if (grid->row_width_ns[ORIGIN_PROFILE] > MAX_DURATION_NS)
        return error_usage("the profile rows have no usable width; give --profile-granularity");
    return NULL;
}

// A profile row shows only that something ran in its bucket, so it stretches traced calls no
// further than that proves.
struct span lane_extent(const struct finishing *state, const struct lane *lane)
{
    struct span calls = {lane->facts.first_ns, lane->facts.last_ns}, rows = lane->rows;
    int64_t width = state->model->grid.profile_width_ns;
    if (rows.start_ns == NO_TIME)
        return calls;
    if (calls.start_ns == NO_TIME)
        return (struct span){rows.start_ns, rows.end_ns + width};
    return (struct span){min_i64(calls.start_ns, rows.start_ns + width),
                         max_i64(calls.end_ns, rows.end_ns)};
}

// Every instant that must fall in a bucket.
static struct span whole_run(const struct finishing *state)
{
    const struct grid *grid = &state->model->grid;
    struct span run = NO_SPAN;
    if (state->stored)
        run = (struct span){state->stored->grid.origin_ns, state->stored->grid.origin_ns};
    ARRAY_EACH(share, &state->shares) {
        const struct builder *builder = share->builder;
        span_join(&run, builder->counter_times);
        ARRAY_EACH(lane, &builder->lanes)
            span_join(&run, (struct span){lane->facts.first_ns, lane->facts.last_ns});
        for (int origin = 0; origin < ORIGIN_COUNT; origin++) {
            struct span rows = builder->rows[origin];
            if (rows.start_ns != NO_TIME)
                rows.end_ns += max_i64(grid->row_width_ns[origin] - 1, 0);
            span_join(&run, rows);
        }
    }
    return run;
}

static void lay_grid(const struct finishing *state, struct span run, int64_t granularity_ns,
                     struct grid *grid)
{
    int64_t width = grid->row_width_ns[ORIGIN_PROFILE];
    int64_t offset = 0; // A stored run may have been aligned to its first event.
    if (state->stored && state->stored->grid.origin_ns != NO_TIME)
        offset = state->stored->grid.origin_ns % state->stored->grid.granularity_ns;
    int64_t step = state->query->align_first ? width ?: 1 : max_i64(granularity_ns, width);
    grid->granularity_ns = granularity_ns;
    grid->origin_ns = floor_to(run.start_ns, step, offset);
    grid->buckets = (run.end_ns - grid->origin_ns) / granularity_ns + 1;
}

static int64_t default_granularity(const struct finishing *state, struct span run)
{
    int64_t width = state->model->grid.row_width_ns[ORIGIN_PROFILE], step = MILLISECOND;
    for (;; step *= 10) {
        int64_t origin = state->query->align_first ? run.start_ns : floor_to(run.start_ns, step, 0);
        if ((run.end_ns - origin) / step < DEFAULT_BUCKETS)
            break;
    }
    if (state->stored && width >= step)
        return width;
    return lcm(step, width) <= MAX_DURATION_NS ? lcm(step, width) : width;
}

// The nearest width in that direction (1 or -1) that divides `width_ns` or is a multiple of it.
static int64_t nearest_fit(int64_t granularity_ns, int64_t width_ns, int direction)
{
    if (granularity_ns > width_ns)
        return (granularity_ns / width_ns + (direction > 0)) * width_ns;
    int64_t parts = width_ns / granularity_ns + (direction < 0);
    for (int tries = 0; width_ns % parts; parts -= direction)
        if (++tries == MAX_BUCKETS)
            return direction > 0 ? width_ns : 1;
    return width_ns / parts;
}

static struct error *check_fit(const struct finishing *state, int64_t granularity_ns)
{
    int64_t width = state->model->grid.row_width_ns[ORIGIN_PROFILE];
    if (!width || width % granularity_ns == 0 || granularity_ns % width == 0)
        return NULL;
    return error_usage("a granularity of %s neither divides nor is a multiple of the %s %s; "
                       "the nearest that do are %s and %s",
                       format_exact_duration(granularity_ns).text,
                       format_exact_duration(width).text,
                       state->stored ? "buckets of the stored run" : "profile width",
                       format_exact_duration(nearest_fit(granularity_ns, width, -1)).text,
                       format_exact_duration(nearest_fit(granularity_ns, width, 1)).text);
}

static void lay_window(struct finishing *state)
{
    const struct query *query = state->query;
    struct model *model = state->model;
    struct grid *grid = &model->grid;
    if (query->since_ns)
        grid->since_ns = grid->origin_ns + query->since_ns;
    if (query->until_ns)
        grid->until_ns = grid->origin_ns + query->until_ns;
    int64_t width = grid->row_width_ns[ORIGIN_PROFILE];
    if (width && (query->since_ns % width || query->until_ns % width))
        ARRAY_PUSH(&model->cautions,
                   atom_printf("for %s, --since and --until are widened to whole buckets of %s",
                               state->stored ? "a stored run" : "profile rows",
                               format_exact_duration(width).text));
}

struct error *finish_grid(struct finishing *state)
{
    const struct query *query = state->query;
    struct grid *grid = &state->model->grid;
    grid->weighted = query->weighted;
    grid->aligned_first = state->stored ? state->stored->grid.aligned_first : query->align_first;
    grid->origin_ns = grid->since_ns = NO_TIME;
    grid->until_ns = INT64_MAX;
    grid->granularity_ns = query->granularity_ns ?: SECOND;
    struct span run = whole_run(state);
    if (run.start_ns == NO_TIME)
        return query_has_window(query)
                   ? error_usage("the input has no times, so --since and --until cannot apply")
                   : NULL;

    int64_t granularity_ns = query->granularity_ns ?: default_granularity(state, run);
    TRY(check_fit(state, granularity_ns));
    lay_grid(state, run, granularity_ns, grid);
    if (grid->buckets > MAX_BUCKETS)
        return error_usage("a granularity of %s makes %s buckets, and the limit is %s",
                           format_exact_duration(granularity_ns).text,
                           format_count(grid->buckets).text, format_count(MAX_BUCKETS).text);
    if (state->stored && query->align_first && !state->stored->grid.aligned_first)
        ARRAY_PUSH(&state->model->cautions,
                   atom_of_string("a stored run keeps the alignment that it was imported with"));
    lay_window(state);
    return NULL;
}
