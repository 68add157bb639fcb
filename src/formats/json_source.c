#include "formats/json_source.h"

#include "base/text/number.h"

struct reading {
    const struct source *source;
    const struct json_reader *reader;
    void *state;
    struct json_stream json;
};

static void read_batches(void *argument)
{
    struct reading *reading = argument;
    const struct json_reader *reader = reading->reader;
    SCOPED(json_batch_deinit) struct json_batch batch = {0};
    SCOPED(free_pointer) void *work = xcalloc(1, reader->work_size);
    while (json_stream_next(&reading->json, &batch)) {
        for (const struct json *root; (root = json_batch_next(&reading->json, &batch));)
            reader->decode(reading->source, work, &batch, root);
        ARRAY_EACH(fault, &batch.faults)
            source_loss(reading->source, fault->loss, "byte", fault->at_byte);
        if (reader->settle) {
            chunks_enter(&reading->json.chunks, &batch.chunk);
            reader->settle(reading->state, work);
            chunks_leave(&reading->json.chunks);
        }
    }
    if (reader->work_deinit)
        reader->work_deinit(work);
}

struct error *read_json(struct source *source, const struct json_reader *reader, void *state)
{
    struct reading reading = {.source = source, .reader = reader, .state = state};
    json_stream_init(&reading.json, source->stream, reader->arrays);
    workers_share(read_batches, &reading);
    return chunks_finish(&reading.json.chunks);
}

bool json_record(const struct source *source, const struct json_batch *batch,
                 const struct json *element)
{
    records_found(source, 1);
    if (element->type == JSON_OBJECT)
        return true;
    // The stream puts null in the place of what is not valid JSON, and has a fault for that.
    if (element->type == JSON_NULL && batch->faults.count)
        records_lost(source, 1);
    else
        record_skipped(source, LOSS_JSON_NOT_A_RECORD, "byte", json_batch_position(batch));
    return false;
}

int64_t json_amount(const struct json *value)
{
    int64_t amount;
    return parse_integer(json_text(value), &amount) && amount >= 0 ? amount : UNKNOWN;
}

bool json_microseconds(const struct json *value, int64_t *ns_out)
{
    int64_t us;
    if (parse_digits(json_text(value), &us))
        return !__builtin_mul_overflow(us, 1000, ns_out);
    return parse_scaled(json_text(value), 3, ns_out);
}
