#include "events/log/log.h"

#include "base/system/workers.h"
#include "events/needs.h"
#include "events/stacks/metrics.h"
#include "events/stacks/stretches.h"

#include <stdlib.h>

enum {
    FAILED_FLAG = 0x80, // Beside the bits of `enum call_flag`.
};

struct log_part *log_part_create(unsigned needs, const struct slowest_query *slowest)
{
    struct log_part *part = xmalloc(sizeof *part);
    *part = (struct log_part){.needs = needs, .slowest = *slowest};
    part->timed.owner = part->untimed.owner = part;
    return part;
}

static void destroy_part(void *parts, size_t index)
{
    struct log_part *part = ((struct log_part **)parts)[index];
    array_deinit(&part->longest_ns);
    map_deinit(&part->sites);
    journal_deinit(&part->timed);
    journal_deinit(&part->untimed);
    spill_deinit(&part->details);
    journal_deinit(&part->others);
    free(part);
}

// The kernel takes a while to free a journal's file, so each part that has one gets a thread.
void log_deinit(struct event_log *log)
{
    int files = 0;
    ARRAY_EACH(part, &log->parts)
        files += (*part)->timed.sealed.has_file;
    workers_each(files, log->parts.count, destroy_part, log->parts.items);
    array_deinit(&log->parts);
    array_deinit(&log->stacks);
}

static void note_duration(struct log_part *part, int64_t duration_ns)
{
    size_t at = part->longest_ns.count;
    if (at < part->slowest.count) {
        ARRAY_PUSH(&part->longest_ns, duration_ns);
        int64_t *heap = part->longest_ns.items;
        for (; at && duration_ns < heap[(at - 1) / 2]; at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = duration_ns;
        return;
    }
    int64_t *heap = part->longest_ns.items;
    if (duration_ns <= heap[0])
        return;
    at = 0;
    for (size_t child = 1; child < part->slowest.count; at = child, child = 2 * at + 1) {
        child += child + 1 < part->slowest.count && heap[child + 1] < heap[child];
        if (duration_ns <= heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = duration_ns;
}

// A list of the slowest may leave out sums and waits, so those must not decide what is slow.
static bool is_always_listed(const struct site *site)
{
    return !site_is_summary(site) && !slice_is(atom_slice(site->category), "wait");
}

const struct logged_site *log_find_site(struct log_part *part, const struct site *key)
{
    bool added;
    struct logged_site *site = MAP_PUT(&part->sites, key, &added);
    if (added) {
        bool passes = filter_passes_site(&part->slowest.filter, key);
        site->may_pass = passes || (key->file_is_hash && part->slowest.filter.file);
        site->competes = part->slowest.count && passes && is_always_listed(key);
    }
    return site;
}

void log_add_calls(struct log_part *part, const struct call *calls, size_t count)
{
    const struct logged_site *site = NULL;
    for (size_t i = 0; i < count && (part->needs & NEED_EVENTS); i++) {
        const struct call *call = &calls[i];
        if (!site || memcmp(&call->site, &site->key, sizeof call->site) != 0)
            site = log_find_site(part, &call->site);
        if (site->competes && !(call->flags & CALL_IS_WAIT) &&
            (call->cost.failed || !part->slowest.filter.only_failed))
            note_duration(part, call->cost.duration_ns);

        bool timed = call->start_ns != NO_TIME;
        struct journal *journal = timed ? &part->timed : &part->untimed;
        uint8_t *at = journal_begin(journal, 0, timed ? call->start_ns : (int64_t)call->position);
        *at = (uint8_t)call->flags;
        part->all_flags |= call->flags;
        if (call->cost.failed)
            *at |= FAILED_FLAG;
        at = varint_put(at + 1, (uint64_t)(site - part->sites.items));
        at = journal_put_amount(at, call->cost.duration_ns);
        at = journal_put_amount(at, call->cost.bytes);
        at = journal_put_amount(at, call->cost.offset);
        at = varint_put(at, call->position);
        journal_end(journal, varint_put(at, call->detail));
    }
}

void log_decode_call(const struct journal_record *record, struct logged_call *call_out)
{
    const struct log_part *part = record->block->journal->owner;
    const uint8_t *at = record->payload + 1;
    call_out->start_ns = record->block->journal == &part->timed ? record->at_ns : NO_TIME;
    call_out->flags = *record->payload & ~FAILED_FLAG;
    call_out->cost.failed = *record->payload & FAILED_FLAG;
    call_out->site = &part->sites.items[varint_get(&at)];
    call_out->cost.duration_ns = journal_get_amount(&at);
    call_out->cost.bytes = journal_get_amount(&at);
    call_out->cost.offset = journal_get_amount(&at);
    call_out->position = varint_get(&at);
    call_out->detail = varint_get(&at);
}

static void add_other(struct log_part *part, enum row_kind kind, const void *row)
{
    uint8_t *at = journal_begin(&part->others, 0, part->other_count++);
    *at = (uint8_t)kind;
    journal_end(&part->others, row_pack(row_type_of(kind), row, at + 1));
}

// A sample that is one whole wait is an event too. It is named after the function that waited.
static void add_wait(struct log_part *part, const struct sample *sample)
{
    const struct sample_key *key = &sample->key;
    atom function = key->stack ? frame_get(stack_leaf(key->stack))->function : 0;
    struct call call = {
        .site = {.process = key->process,
                 .category = key->metric,
                 .name = function ?: key->metric,
                 .stack = key->stack,
                 .kind = KIND_OTHER,
                 .tid = key->tid},
        .start_ns = sample->at_ns,
        .cost = {.duration_ns = min_i64(sample->value, MAX_DURATION_NS),
                 .bytes = UNKNOWN,
                 .offset = UNKNOWN},
        .flags = CALL_IS_WAIT | (sample->seen_after_ns ? CALL_ESTIMATED : 0),
    };
    log_add_calls(part, &call, 1);
}

// The wall time is shared out by bucket, and a heap's samples are sums.
static bool has_known_instant(const struct sample *sample)
{
    enum metric_domain domain = metric_type_of(sample->key.metric, sample->key.unit)->domain;
    return sample->at_ns != NO_TIME && sample->key.metric != metric_atom(METRIC_WALL) &&
           domain != DOMAIN_SPAN && domain != DOMAIN_HEAP;
}

void log_add_samples(struct log_part *part, const struct sample *samples, size_t count)
{
    atom wait = metric_atom(METRIC_WAIT);
    for (size_t i = 0; i < count; i++) {
        if ((part->needs & NEED_TIMED_SAMPLES) && has_known_instant(&samples[i]))
            add_other(part, ROW_SAMPLE, &samples[i]);
        if (part->needs & NEED_ALL_RECORDS)
            add_other(part, ROW_SAMPLE, &samples[i]);
        else if (samples[i].key.metric == wait && samples[i].at_ns != NO_TIME &&
                 samples[i].count <= 1)
            add_wait(part, &samples[i]);
    }
}

void log_add_row(struct log_part *part, enum row_kind kind, const void *row)
{
    if (kind == ROW_ALLOCATION || (part->needs & NEED_ALL_RECORDS))
        add_other(part, kind, row);
    else if (kind == ROW_AGGREGATE && (part->needs & NEED_EVENTS))
        part->folded_calls =
            add_capped(part->folded_calls, ((const struct aggregate *)row)->tally.count);
}

struct numbered_thread {
    struct roster_thread_key key;
};

typedef MAP(struct numbered_thread) thread_numbers;

// System calls and those of libc do not call each other, however close their rounded times are.
static bool may_hold_calls(atom category)
{
    return !call_is_listed("syscall posix stdio wait", atom_slice(category));
}

void log_settle_site(const struct event_log *log, struct logged_site *site)
{
    struct site *key = &site->key;
    roster_resolve_site(log->roster, key);
    site->process = roster_find(log->roster, key->process);
    site->thread = roster_thread_name(log->roster, key->process, key->tid);
    site->selected = roster_selects(log->roster, key->process, key->tid, site->thread);
    site->may_hold = may_hold_calls(key->category);
}

static void settle_site(struct event_log *log, thread_numbers *threads, struct logged_site *site)
{
    log_settle_site(log, site);
    const struct site *key = &site->key;
    const struct numbered_thread *thread =
        MAP_GET(threads, (&(struct roster_thread_key){.tid = key->tid, .process = key->process}));
    site->thread_number = (uint32_t)(thread - threads->items);
    if (key->stack && site->selected)
        ARRAY_PUSH(&log->stacks, key->stack);
}

static int stack_order(const void *a, const void *b)
{
    return stack_compare(*(const stack_id *)a, *(const stack_id *)b);
}

static void number_stacks(struct event_log *log)
{
    ARRAY_SORT(&log->stacks, stack_order);
    SCOPED(map_deinit) MAP(struct { stack_id key; }) distinct = {0};
    ARRAY_EACH(stack, &log->stacks)
        (void)MAP_GET(&distinct, stack);
    log->stacks.count = 0;
    ARRAY_EACH(stack, &distinct)
        ARRAY_PUSH(&log->stacks, stack->key);
    ARRAY_EACH(part, &log->parts) {
        ARRAY_EACH(site, &(*part)->sites) {
            typeof(distinct.items) found = MAP_FIND(&distinct, &site->key.stack);
            site->stack_number = found ? (uint32_t)(found - distinct.items) + 1 : 0;
        }
    }
}

struct error *log_settle(struct event_log *log)
{
    SCOPED(map_deinit) thread_numbers threads = {0};
    ARRAY_EACH(each, &log->parts) {
        struct log_part *part = *each;
        TRY(journal_close(&part->timed));
        TRY(journal_close(&part->untimed));
        TRY(journal_close(&part->others));
        TRY(error_take(&part->details.error));
        map_index_deinit(&part->sites.index);
        ARRAY_EACH(site, &part->sites)
            settle_site(log, &threads, site);
    }
    log->thread_count = threads.count;
    number_stacks(log);
    return NULL;
}

static bool in_window(const struct event_log *log, int64_t at_ns)
{
    return at_ns == NO_TIME || (at_ns >= log->window.start_ns && at_ns < log->window.end_ns);
}

// Resolves the row, and says whether it was selected.
static bool settle_other(const struct event_log *log, enum row_kind kind, union any_row *row)
{
    const struct roster *roster = log->roster;
    if (kind == ROW_COUNTER) {
        row->counter.source = roster_resolve(roster, row->counter.source);
        return in_window(log, row->counter.at_ns);
    }
    if (kind == ROW_AGGREGATE) {
        struct site *site = &row->aggregate.site;
        roster_resolve_site(roster, site);
        return in_window(log, row->aggregate.start_ns) &&
               roster_selects(roster, site->process, site->tid, 0);
    }
    if (kind == ROW_SAMPLE) {
        struct sample_key *key = &row->sample.key;
        key->process = roster_resolve(roster, key->process);
        if (!roster_selects(roster, key->process, key->tid, key->thread))
            return false;
        if (sample_is_stretch(&row->sample) && metric_lasts(key))
            return sample_cut(&row->sample, log->window);
        return in_window(log, row->sample.at_ns);
    }
    assert(kind == ROW_ALLOCATION);
    struct allocation *allocation = &row->allocation;
    allocation->facts.process = roster_resolve(roster, allocation->facts.process);
    return in_window(log, allocation->event.at_ns) &&
           roster_selects(roster, allocation->facts.process, allocation->event.tid, 0);
}

struct error *log_tell_others(const struct event_log *log, struct sink *sink)
{
    ARRAY_EACH(part, &log->parts) {
        struct journal_reader reader;
        journal_reader_init(&reader, &(*part)->others.blocks);
        for (struct journal_record record; journal_read(&reader, &record);) {
            enum row_kind kind = *record.payload++;
            union any_row row;
            row_unpack(row_type_of(kind), &record.payload, &row);
            if (settle_other(log, kind, &row))
                sink->row(sink, kind, &row);
        }
        TRY(journal_reader_finish(&reader));
    }
    return NULL;
}
