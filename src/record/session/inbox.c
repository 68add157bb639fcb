#include "record/session/inbox.h"

#include "base/system/clock.h"
#include "record/session/procfs.h"

enum {
    MAX_WAITING_BYTES = 48 << 20,
    SPARE_BYTES = 2 << 20, // A buffer may always keep that much room.
};

struct event_header {
    int64_t at_ns;
    uint32_t type;
    pid_t pid, tid;
    uint32_t sizes[PART_COUNT];
};

static void put_whole(struct inbox *inbox, const struct observation *event)
{
    struct event_header header = {
        .at_ns = event->at_ns,
        .type = event->type,
        .pid = event->pid,
        .tid = event->tid,
        .sizes = {0},
    };
    for (int part = 0; part < PART_COUNT; part++)
        header.sizes[part] = (uint32_t)event->parts[part].size;
    pthread_mutex_lock(&inbox->lock);
    while (inbox->events.count > MAX_WAITING_BYTES) {
        inbox->round_bytes = inbox->events.count;
        inbox->round_ended = inbox->was_cut = true;
        pthread_cond_broadcast(&inbox->changed);
        pthread_cond_wait(&inbox->changed, &inbox->lock);
    }
    text_add(&inbox->events, BYTES_OF(header));
    for (int part = 0; part < PART_COUNT; part++)
        if (header.sizes[part])
            text_add(&inbox->events, event->parts[part]);
    pthread_mutex_unlock(&inbox->lock);
}

static void tell_readers_of_task(struct stack_readers *readers, const struct observation *event)
{
    struct task_event task;
    EVENT_DETAIL(event, &task);
    const struct perf_record *record = &task.record;
    if (record->type == PERF_RECORD_MMAP)
        stack_readers_mapped(readers, record->pid, event->parts[PART_TEXT]);
    else if ((record->type == PERF_RECORD_FORK && record->pid != record->parent.pid) ||
             (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)))
        stack_readers_started(readers, record->pid);
    else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid)
        stack_readers_ended(readers, record->pid);
}

void inbox_put(struct inbox *inbox, const struct observation *event)
{
    SCOPED(array_deinit) generated_frames generated = {0};
    if (event->type == EVENT_TASK)
        tell_readers_of_task(&inbox->readers, event);
    else if (event->parts[PART_REGISTERS].size && event->parts[PART_STACK].size)
        stack_readers_describe(&inbox->readers, event->pid, event->parts[PART_REGISTERS],
                               event->parts[PART_STACK], &generated);
    struct observation whole = *event;
    whole.parts[PART_GENERATED] = ITEMS_OF(generated);
    put_whole(inbox, &whole);
}

static void put_loss(struct inbox *inbox, struct loss loss)
{
    if (loss.id && loss.count > 0)
        inbox_put(inbox, &(struct observation){.type = EVENT_LOSS,
                                               .at_ns = monotonic_ns(),
                                               .parts = {BYTES_OF(loss)}});
}

void inbox_put_loss(struct inbox *inbox, enum loss_id id, int64_t count)
{
    put_loss(inbox, (struct loss){.id = id, .count = count});
}

void inbox_put_note(struct inbox *inbox, enum loss_id id, atom detail)
{
    put_loss(inbox, (struct loss){.id = id, .detail = detail, .count = 1});
}

// The rest of a drain is no round: that must hold something of every collector.
static void end_round(struct inbox *inbox, bool closing)
{
    pthread_mutex_lock(&inbox->lock);
    if (closing || !inbox->was_cut) {
        inbox->round_bytes = inbox->events.count;
        inbox->round_ended = true;
    }
    inbox->was_cut = false;
    inbox->closed |= closing;
    pthread_cond_broadcast(&inbox->changed);
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_end_round(struct inbox *inbox)
{
    end_round(inbox, false);
}

void inbox_close(struct inbox *inbox)
{
    end_round(inbox, true);
}

bool inbox_take(struct inbox *inbox, struct text *events)
{
    pthread_mutex_lock(&inbox->lock);
    while (!inbox->round_ended && !inbox->closed)
        pthread_cond_wait(&inbox->changed, &inbox->lock);
    bool taken = inbox->round_ended;
    struct text spare = *events;
    *events = inbox->events;
    // A backlog must not leave its memory behind for the rest of a long recording.
    if (spare.capacity > SPARE_BYTES + 4 * events->count) {
        text_deinit(&spare);
        spare = (struct text){0};
    }
    text_clear(&spare);
    text_add(&spare, slice_from(text_slice(events), inbox->round_bytes));
    events->count = inbox->round_bytes;
    inbox->events = spare;
    inbox->round_bytes = 0;
    inbox->round_ended = false;
    pthread_cond_broadcast(&inbox->changed);
    pthread_mutex_unlock(&inbox->lock);
    return taken;
}

struct slice event_take(struct slice *events, struct observation *event_out)
{
    struct event_header header;
    memcpy(&header, events->data, sizeof header);
    *event_out = (struct observation){
        .type = header.type, .pid = header.pid, .tid = header.tid, .at_ns = header.at_ns};
    struct slice bytes = {events->data, sizeof header};
    for (int part = 0; part < PART_COUNT; part++) {
        event_out->parts[part] = (struct slice){bytes.data + bytes.size, header.sizes[part]};
        bytes.size += header.sizes[part];
    }
    *events = slice_from(*events, bytes.size);
    return bytes;
}
