// Reads a line in file order: metadata, counters, and the calls that are out of the ordinary.
#include "base/units.h"
#include "formats/dftracer/dftracer.h"
#include "input/json_tree.h"

#include <ctype.h>
#include <inttypes.h>

void line_loss(const struct trace_file *file, enum severity severity, const char *reason)
{
    source_loss(file->source, severity, reason, "line", file->line);
}

static atom look_up(const struct trace_file *file, uint32_t space, atom hash)
{
    const struct definition *found =
        MAP_FIND(&file->definitions, (&(struct definition_key){space, hash}));
    return found ? found->name : 0;
}

void resolve_site(const struct trace_file *file, struct site *site)
{
    atom host = site->aliased & ALIAS_HOST ? look_up(file, ALIAS_HOST, site->host) : 0;
    atom path = site->aliased & ALIAS_FILE ? look_up(file, ALIAS_FILE, site->file) : 0;
    site->host = host ?: site->host ?: file->host;
    site->file = path ?: site->file;
    site->aliased &= (uint16_t)~((host ? ALIAS_HOST : 0) | (path ? ALIAS_FILE : 0));
}

static struct site resolved_site(const struct trace_file *file, struct decoder *decoder)
{
    struct site site;
    decode_site(decoder, &site);
    resolve_site(file, &site);
    return site;
}

static const char *define(struct trace_file *file, uint32_t space, atom hash, atom name)
{
    if (!hash || !name)
        return "a hash definition without its name or value was skipped";
    MAP_GET(&file->definitions, (&(struct definition_key){space, hash}))->name = name;
    struct sink *sink = source_sink(file->source);
    if (space != ALIAS_STRING)
        sink->alias(sink, &(struct alias){space, hash, name, {file->source->order, file->line}});
    return NULL;
}

// The builds of one day wrote a single kind of record for every kind of hash.
static const char *define_everywhere(struct trace_file *file, const struct fields *fields)
{
    atom hash = field_atom(fields, A_HASH), name = field_atom(fields, F_NAME);
    return define(file, ALIAS_FILE, hash, name) ?: define(file, ALIAS_HOST, hash, name) ?:
           define(file, ALIAS_STRING, hash, name);
}

static const char *set_time_unit(struct trace_file *file, struct slice name)
{
    static const char *const units[] = {"NS", "US", "MS", "SEC"};
    int64_t unit_ns = 1;
    for (int i = 0; i < (int)COUNT_OF(units); i++, unit_ns *= 1000) {
        if (name.size == strlen(units[i]) && strncasecmp(name.data, units[i], name.size) == 0) {
            file->time_scale = 3 * i;
            file->unit_ns = unit_ns;
            return NULL;
        }
    }
    return "an unknown time_metric was skipped, so times may be in the wrong unit";
}

static const char *read_metadata(struct trace_file *file, struct decoder *decoder)
{
    const struct fields *fields = &decoder->fields;
    struct slice record = field_text(fields, F_NAME), name = field_text(fields, A_NAME);
    struct sink *sink = source_sink(file->source);
    uint32_t space = slice_is(record, "FH")   ? ALIAS_FILE
                     : slice_is(record, "HH") ? ALIAS_HOST
                     : slice_is(record, "SH") ? ALIAS_STRING
                                              : 0;
    if (space == ALIAS_HOST)
        file->host = field_atom(fields, A_NAME);
    if (space)
        return define(file, space, field_atom(fields, A_VALUE), field_atom(fields, A_NAME));
    if (slice_is(record, "CM") && slice_is(name, "time_metric"))
        return set_time_unit(file, field_text(fields, A_VALUE));

    struct site site = resolved_site(file, decoder);
    if (slice_is(record, "PR") && slice_is(name, "rank")) {
        struct process_facts facts = process_facts_of(site_process(&site));
        facts.rank = field_amount(fields, A_VALUE);
        sink->process(sink, &facts);
    } else if (slice_is(record, "thread_name") && name.data &&
               field_amount(fields, A_NAME) != site.tid) {
        sink->thread(sink, &(struct thread_name){site_process(&site), site.tid, atom_of(name)});
    }
    return NULL;
}

// The tracer joins a command's words with ';', and calls an executable it does not know DEFAULT.
static void read_start(const struct trace_file *file, const struct fields *fields,
                       struct process_facts *facts)
{
    facts->opened = true;
    facts->parent_pid = field_amount(fields, A_PPID);
    facts->executable = look_up(file, ALIAS_STRING, field_atom(fields, A_EXEC_HASH));
    if (slice_is(atom_slice(facts->executable), "DEFAULT"))
        facts->executable = 0;
    struct slice words = atom_slice(look_up(file, ALIAS_STRING, field_atom(fields, A_CMD_HASH)));
    SCOPED(text_deinit) struct text command = {0};
    for (struct slice word; slice_split(&words, ';', &word);) {
        facts->executable = facts->executable ?: atom_of(word);
        text_printf(&command, "%s%.*s", command.count ? " " : "", (int)word.size, word.data);
    }
    facts->command = command.count ? atom_of(text_slice(&command)) : 0;
}

static const struct json *parse_arguments(struct decoder *decoder, struct slice line)
{
    const struct json *root = NULL;
    json_lines_parse(&decoder->lines, line, &root);
    return json_get(root, "args");
}

static void read_marker(const struct trace_file *file, struct decoder *decoder,
                        const struct site *site, struct slice line)
{
    struct sink *sink = source_sink(file->source);
    struct process_facts facts = process_facts_of(site_process(site));
    if (slice_is(atom_slice(site->name), "start")) {
        read_start(file, &decoder->fields, &facts);
    } else if (slice_is(atom_slice(site->name), "end")) {
        facts.closed = true;
        const struct json *settings = json_get(parse_arguments(decoder, line), "cfg");
        int64_t width_ns;
        if (parse_scaled(json_text(json_get(settings, "trace_interval_ms")), 6, &width_ns) &&
            width_ns > 0)
            sink->profile_width(sink, width_ns);
    }
    sink->process(sink, &facts);
}

static const char *read_call(struct trace_file *file, struct decoder *decoder, struct slice line)
{
    const struct fields *fields = &decoder->fields;
    struct call call;
    if (!parse_scaled(field_text(fields, F_TS), file->time_scale, &call.start_ns) ||
        !parse_scaled(field_text(fields, F_DUR), file->time_scale, &call.cost.duration_ns) ||
        !time_is_valid(call.start_ns, call.cost.duration_ns))
        return BAD_TIME;
    const struct function *function = decode_site(decoder, &call.site);
    resolve_site(file, &call.site);
    decode_result(fields, function, &call.cost);
    struct sink *sink = source_sink(file->source);
    sink->calls(sink, &call, 1);
    if (function->marker)
        read_marker(file, decoder, &call.site, line);
    return NULL;
}

// "cpu", "cpu-3" (also for cpu3) or "memory"; outside `sys`, the category comes first.
static atom counter_group(const struct site *site)
{
    const char *name = atom_text(site->name), *category = atom_slice(site->category).data;
    if (strcmp(category, "sys") != 0)
        return atom_printf("%s.%s", category, name);
    if (strncmp(name, "cpu", 3) == 0 && isdigit((unsigned char)name[3]))
        return atom_printf("cpu-%s", name + 3);
    return site->name;
}

static const char *read_counter(struct trace_file *file, struct decoder *decoder, struct slice line)
{
    struct site site = resolved_site(file, decoder);
    struct counter counter = {.source = site_process(&site)};
    if (!parse_scaled(field_text(&decoder->fields, F_TS), file->time_scale, &counter.at_ns) ||
        !time_is_valid(counter.at_ns, 0))
        return BAD_TIME;
    struct sink *sink = source_sink(file->source);
    const char *group = atom_text(counter_group(&site));
    const struct json *arguments = parse_arguments(decoder, line);
    JSON_EACH(argument, arguments) {
        struct slice key = json_key(argument);
        if (!key.size || slice_is(key, "hhash") || !parse_real(json_text(argument), &counter.value))
            continue;
        counter.name = atom_printf("%s.%.*s", group, (int)key.size, key.data);
        sink->counter(sink, &counter);
    }
    return NULL;
}

static const char *read_fields(struct trace_file *file, struct decoder *decoder, struct slice line)
{
    const struct fields *fields = &decoder->fields;
    struct slice phase = field_text(fields, F_PH);
    if (!has(fields, F_NAME) || phase.size != 1)
        return "a line that is no DFTracer record was skipped";
    switch (phase.data[0]) {
    case 'X':
    case '1':
        return read_call(file, decoder, line);
    case 'C':
    case '2':
        if (!has(fields, A_DFT_CNT) && !has(fields, A_DFTU_CNT))
            return read_counter(file, decoder, line);
        return read_aggregate(file, decoder);
    case 'A':
    case '3':
        return read_aggregate(file, decoder);
    case 'M':
    case '4':
        return read_metadata(file, decoder);
    case 'H':
        return define_everywhere(file, fields);
    default:
        return "a record with an unknown `ph` was skipped";
    }
}

struct error *read_record(struct trace_file *file, struct decoder *decoder, struct slice line,
                          bool cut)
{
    struct slice rest = line;
    enum line_status status = json_lines_read(&decoder->lines, &rest, &decoder->fields);
    const char *damage = NULL;
    if (status == LINE_TOO_DEEP)
        return error_new("line %" PRIu64 ": JSON is nested deeper than the limit of %s levels",
                         file->line, format_count(JSON_MAX_DEPTH).text);
    if (status == LINE_REPAIRED)
        line_loss(file, LOSS_REPAIRED, "a line with a stray comma or unescaped text was repaired");
    if (status == LINE_INVALID)
        damage = cut ? "the last line is cut short" : "a line that is not valid JSON was skipped";
    else if (status != LINE_BLANK)
        damage = read_fields(file, decoder, line);
    if (damage)
        line_loss(file, LOSS_DAMAGE, damage);
    return NULL;
}
