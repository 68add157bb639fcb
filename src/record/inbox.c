#include "record/inbox.h"

#include "base/clock.h"

enum {
    MAX_WAITING_BYTES = 48 << 20,
};

struct event_header {
    int64_t at_ns;
    uint32_t type;
    pid_t pid, tid;
    uint32_t sizes[PART_COUNT];
};

void inbox_put(struct inbox *inbox, const struct event *event)
{
    struct event_header header = {event->at_ns, event->type, event->pid, event->tid, {0}};
    for (int part = 0; part < PART_COUNT; part++)
        header.sizes[part] = (uint32_t)event->parts[part].size;
    pthread_mutex_lock(&inbox->lock);
    while (inbox->events.count > MAX_WAITING_BYTES) {
        inbox->round_bytes = inbox->events.count;
        inbox->round_ended = true;
        pthread_cond_broadcast(&inbox->changed);
        pthread_cond_wait(&inbox->changed, &inbox->lock);
    }
    text_add(&inbox->events, BYTES_OF(header));
    for (int part = 0; part < PART_COUNT; part++)
        if (header.sizes[part])
            text_add(&inbox->events, event->parts[part]);
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_put_loss(struct inbox *inbox, enum severity severity, const char *reason, int64_t count)
{
    struct loss loss = {severity, reason, count};
    if (count > 0)
        inbox_put(inbox, &(struct event){EVENT_LOSS, 0, 0, monotonic_ns(), {BYTES_OF(loss)}});
}

static void end_round(struct inbox *inbox, bool closing)
{
    pthread_mutex_lock(&inbox->lock);
    inbox->round_bytes = inbox->events.count;
    inbox->round_ended = true;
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

struct slice event_take(struct slice *events, struct event *event_out)
{
    struct event_header header;
    memcpy(&header, events->data, sizeof header);
    *event_out = (struct event){header.type, header.pid, header.tid, header.at_ns};
    struct slice bytes = {events->data, sizeof header};
    for (int part = 0; part < PART_COUNT; part++) {
        event_out->parts[part] = (struct slice){bytes.data + bytes.size, header.sizes[part]};
        bytes.size += header.sizes[part];
    }
    *events = slice_from(*events, bytes.size);
    return bytes;
}
