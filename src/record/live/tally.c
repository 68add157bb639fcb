#include "record/live/tally.h"

#include "base/system/clock.h"
#include "formats/capture/heap_reading.h"
#include "model/heap/replay.h"
#include "record/digest/digest.h"
#include "runtimes/own_code.h"

#define PUBLISH_NS (500 * MILLISECOND)

typedef MAP(struct live_row) row_map;

// Which code is the user's is known only after the program has started, so stacks wait for that.
struct recent_time {
    struct recent_key {
        pid_t tid;
        stack_id stack;
        enum live_measure measure;
        enum awaited awaited;
    } key;
    int64_t time_ns;
};

struct placed_stack {
    stack_id key;
    frame_id function;
    bool is_own;
};

struct replaying_sink {
    struct heap_sink sink;
    struct heap_replay *replay;
};

struct live_tally {
    struct live_feed *feed;
    int64_t published_ns;
    struct own_code own;
    MAP(struct placed_stack) places;
    MAP(struct recent_time) recent;
    row_map times;
    MAP(struct heap_reading) heaps;
    MAP(struct live_thread) threads; // Of the snapshot in hand. One without a name has ended.
};

struct live_tally *live_tally_create(struct live_feed *feed)
{
    if (!feed)
        return NULL;
    struct live_tally *tally = xcalloc(1, sizeof *tally);
    tally->feed = feed;
    return tally;
}

void live_tally_destroy(struct live_tally *tally)
{
    if (!tally)
        return;
    ARRAY_EACH(heap, &tally->heaps)
        heap_reading_close(heap);
    map_deinit(&tally->heaps);
    map_deinit(&tally->places);
    map_deinit(&tally->recent);
    map_deinit(&tally->times);
    free(tally);
}

void live_add_cpu(struct live_tally *tally, pid_t tid, stack_id stack, int64_t time_ns)
{
    struct recent_key key = {.tid = tid, .stack = stack, .measure = LIVE_CPU};
    if (tally)
        MAP_GET(&tally->recent, &key)->time_ns += time_ns;
}

void live_add_wait(struct live_tally *tally, const struct absence *wait, int64_t time_ns)
{
    struct recent_key key = {
        .tid = wait->key, .stack = wait->stack, .measure = LIVE_WAIT, .awaited = wait->awaited};
    if (tally)
        MAP_GET(&tally->recent, &key)->time_ns += time_ns;
}

static void replay_events(struct heap_sink *sink, const struct heap_event *events, size_t count)
{
    heap_replay_events(((struct replaying_sink *)sink)->replay, events, count);
}

static void close_replay(struct heap_sink *sink)
{
    heap_replay_destroy(((struct replaying_sink *)sink)->replay);
    free(sink);
}

// Totals need no replay.
static struct heap_sink *open_replay(UNUSED struct sink *sink, const struct heap_facts *facts)
{
    if (facts->detail == HEAP_TOTALS)
        return NULL;
    struct replaying_sink *replaying = xmalloc(sizeof *replaying);
    *replaying = (struct replaying_sink){.sink = {.events = replay_events, .close = close_replay},
                                         .replay = heap_replay_create(DEFAULT_TEMPORARY_THRESHOLD)};
    return &replaying->sink;
}

static struct heap_reading *heap_of(struct live_tally *tally, pid_t pid)
{
    return MAP_GET(&tally->heaps, &(int64_t){pid});
}

void live_add_heap_origin(struct live_tally *tally, pid_t pid, uint32_t number,
                          struct heap_origin origin)
{
    if (!tally)
        return;
    struct heap_reading *heap = heap_of(tally, pid);
    if (number < heap->origins.count)
        heap->origins.items[number] = origin;
    else
        ARRAY_PUSH(&heap->origins, origin);
}

static void take_total(struct heap_reading *heap, const struct observation *event)
{
    struct heap_total total;
    EVENT_DETAIL(event, &total);
    struct total_key key = {.tid = total.tid, .origin = total.stack};
    if (heap->sink || total.stack >= heap->origins.count)
        return;
    total.stack = heap->origins.items[total.stack].stack;
    MAP_GET(&heap->totals, &key)->total = total;
}

void live_add_heap(struct live_tally *tally, const struct observation *event)
{
    if (!tally)
        return;
    struct heap_reading *heap = heap_of(tally, event->pid);
    if (event->type == EVENT_HEAP) {
        struct heap_facts facts;
        EVENT_DETAIL(event, &facts);
        heap_reading_open(heap, &(struct sink){.heap = open_replay}, &facts);
    } else if (event->type == EVENT_HEAP_CODE) {
        heap_reading_events(heap, event->parts[PART_DETAIL]);
    } else if (event->type == EVENT_HEAP_TOTAL) {
        take_total(heap, event);
    } else if (event->type == EVENT_HEAP_END) {
        heap_reading_close(heap);
    }
}

static const struct placed_stack *place_stack(struct live_tally *tally, stack_id stack)
{
    static const struct frame unknown = {0};
    bool added;
    struct placed_stack *place = MAP_PUT(&tally->places, &stack, &added);
    if (!added)
        return place;
    stack_id own = named_own_part(&tally->own, stack);
    const struct frame *frame = own ? frame_get(stack_leaf(own)) : find_foreign_frame(stack);
    frame = frame ?: &unknown;
    place->is_own = own;
    place->function = frame_of(&(struct frame){.function = frame->function,
                                               .module = frame->module,
                                               .file = frame_source_file(frame),
                                               .flags = frame->flags & FRAME_VERBATIM});
    return place;
}

// 0 if it has ended, so that a server with a thread for each request does not fill the tally.
static pid_t living_tid(struct live_tally *tally, pid_t tid)
{
    bool added;
    struct live_thread *thread = MAP_PUT(&tally->threads, &tid, &added);
    SCOPED(text_deinit) struct text name = {0};
    if (added && tid > 0 && proc_read(tid, "comm", &name))
        thread->name = atom_of(slice_trim(text_slice(&name)));
    return thread->name ? tid : 0;
}

static void add_amount(struct live_tally *tally, row_map *rows, struct recent_key where,
                       int64_t amount)
{
    const struct placed_stack *place = place_stack(tally, where.stack);
    struct live_key key = {
        .tid = living_tid(tally, where.tid), .function = place->function, .awaited = where.awaited};
    struct live_row *row = MAP_GET(rows, &key);
    row->is_own = place->is_own;
    row->amounts[where.measure] += amount;
}

static void add_recent_times(struct live_tally *tally)
{
    SCOPED(map_deinit) row_map before = tally->times;
    tally->times = (row_map){0};
    ARRAY_EACH(old, &before) {
        old->key.tid = living_tid(tally, old->key.tid);
        struct live_row *row = MAP_GET(&tally->times, &old->key);
        for (int measure = 0; measure < LIVE_MEASURES; measure++)
            old->amounts[measure] += row->amounts[measure];
        *row = *old;
    }
    ARRAY_EACH(recent, &tally->recent)
        add_amount(tally, &tally->times, recent->key, recent->time_ns);
    map_deinit(&tally->recent);
}

static void add_live_blocks(struct live_tally *tally, row_map *rows, const struct heap_total *total)
{
    struct recent_key where = {
        .tid = (pid_t)total->tid, .stack = total->stack, .measure = LIVE_HEAP};
    if (total->amounts[HEAP_LEAKED].bytes)
        add_amount(tally, rows, where, total->amounts[HEAP_LEAKED].bytes);
}

// What is not over yet: waits, and blocks.
static row_map tally_present(struct live_tally *tally, const struct digest *digest)
{
    row_map rows = {0};
    ARRAY_EACH(absence, &digest->absences) {
        struct recent_key where = {.tid = absence->key,
                                   .stack = absence->stack,
                                   .measure = LIVE_WAIT,
                                   .awaited = absence->awaited};
        if (absence->since_ns)
            add_amount(tally, &rows, where, max_i64(digest->now_ns - absence->since_ns, 0));
    }
    ARRAY_EACH(heap, &tally->heaps) {
        ARRAY_EACH(stored, &heap->totals)
            add_live_blocks(tally, &rows, &stored->total);
        const struct replaying_sink *sink = (const struct replaying_sink *)heap->sink;
        for (size_t i = 0; sink && i < heap_replay_total_count(sink->replay); i++) {
            struct heap_total total = heap_replay_total(sink->replay, i);
            add_live_blocks(tally, &rows, &total);
        }
    }
    return rows;
}

void live_publish(struct live_tally *tally, struct digest *digest)
{
    if (!tally || !digest->processes.count || digest->now_ns - tally->published_ns < PUBLISH_NS)
        return;
    const struct process_facts *first = &digest->processes.items[0].facts;
    struct own_code own = own_code_of(digest->folder, digest_main_process(digest));
    if (memcmp(&own, &tally->own, sizeof own) != 0)
        map_deinit(&tally->places);
    tally->own = own;
    tally->published_ns = digest->now_ns;

    int64_t start_ns = process_get(first->id)->start_ns - digest->epoch_ns;
    struct live_snapshot snapshot = {.elapsed_ns = max_i64(digest->now_ns - start_ns, 1),
                                     .has_heap = tally->heaps.count,
                                     .command = first->command};
    add_recent_times(tally);
    SCOPED(map_deinit) row_map present = tally_present(tally, digest);
    ARRAY_EACH(row, &tally->times)
        ARRAY_PUSH(&snapshot.rows, *row);
    ARRAY_EACH(row, &present)
        ARRAY_PUSH(&snapshot.rows, *row);
    ARRAY_EACH(thread, &tally->threads)
        if (thread->name)
            ARRAY_PUSH(&snapshot.threads, *thread);
    map_deinit(&tally->threads);
    live_feed_swap(tally->feed, &snapshot);
    live_snapshot_deinit(&snapshot);
}
