// Reads folded stacks: `root;caller;leaf COUNT`, or `... BEFORE AFTER` on every line.
#include "base/containers/map.h"
#include "base/text/number.h"
#include "formats/line_losses.h"

#include <ctype.h>

enum {
    SURVEY_BYTES = 1 << 20, // The lines in these decide how many columns the file has.
    FRACTION_DIGITS = 9,
    BATCH_SAMPLES = 128, // The sink can look ahead among those that it gets at once.
};

struct reading {
    struct chunked_text text;
    int columns;
    atom metrics[2], unit;
};

// A name is known by 96 bits of its hash, which are enough to stand for the text.
struct known_name {
    uint64_t key;
    uint32_t check;
    frame_id frame;
};

struct hashed_name {
    struct slice text;
    XXH128_hash_t hash;
};

struct parser {
    struct chunk chunk;
    struct line_losses found;
    MAP(struct known_name) names;
    // The previous line's stack, and where each of its names ends.
    struct slice previous;
    stack_id stack;
    ARRAY(size_t) ends;
    // The names that a line does not share with it, and their frames.
    ARRAY(struct hashed_name) unshared;
    ARRAY(frame_id) frames;
    ARRAY(struct sample) batch;
};

static void parser_deinit(struct parser *parser)
{
    chunk_deinit(&parser->chunk);
    array_deinit(&parser->batch);
    array_deinit(&parser->frames);
    array_deinit(&parser->unshared);
    array_deinit(&parser->ends);
    map_deinit(&parser->names);
}

static bool parse_weight(struct slice word, struct sample *sample)
{
    sample->fraction = 0;
    if (parse_digits(word, &sample->value))
        return true;
    if (!word.size || (!isdigit((unsigned char)word.data[0]) && word.data[0] != '.'))
        return false;
    int64_t fixed;
    if (parse_scaled(word, FRACTION_DIGITS, &fixed)) {
        sample->value = fixed / FRACTION_ONE;
        sample->fraction = (uint32_t)(fixed % FRACTION_ONE);
        return true;
    }
    // Too large for one fixed-point number, so its parts are read one by one.
    const char *point = memchr(word.data, '.', word.size);
    struct slice whole = {word.data, point ? (size_t)(point - word.data) : 0};
    if (!parse_digits(whole, &sample->value) || memchr(word.data, 'e', word.size) ||
        memchr(word.data, 'E', word.size) ||
        !parse_scaled(slice_from(word, whole.size), FRACTION_DIGITS, &fixed))
        return parse_scaled(word, 0, &sample->value);
    sample->value += fixed / FRACTION_ONE;
    sample->fraction = (uint32_t)(fixed % FRACTION_ONE);
    return true;
}

// Takes a number off the end of `*line`, and leaves at least one byte of stack.
static bool take_weight(struct slice *line, struct sample *sample)
{
    size_t start = line->size;
    while (start && !isblank((unsigned char)line->data[start - 1]))
        start--;
    if (start < 2 || !parse_weight(slice_from(*line, start), sample))
        return false;
    // A name may be one space, which stackcollapse-perf.pl writes for an empty symbol.
    for (line->size = start - 1; line->size > 1 &&
                                 isblank((unsigned char)line->data[line->size - 1]) &&
                                 line->data[line->size - 2] != ';';)
        line->size--;
    return true;
}

static bool is_comment(struct slice line)
{
    return !line.size || slice_is(line, "#") || slice_starts_with(line, "# ");
}

static frame_id frame_named(struct slice name)
{
    struct frame frame = {.flags = FRAME_VERBATIM};
    if (name.size > 4 && name.data[name.size - 1] == ']' &&
        slice_starts_with(slice_from(name, name.size - 4), "_[")) {
        char mark = name.data[name.size - 2];
        frame.flags |= mark == 'k'   ? FRAME_KERNEL
                       : mark == 'j' ? FRAME_JIT
                       : mark == 'i' ? FRAME_INLINED
                       : mark == 'w' ? FRAME_WAKER
                                     : 0;
        name.size -= frame.flags == FRAME_VERBATIM ? 0 : 4;
    }
    frame.function = atom_of(name);
    return frame_of(&frame);
}

static frame_id find_frame(struct parser *parser, const struct hashed_name *name)
{
    struct known_name *known = MAP_GET(&parser->names, &name->hash.low64);
    if (!known->frame || known->check != (uint32_t)name->hash.high64) {
        known->frame = frame_named(name->text);
        known->check = (uint32_t)name->hash.high64;
    }
    return known->frame;
}

// Lines are mostly sorted, so the frames that this one shares with the last are not read again.
static stack_id parse_stack(struct parser *parser, struct slice text)
{
    size_t shared = 0, most = min_size(text.size, parser->previous.size);
    while (shared + 16 <= most && !memcmp(text.data + shared, parser->previous.data + shared, 16))
        shared += 16;
    while (shared < most && text.data[shared] == parser->previous.data[shared])
        shared++;
    size_t kept = parser->ends.count;
    for (; kept && parser->ends.items[kept - 1] >= shared; kept--)
        parser->stack = stack_caller(parser->stack);
    parser->frames.count = parser->unshared.count = 0;
    parser->ends.count = kept;
    parser->previous = text;

    struct slice rest = slice_from(text, kept ? *ARRAY_LAST(&parser->ends) + 1 : 0);
    for (struct slice name; slice_split(&rest, ';', &name);) {
        if (parser->ends.count == MAX_STACK_FRAMES) {
            parser->found.refusal = STACK_TOO_DEEP;
            break;
        }
        XXH128_hash_t hash = XXH3_128bits(name.data, name.size);
        MAP_PREFETCH(&parser->names, &hash.low64);
        ARRAY_PUSH(&parser->unshared, (struct hashed_name){.text = name, .hash = hash});
        ARRAY_PUSH(&parser->ends, (size_t)(name.data - text.data) + name.size);
    }
    ARRAY_EACH(name, &parser->unshared)
        ARRAY_PUSH(&parser->frames, find_frame(parser, name));
    parser->stack = stack_push_all(parser->stack, parser->frames.items, parser->frames.count);
    return parser->stack;
}

static void flush_batch(const struct source *source, struct parser *parser)
{
    struct sink *sink = source_sink(source);
    if (parser->batch.count)
        sink->samples(sink, parser->batch.items, parser->batch.count);
    parser->batch.count = 0;
}

static void read_line(const struct reading *reading, struct parser *parser, struct slice line)
{
    const struct source *source = reading->text.source;
    struct place place = {.file = source->order,
                          .position = parser->chunk.offset +
                                      (uint64_t)(line.data - parser->chunk.text.items)};
    struct sample samples[2];
    for (int column = reading->columns - 1; column >= 0; column--) {
        samples[column] = (struct sample){
            .key = {.metric = reading->metrics[column], .unit = reading->unit, .tid = UNKNOWN},
            .at_ns = NO_TIME,
            .preferred = column == 1,
            .place = place,
        };
        if (!take_weight(&line, &samples[column])) {
            line_losses_add(&parser->found, LOSS_STACKS_BAD_LINE);
            records_lost(source, 1);
            return;
        }
        samples[column].count = samples[column].value;
    }
    samples[0].key.stack = samples[1].key.stack = parse_stack(parser, line);
    for (int column = 0; column < reading->columns; column++)
        ARRAY_PUSH(&parser->batch, samples[column]);
    if (parser->batch.count >= BATCH_SAMPLES)
        flush_batch(source, parser);
    records_used(source, 1);
}

static void read_chunks(void *argument)
{
    struct reading *reading = argument;
    SCOPED(parser_deinit) struct parser parser = {0};
    while (chunks_next(&reading->text.chunks, &parser.chunk)) {
        parser.previous.size = 0;
        struct slice rest = text_slice(&parser.chunk.text), line = {0};
        while (!parser.found.refusal && slice_split(&rest, '\n', &line)) {
            parser.found.line++;
            line = slice_trim(line);
            if (!line.size)
                parser.found.blank++;
            else if (is_comment(line))
                records_ignored(reading->text.source, "comments", 1);
            else
                read_line(reading, &parser, line);
        }
        flush_batch(reading->text.source, &parser);
        if (parser.chunk.unterminated && !is_comment(line))
            line_losses_add(&parser.found, LOSS_LAST_LINE_UNENDED);
        line_losses_settle(&parser.found, &reading->text, &parser.chunk);
    }
}

// How many lines end in no number, in one and in two. A last line that may be cut is left out.
struct survey {
    size_t lines[3];
};

static struct survey survey_lines(struct slice head)
{
    struct survey survey = {0};
    head.size = split_lines(head) ?: head.size;
    struct sample sample;
    for (struct slice line; slice_split(&head, '\n', &line);) {
        line = slice_trim(line);
        if (!is_comment(line))
            survey.lines[take_weight(&line, &sample) ? 1 + take_weight(&line, &sample) : 0]++;
    }
    return survey;
}

static struct error *folded_read(struct source *source)
{
    struct slice head;
    TRY(stream_peek(source->stream, SURVEY_BYTES, &head));
    struct survey survey =
        survey_lines((struct slice){head.data, min_size(head.size, SURVEY_BYTES)});
    bool pairs = survey.lines[2] && !survey.lines[1];
    if (!pairs && survey.lines[2] > 4 * survey.lines[1])
        source_loss(source, LOSS_STACKS_MIXED_COLUMNS, NULL, 0);
    struct reading reading = {
        .text = {.source = source},
        .columns = pairs ? 2 : 1,
        .metrics = {atom_of_string(pairs ? "before" : "samples"), atom_of_string("after")},
        .unit = atom_of_string("count"),
    };
    return chunked_text_read(&reading.text, split_lines, read_chunks, &reading);
}

static bool folded_sniff(struct slice head)
{
    if (memchr(head.data, '\0', min_size(head.size, 512)))
        return false;
    struct survey survey = survey_lines(head);
    size_t good = survey.lines[1] + survey.lines[2];
    if (head.size == SNIFF_BYTES && !memchr(head.data, '\n', head.size)) // One very deep stack.
        return slice_contains(head, ";") && !strchr("{[<", head.data[0]);
    if (slice_contains(head, ";"))
        return good && good >= survey.lines[0];
    // Any format's first line could be cut just after a number.
    return good && !survey.lines[0] && slice_contains(head, "\n");
}

const struct format folded_format = {
    .name = "folded",
    .description = "folded stacks",
    .extension = ".folded",
    .sniff = folded_sniff,
    .read = folded_read,
};
