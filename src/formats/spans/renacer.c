// What `renacer --format json` writes: system calls in order, without their start times.
#include "formats/json_source.h"
#include "formats/spans/spans.h"

static void decode_log(const struct source *source, void *work, const struct json_batch *batch,
                       const struct json *root)
{
    struct span_list *list = work;
    SCOPED(text_deinit) struct text name = {0};
    const struct json *calls = json_get(root, "syscalls");
    JSON_EACH(call, calls) {
        struct slice plain = json_text(json_get(call, "name"));
        if (!plain.data) {
            if (call->type != JSON_NULL)
                source_loss(source, LOSS_DAMAGE, "a call without a name was skipped", "byte",
                            json_batch_position(batch));
            continue;
        }
        text_clear(&name);
        text_add(&name, slice_of("syscall: "));
        text_add(&name, plain);
        struct raw_span raw = {text_slice(&name), .start_ns = NO_TIME, .duration_ns = UNKNOWN,
                               .tags = {json_text(json_get(call, "duration_us")),
                                        json_text(json_get(call, "result"))}};
        span_list_add(list, source, &raw, json_batch_position(batch));
    }
    span_list_group(list, 0, UNKNOWN_RESOURCE);
    list->complaint = atom_of_string("renacer recorded no system calls");
}

static struct error *renacer_read(struct source *source)
{
    static const char *const arrays[] = {"syscalls", NULL};
    static const struct json_reader reader = {arrays, sizeof(struct span_list), decode_log,
                                              span_reading_settle, span_list_deinit};
    struct span_reading reading = {source, .groups_are_traces = true};
    return span_reading_finish(&reading, read_json(source, &reader, &reading));
}

static bool renacer_sniff(struct slice head)
{
    struct slice value;
    return (json_head_has(head, "format", &value) && slice_starts_with(value, "\"renacer-json")) ||
           (json_head_has(head, "syscalls", &value) && slice_contains(value, "\"result\""));
}

const struct format renacer_format = {"renacer", "renacer JSON", NULL, renacer_sniff, renacer_read};
