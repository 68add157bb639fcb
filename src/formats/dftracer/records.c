// Reads a line in file order: metadata, counters, and the calls that are out of the ordinary.
#include "base/text/units.h"
#include "formats/dftracer/dftracer.h"
#include "input/json/tree.h"

#include <ctype.h>
#include <inttypes.h>

void line_loss(const struct trace_file *file, enum loss_id loss)
{
    source_loss(file->source, loss, "line", file->line);
}

static atom look_up(const struct trace_file *file, uint32_t space, atom hash)
{
    return atom_index_get(&file->definitions[space], hash);
}

static process_id resolve_process(const struct trace_file *file, process_id id, atom *directory_out)
{
    struct process_key key = *process_get(id);
    atom host = key.host_is_hash ? look_up(file, ALIAS_HOST, key.host) : 0;
    if (host || !key.host) {
        key.host = host ?: file->host;
        key.host_is_hash = false;
    }
    id = process_of(key);
    const struct started_process *started = MAP_FIND(&file->processes, &id);
    *directory_out = started ? started->directory : 0;
    return started ? started->id : id;
}

void resolve_site(struct trace_file *file, struct site *site)
{
    struct path_key key = {.path = site->file};
    site->process = resolve_process(file, site->process, &key.directory);
    if (site->file_is_hash) {
        atom name = look_up(file, ALIAS_FILE, site->file);
        if (!name)
            return;
        site->file = key.path = name;
        site->file_is_hash = false;
        if (!file->defines_relative_paths || slice_starts_with(atom_slice(name), "/"))
            return;
    }
    if (!key.path)
        return;
    struct cleaned_path *known = MAP_GET(&file->paths, &key);
    known->clean = known->clean ?: clean_path(key.directory, key.path);
    site->file = known->clean;
}

static process_id with_start(process_id id, int64_t start_ns)
{
    struct process_key key = *process_get(id);
    key.start_ns = start_ns;
    return process_of(key);
}

// NULL if the file has not shown its start.
static struct started_process *find_started(const struct trace_file *file, process_id id)
{
    return MAP_FIND(&file->processes, &(process_id){with_start(id, NO_TIME)});
}

bool follow_process_call(struct trace_file *file, const struct call *call)
{
    const struct site *site = &call->site;
    struct started_process *process = find_started(file, site->process);
    if (!process || call->cost.failed)
        return false;
    if (slice_starts_with(atom_slice(site->name), "exec"))
        process->executed = true;
    if (site->name == file->chdir)
        process->directory = site->file_is_hash ? 0 : site->file;
    return true;
}

// The tracer writes a hash in the place of the directory.
static atom starting_directory(const struct trace_file *file, const struct fields *fields)
{
    atom written = field_atom(fields, A_CWD);
    atom path = look_up(file, ALIAS_FILE, written) ?: look_up(file, ALIAS_STRING, written);
    return slice_starts_with(atom_slice(path), "/") ? path : 0;
}

static process_id start_process(struct trace_file *file, process_id id, int64_t start_ns,
                                atom directory)
{
    struct started_process *process =
        MAP_GET(&file->processes, &(process_id){with_start(id, NO_TIME)});
    process->executed = false;
    process->directory = directory;
    return process->id = with_start(id, start_ns);
}

static struct site resolved_site(struct trace_file *file, struct decoder *decoder)
{
    struct site site;
    decode_site(decoder, &site);
    resolve_site(file, &site);
    return site;
}

static enum loss_id define(struct trace_file *file, uint32_t space, atom hash, atom name)
{
    if (!hash || !name)
        return LOSS_DFTRACER_BAD_DEFINITION;
    if (space == ALIAS_FILE) {
        name = clean_path(0, name);
        file->defines_relative_paths |= !slice_starts_with(atom_slice(name), "/");
    }
    *atom_index_at(&file->definitions[space], hash) = name;
    struct sink *sink = source_sink(file->source);
    if (space != ALIAS_STRING)
        sink_alias(sink,
                   &(struct alias){.key = {.space = space, .hash = hash},
                                   .name = name,
                                   .place = {.file = file->source->order, .position = file->line}});
    return NO_LOSS;
}

// The builds of one day wrote a single kind of record for every kind of hash.
static enum loss_id define_everywhere(struct trace_file *file, const struct fields *fields)
{
    atom hash = field_atom(fields, A_HASH), name = field_atom(fields, F_NAME);
    enum loss_id loss = NO_LOSS;
    for (uint32_t space = 0; space <= ALIAS_STRING; space++)
        loss = define(file, space, hash, name);
    return loss;
}

static enum loss_id set_time_unit(struct trace_file *file, struct slice name)
{
    static const char *const units[] = {"NS", "US", "MS", "SEC"};
    int64_t unit_ns = 1;
    for (int i = 0; i < (int)COUNT_OF(units); i++, unit_ns *= 1000) {
        if (name.size == strlen(units[i]) && strncasecmp(name.data, units[i], name.size) == 0) {
            file->time_scale = 3 * i;
            file->unit_ns = unit_ns;
            return NO_LOSS;
        }
    }
    return LOSS_DFTRACER_UNKNOWN_UNIT;
}

static enum loss_id read_metadata(struct trace_file *file, struct decoder *decoder)
{
    const struct fields *fields = &decoder->fields;
    struct slice record = field_text(fields, F_NAME), name = field_text(fields, A_NAME);
    struct sink *sink = source_sink(file->source);
    static const char *const definitions[] = {
        [ALIAS_HOST] = "HH", [ALIAS_FILE] = "FH", [ALIAS_STRING] = "SH"};
    if (slice_is(record, definitions[ALIAS_HOST]))
        file->host = field_atom(fields, A_NAME);
    for (uint32_t space = 0; space < COUNT_OF(definitions); space++)
        if (slice_is(record, definitions[space]))
            return define(file, space, field_atom(fields, A_VALUE), field_atom(fields, A_NAME));
    if (slice_is(record, "CM") && slice_is(name, "time_metric"))
        return set_time_unit(file, field_text(fields, A_VALUE));

    struct site site = resolved_site(file, decoder);
    if (slice_is(record, "PR") && slice_is(name, "rank")) {
        struct process_facts facts = process_facts_of(site.process);
        facts.rank = field_amount(fields, A_VALUE);
        sink_process(sink, &facts);
    } else if (slice_is(record, "thread_name") && name.data &&
               field_amount(fields, A_NAME) != site.tid) {
        sink_thread(sink, &(struct thread_name){
                              .process = site.process, .tid = site.tid, .name = atom_of(name)});
    }
    return NO_LOSS;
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

static void read_marker(struct trace_file *file, struct decoder *decoder, const struct site *site,
                        struct slice line)
{
    struct sink *sink = source_sink(file->source);
    struct process_facts facts = process_facts_of(site->process);
    if (slice_is(atom_slice(site->name), "start")) {
        read_start(file, &decoder->fields, &facts);
    } else if (slice_is(atom_slice(site->name), "end")) {
        const struct started_process *started = find_started(file, site->process);
        facts.closed = true;
        facts.ended = started && !started->executed;
        const struct json *arguments = parse_arguments(decoder, line),
                          *settings = json_get(arguments, "cfg");
        int64_t stated;
        if (parse_digits(json_text(json_get(arguments, "num_events")), &stated))
            file->stated_events = max_i64(file->stated_events, stated);
        struct time_bounds bounds = NO_TIME_BOUNDS;
        if (parse_scaled(json_text(json_get(settings, "trace_interval_ms")), 6,
                         &bounds.declared_width_ns) &&
            bounds.declared_width_ns > 0)
            sink_time_bounds(sink, &bounds);
    }
    sink_process(sink, &facts);
}

static enum loss_id read_call(struct trace_file *file, struct decoder *decoder, struct slice line)
{
    const struct fields *fields = &decoder->fields;
    struct call call = {.position = file->line};
    if (!parse_scaled(field_text(fields, F_TS), file->time_scale, &call.start_ns) ||
        !parse_scaled(field_text(fields, F_DUR), file->time_scale, &call.cost.duration_ns) ||
        !time_is_valid(call.start_ns, call.cost.duration_ns))
        return LOSS_DFTRACER_BAD_TIME;
    const struct function *function = decode_site(decoder, &call.site);
    resolve_site(file, &call.site);
    decode_result(fields, function, &call.cost);
    struct sink *sink = source_sink(file->source);
    if (function->marker && slice_is(atom_slice(call.site.name), "start"))
        call.site.process =
            start_process(file, call.site.process, call.start_ns, starting_directory(file, fields));
    if (call.site.kind == KIND_PROCESS || call.site.name == file->chdir)
        follow_process_call(file, &call);
    if (function->marker)
        read_marker(file, decoder, &call.site, line);
    if (sink_wants_labels_of(sink, &call))
        call.detail = keep_labels(decoder, sink, line);
    sink->calls(sink, &call, 1);
    return NO_LOSS;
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

static enum loss_id read_counter(struct trace_file *file, struct decoder *decoder,
                                 struct slice line)
{
    struct site site = resolved_site(file, decoder);
    struct counter counter = {.source = site.process};
    if (!parse_scaled(field_text(&decoder->fields, F_TS), file->time_scale, &counter.at_ns) ||
        !time_is_valid(counter.at_ns, 0))
        return LOSS_DFTRACER_BAD_TIME;
    struct sink *sink = source_sink(file->source);
    const char *group = atom_text(counter_group(&site));
    const struct json *arguments = parse_arguments(decoder, line);
    JSON_EACH(argument, arguments) {
        struct slice key = json_key(argument);
        if (!key.size || slice_is(key, "hhash") || !parse_real(json_text(argument), &counter.value))
            continue;
        counter.name = atom_printf("%s.%.*s", group, (int)key.size, key.data);
        sink_counter(sink, &counter);
    }
    return NO_LOSS;
}

static enum loss_id read_fields(struct trace_file *file, struct decoder *decoder, struct slice line)
{
    const struct fields *fields = &decoder->fields;
    struct slice phase = field_text(fields, F_PH);
    if (!has(fields, F_NAME) || phase.size != 1)
        return LOSS_DFTRACER_FOREIGN_LINE;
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
        return LOSS_DFTRACER_UNKNOWN_PHASE;
    }
}

struct error *read_record(struct trace_file *file, struct decoder *decoder, struct slice line,
                          bool cut)
{
    struct slice rest = line;
    enum line_status status = json_lines_read(&decoder->lines, &rest, &decoder->fields);
    if (status == LINE_BLANK)
        return NULL;
    enum loss_id damage = NO_LOSS;
    if (status == LINE_TOO_DEEP)
        return error_new("line %" PRIu64 ": JSON is nested deeper than the limit of %s levels",
                         file->line, format_count(JSON_MAX_DEPTH).text);
    records_found(file->source, 1);
    // Since version 2, metadata has no `id` and is not among the events that the tracer counts.
    file->events = add_capped(file->events, status == LINE_INVALID || has(&decoder->fields, F_ID));
    if (status == LINE_REPAIRED)
        line_loss(file, LOSS_LINE_REPAIRED);
    if (status == LINE_INVALID)
        damage = cut ? LOSS_LAST_LINE_CUT : LOSS_LINE_INVALID_JSON;
    else
        damage = read_fields(file, decoder, line);
    if (damage)
        record_skipped(file->source, damage, "line", file->line);
    else
        records_used(file->source, 1);
    return NULL;
}
