// dftracer.h: what the parts of the DFTracer reader share.
//
// Nearly every line is a call, and threads decode those in any order (calls.c). A call's hashes
// and time unit depend on earlier lines, so they are settled in file order, and every other
// record is read then too (records.c). reader.c drives both.
#pragma once

#include "base/map.h"
#include "base/number.h"
#include "formats/format.h"
#include "input/json_lines.h"

enum field {
    F_NAME,
    F_CAT,
    F_PID,
    F_TID,
    F_TS,
    F_DUR,
    F_PH,
    A_HHASH, // These are in `args`.
    A_FHASH,
    A_HOSTNAME,
    A_FNAME,
    A_NAME,
    A_VALUE,
    A_HASH,
    A_PPID,
    A_CMD_HASH,
    A_EXEC_HASH,
    A_DFT_CNT,
    A_DFTU_CNT,
    // In an aggregate, each of these comes alone or with the three that follow it.
    A_DUR,
    A_DUR_SUM,
    A_DUR_MIN,
    A_DUR_MAX,
    A_RET,
    A_RET_SUM,
    A_RET_MIN,
    A_RET_MAX,
    A_SIZE,
    A_SIZE_SUM,
    A_SIZE_MIN,
    A_SIZE_MAX,
    A_OFFSET,
    A_OFFSET_SUM,
    A_OFFSET_MIN,
    A_OFFSET_MAX,
    A_FLAGS,
    A_FLAGS_SUM,
    A_FLAGS_MIN,
    A_FLAGS_MAX,
    FIELD_COUNT,
};

static inline bool has(const struct fields *fields, enum field field)
{
    return fields->present >> field & 1;
}

// `data` is NULL if the field is absent.
static inline struct slice field_text(const struct fields *fields, enum field field)
{
    return has(fields, field) ? fields->values[field] : (struct slice){0};
}

static inline atom field_atom(const struct fields *fields, enum field field)
{
    return has(fields, field) ? atom_of(fields->values[field]) : 0;
}

// UNKNOWN unless the field is a number that is not negative.
ALWAYS_INLINE int64_t field_amount(const struct fields *fields, enum field field)
{
    int64_t value;
    return has(fields, field) && parse_integer(fields->values[field], &value) && value >= 0
               ? value
               : UNKNOWN;
}

// What follows from a record's category and name.
struct function {
    struct function_key {
        atom category, name;
    } key;
    atom category; // In lower case.
    enum kind kind;
    bool libc;         // POSIX or stdio, so `ret` means what it does there.
    bool counts_items; // `ret` is in units of `size`.
    bool marker;       // The tracer's own start or end record.
};

// One thread's state for one file.
struct decoder {
    struct json_lines lines;
    struct fields fields;
    MAP(struct function) functions;
    size_t function; // The last one met.
};

enum {
    ALIAS_STRING = 4, // A third space of hashes, which only this reader looks up.
};

struct definition {
    struct definition_key {
        uint32_t space;
        atom hash;
    } key;
    atom name;
};

// What the lines read so far have said.
struct trace_file {
    const struct source *source;
    MAP(struct definition) definitions;
    atom host;       // The last defined, for records that name none.
    int time_scale;  // The file's unit is 10 to this power, in nanoseconds.
    int64_t unit_ns; // The same.
    uint64_t line;
};

void decoder_init(struct decoder *decoder);
void decoder_deinit(struct decoder *decoder);

// These take the record from `decoder->fields`, and leave hashes unresolved.
const struct function *decode_site(struct decoder *decoder, struct site *site_out);
void decode_result(const struct fields *fields, const struct function *function,
                   struct cost *cost_out);

// True for an ordinary call with whole-number times, which are left in the file's unit.
bool decode_plain_call(struct decoder *decoder, struct call *call_out);

// Replaces the hashes that the file has defined so far by their names.
void resolve_site(const struct trace_file *file, struct site *site);

// Reads any line, as number `file->line`. `cut` says that the file ended inside it.
MUST_CHECK struct error *read_record(struct trace_file *file, struct decoder *decoder,
                                     struct slice line, bool cut);

// Returns the reason if the record is unusable, else NULL.
const char *read_aggregate(struct trace_file *file, struct decoder *decoder);

void line_loss(const struct trace_file *file, enum severity severity, const char *reason);

#define BAD_TIME "a record with a missing or impossible time was skipped"
