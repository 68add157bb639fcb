// Studies a run's recordings in batches, each recording of a batch on a thread of its own.
#include "analysis/gpu/study.h"
#include "base/system/workers.h"

enum {
    // Of the logs in one batch. Replayed, they take about seven times that in memory.
    MAX_BATCH_BYTES = 32 << 20,
};

struct replayed {
    struct replay replay;
    struct study study;
    struct error *error;
};

struct batch {
    struct study *whole;
    struct model_recording *recordings;
    size_t count;
    struct replayed *results;
};

static size_t log_bytes(const struct model_recording *recording)
{
    size_t bytes = 0;
    ARRAY_EACH(block, &recording->blocks)
        bytes += block->size;
    return bytes;
}

// Moves on to the next recordings; false if there are none. However many threads there are, no
// batch has more than half of several recordings, so the memory stays well below the run's size.
static bool next_batch(struct batch *batch)
{
    const struct model *model = batch->whole->model;
    const typeof(model_gpus(model)->recordings) *all = &model_gpus(model)->recordings;
    size_t first = batch->count ? (size_t)(batch->recordings - all->items) + batch->count : 0;
    size_t most = min_size((size_t)model->threads, (all->count + 1) / 2);
    size_t bytes = 0;
    for (batch->count = 0; batch->count < min_size(most, all->count - first); batch->count++) {
        bytes += log_bytes(&all->items[first + batch->count]);
        if (batch->count && bytes > MAX_BATCH_BYTES)
            break;
    }
    batch->recordings = batch->count ? &all->items[first] : NULL;
    return batch->count;
}

static void load_without_context(void *argument, size_t index)
{
    const struct batch *batch = argument;
    struct replayed *result = &batch->results[index];
    result->error = replay_load(batch->whole->model, &batch->recordings[index],
                                &batch->whole->options.steps, false, &result->replay);
}

// A collective's wait is known only once every rank's has been seen.
static struct error *find_collectives(struct study *study, struct replayed *results)
{
    bool any_serialised = false, any_free = false;
    struct error *error = NULL;
    for (struct batch batch = {.whole = study, .results = results}; !error && next_batch(&batch);) {
        workers_each((int)batch.count, batch.count, load_without_context, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            bool serialised = batch.recordings[i].facts.serialised;
            error = error_first(error, results[i].error);
            any_serialised |= serialised;
            any_free |= !serialised && results[i].replay.work.count;
            if (!serialised && !error)
                collectives_add(&study->collectives, &results[i].replay);
            replay_deinit(&results[i].replay);
        }
    }
    study->serialised = any_serialised && !any_free;
    return error;
}

static void study_one(void *argument, size_t index)
{
    const struct batch *batch = argument;
    const struct study *whole = batch->whole;
    SCOPED(replay_deinit) struct replay replay;
    struct error *error =
        replay_load(whole->model, &batch->recordings[index], &whole->options.steps, true, &replay);
    struct study study = {
        .model = whole->model, .options = whole->options, .serialised = whole->serialised};
    if (!error)
        study_replay(&study, &whole->collectives, &replay);
    batch->results[index] = (struct replayed){.study = study, .error = error};
}

// The only recording need not be loaded twice.
static struct error *study_only_recording(struct study *study, struct model_recording *recording)
{
    SCOPED(replay_deinit) struct replay replay;
    TRY(replay_load(study->model, recording, &study->options.steps, true, &replay));
    study->serialised = recording->facts.serialised;
    if (!study->serialised)
        collectives_add(&study->collectives, &replay);
    SCOPED(study_deinit)
    struct study own = {
        .model = study->model, .options = study->options, .serialised = study->serialised};
    study_replay(&own, &study->collectives, &replay);
    replay_deinit(&replay);
    study_join(study, &own);
    return NULL;
}

struct error *study_gpus(const struct model *model, const struct study_options *options,
                         struct study *study_out)
{
    *study_out = (struct study){.model = model, .options = *options};
    if (model_gpus(model)->recordings.count == 1)
        return study_only_recording(study_out, model_gpus(model)->recordings.items);
    SCOPED(free_pointer)
    struct replayed *results = xcalloc((size_t)model->threads, sizeof *results);
    struct error *error = find_collectives(study_out, results);
    for (struct batch batch = {.whole = study_out, .results = results};
         !error && next_batch(&batch);) {
        workers_each((int)batch.count, batch.count, study_one, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            error = error_first(error, results[i].error);
            study_join(study_out, &results[i].study);
            study_deinit(&results[i].study);
        }
    }
    return error;
}
