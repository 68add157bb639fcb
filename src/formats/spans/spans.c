#include "formats/spans/spans.h"

#include "base/number.h"
#include "formats/spans/tree.h"

static void keep_first(struct slice *into, struct slice value)
{
    if (!into->data)
        *into = value;
}

void span_tags_add(struct span_tags *tags, struct slice key, struct slice value)
{
    if (slice_is(key, "syscall.duration_us") || slice_is(key, "compute.duration_us") ||
        slice_is(key, "gpu.duration_us") || slice_is(key, "gpu_transfer.duration_us"))
        keep_first(&tags->duration_us, value);
    else if (slice_is(key, "syscall.result"))
        keep_first(&tags->result, value);
    else if (slice_is(key, "gpu_transfer.bytes"))
        keep_first(&tags->bytes, value);
    else if (slice_is(key, "thread.id"))
        keep_first(&tags->tid, value);
    else if (slice_is(key, "error"))
        tags->failed |= slice_is(value, "true");
    else if (slice_is(key, "otel.status_code"))
        tags->failed |= slice_is(value, "ERROR");
}

static int64_t amount_of(struct slice text)
{
    int64_t amount;
    return text.size && parse_integer(text, &amount) && amount >= 0 ? amount : UNKNOWN;
}

void resource_add(struct resource *resource, struct slice key, struct slice value)
{
    if (!value.data)
        return;
    if (slice_is(key, "service.name"))
        resource->service = atom_of(value);
    else if (slice_is(key, "host.name") || slice_is(key, "hostname"))
        resource->host = atom_of(value);
    else if (slice_is(key, "process.pid"))
        resource->pid = amount_of(value);
}

uint64_t span_id_of_hex(struct slice id)
{
    while (id.size && id.data[0] == '0')
        id = slice_from(id, 1);
    char lower[64];
    size_t size = min_size(id.size, sizeof lower);
    // Base64 ends in '=', and its case matters.
    char fold = size && id.data[id.size - 1] == '=' ? 0 : 0x20;
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)(id.data[i] | fold);
    return size ? XXH3_64bits(lower, size) : 0;
}

void span_set_times(struct raw_span *span, uint64_t start_ns, uint64_t end_ns)
{
    span->bad_time |=
        start_ns > MAX_TIME_NS || end_ns > MAX_TIME_NS || (end_ns && end_ns < start_ns);
    bool timed = end_ns && (start_ns || end_ns <= MAX_DURATION_NS);
    span->start_ns = start_ns || timed ? (int64_t)start_ns : NO_TIME;
    span->duration_ns = timed ? (int64_t)(end_ns - start_ns) : UNKNOWN;
}

// Between the first ": " and the next, or all of it: the rule of trueno's compare_traces.py.
static struct slice syscall_name(struct slice name)
{
    const char *first = memmem(name.data, name.size, ": ", 2);
    if (!first)
        return name;
    name = slice_from(name, (size_t)(first + 2 - name.data));
    const char *next = memmem(name.data, name.size, ": ", 2);
    return next ? (struct slice){name.data, (size_t)(next - name.data)} : name;
}

static const struct span_name *name_of(struct span_list *list, struct slice text)
{
    text = text.data ? text : slice_of("[unnamed]");
    atom key = atom_of(text);
    bool added;
    struct span_name *name = MAP_PUT(&list->names, &key, &added);
    if (!added)
        return name;
    bool is_gpu =
        slice_starts_with(text, "gpu_kernel:") || slice_starts_with(text, "gpu_transfer:");
    name->is_syscall = slice_starts_with(text, "syscall:");
    name->timed_by_tag = name->is_syscall || is_gpu || slice_starts_with(text, "compute_block:");
    name->category = atom_of_string(name->is_syscall ? "syscall" : is_gpu ? "gpu" : "span");
    name->name = name->is_syscall ? atom_of(syscall_name(text)) : key;
    name->kind = name->is_syscall ? kind_of_call(atom_slice(name->name)) : KIND_OTHER;
    name->counts_bytes = name->is_syscall && call_returns_bytes(atom_slice(name->name));
    return name;
}

static atom error_name(int64_t number)
{
    // The kernel's own codes, which a tracer sees when a signal interrupts a call.
    static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                           "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    if (number >= 512 && number < 512 + (int64_t)COUNT_OF(restarts))
        return atom_of_string(restarts[number - 512]);
    return atom_of_string(strerrorname_np((int)number)) ?: atom_printf("errno %d", (int)number);
}

static void read_result(const struct span_name *name, struct slice text, struct call *call)
{
    int64_t result;
    if (!name->is_syscall || !parse_integer(text, &result))
        return;
    if (result < 0 && result > -4096) {
        call->cost.failed = true;
        call->site.error = error_name(-result);
    } else if (result >= 0 && name->counts_bytes) {
        call->cost.bytes = result;
    }
}

// renacer opens and closes a span after the work is done, and puts the time in a tag.
static int64_t tagged_duration(const struct source *source, struct slice text, uint64_t position)
{
    int64_t unknown = source->signed_times ? 0 : UNKNOWN, ns;
    if (!text.data)
        return unknown;
    if (slice_is(text, "true") || slice_is(text, "false"))
        text = slice_of(text.data[0] == 't' ? "1" : "0");
    if (parse_scaled(text, 3, &ns) && llabs(ns) <= MAX_DURATION_NS &&
        (ns >= 0 || source->signed_times))
        return ns;
    source_loss(source, LOSS_DAMAGE, "a duration tag is negative or no number, and was left out",
                "byte", position);
    return unknown;
}

struct span_record *span_list_add(struct span_list *list, const struct source *source,
                                  const struct raw_span *span, uint64_t position)
{
    if (span->bad_time || !time_is_valid(span->start_ns == NO_TIME ? 0 : span->start_ns,
                                         span->duration_ns == UNKNOWN ? 0 : span->duration_ns)) {
        source_loss(source, LOSS_DAMAGE,
                    "a span whose time is no number, negative or out of range was skipped", "byte",
                    position);
        return NULL;
    }
    const struct span_name *name = name_of(list, span->name);
    struct span_record *record = ARRAY_ADD(&list->spans);
    *record = (struct span_record){
        .call = {{.category = name->category,
                  .name = name->name,
                  .kind = name->kind,
                  .pid = UNKNOWN,
                  .tid = amount_of(span->tags.tid)},
                 span->start_ns,
                 {span->duration_ns, amount_of(span->tags.bytes), UNKNOWN, span->tags.failed}},
        .link = span->link,
        .parent = span->parent,
    };
    if (name->is_syscall || (name->timed_by_tag && span->tags.duration_us.data))
        record->call.cost.duration_ns = tagged_duration(source, span->tags.duration_us, position);
    read_result(name, span->tags.result, &record->call);
    return record;
}

void span_list_deinit(void *list)
{
    struct span_list *spans = list;
    array_deinit(&spans->spans);
    array_deinit(&spans->groups);
    map_deinit(&spans->names);
}

static void describe_owner(const void *context, uint32_t owner, struct sample_key *key)
{
    const struct sample_key *known =
        &((const struct span_reading *)context)->owners.items[owner].key;
    *key = (struct sample_key){key->metric, key->unit, known->host, 0, known->pid, known->tid};
}

// Of spans with one id, the first is the parent.
static void push_trees(struct span_reading *reading)
{
    size_t count = reading->tree.count;
    if (!count)
        return;
    const struct tree_span *spans = reading->tree.items;
    SCOPED(map_deinit)
    MAP(struct {
        struct span_link key;
        uint32_t index;
    }) by_id = {0};
    for (size_t i = count; i-- > 0 && count > 1;)
        if (spans[i].link.id)
            MAP_GET(&by_id, &spans[i].link)->index = (uint32_t)i;
    SCOPED(free_pointer) struct span_node *nodes = xcalloc(count, sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        struct span_link link = {spans[i].link.trace, spans[i].parent};
        typeof(by_id.items) parent = MAP_FIND(&by_id, &link);
        nodes[i] = (struct span_node){spans[i].start_ns, spans[i].duration_ns,
                                      parent && parent->index != i ? parent->index : NO_PARENT,
                                      spans[i].owner, spans[i].frame};
    }
    push_span_tree(reading->source, nodes, count, describe_owner, reading);
    reading->tree.count = 0;
}

static void add_to_tree(struct span_reading *reading, const struct span_record *span)
{
    const struct site *site = &span->call.site;
    struct sample_key key = {.host = site->host, .pid = site->pid, .tid = site->tid};
    const struct span_thread *owner = MAP_GET(&reading->owners, &key);
    bool is_syscall = slice_is(atom_slice(site->category), "syscall");
    struct frame frame = {site->name, .module = site->service,
                          .flags = is_syscall ? FRAME_KERNEL : 0};
    ARRAY_PUSH(&reading->tree,
               (struct tree_span){span->link, span->parent, span->call.start_ns,
                                  max_i64(span->call.cost.duration_ns, 0), frame_of(&frame),
                                  (uint32_t)(owner - reading->owners.items)});
}

static void push_span(struct span_reading *reading, struct span_record *span)
{
    struct sink *sink = source_sink(reading->source);
    sink->calls(sink, &span->call, 1);
    reading->spans++;
    if (reading->source->needs & NEED_SAMPLES)
        add_to_tree(reading, span);
}

// `groups` ends in the one whose `process` is 0.
static void push_group(struct span_reading *reading, struct span_record *spans, size_t count,
                       const struct span_group *groups)
{
    for (struct span_record *span = spans; count && span < spans + count; span++) {
        const struct span_group *group = groups;
        while (group->process && group->process != span->process)
            group++;
        if (!span->call.site.service)
            span_set_resource(span, group->resource);
        push_span(reading, span);
    }
}

void span_reading_settle(void *state, void *work)
{
    struct span_reading *reading = state;
    struct span_list *list = work;
    size_t done = 0, first = 0;
    for (size_t i = 0; i < list->groups.count; i++) {
        if (list->groups.items[i].process)
            continue;
        const struct span_group *groups = &list->groups.items[first];
        push_group(reading, reading->waiting.items, reading->waiting.count, groups);
        reading->waiting.count = 0;
        if (groups->end > done)
            push_group(reading, &list->spans.items[done], groups->end - done, groups);
        if (reading->groups_are_traces)
            push_trees(reading);
        done = groups->end;
        first = i + 1;
    }
    for (; done < list->spans.count; done++)
        ARRAY_PUSH(&reading->waiting, list->spans.items[done]);
    reading->traces += list->traces;
    reading->complaint = reading->complaint ?: list->complaint;
    list->spans.count = list->groups.count = 0;
    list->traces = 0;
}

struct error *span_reading_finish(struct span_reading *reading, struct error *error)
{
    push_group(reading, reading->waiting.items, reading->waiting.count,
               &(struct span_group){.resource = UNKNOWN_RESOURCE});
    push_trees(reading);
    array_deinit(&reading->waiting);
    array_deinit(&reading->tree);
    map_deinit(&reading->owners);
    if (!reading->spans && reading->complaint)
        source_loss(reading->source, LOSS_WARNING, atom_text(reading->complaint), NULL, 0);
    return error;
}
