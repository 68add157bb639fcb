// Recognises a DFTracer trace, and shares its lines out among threads.
#include "base/units.h"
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
        if (json_lines_read(&decoder->lines, &rest, &decoder->fields) == LINE_OK &&
            decode_plain_call(decoder, &batch->calls.items[batch->calls.count]))
            batch->calls.count++;
        else
            ARRAY_PUSH(&batch->lines, (struct waiting_line){{line, (size_t)(rest.data - line)},
                                                            batch->calls.count});
    }
}

// What the hashes of the call before stood for.
struct resolved {
    bool valid;
    uint16_t aliased[2]; // Before and after, as the next two.
    atom host[2], file[2];
};

static void resolve_like_last(const struct trace_file *file, struct resolved *last,
                              struct site *site)
{
    if (last->valid && last->host[0] == site->host && last->file[0] == site->file &&
        last->aliased[0] == site->aliased) {
        site->host = last->host[1];
        site->file = last->file[1];
        site->aliased = last->aliased[1];
        return;
    }
    *last = (struct resolved){true, {site->aliased}, {site->host}, {site->file}};
    resolve_site(file, site);
    last->aliased[1] = site->aliased;
    last->host[1] = site->host;
    last->file[1] = site->file;
}

static bool settle_call(struct trace_file *file, struct resolved *last, struct call *call)
{
    file->line++;
    resolve_like_last(file, last, &call->site);
    if (!__builtin_mul_overflow(call->start_ns, file->unit_ns, &call->start_ns) &&
        !__builtin_mul_overflow(call->cost.duration_ns, file->unit_ns, &call->cost.duration_ns) &&
        time_is_valid(call->start_ns, call->cost.duration_ns))
        return true;
    line_loss(file, LOSS_DAMAGE, BAD_TIME);
    return false;
}

static struct error *settle_batch(struct trace_file *file, struct decoder *decoder,
                                  struct batch *batch)
{
    struct call *calls = batch->calls.items;
    size_t total = batch->calls.count, done = 0;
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
        sink->calls(sink, batch.calls.items, batch.calls.count);
    }
}

static struct error *dftracer_read(struct source *source)
{
    TRY(json_lines_reflow(&source->stream));
    struct reading reading = {.file = {.source = source, .time_scale = 3, .unit_ns = MICROSECOND}};
    chunks_init(&reading.chunks, source->stream, split_lines);
    workers_share(read_chunks, &reading);
    map_deinit(&reading.file.definitions);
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

const struct format dftracer_format = {"dftracer", "DFTracer traces", ".pfw", dftracer_sniff,
                                       dftracer_read};
