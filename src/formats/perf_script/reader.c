// Recognises the text of `perf script`, and shares its samples out among threads.
#include "base/containers/map.h"
#include "formats/line_losses.h"
#include "formats/perf_script/lines.h"

enum {
    KNOWN_LINES = 1 << 14,
    SNIFFED_LINES = 50,
};

struct reading {
    struct chunked_text text;
    atom host;
    bool has_frames; // So an empty line ends each sample.
};

struct chain_frame {
    frame_id id;
    bool lacks_module;
    uint64_t address;
};

// A recording repeats a few thousand frame lines, so each is parsed once and then known by its
// hash, which is too long to collide.
struct known_line {
    XXH128_hash_t hash;
    struct chain_frame frame;
};

struct step {
    frame_id frame;
    stack_id stack; // That ends in the frame.
};

struct parser {
    const struct reading *reading;
    struct sink *sink;
    struct chunk chunk;
    struct line_losses found;
    struct known_line *known;

    int64_t used_lines; // Of this chunk.
    bool in_sample;
    bool header_frame; // `chain` holds the frame from the header, which a call chain replaces.
    struct sample sample;
    ARRAY(struct chain_frame) chain; // Leaf first.
    ARRAY(struct step) last; // The last sample, root first. The next one mostly starts alike.

    atom event, metric, unit, count_unit; // Of the last header.
    atom named_comm;
    int64_t named_pid;
};

static void parser_deinit(struct parser *parser)
{
    chunk_deinit(&parser->chunk);
    free(parser->known);
    array_deinit(&parser->chain);
    array_deinit(&parser->last);
}

// perf prints "(inlined)" in place of a module. The function that holds the code has it.
static frame_id with_module_of(frame_id inlined, frame_id holder)
{
    struct frame frame = *frame_get(inlined);
    frame.module = frame_get(holder)->module;
    frame.flags |= frame_get(holder)->flags;
    return frame_of(&frame);
}

static void end_sample(struct parser *parser)
{
    if (!parser->in_sample)
        return;
    parser->in_sample = false;
    stack_id stack = 0;
    struct chain_frame *chain = parser->chain.items;
    for (size_t i = parser->chain.count, depth = 0; i-- > 0; depth++) {
        if (chain[i].lacks_module && stack && chain[i].address == chain[i + 1].address &&
            (frame_get(chain[i].id)->flags & FRAME_INLINED))
            chain[i].id = with_module_of(chain[i].id, chain[i + 1].id);
        if (depth == parser->last.count || parser->last.items[depth].frame != chain[i].id) {
            parser->last.count = depth;
            ARRAY_PUSH(&parser->last, (struct step){.frame = chain[i].id,
                                                    .stack = stack_push(stack, chain[i].id)});
        }
        stack = parser->last.items[depth].stack;
    }
    parser->sample.key.stack = stack;
    parser->sink->samples(parser->sink, &parser->sample, 1);
}

static struct chain_frame chain_frame_of(const struct script_frame *parsed)
{
    frame_id id = script_frame_id(parsed);
    return (struct chain_frame){
        .id = id, .lacks_module = !frame_get(id)->module, .address = parsed->address};
}

static void add_frame(struct parser *parser, struct chain_frame frame)
{
    if (parser->header_frame)
        parser->chain.count = parser->header_frame = false;
    if (parser->chain.count == MAX_STACK_FRAMES)
        parser->found.refusal = STACK_TOO_DEEP;
    ARRAY_PUSH(&parser->chain, frame);
    parser->used_lines++;
}

// The main thread's name is the best that this text has for the executable.
static void name_process(struct parser *parser, const struct sample_key *key)
{
    int64_t pid = process_pid(key->process);
    if (pid == UNKNOWN || pid != key->tid ||
        (pid == parser->named_pid && key->thread == parser->named_comm) ||
        slice_is(atom_slice(key->thread), "perf-exec"))
        return;
    parser->named_pid = pid;
    parser->named_comm = key->thread;
    struct process_facts facts = process_facts_of(key->process);
    facts.executable = key->thread;
    sink_process(parser->sink, &facts);
}

static void begin_sample(struct parser *parser, const struct script_header *header)
{
    end_sample(parser);
    if (slice_starts_with(header->event, "PERF_RECORD_")) {
        if (slice_starts_with(header->event, "PERF_RECORD_LOST"))
            line_losses_add(&parser->found, LOSS_PERF_SCRIPT_LOST);
        records_ignored(parser->reading->text.source, "side-band records", 1);
        return;
    }
    parser->used_lines++;
    atom event = atom_of(header->event);
    if (event != parser->event) {
        parser->event = event;
        parser->metric = script_metric(header->event);
        struct slice name = atom_slice(parser->metric);
        bool clock = slice_is(name, "cpu-clock") || slice_is(name, "task-clock");
        parser->unit = atom_of_string(clock ? "ns" : "events");
    }
    // Without a period a sample weighs 1, and that is no nanosecond.
    bool weighed = header->period != UNKNOWN;
    parser->sample = (struct sample){
        .key =
            {
                .metric = parser->metric,
                .unit = weighed ? parser->unit : parser->count_unit,
                .process = process_with_pid(parser->reading->host, header->pid),
                .thread = header->comm.size ? atom_of(header->comm) : 0,

                .tid = header->tid,
            },
        .at_ns = header->at_ns,
        .count = 1,
        .value = weighed ? header->period : 1,
        .place = {.file = parser->reading->text.source->order,
                  .position = parser->chunk.offset + parser->found.line},
    };
    name_process(parser, &parser->sample.key);
    parser->in_sample = true;
    parser->chain.count = 0;
    struct script_frame frame;
    parser->header_frame = header->rest.size > 2 && script_find_frame(header->rest, &frame);
    if (parser->header_frame)
        ARRAY_PUSH(&parser->chain, chain_frame_of(&frame));
}

static bool is_comment(struct slice line)
{
    return slice_is(slice_trim(line), "#") || slice_starts_with(line, "# ");
}

// Only frames start with a tab. Any other line is a header if it can be.
static bool is_header(struct slice line, struct script_header *header_out)
{
    return line.size && line.data[0] != '\t' && !is_comment(line) &&
           script_parse_header(line, header_out);
}

// Returns whether it was a frame.
static bool read_new_line(struct parser *parser, struct slice line)
{
    struct script_header header;
    struct script_frame frame;
    const struct source *source = parser->reading->text.source;
    if (!slice_trim(line).size) {
        parser->found.blank++;
        end_sample(parser);
    } else if (is_header(line, &header)) {
        begin_sample(parser, &header);
    } else if (parser->in_sample && script_parse_frame(line, &frame)) {
        add_frame(parser, chain_frame_of(&frame));
        return true;
    } else if (parser->in_sample && parser->chain.count && slice_starts_with(line, "  ") &&
               line.data[2] != ' ') {
        ARRAY_LAST(&parser->chain)->id = script_add_source(ARRAY_LAST(&parser->chain)->id, line);
        parser->used_lines++;
    } else if (line.data[0] == '#') {
        records_ignored(source, "comments", 1);
    } else if (slice_starts_with(line, "PERF_RECORD_")) {
        records_ignored(source, "side-band records", 1);
    } else {
        line_losses_add(&parser->found, LOSS_PERF_SCRIPT_BAD_LINE);
        records_lost(source, 1);
    }
    return false;
}

ALWAYS_INLINE void read_line(struct parser *parser, struct slice line)
{
    if (!line.size || !parser->in_sample) {
        read_new_line(parser, line);
        return;
    }
    XXH128_hash_t hash = XXH3_128bits(line.data, line.size);
    struct known_line *known = &parser->known[hash.low64 % KNOWN_LINES];
    if (known->hash.low64 == hash.low64 && known->hash.high64 == hash.high64)
        add_frame(parser, known->frame);
    else if (read_new_line(parser, line))
        *known = (struct known_line){.hash = hash, .frame = *ARRAY_LAST(&parser->chain)};
}

static void read_chunk(struct parser *parser)
{
    struct slice rest = text_slice(&parser->chunk.text), line;
    while (!parser->found.refusal && slice_split(&rest, '\n', &line)) {
        parser->found.line++;
        // Half a name would pass for a function, and half a period for a smaller one.
        struct slice last = !rest.size && parser->chunk.unterminated ? slice_trim(line) : rest;
        if (!rest.size && last.size && !ends_with(last, ")") && !ends_with(last, ":")) {
            line_losses_add(&parser->found, LOSS_LAST_LINE_CUT);
            records_lost(parser->reading->text.source, 1);
        } else if (rest.size || last.size || !parser->chunk.unterminated) {
            read_line(parser, line);
        } else {
            parser->found.blank++; // It may be an indent, so it ends no sample.
        }
    }
    records_used(parser->reading->text.source, parser->used_lines);
    parser->used_lines = 0;
    if (parser->chunk.unterminated && parser->in_sample && !parser->header_frame &&
        parser->reading->has_frames)
        line_losses_add(&parser->found, LOSS_LAST_STACK_UNENDED);
    end_sample(parser);
}

static void read_chunks(void *argument)
{
    struct reading *reading = argument;
    SCOPED(parser_deinit)
    struct parser parser = {
        .reading = reading,
        .sink = source_sink(reading->text.source),
        .known = xcalloc(KNOWN_LINES, sizeof *parser.known),
        .count_unit = atom_of_string("count"),
    };
    while (chunks_next(&reading->text.chunks, &parser.chunk)) {
        read_chunk(&parser);
        line_losses_settle(&parser.found, &reading->text, &parser.chunk);
    }
}

// Up to the last empty line or the last header, whichever is later.
static size_t split_samples(struct slice bytes)
{
    struct script_header header;
    for (size_t end = split_lines(bytes), start; end; end = start) {
        start = split_lines((struct slice){bytes.data, end - 1});
        struct slice line = {bytes.data + start, end - 1 - start};
        if (!slice_trim(line).size)
            return end;
        if (is_header(line, &header))
            return start;
    }
    return 0;
}

// From the comments of `perf script --header`.
static atom find_host(struct slice head)
{
    static const char label[] = "# hostname : ";
    for (struct slice line; slice_split(&head, '\n', &line) && slice_starts_with(line, "#");)
        if (slice_starts_with(line, label))
            return atom_of(slice_trim(slice_from(line, strlen(label))));
    return 0;
}

static struct error *script_read(struct source *source)
{
    struct slice head;
    TRY(stream_peek(source->stream, SNIFF_BYTES, &head));
    struct reading reading = {
        .text = {.source = source},
        .host = find_host(head),
        .has_frames =
            slice_contains((struct slice){head.data, min_size(head.size, SNIFF_BYTES)}, "\n\t")};
    return chunked_text_read(&reading.text, split_samples, read_chunks, &reading);
}

// A header that has all its fields, or any header with a frame.
static bool script_sniff(struct slice head)
{
    if (slice_starts_with(head, "# ========") && slice_contains(head, "\n# captured on"))
        return true;
    struct script_header header;
    struct script_frame frame;
    bool after_header = false;
    struct slice line;
    for (int lines = 0; lines < SNIFFED_LINES && slice_split(&head, '\n', &line);
         lines += !is_comment(line)) {
        if (after_header && script_parse_frame(line, &frame))
            return true;
        after_header = is_header(line, &header);
        if (after_header && ((header.at_ns != NO_TIME && header.tid != UNKNOWN &&
                              header.comm.size && header.event.size) ||
                             (script_find_frame(header.rest, &frame) && frame.module.size)))
            return true;
    }
    return false;
}

const struct format perf_script_format = {
    .name = "perf-script",
    .description = "the text of perf script",
    .extension = NULL,
    .has_timestamps = true,
    .sniff = script_sniff,
    .read = script_read,
};
