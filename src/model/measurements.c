// Joins the builders' measurements.
#include "model/finishing.h"

static int measurement_order(const void *first, const void *second)
{
    const struct measurement *a = first, *b = second;
    return measure_compare(&a->measure, &b->measure) ?: place_compare(a->place, b->place) ?:
           COMPARE(a->value, b->value);
}

void finish_measurements(struct finishing *state)
{
    struct model *model = state->model;
    ARRAY_EACH(share, &state->shares)
        ARRAY_EACH(measurement, &share->builder->measurements)
            ARRAY_PUSH(&model->measurements, *measurement);
    ARRAY_SORT(&model->measurements, measurement_order);
    if (!state->only_stored)
        return;
    ARRAY_EACH(judgement, &state->stored->judgements)
        ARRAY_PUSH(&model->judgements, *judgement);
    ARRAY_EACH(cause, &state->stored->causes)
        ARRAY_PUSH(&model->causes, *cause);
}
