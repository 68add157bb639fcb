#include "model/timeline.h"

static int64_t even_part(int64_t total, int64_t part, int64_t parts)
{
    return total / parts + (part < total % parts);
}

// The weights of the first `count` parts, times 2 * (parts - 1).
static __int128 ramp_sum(struct extremes ramp, int64_t count, int64_t parts)
{
    return (__int128)2 * ramp.min * (parts - 1) * count +
           (__int128)(ramp.max - ramp.min) * count * (count - 1);
}

static int64_t ramp_part(const struct tally *whole, int64_t part, int64_t parts)
{
    struct extremes ramp = whole->duration;
    if (ramp.min == UNKNOWN || ramp.max <= ramp.min)
        return even_part(whole->time_ns, part, parts);
    while (ramp_sum(ramp, parts, parts) > INT64_MAX)
        ramp = (struct extremes){ramp.min / 2, ramp.max / 2};
    __int128 sum = ramp_sum(ramp, parts, parts);
    return (int64_t)(whole->time_ns * ramp_sum(ramp, part + 1, parts) / sum -
                     whole->time_ns * ramp_sum(ramp, part, parts) / sum);
}

struct tally tally_part(const struct tally *whole, int64_t part, int64_t parts, bool weighted)
{
    struct tally tally = *whole;
    if (parts == 1)
        return tally;
    tally.count = even_part(whole->count, part, parts);
    tally.errors = even_part(whole->errors, part, parts);
    tally.bytes = even_part(whole->bytes, part, parts);
    tally.time_ns =
        weighted ? ramp_part(whole, part, parts) : even_part(whole->time_ns, part, parts);
    return tally;
}

bool timeline_next(struct timeline *timeline, struct timeline_row *row_out)
{
    const struct model *model = timeline->model;
    const struct grid *grid = &model->grid;
    while (timeline->process < model->processes.count) {
        const struct process *process = &model->processes.items[timeline->process];
        if (timeline->cell == process->cells.count) {
            *timeline = (struct timeline){model, timeline->process + 1, 0, 0};
            continue;
        }
        const struct cell *cell = &process->cells.items[timeline->cell];
        uint32_t part = timeline->part++;
        if (timeline->part == cell->parts) {
            timeline->cell++;
            timeline->part = 0;
        }
        *row_out = (struct timeline_row){
            &model->operations.items[cell->operation],
            cell->start_ns == NO_TIME
                ? UNKNOWN
                : (cell->start_ns - grid->origin_ns) / grid->granularity_ns + part,
            cell->epoch,
            cell->estimated,
            tally_part(&cell->tally, part, cell->parts, grid->weighted),
        };
        if (row_out->tally.count || row_out->tally.time_ns || row_out->tally.bytes)
            return true;
    }
    return false;
}
