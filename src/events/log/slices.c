#include "events/log/slices.h"

#include "base/system/workers.h"

enum {
    MIN_SLICE_BLOCKS = 4,
    // A block is opened by each slice that has a part of it, which takes a buffer and some
    // skipping.
    MAX_CUT_BLOCKS = 16384,
};

static int by_last_time(const void *a, const void *b)
{
    return COMPARE(((const struct journal_block *)a)->last_ns,
                   ((const struct journal_block *)b)->last_ns);
}

// Where a slice starts, if `count` of them are to have about as many blocks each.
static int64_t slice_start(const block_list *blocks, size_t slice, size_t count)
{
    if (slice == 0)
        return INT64_MIN;
    return slice == count ? INT64_MAX : blocks->items[slice * blocks->count / count].last_ns;
}

static size_t count_cut_blocks(const block_list *blocks, size_t count)
{
    size_t cut = 0;
    for (size_t slice = 1; slice < count; slice++) {
        int64_t at_ns = slice_start(blocks, slice, count);
        ARRAY_EACH(block, blocks)
            cut += block->first_ns < at_ns && at_ns <= block->last_ns;
    }
    return cut;
}

void slices_init(struct log_slices *slices, const struct event_log *log, int threads)
{
    *slices = (struct log_slices){.log = log};
    SCOPED(array_deinit) block_list blocks = {0};
    ARRAY_EACH(part, &log->parts)
        ARRAY_EACH(block, &(*part)->timed.blocks)
            ARRAY_PUSH(&blocks, *block);
    ARRAY_SORT(&blocks, by_last_time);
    size_t count = min_size((size_t)threads, blocks.count / MIN_SLICE_BLOCKS) ?: 1;
    while (count_cut_blocks(&blocks, count) > MAX_CUT_BLOCKS)
        count /= 2;
    for (size_t i = 0; i < count; i++) {
        struct log_slice *slice = ARRAY_ADD(&slices->list);
        slice->starts.start_ns = slice_start(&blocks, i, count);
        slice->starts.end_ns = slice_start(&blocks, i + 1, count);
        cursor_state_init(&slice->before, log);
    }
}

void slices_deinit(struct log_slices *slices)
{
    ARRAY_EACH(slice, &slices->list)
        cursor_state_deinit(&slice->before, slices->log);
    array_deinit(&slices->list);
}

// Moves `state` past the events that led from an empty state to `later`.
static void advance(struct cursor_state *state, const struct cursor_state *later,
                    const struct event_log *log)
{
    state->count += later->count;
    for (size_t i = 0; i < log->thread_count; i++) {
        open_calls *open = &state->threads[i].open;
        open->count = count_still_open(open, later->threads[i].reach_ns);
        ARRAY_EACH(call, &later->threads[i].open) {
            ARRAY_PUSH(open, *call);
            ARRAY_LAST(open)->number += state->count - later->count;
        }
    }
    for (size_t i = 0; i < log->roster->processes.count; i++)
        state->seen_processes[i] |= later->seen_processes[i];
}

struct outcome {
    struct cursor_state state;
    struct error *error;
};

struct reading {
    const struct log_slices *slices;
    slice_reader *read;
    void *argument;
    struct outcome *outcomes; // One for each slice.
};

static void read_slice(void *argument, size_t index)
{
    struct reading *reading = argument;
    const struct event_log *log = reading->slices->log;
    const struct log_slice *slice = &reading->slices->list.items[index];
    SCOPED(event_cursor_deinit) struct event_cursor cursor;
    event_cursor_init_within(&cursor, log, slice->starts);
    advance(&cursor.state, &slice->before, log);
    reading->read(reading->argument, index, &cursor);
    reading->outcomes[index] =
        (struct outcome){.state = cursor.state, .error = error_take(&cursor.error)};
    cursor.state = (struct cursor_state){0};
}

static void join_slices(struct log_slices *slices, const struct outcome *outcomes)
{
    struct log_slice *list = slices->list.items;
    for (size_t i = 0; i < slices->list.count; i++)
        slices->event_count += outcomes[i].state.count;
    for (size_t i = 1; i < slices->list.count; i++) {
        advance(&list[i].before, &list[i - 1].before, slices->log);
        advance(&list[i].before, &outcomes[i - 1].state, slices->log);
    }
}

struct error *slices_read(struct log_slices *slices, slice_reader *read, void *argument)
{
    size_t count = slices->list.count;
    SCOPED(free_pointer) struct outcome *outcomes = xcalloc(count, sizeof *outcomes);
    struct reading reading = {
        .slices = slices, .read = read, .argument = argument, .outcomes = outcomes};
    workers_each((int)count, count, read_slice, &reading);
    if (!slices->has_been_read)
        join_slices(slices, outcomes);
    slices->has_been_read = true;
    struct error *error = NULL;
    for (size_t i = 0; i < count; i++) {
        error = error_first(error, outcomes[i].error);
        cursor_state_deinit(&outcomes[i].state, slices->log);
    }
    return error;
}

void slices_place(const struct log_slices *slices, struct event *event)
{
    const struct logged_call *call = &event->call;
    const struct log_slice *slice = ARRAY_LAST(&slices->list);
    while (call->start_ns != NO_TIME && call->start_ns < slice->starts.start_ns)
        slice--;
    const struct cursor_state *before = &slice->before;
    event->number += before->count;
    event->first_of_process &=
        !before->seen_processes[call->site->process - slices->log->roster->processes.items];
    if (event->parent_number) {
        event->parent_number += before->count;
    } else if (call_nests(call)) {
        const open_calls *open = &before->threads[call->site->thread_number].open;
        size_t count = count_still_open(open, event->reach_ns);
        event->parent_number = count ? open->items[count - 1].number : 0;
        event->parent_detail = count ? open->items[count - 1].detail : 0;
    }
}
