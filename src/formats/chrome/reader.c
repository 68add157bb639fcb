// Pairs the ends of Chrome's spans, and nests the spans of each thread by containment.
#include "formats/chrome/chrome.h"
#include "formats/spans/tree.h"

enum {
    // clang gives its base time after its events, so this many wait for one.
    MOST_HELD = 1 << 18,
};

typedef ARRAY(struct chrome_span) span_stack;

struct lane {
    struct lane_key {
        int64_t pid, tid;
        atom host;
        uint32_t zero;
    } key;
    atom name;
    span_stack open; // B events.
};

struct async_track {
    struct track_key {
        uint64_t id;
        int64_t pid;
        atom category, name;
    } key;
    span_stack open;
};

struct reading {
    const struct source *source;
    MAP(struct lane) lanes;
    MAP(struct async_track) tracks;
    size_t open_tracks;
    ARRAY(struct span_node) nodes; // Owners are lanes.
    ARRAY(struct call) calls;
    ARRAY(struct counter) counters;
    int64_t base_ns;
    bool base_fixed;
};

static struct lane *lane_of(struct reading *reading, atom host, int64_t pid, int64_t tid)
{
    return MAP_GET(&reading->lanes, (&(struct lane_key){pid, tid, host, 0}));
}

static int64_t from_base(const struct reading *reading, int64_t at_ns)
{
    return at_ns == NO_TIME ? at_ns : min_i64(at_ns + reading->base_ns, MAX_TIME_NS);
}

static void push_held(struct reading *reading)
{
    struct sink *sink = source_sink(reading->source);
    ARRAY_EACH(call, &reading->calls)
        call->start_ns = from_base(reading, call->start_ns);
    sink->calls(sink, reading->calls.items, reading->calls.count);
    ARRAY_EACH(counter, &reading->counters) {
        counter->at_ns = from_base(reading, counter->at_ns);
        sink->counter(sink, counter);
    }
    reading->calls.count = reading->counters.count = 0;
    reading->base_fixed = true;
}

static void add_span(struct reading *reading, const struct chrome_span *span)
{
    const struct site *site = &span->call.site;
    ARRAY_PUSH(&reading->calls, span->call);
    if (!span->nests || !(reading->source->needs & NEED_SAMPLES))
        return;
    const struct lane *lane = lane_of(reading, site->host, site->pid, site->tid);
    struct frame frame = {site->name, .module = site->service,
                          .flags =
                              slice_is(atom_slice(site->category), "syscall") ? FRAME_KERNEL : 0};
    // Until the spans are nested, `parent` keeps their order.
    ARRAY_PUSH(&reading->nodes,
               (struct span_node){span->call.start_ns, max_i64(span->call.cost.duration_ns, 0),
                                  (uint32_t)reading->nodes.count,
                                  (uint32_t)(lane - reading->lanes.items), frame_of(&frame)});
}

// `begin` is NULL if nothing is open.
static void end_span(struct reading *reading, struct chrome_span *begin, int64_t end_ns)
{
    if (!begin) {
        source_loss(reading->source, LOSS_WARNING,
                    "a span that began before the trace did is not counted", NULL, 0);
    } else if (end_ns == NO_TIME || begin->call.start_ns == NO_TIME ||
               !time_is_valid(begin->call.start_ns, end_ns - begin->call.start_ns)) {
        source_loss(reading->source, LOSS_DAMAGE, "a span that ends before it begins was skipped",
                    NULL, 0);
    } else {
        begin->call.cost.duration_ns = end_ns - begin->call.start_ns;
        add_span(reading, begin);
    }
}

// Ids rarely come back, so the tracks with nothing open are dropped now and then.
static void drop_idle_tracks(struct reading *reading)
{
    typeof(reading->tracks) kept = {0};
    ARRAY_EACH(track, &reading->tracks) {
        if (track->open.count)
            *MAP_GET(&kept, &track->key) = *track;
        else
            array_deinit(&track->open);
    }
    map_deinit(&reading->tracks);
    reading->tracks = kept;
    reading->open_tracks = kept.count;
}

static void pair_span(struct reading *reading, const struct chrome_span *span)
{
    const struct site *site = &span->call.site;
    span_stack *open;
    if (span->phase == 'B' || span->phase == 'E') {
        open = &lane_of(reading, site->host, site->pid, site->tid)->open;
    } else {
        if (reading->tracks.count > 2 * reading->open_tracks + 4096)
            drop_idle_tracks(reading);
        struct track_key key = {span->id, site->pid, site->category, site->name};
        open = &MAP_GET(&reading->tracks, &key)->open;
    }
    if (span->phase == 'B' || span->phase == 'b')
        ARRAY_PUSH(open, *span);
    else
        end_span(reading, open->count ? &open->items[--open->count] : NULL, span->call.start_ns);
}

static void settle(void *state, void *work)
{
    struct reading *reading = state;
    struct chrome_events *events = work;
    if (!reading->base_fixed)
        reading->base_ns = events->base_ns;
    ARRAY_EACH(span, &events->spans)
        (span->phase == 'X' ? add_span : pair_span)(reading, span);
    ARRAY_EACH(counter, &events->counters)
        ARRAY_PUSH(&reading->counters, *counter);
    ARRAY_EACH(thread, &events->threads)
        lane_of(reading, thread->process.host, thread->process.pid, thread->tid)->name =
            thread->name;
    if (reading->base_fixed || reading->base_ns ||
        reading->calls.count + reading->counters.count >= MOST_HELD)
        push_held(reading);
    events->spans.count = events->counters.count = events->threads.count = 0;
    events->base_ns = 0;
}

// Of two spans with the same times, the one that was closed later is outside.
static int outermost_first(const void *first, const void *second)
{
    const struct span_node *a = first, *b = second;
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->start_ns, b->start_ns) ?:
           COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(b->parent, a->parent);
}

// Times are rounded, so a span may stick out of its parent or into its neighbour. Its middle
// decides.
static bool contains(const struct span_node *outer, const struct span_node *inner)
{
    return outer->owner == inner->owner &&
           inner->start_ns + inner->duration_ns / 2 < outer->start_ns + outer->duration_ns;
}

static void describe_lane(const void *context, uint32_t owner, struct sample_key *key)
{
    const struct lane *lane = &((const struct reading *)context)->lanes.items[owner];
    *key = (struct sample_key){key->metric, key->unit,     lane->key.host,
                               lane->name,  lane->key.pid, lane->key.tid};
}

static void push_trees(struct reading *reading)
{
    ARRAY_EACH(node, &reading->nodes)
        node->start_ns = from_base(reading, node->start_ns);
    ARRAY_SORT(&reading->nodes, outermost_first);
    struct span_node *nodes = reading->nodes.items;
    for (uint32_t i = 0; i < reading->nodes.count; i++) {
        uint32_t parent = i ? i - 1 : NO_PARENT;
        while (parent != NO_PARENT && !contains(&nodes[parent], &nodes[i]))
            parent = nodes[parent].parent;
        nodes[i].parent = parent;
    }
    push_span_tree(reading->source, nodes, reading->nodes.count, describe_lane, reading);
}

static void finish(struct reading *reading)
{
    push_held(reading);
    push_trees(reading);
    struct sink *sink = source_sink(reading->source);
    size_t unended = 0;
    ARRAY_EACH(lane, &reading->lanes) {
        struct process_key process = {lane->key.host, 0, lane->key.pid};
        if (lane->name)
            sink->thread(sink, &(struct thread_name){process, lane->key.tid, lane->name});
        unended += lane->open.count;
        array_deinit(&lane->open);
    }
    ARRAY_EACH(track, &reading->tracks) {
        unended += track->open.count;
        array_deinit(&track->open);
    }
    if (unended)
        sink->loss(sink,
                   &(struct loss){LOSS_WARNING,
                                  "a span that had not ended when the trace did is not counted",
                                  (int64_t)unended,
                                  {reading->source->order, 0},
                                  reading->source->path,
                                  NULL});
    map_deinit(&reading->lanes);
    map_deinit(&reading->tracks);
    array_deinit(&reading->nodes);
    array_deinit(&reading->calls);
    array_deinit(&reading->counters);
}

static struct error *chrome_read(struct source *source)
{
    static const char *const arrays[] = {"", "traceEvents", "samples", NULL};
    static const struct json_reader reader = {arrays, sizeof(struct chrome_events), chrome_decode,
                                              settle, chrome_events_deinit};
    struct reading reading = {source};
    struct error *error = read_json(source, &reader, &reading);
    finish(&reading);
    return error;
}

static bool chrome_sniff(struct slice head)
{
    struct slice value;
    head = slice_trim(head);
    // PyTorch can describe its devices at length before the events.
    if (json_head_has(head, "traceEvents", &value) ||
        json_head_has(head, "deviceProperties", &value))
        return true;
    return slice_starts_with(head, "[") && json_head_has(slice_from(head, 1), "ph", &value);
}

const struct format chrome_format = {"chrome", "Chrome trace events", NULL, chrome_sniff,
                                     chrome_read};
