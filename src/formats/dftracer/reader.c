// Recognises a DFTracer trace, and shares its lines out among threads.
#include "base/text/units.h"
#include "formats/dftracer/dftracer.h"
#include "input/chunks.h"

struct reading {
    struct trace_file file;
    struct chunks chunks;
};

// A line that must wait for its turn, and how many plain calls come before it in its chunk.
struct waiting_line {
    struct slice text;
    size_t calls_before;
};

struct batch {
    struct chunk chunk;
    ARRAY(struct call) calls;
    ARRAY(struct waiting_line) lines;
};

static void batch_deinit(struct batch *batch)
{
    chunk_deinit(&batch->chunk);
    array_deinit(&batch->calls);
    array_deinit(&batch->lines);
}

static void decode_batch(struct decoder *decoder, struct batch *batch)
{
    batch->calls.count = batch->lines.count = 0;
    for (struct slice rest = text_slice(&batch->chunk.text); rest.size;) {
        const char *line = rest.data;
        ARRAY_RESERVE(&batch->calls, 1);
        struct call *call = &batch->calls.items[batch->calls.count];
        call->flags = 0;
        call->detail = (uint64_t)(line - batch->chunk.text.items); // Until `label_calls`.
        if (json_lines_read(&decoder->lines, &rest, &decoder->fields) == LINE_OK &&
            decode_plain_call(decoder, call)) {
            batch->calls.count++;
            continue;
        }
        // Most such lines define a hash, with two texts that are new.
        atom_prefetch(field_text(&decoder->fields, A_VALUE));
        atom_prefetch(field_text(&decoder->fields, A_NAME));
        ARRAY_PUSH(&batch->lines, (struct waiting_line){.text = {line, (size_t)(rest.data - line)},
                                                        .calls_before = batch->calls.count});
    }
}

// What the hashes of the call before stood for.
struct resolved {
    bool valid;
    struct site_names {
        process_id process;
        atom file;
        bool file_is_hash;
    } written, meant;
};

static struct site_names names_of(const struct site *site)
{
    return (struct site_names){
        .process = site->process, .file = site->file, .file_is_hash = site->file_is_hash};
}

static void resolve_like_last(struct trace_file *file, struct resolved *last, struct site *site)
{
    if (last->valid && last->written.process == site->process && last->written.file == site->file &&
        last->written.file_is_hash == site->file_is_hash) {
        site->process = last->meant.process;
        site->file = last->meant.file;
        site->file_is_hash = last->meant.file_is_hash;
        return;
    }
    last->valid = true;
    last->written = names_of(site);
    resolve_site(file, site);
    last->meant = names_of(site);
}

static bool settle_call(struct trace_file *file, struct resolved *last, struct call *call)
{
    call->position = ++file->line;
    resolve_like_last(file, last, &call->site);
    if ((call->site.kind == KIND_PROCESS || call->site.name == file->chdir) &&
        follow_process_call(file, call))
        last->valid = false;
    if (!__builtin_mul_overflow(call->start_ns, file->unit_ns, &call->start_ns) &&
        !__builtin_mul_overflow(call->cost.duration_ns, file->unit_ns, &call->cost.duration_ns) &&
        time_is_valid(call->start_ns, call->cost.duration_ns))
        return true;
    record_skipped(file->source, LOSS_DFTRACER_BAD_TIME, "line", file->line);
    return false;
}

static struct error *settle_batch(struct trace_file *file, struct decoder *decoder,
                                  struct batch *batch)
{
    struct call *calls = batch->calls.items;
    size_t total = batch->calls.count, done = 0;
    records_found(file->source, (int64_t)total);
    file->events = add_capped(file->events, (int64_t)total);
    batch->calls.count = 0;
    for (size_t i = 0; i <= batch->lines.count; i++) {
        const struct waiting_line *line = i < batch->lines.count ? &batch->lines.items[i] : NULL;
        struct resolved last = {0}; // Any other line may define a hash.
        for (; done < (line ? line->calls_before : total); done++)
            if (settle_call(file, &last, &calls[done]) && batch->calls.count++ != done)
                calls[batch->calls.count - 1] = calls[done];
        if (line) {
            file->line++;
            TRY(read_record(file, decoder, line->text, batch->chunk.unterminated));
        }
    }
    return NULL;
}

// Only now that their durations are known can the calls be picked whose labels are wanted.
static void label_calls(struct decoder *decoder, struct sink *sink, struct batch *batch)
{
    ARRAY_EACH(call, &batch->calls) {
        struct slice rest = slice_from(text_slice(&batch->chunk.text), call->detail), line;
        call->detail = 0;
        if (sink_wants_labels_of(sink, call) && slice_split(&rest, '\n', &line))
            call->detail = keep_labels(decoder, sink, line);
    }
}

static void read_chunks(void *argument)
{
    struct reading *reading = argument;
    struct sink *sink = source_sink(reading->file.source);
    SCOPED(decoder_deinit) struct decoder decoder;
    decoder_init(&decoder);
    SCOPED(batch_deinit) struct batch batch = {0};
    while (chunks_next(&reading->chunks, &batch.chunk)) {
        decode_batch(&decoder, &batch);
        chunks_enter(&reading->chunks, &batch.chunk);
        chunks_fail(&reading->chunks, settle_batch(&reading->file, &decoder, &batch));
        chunks_leave(&reading->chunks);
        if (sink->log)
            label_calls(&decoder, sink, &batch);
        sink->calls(sink, batch.calls.items, batch.calls.count);
        records_used(reading->file.source, (int64_t)batch.calls.count);
    }
}

static struct error *dftracer_read(struct source *source)
{
    TRY(json_lines_reflow(&source->stream));
    struct reading reading = {.file = {.source = source,
                                       .time_scale = 3,
                                       .unit_ns = MICROSECOND,
                                       .chdir = atom_of_string("chdir")}};
    chunks_init(&reading.chunks, source->stream, split_lines);
    workers_share(read_chunks, &reading);
    for (size_t space = 0; space < COUNT_OF(reading.file.definitions); space++)
        atom_index_deinit(&reading.file.definitions[space]);
    map_deinit(&reading.file.processes);
    map_deinit(&reading.file.paths);
    if (reading.file.events < reading.file.stated_events)
        source_losses(source, LOSS_TOTAL_DIFFERS,
                      atom_printf("the tracer counted %s events, and %s are there",
                                  format_count(reading.file.stated_events).text,
                                  format_count(reading.file.events).text),
                      1);
    return chunks_finish(&reading.chunks);
}

static bool commas_between_lines(struct slice head)
{
    for (struct slice line; slice_split(&head, '\n', &line);) {
        line = slice_trim(line);
        if (line.size && line.data[line.size - 1] == '}' && slice_starts_with(line, "{"))
            return slice_starts_with(slice_trim(head), "]") ||
                   slice_starts_with(slice_trim(head), ",");
        if (line.size > 1 && slice_is(slice_from(line, line.size - 2), "},"))
            return true;
    }
    return true;
}

// The events are Chrome's. What sets DFTracer apart is its vocabulary, or the missing commas.
static bool dftracer_sniff(struct slice head)
{
    static const char *const words[] = {"\"dftracer\"", "\"hhash\"",   "\"POSIX\"",
                                        "\"STDIO\"",    "\"dft_cnt\"", "\"dlio_benchmark\""};
    if (!slice_contains(head, "\"ph\"") || !slice_contains(head, "\"name\"") ||
        slice_contains(head, "\"traceEvents\""))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_contains(head, words[i]))
            return true;
    return !commas_between_lines(head);
}

const struct format dftracer_format = {
    .name = "dftracer",
    .description = "DFTracer traces",
    .extension = ".pfw",
    .has_timestamps = true,
    .sniff = dftracer_sniff,
    .read = dftracer_read,
};
