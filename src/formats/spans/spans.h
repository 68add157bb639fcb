// spans.h: what Jaeger, OTLP and renacer's JSON share. A reader decodes spans into a list; once it
// knows who made them they become calls, and once a trace is whole its spans become a tree.
#pragma once

#include "base/map.h"
#include "formats/format.h"

struct span_link {
    uint64_t trace, id; // Hashes of the ids. `id` is 0 if there is none.
};

// Who made a span.
struct resource {
    atom service, host;
    int64_t pid;
};

#define UNKNOWN_RESOURCE ((struct resource){0, 0, UNKNOWN})

// The tags or attributes that mean something here, as text. `data` is NULL where absent.
struct span_tags {
    struct slice duration_us, result, bytes, tid;
    bool failed;
};

// A span as its format gives it.
struct raw_span {
    struct slice name;
    struct span_link link;
    uint64_t parent;
    int64_t start_ns;    // Or NO_TIME.
    int64_t duration_ns; // Or UNKNOWN.
    bool bad_time;
    struct span_tags tags;
};

struct span_record {
    struct call call;
    struct span_link link;
    uint64_t parent;
    atom process; // Jaeger's key for its resource.
};

// The resource of the spans before `end` that have none yet and whose `process` is this one.
struct span_group {
    size_t end;
    atom process; // 0 stands for all that are left, and ends the group.
    struct resource resource;
};

struct span_name {
    atom key; // As written.
    atom category, name;
    uint8_t kind;
    bool timed_by_tag, is_syscall, counts_bytes;
};

// What one thread has decoded.
struct span_list {
    ARRAY(struct span_record) spans;
    ARRAY(struct span_group) groups;
    MAP(struct span_name) names;
    int64_t traces;
    atom complaint; // Why the file may hold no spans.
};

struct tree_span {
    struct span_link link;
    uint64_t parent;
    int64_t start_ns, duration_ns;
    frame_id frame;
    uint32_t owner;
};

struct span_thread {
    struct sample_key key;
};

// One file's spans, in order.
struct span_reading {
    const struct source *source;
    bool groups_are_traces;            // Else a trace is whole only at the end of the file.
    ARRAY(struct span_record) waiting; // For their resource.
    ARRAY(struct tree_span) tree;
    MAP(struct span_thread) owners;
    int64_t spans, traces;
    atom complaint;
};

// Of a repeated tag the first counts.
void span_tags_add(struct span_tags *tags, struct slice key, struct slice value);
void resource_add(struct resource *resource, struct slice key, struct slice value);

// A hash of an id in hex, which ignores case and leading zeros. 0 if it is empty or all zeros.
uint64_t span_id_of_hex(struct slice id);

// From OTLP's times, in which 0 means that none was given.
void span_set_times(struct raw_span *span, uint64_t start_ns, uint64_t end_ns);

// Returns the record, or NULL after counting a loss at byte `position`.
struct span_record *span_list_add(struct span_list *list, const struct source *source,
                                  const struct raw_span *span, uint64_t position);

static inline void span_set_resource(struct span_record *span, struct resource resource)
{
    span->call.site.service = resource.service;
    span->call.site.host = resource.host;
    span->call.site.pid = resource.pid;
}

static inline void span_list_group(struct span_list *list, atom process, struct resource resource)
{
    ARRAY_PUSH(&list->groups, (struct span_group){list->spans.count, process, resource});
}

// These take `void *` to serve in a `struct json_reader`. Settling empties the list.
void span_list_deinit(void *list);
void span_reading_settle(void *state, void *work);

// Pushes what is left and frees the reading. The complaint of a file without spans becomes a loss.
// Returns `error`.
MUST_CHECK struct error *span_reading_finish(struct span_reading *reading, struct error *error);

// Reads OTLP JSON into a reading that may hold spans already.
MUST_CHECK struct error *read_otlp_json(struct source *source, struct span_reading *reading);
