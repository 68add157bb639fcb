#include "base/number.h"
#include "formats/chrome/chrome.h"

#include <ctype.h>

struct event {
    const struct source *source;
    struct chrome_events *events;
    uint64_t position;
    int64_t base_ns;
    bool ours; // sonde wrote the file, so `args` has what the format has no place for.
    const struct json *phase, *name, *category, *time, *duration, *pid, *tid, *id, *args;
};

static void find_members(struct event *event, const struct json *object)
{
    JSON_EACH(member, object) {
        struct slice key = json_key(member);
        if (slice_is(key, "ph"))
            event->phase = member;
        else if (slice_is(key, "name"))
            event->name = member;
        else if (slice_is(key, "cat"))
            event->category = member;
        else if (slice_is(key, "ts"))
            event->time = member;
        else if (slice_is(key, "dur"))
            event->duration = member;
        else if (slice_is(key, "pid"))
            event->pid = member;
        else if (slice_is(key, "tid"))
            event->tid = member;
        else if (slice_is(key, "id") || slice_is(key, "id2"))
            event->id = json_first(member) ?: member;
        else if (slice_is(key, "args"))
            event->args = member;
    }
}

static void event_loss(const struct event *event, enum severity severity, const char *reason)
{
    source_loss(event->source, severity, reason, "byte", event->position);
}

static bool is_label(const struct json *id)
{
    return json_text(id).data && json_amount(id) == UNKNOWN;
}

// A pid or tid can be any text. Such a one gets a number that no real one has.
static int64_t id_of(const struct json *id)
{
    int64_t number = json_amount(id);
    struct slice text = json_text(id);
    if (number != UNKNOWN || !text.data)
        return number;
    return (int64_t)(XXH3_64bits(text.data, text.size) >> 34) + (INT64_C(1) << 30);
}

static atom category_of(struct chrome_events *events, const struct json *written)
{
    atom key = json_atom(written);
    struct chrome_category *category = MAP_GET(&events->categories, &key);
    if (!category->lower) {
        SCOPED(text_deinit) struct text lower = {0};
        for (const char *c = atom_slice(key).data; *c; c++)
            text_add_char(&lower, (char)tolower((unsigned char)*c));
        category->lower = atom_of_string(lower.items ?: "span");
    }
    return category->lower;
}

static int64_t own_amount(const struct event *event, const char *key, int64_t otherwise)
{
    const struct json *value = event->ours ? json_get(event->args, key) : NULL;
    return value ? json_amount(value) : otherwise;
}

static atom own_atom(const struct event *event, const char *key)
{
    return event->ours ? json_atom(json_get(event->args, key)) : 0;
}

static struct site site_of(const struct event *event)
{
    atom kind = own_atom(event, "kind");
    return (struct site){
        .host = own_atom(event, "host"),
        .service = own_atom(event, "service"),
        .category = category_of(event->events, event->category),
        .name = json_atom(event->name),
        .file = own_atom(event, "file"),
        .error = own_atom(event, "error"),
        .kind = (uint8_t)(kind ? min_i64(kind_named(atom_text(kind)), KIND_OTHER) : KIND_OTHER),
        .pid = own_amount(event, "pid", id_of(event->pid)),
        .tid = own_amount(event, "tid", id_of(event->tid)),
    };
}

static bool read_times(const struct event *event, bool lasts, int64_t *start_ns_out,
                       int64_t *duration_ns_out)
{
    *duration_ns_out = 0;
    if (!json_microseconds(event->time, start_ns_out) ||
        (lasts && event->duration && !json_microseconds(event->duration, duration_ns_out)) ||
        !time_is_valid(*start_ns_out, *duration_ns_out)) {
        event_loss(event, LOSS_DAMAGE,
                   "an event whose time is missing, negative or out of range was skipped");
        return false;
    }
    if (own_amount(event, "start", 0) == UNKNOWN)
        *start_ns_out = NO_TIME;
    return true;
}

// The file's own base time precedes its events, so these two need not wait.
static int64_t own_time(const struct event *event, int64_t at_ns)
{
    return at_ns == NO_TIME ? at_ns : min_i64(at_ns + event->base_ns, MAX_TIME_NS);
}

static void read_own_aggregate(const struct event *event, const struct call *call)
{
    struct aggregate row = {call->site, own_time(event, call->start_ns), tally_of(&call->cost)};
    row.site.origin = ORIGIN_PROFILE;
    row.tally.count = own_amount(event, "count", 1);
    row.tally.errors = max_i64(own_amount(event, "errors", 0), 0);
    row.tally.duration = (struct extremes){own_amount(event, "min_ns", UNKNOWN),
                                           own_amount(event, "max_ns", UNKNOWN)};
    row.tally.size = (struct extremes){own_amount(event, "min_bytes", UNKNOWN),
                                       own_amount(event, "max_bytes", UNKNOWN)};
    struct sink *sink = source_sink(event->source);
    sink->aggregate(sink, &row);
}

static void read_own_sample(const struct event *event)
{
    struct site site = site_of(event);
    struct sample sample = {{own_atom(event, "metric"), own_atom(event, "unit"), site.host,
                             own_atom(event, "thread"), site.pid, site.tid},
                            .count = max_i64(own_amount(event, "count", 1), 0),
                            .value = max_i64(own_amount(event, "value", 0), 0)};
    const struct json *frames = json_get(event->args, "stack");
    JSON_EACH(name, frames)
        if (stack_depth(sample.key.stack) < MAX_STACK_FRAMES)
            sample.key.stack =
                stack_push(sample.key.stack, frame_of(&(struct frame){json_atom(name)}));
    if (!read_times(event, false, &sample.at_ns, &(int64_t){0}))
        return;
    sample.at_ns = own_time(event, sample.at_ns);
    struct sink *sink = source_sink(event->source);
    sink->samples(sink, &sample, 1);
}

static void name_labels(const struct event *event, const struct site *site)
{
    struct sink *sink = source_sink(event->source);
    struct process_facts facts = process_facts_of(site_process(site));
    facts.executable = is_label(event->pid) ? json_atom(event->pid) : 0;
    if (facts.executable)
        sink->process(sink, &facts);
    if (is_label(event->tid))
        ARRAY_PUSH(&event->events->threads,
                   (struct thread_name){facts.key, site->tid, json_atom(event->tid)});
}

static void read_span(const struct event *event, char phase)
{
    struct chrome_span span = {{site_of(event)}, phase, phase != 'b' && phase != 'e'};
    struct call *call = &span.call;
    call->cost = (struct cost){0, own_amount(event, "bytes", UNKNOWN),
                               own_amount(event, "offset", UNKNOWN), own_atom(event, "failed")};
    if (!read_times(event, phase == 'X', &call->start_ns, &call->cost.duration_ns))
        return;
    if (!event->duration || own_amount(event, "duration", 0) == UNKNOWN)
        call->cost.duration_ns = UNKNOWN;
    if (!call->site.name && phase != 'E')
        call->site.name = atom_of_string("[unnamed]");
    if (own_amount(event, "count", UNKNOWN) != UNKNOWN) {
        read_own_aggregate(event, call);
        return;
    }
    struct slice id = json_text(event->id);
    span.id = id.size ? XXH3_64bits(id.data, id.size) : 0;
    // clang sums each name in an event on a thread of its own, and writes includes as async pairs.
    if (slice_starts_with(json_text(event->name), "Total ") && json_get(event->args, "avg ms"))
        call->site.category = atom_of_string("summary");
    span.nests |= slice_is(json_text(event->category), "Source");
    span.nests &=
        !slice_is(atom_slice(call->site.category), "summary") && call->start_ns != NO_TIME;
    if (event->pid && event->tid &&
        (event->pid->type == JSON_STRING || event->tid->type == JSON_STRING))
        name_labels(event, &call->site);
    ARRAY_PUSH(&event->events->spans, span);
}

static void read_counter(const struct event *event)
{
    struct site site = site_of(event);
    struct counter counter = {{event->ours ? json_atom(event->id) : 0, 0, site.pid}};
    if (!read_times(event, false, &counter.at_ns, &(int64_t){0}))
        return;
    const char *name = atom_slice(site.name).data, *id = atom_text(json_atom(event->id));
    JSON_EACH(series, event->args) {
        if (!series->key || !parse_real(json_text(series), &counter.value))
            continue;
        counter.name = event->ours ? site.name
                                   : atom_printf("%s%s%s.%.*s", name, id ? "-" : "", id ?: "",
                                                 (int)series->key_size, series->key);
        ARRAY_PUSH(&event->events->counters, counter);
    }
}

static void read_metadata(const struct event *event)
{
    struct site site = site_of(event);
    struct process_facts facts = process_facts_of(site_process(&site));
    atom name = json_atom(json_get(event->args, "name"));
    if (name && slice_is(json_text(event->name), "thread_name"))
        ARRAY_PUSH(&event->events->threads, (struct thread_name){facts.key, site.tid, name});
    if (!slice_is(json_text(event->name), "process_name"))
        return;
    facts.executable = event->ours ? own_atom(event, "executable") : name;
    facts.command = own_atom(event, "command");
    facts.rank = own_amount(event, "rank", UNKNOWN);
    struct sink *sink = source_sink(event->source);
    sink->process(sink, &facts);
}

static void read_event(struct event event, const struct json *object)
{
    find_members(&event, object);
    struct slice phase = json_text(event.phase);
    if (phase.size != 1) {
        if (json_first(object))
            event_loss(&event, LOSS_DAMAGE, "an event without a phase (`ph`) was skipped");
    } else if (phase.data[0] && strchr("XBEbe", phase.data[0])) {
        read_span(&event, phase.data[0]);
    } else if (phase.data[0] == 'C') {
        read_counter(&event);
    } else if (phase.data[0] == 'M') {
        read_metadata(&event);
    } else if (own_atom(&event, "metric")) {
        read_own_sample(&event);
    } else {
        event_loss(&event, LOSS_REPAIRED,
                   "an instant, a flow arrow or another event without a duration is not counted");
    }
}

static int64_t base_time(const struct json *root)
{
    int64_t base_ns = json_amount(json_get(root, "baseTimeNanoseconds"));
    if (base_ns == UNKNOWN && !json_microseconds(json_get(root, "beginningOfTime"), &base_ns))
        return 0;
    return base_ns >= 0 && base_ns < MAX_TIME_NS ? base_ns : 0;
}

void chrome_decode(const struct source *source, void *events, const struct json_batch *batch,
                   const struct json *root)
{
    struct event common = {source, events, json_batch_position(batch)};
    if (root->type == JSON_OBJECT) {
        common.events->base_ns = common.base_ns = base_time(root);
        common.ours = slice_is(json_text(json_get(json_get(root, "otherData"), "writer")), "sonde");
    }
    const struct json *list = root->type == JSON_ARRAY ? root : json_get(root, "traceEvents");
    JSON_EACH(object, list)
        read_event(common, object);
    if (!list)
        read_event(common, root);
}

void chrome_events_deinit(void *events)
{
    struct chrome_events *decoded = events;
    array_deinit(&decoded->spans);
    array_deinit(&decoded->counters);
    array_deinit(&decoded->threads);
    map_deinit(&decoded->categories);
}
