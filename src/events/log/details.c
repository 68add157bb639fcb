// Keeps the ids and labels of single calls in the log, and reads them back.
// A detail is the sizes of its four texts, then the texts. A call refers to it by the number of
// its part, from 1, and its offset there.
#include "base/system/workers.h"
#include "events/log/log.h"
#include "events/needs.h"

#include <stdlib.h>

enum {
    OFFSET_BITS = 48,
    TEXT_COUNT = 4,
    PAGE_BYTES = 4096,
    CACHED_PAGES = 1024,
};

bool sink_wants_labels(const struct sink *sink, int64_t duration_ns)
{
    const struct log_part *part = sink->log;
    if (!part || !(part->needs & NEED_LABELS))
        return false;
    return part->longest_ns.count < part->slowest.count || !part->slowest.count ||
           duration_ns >= part->longest_ns.items[0];
}

bool sink_wants_labels_of(const struct sink *sink, const struct call *call)
{
    return sink_wants_labels(sink, call->cost.duration_ns) &&
           (call->cost.failed || !sink->log->slowest.filter.only_failed) &&
           log_find_site(sink->log, &call->site)->may_pass;
}

uint64_t sink_keep_detail(struct sink *sink, const struct call_detail *detail)
{
    const struct slice texts[TEXT_COUNT] = {detail->id, detail->parent_id, detail->trace_id,
                                            detail->labels};
    uint32_t sizes[TEXT_COUNT], any = 0;
    for (size_t i = 0; i < TEXT_COUNT; i++)
        any |= sizes[i] = (uint32_t)texts[i].size;
    if (!any || !sink->log)
        return 0;
    struct spill *details = &sink->log->details;
    uint64_t offset = spill_size(details);
    text_add(&details->tail, (struct slice){(const char *)sizes, sizeof sizes});
    for (size_t i = 0; i < TEXT_COUNT; i++)
        if (texts[i].size)
            text_add(&details->tail, texts[i]);
    spill_flush_if_full(details);
    return (uint64_t)(worker_index() + 1) << OFFSET_BITS | offset;
}

struct detail_page {
    uint64_t start; // As a call would refer to it; 0 if the page is unused.
    char bytes[PAGE_BYTES];
};

void detail_reader_deinit(struct detail_reader *reader)
{
    free(reader->pages);
    text_deinit(&reader->bytes);
    error_destroy(reader->error);
}

static const struct detail_page *load_page(const struct event_log *log,
                                           struct detail_reader *reader, uint64_t start)
{
    if (!reader->pages)
        reader->pages = xcalloc(CACHED_PAGES, sizeof *reader->pages);
    struct detail_page *page = &reader->pages[map_hash(&start, sizeof start) % CACHED_PAGES];
    if (page->start == start)
        return page;
    const struct spill *details = &log->parts.items[(start >> OFFSET_BITS) - 1]->details;
    uint64_t offset = start % BIT(OFFSET_BITS);
    size_t size = min_size(PAGE_BYTES, spill_size(details) - offset);
    reader->error = error_first(reader->error, spill_read(details, offset, size, page->bytes));
    page->start = start;
    return page;
}

// Puts them in the reader's `bytes`.
static bool read_bytes(const struct event_log *log, struct detail_reader *reader, uint64_t from,
                       size_t size)
{
    text_clear(&reader->bytes);
    while (reader->bytes.count < size && !reader->error) {
        size_t skipped = from % PAGE_BYTES,
               taken = min_size(PAGE_BYTES - skipped, size - reader->bytes.count);
        text_add(&reader->bytes,
                 (struct slice){load_page(log, reader, from - skipped)->bytes + skipped, taken});
        from += taken;
    }
    return !reader->error;
}

struct call_detail log_read_detail(const struct event_log *log, struct detail_reader *reader,
                                   uint64_t detail)
{
    struct call_detail found = {0};
    struct slice *const texts[TEXT_COUNT] = {&found.id, &found.parent_id, &found.trace_id,
                                             &found.labels};
    uint32_t sizes[TEXT_COUNT];
    if (!detail || !read_bytes(log, reader, detail, sizeof sizes))
        return found;
    memcpy(sizes, text_string(&reader->bytes), sizeof sizes);
    size_t total = 0;
    for (size_t i = 0; i < TEXT_COUNT; i++)
        total += sizes[i];
    if (!read_bytes(log, reader, detail + sizeof sizes, total))
        return found;
    const char *at = text_string(&reader->bytes);
    for (size_t i = 0; i < TEXT_COUNT; at += sizes[i++])
        *texts[i] = (struct slice){at, sizes[i]};
    return found;
}
