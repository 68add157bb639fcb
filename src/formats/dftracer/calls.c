// Decodes calls, which needs nothing from any other line.
#include "formats/dftracer/dftracer.h"

#include <ctype.h>

#define WITH_TOTALS(field, key)                                    \
    [field] = {"args", key}, [field##_SUM] = {"args", key "_sum"}, \
    [field##_MIN] = {"args", key "_min"}, [field##_MAX] = {"args", key "_max"}

static const struct field_name field_names[FIELD_COUNT] = {
    [F_NAME] = {NULL, "name"},
    [F_CAT] = {NULL, "cat"},
    [F_PID] = {NULL, "pid"},
    [F_TID] = {NULL, "tid"},
    [F_TS] = {NULL, "ts"},
    [F_DUR] = {NULL, "dur"},
    [F_PH] = {NULL, "ph"},
    [A_HHASH] = {"args", "hhash"},
    [A_FHASH] = {"args", "fhash"},
    [A_HOSTNAME] = {"args", "hostname"},
    [A_FNAME] = {"args", "fname"},
    [A_NAME] = {"args", "name"},
    [A_VALUE] = {"args", "value"},
    [A_HASH] = {"args", "hash"},
    [A_PPID] = {"args", "ppid"},
    [A_CMD_HASH] = {"args", "cmd_hash"},
    [A_EXEC_HASH] = {"args", "exec_hash"},
    [A_DFT_CNT] = {"args", "dft_cnt"},
    [A_DFTU_CNT] = {"args", "dftu_cnt"},
    WITH_TOTALS(A_DUR, "dur"),
    WITH_TOTALS(A_RET, "ret"),
    WITH_TOTALS(A_SIZE, "size"),
    WITH_TOTALS(A_OFFSET, "offset"),
    WITH_TOTALS(A_FLAGS, "flags"),
};

void decoder_init(struct decoder *decoder)
{
    *decoder = (struct decoder){0};
    json_lines_init(&decoder->lines, field_names, FIELD_COUNT);
}

void decoder_deinit(struct decoder *decoder)
{
    json_lines_deinit(&decoder->lines);
    map_deinit(&decoder->functions);
}

static void describe_function(struct function *function)
{
    struct slice name = atom_slice(function->key.name), raw = atom_slice(function->key.category);
    SCOPED(text_deinit) struct text lower = {0};
    for (size_t i = 0; i < raw.size; i++)
        text_add_char(&lower, (char)tolower((unsigned char)raw.data[i]));
    struct slice category = text_slice(&lower);
    function->category = function->key.category ? atom_of(category) : 0;
    function->libc = slice_is(category, "posix") || slice_is(category, "stdio");
    function->kind = function->libc ? kind_of_call(name) : KIND_OTHER;
    function->counts_items = slice_starts_with(name, "fread") || slice_starts_with(name, "fwrite");
    function->marker = slice_is(category, "dftracer");
}

// An atom for text, or an amount for a number. Lines mostly repeat their neighbours' values.
ALWAYS_INLINE int64_t recall(const struct fields *fields, enum field field, bool number)
{
    if (!has(fields, field))
        return number ? UNKNOWN : 0;
    struct memo *memo = fields->memos[field];
    if (memo && memo->known)
        return memo->meaning;
    int64_t meaning = number ? field_amount(fields, field) : atom_of(fields->values[field]);
    if (memo)
        *memo = (struct memo){meaning, true};
    return meaning;
}

static const struct function *decode_function(struct decoder *decoder)
{
    struct function_key key = {(atom)recall(&decoder->fields, F_CAT, false),
                               (atom)recall(&decoder->fields, F_NAME, false)};
    struct function *function =
        decoder->functions.count ? &decoder->functions.items[decoder->function] : NULL;
    if (function && function->key.name == key.name && function->key.category == key.category)
        return function;
    bool added;
    function = MAP_PUT(&decoder->functions, &key, &added);
    if (added)
        describe_function(function);
    decoder->function = (size_t)(function - decoder->functions.items);
    return function;
}

__attribute__((always_inline)) inline const struct function *decode_site(struct decoder *decoder,
                                                                         struct site *site_out)
{
    const struct fields *fields = &decoder->fields;
    const struct function *function = decode_function(decoder);
    bool host_hash = !has(fields, A_HOSTNAME) && has(fields, A_HHASH);
    bool file_hash = !has(fields, A_FNAME) && has(fields, A_FHASH);
    *site_out = (struct site){
        .host = (atom)recall(fields, host_hash ? A_HHASH : A_HOSTNAME, false),
        .category = function->category,
        .name = function->key.name,
        .file = (atom)recall(fields, file_hash ? A_FHASH : A_FNAME, false),
        .kind = (uint8_t)function->kind,
        .aliased = (uint16_t)((host_hash ? ALIAS_HOST : 0) | (file_hash ? ALIAS_FILE : 0)),
        .pid = recall(fields, F_PID, true),
        .tid = recall(fields, F_TID, true),
    };
    return function;
}

__attribute__((always_inline)) inline void
decode_result(const struct fields *fields, const struct function *function, struct cost *cost_out)
{
    cost_out->offset = field_amount(fields, A_OFFSET);
    cost_out->bytes = field_amount(fields, A_SIZE_SUM);
    cost_out->failed = function->libc && slice_starts_with(field_text(fields, A_RET), "-");
    if (function->kind != KIND_READ && function->kind != KIND_WRITE)
        return;
    int64_t result = recall(fields, A_RET, true);
    int64_t item_size = function->counts_items ? field_amount(fields, A_SIZE) : 1;
    if (result != UNKNOWN && __builtin_mul_overflow(result, max_i64(item_size, 1), &result))
        result = UNKNOWN;
    cost_out->bytes = result;
}

bool decode_plain_call(struct decoder *decoder, struct call *call_out)
{
    const struct fields *fields = &decoder->fields;
    struct slice phase = field_text(fields, F_PH);
    if (!(slice_is(phase, "X") || slice_is(phase, "1")) || !has(fields, F_NAME) ||
        !parse_digits(field_text(fields, F_TS), &call_out->start_ns) ||
        !parse_digits(field_text(fields, F_DUR), &call_out->cost.duration_ns))
        return false;
    const struct function *function = decode_site(decoder, &call_out->site);
    decode_result(fields, function, &call_out->cost);
    return !function->marker;
}
