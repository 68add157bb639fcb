// Reads folded stacks: `root;caller;leaf COUNT`, or `... BEFORE AFTER` on every line.
#include "base/number.h"
#include "formats/line_losses.h"

#include <ctype.h>

enum {
    SURVEY_BYTES = 1 << 20, // The lines in these decide how many columns the file has.
    FRACTION_DIGITS = 9,
};

struct reading {
    struct chunked_text text;
    int columns;
    atom metrics[2], unit;
};

// The stack that the previous line had reached at the end of one of its names.
struct step {
    size_t end;
    stack_id stack;
};

struct parser {
    struct chunk chunk;
    struct line_losses found;
    struct slice previous;
    ARRAY(struct step) steps;
};

static void parser_deinit(struct parser *parser)
{
    chunk_deinit(&parser->chunk);
    line_losses_deinit(&parser->found);
    array_deinit(&parser->steps);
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

// Lines are mostly sorted, so the frames that this one shares with the last are not read again.
static stack_id parse_stack(struct parser *parser, struct slice text)
{
    size_t shared = 0, most = min_size(text.size, parser->previous.size);
    while (shared + 16 <= most && !memcmp(text.data + shared, parser->previous.data + shared, 16))
        shared += 16;
    while (shared < most && text.data[shared] == parser->previous.data[shared])
        shared++;
    while (parser->steps.count && ARRAY_LAST(&parser->steps)->end >= shared)
        parser->steps.count--;
    parser->previous = text;

    stack_id stack = parser->steps.count ? ARRAY_LAST(&parser->steps)->stack : 0;
    struct slice rest =
        slice_from(text, parser->steps.count ? ARRAY_LAST(&parser->steps)->end + 1 : 0);
    for (struct slice name; slice_split(&rest, ';', &name);) {
        if (parser->steps.count == MAX_STACK_FRAMES) {
            parser->found.refusal = STACK_TOO_DEEP;
            break;
        }
        stack = stack_push(stack, frame_named(name));
        ARRAY_PUSH(&parser->steps,
                   (struct step){(size_t)(name.data - text.data) + name.size, stack});
    }
    return stack;
}

static void read_line(const struct reading *reading, struct parser *parser, struct slice line)
{
    const struct source *source = reading->text.source;
    struct place place = {source->order,
                          parser->chunk.offset + (uint64_t)(line.data - parser->chunk.text.items)};
    struct sample samples[2];
    for (int column = reading->columns - 1; column >= 0; column--) {
        samples[column] = (struct sample){
            {reading->metrics[column], reading->unit, .pid = UNKNOWN, .tid = UNKNOWN},
            NO_TIME,
            .preferred = column == 1,
            .place = place,
        };
        if (!take_weight(&line, &samples[column])) {
            line_losses_add(&parser->found, LOSS_DAMAGE, "a line is not a stack and its count");
            return;
        }
        samples[column].count = samples[column].value;
    }
    samples[0].key.stack = samples[1].key.stack = parse_stack(parser, line);
    struct sink *sink = source_sink(source);
    sink->samples(sink, samples, (size_t)reading->columns);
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
            if (!is_comment(line))
                read_line(reading, &parser, line);
        }
        if (parser.chunk.unterminated && !is_comment(line))
            line_losses_add(&parser.found, LOSS_WARNING, LAST_LINE_UNENDED);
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
        source_loss(source, LOSS_WARNING,
                    "most lines end in two numbers but some in one, so only the last is a count",
                    NULL, 0);
    struct reading reading = {
        {source},
        pairs ? 2 : 1,
        {atom_of_string(pairs ? "before" : "samples"), atom_of_string("after")},
        atom_of_string("count"),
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

const struct format folded_format = {"folded", "folded stacks", ".folded", folded_sniff,
                                     folded_read};
