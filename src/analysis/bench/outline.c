#include "analysis/bench/outline.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    CONTEXT_LINES = 2,
    TAB_COLUMNS = 8,
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static const char *find_word(struct slice text, struct slice word)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data;
         word.size && (at = memmem(at, (size_t)(end - at), word.data, word.size)); at++)
        if ((at == text.data || !is_word_byte(at[-1])) &&
            (at + word.size == end || !is_word_byte(at[word.size])))
            return at;
    return NULL;
}

static struct slice first_word(struct slice text)
{
    text = slice_trim(text);
    size_t size = 0;
    while (size < text.size && is_word_byte(text.data[size]))
        size++;
    return (struct slice){text.data, size};
}

static struct slice last_word(struct slice text)
{
    text = slice_trim(text);
    size_t start = text.size;
    while (start && is_word_byte(text.data[start - 1]))
        start--;
    return slice_from(text, start);
}

// What precedes the first of `stops`; all of `text` if there is none.
static struct slice before(struct slice text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && !strchr(stops, text.data[size]))
        size++;
    return (struct slice){text.data, size};
}

static bool is_one_of(struct slice word, const char *words)
{
    return find_word(slice_of(words), word) != NULL;
}

// What follows `keyword` in `text`; `data` is NULL if it is not there.
static struct slice after_word(struct slice text, const char *keyword)
{
    const char *at = find_word(text, slice_of(keyword));
    return at ? slice_trim(slice_from(text, (size_t)(at - text.data) + strlen(keyword)))
              : (struct slice){0};
}

// The function that a keyword starts on this line; else 0.
static atom keyword_function(struct slice code)
{
    static const char *const keywords[] = {"def", "fn", "func", "function", "subroutine"};
    struct slice head = before(code, "(=\"");
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        struct slice rest = after_word(head, keywords[i]);
        if (rest.data && !rest.size && head.size == strlen("func ") &&
            slice_starts_with(code, "func (")) {
            rest = slice_from(code, before(code, ")").size); // Go's receiver.
            rest = slice_from(rest, rest.size > 0);
        }
        if (rest.data && first_word(rest).size)
            return atom_of(first_word(rest));
    }
    return 0;
}

// What a line outside any function defines. Its name is 0 if it defines nothing.
static struct definition outer_definition(struct slice code, bool python)
{
    if (slice_starts_with(code, "#")) {
        struct slice rest = after_word(code, "define");
        return (struct definition){rest.data ? atom_of(first_word(rest)) : 0};
    }
    if (is_one_of(first_word(code),
                  "class namespace impl mod trait if else elif for while with try "
                  "except import from use using package extern return template"))
        return (struct definition){0};
    struct slice head = before(code, "(=");
    if (head.size == code.size)
        return (struct definition){0};
    bool is_function = code.data[head.size] == '(';
    if (is_function && slice_contains(head, "__attribute__")) {
        const char *end = memmem(code.data, code.size, "))", 2);
        return end ? outer_definition(slice_trim(slice_from(code, (size_t)(end - code.data) + 2)),
                                      python)
                   : (struct definition){0};
    }
    if (!is_function) { // As in `long table[SIZE] =` and `LIMIT: int =`.
        const char *colon = memmem(head.data, head.size, ": ", 2);
        head =
            before((struct slice){head.data, colon ? (size_t)(colon - head.data) : head.size}, "[");
    }
    struct slice name = last_word(head);
    bool declares = is_function && (python || code.data[code.size - 1] == ';');
    return (struct definition){name.size && !declares ? atom_of(name) : 0, is_function};
}

static bool is_comment(struct slice code)
{
    if (slice_starts_with(code, "#"))
        return !is_one_of(first_word(slice_from(code, 1)),
                          "define undef include if ifdef ifndef else elif endif pragma") &&
               !slice_starts_with(code, "#[");
    return !code.size || slice_starts_with(code, "//") || slice_starts_with(code, "/*") ||
           slice_starts_with(code, "* ") || slice_starts_with(code, "*/") || slice_is(code, "*");
}

static size_t indentation(struct slice text)
{
    size_t columns = 0;
    for (size_t i = 0; i < text.size && (text.data[i] == ' ' || text.data[i] == '\t'); i++)
        columns += text.data[i] == '\t' ? TAB_COLUMNS : 1;
    return columns;
}

struct open_definition {
    int index;
    size_t indentation;
};

typedef ARRAY(struct open_definition) open_definitions;

// Such a line is part of the function, though it may be indented no more than its first.
static bool continues(struct slice code)
{
    bool label = first_word(code).size + 1 == code.size && code.data[code.size - 1] == ':' &&
                 !is_one_of(first_word(code), "else try except finally public private protected");
    return label || strchr("{})", code.data[0]) ||
           (code.data[0] == '#' && !slice_starts_with(code, "#define") &&
            !slice_starts_with(code, "#["));
}

static void place_line(struct outline *outline, size_t index, bool python, open_definitions *open)
{
    struct merged_line *line = &outline->lines.items[index];
    struct slice code = slice_trim(line->text);
    size_t depth = indentation(line->text);
    while (!continues(code) && open->count && ARRAY_LAST(open)->indentation >= depth)
        open->count--;
    struct definition found = {keyword_function(code), true};
    if (!found.name && !open->count && !continues(code))
        found = outer_definition(code, python);
    const struct definition *previous =
        outline->definitions.count ? ARRAY_LAST(&outline->definitions) : NULL;
    if (found.name) {
        found.first = index;
        // The two versions of a changed first line start one definition.
        if (!previous || previous->name != found.name || previous->last + 1 != index)
            ARRAY_PUSH(&outline->definitions, found);
        ARRAY_PUSH(open, (struct open_definition){(int)outline->definitions.count - 1, depth});
    }
    ARRAY_EACH(outer, open)
        outline->definitions.items[outer->index].last = index;
    line->definition = open->count ? ARRAY_LAST(open)->index : NO_DEFINITION;
    if (code.data[0] == '}' && line->mark != '-' && open->count &&
        ARRAY_LAST(open)->indentation >= depth)
        open->count--;
}

static bool is_decorator(const struct merged_line *line)
{
    struct slice code = slice_trim(line->text);
    return slice_starts_with(code, "@") || slice_starts_with(code, "#[");
}

typedef ARRAY(atom) token_list;

// Words and single signs, of one side's version.
static token_list tokens_of(const struct outline *outline, const struct definition *definition,
                            char other_mark)
{
    token_list tokens = {0};
    for (size_t i = definition->first; i <= definition->last; i++) {
        struct slice rest = slice_trim(outline->lines.items[i].text);
        if (outline->lines.items[i].mark == other_mark || is_comment(rest))
            continue;
        for (size_t size; rest.size; rest = slice_trim(slice_from(rest, size))) {
            size = first_word(rest).size ?: 1;
            ARRAY_PUSH(&tokens, atom_of((struct slice){rest.data, size}));
        }
    }
    return tokens;
}

// Whether a name gave way to a fresh one wherever it stood, and is no call, member or constant.
static bool is_renaming(const token_list *old, const token_list *new, size_t at)
{
    size_t uses = 0;
    for (size_t i = 0; i < old->count; i++) {
        bool here = old->items[i] == old->items[at];
        if (here != (new->items[i] == new->items[at]) || old->items[i] == new->items[at] ||
            new->items[i] == old->items[at])
            return false;
        if (here && ((i && strchr(".:", *atom_text(old->items[i - 1]))) ||
                     (i + 1 < old->count && *atom_text(old->items[i + 1]) == '(')))
            return false;
        uses += here;
    }
    return uses > 1 && islower((unsigned char)*atom_text(old->items[at]));
}

static bool is_reworded(const struct outline *outline, const struct definition *definition)
{
    SCOPED(array_deinit)
    token_list old = tokens_of(outline, definition, '+'), new = tokens_of(outline, definition, '-');
    bool same = old.count == new.count;
    for (size_t i = 0; same && i < old.count; i++)
        same = old.items[i] == new.items[i] || is_renaming(&old, &new, i);
    return same;
}

static void find_definitions(struct outline *outline)
{
    struct slice path = atom_slice(outline->path);
    bool python = path.size > 3 && slice_is(slice_from(path, path.size - 3), ".py");
    SCOPED(array_deinit) open_definitions open = {0};
    ARRAY_EACH(line, &outline->lines) {
        if (is_comment(slice_trim(line->text)))
            continue;
        line->changed = line->mark != ' ';
        if (!is_decorator(line))
            place_line(outline, (size_t)(line - outline->lines.items), python, &open);
    }
    ARRAY_EACH(definition, &outline->definitions)
        while (definition->first && is_decorator(&outline->lines.items[definition->first - 1]))
            outline->lines.items[--definition->first].definition =
                (int)(definition - outline->definitions.items);
    ARRAY_EACH(line, &outline->lines) {
        outline->changed |= line->changed;
        if (line->definition != NO_DEFINITION)
            outline->definitions.items[line->definition].changed |= line->changed;
    }
    ARRAY_EACH(definition, &outline->definitions)
        definition->reworded = definition->changed && is_reworded(outline, definition);
}

void outline_init(struct outline *outline, atom path, struct text text, bool is_diff)
{
    *outline = (struct outline){path, text};
    int64_t base = 1, new = 1;
    bool in_header = is_diff;
    for (struct slice rest = text_slice(&text), line; slice_split(&rest, '\n', &line);) {
        char mark = (char)(is_diff && line.size ? line.data[0] : ' ');
        if (in_header || mark == '\\') {
            in_header &= mark != '@';
            continue;
        }
        ARRAY_PUSH(
            &outline->lines,
            (struct merged_line){
                slice_from(line, is_diff && line.size), mark, false, {base, new}, NO_DEFINITION});
        base += mark != '+';
        new += mark != '-';
    }
    find_definitions(outline);
}

void outline_deinit(struct outline *outline)
{
    text_deinit(&outline->text);
    array_deinit(&outline->lines);
    array_deinit(&outline->definitions);
}

size_t outline_find_line(const struct outline *outline, enum side side, int64_t number)
{
    size_t index = (size_t)max_i64(number - 1, 0); // Merging only moves a line down.
    while (index < outline->lines.count && outline->lines.items[index].numbers[side] <= number)
        index++;
    bool found = index && index <= outline->lines.count &&
                 outline->lines.items[index - 1].numbers[side] == number;
    while (found && index > 1 &&
           outline->lines.items[index - 1].mark == (side == SIDE_BASE ? '+' : '-'))
        index--;
    return found ? index - 1 : outline->lines.count;
}

const struct definition *outline_find(const struct outline *outline, atom name)
{
    const struct definition *found = NULL;
    ARRAY_EACH(definition, &outline->definitions)
        found = definition->name == name ? definition : found;
    return found;
}

bool outline_mentions(const struct outline *outline, const struct definition *definition, atom word)
{
    for (size_t i = definition->first; i <= definition->last; i++)
        if (find_word(outline->lines.items[i].text, atom_slice(word)))
            return true;
    return false;
}

static void write_hunk(const struct outline *outline, size_t start, size_t end, struct text *out)
{
    const struct merged_line *lines = outline->lines.items;
    int64_t counts[SIDES] = {0};
    for (size_t i = start; i < end; i++) {
        counts[SIDE_BASE] += lines[i].mark != '+';
        counts[SIDE_NEW] += lines[i].mark != '-';
    }
    text_printf(out, "@@ -%" PRId64 ",%" PRId64 " +%" PRId64 ",%" PRId64 " @@ %s\n",
                lines[start].numbers[SIDE_BASE], counts[SIDE_BASE], lines[start].numbers[SIDE_NEW],
                counts[SIDE_NEW], atom_text(outline->path));
    for (size_t i = start; i < end; i++)
        text_printf(out, "%c%.*s\n", lines[i].mark, (int)lines[i].text.size, lines[i].text.data);
}

void outline_write_hunks(const struct outline *outline, size_t first, size_t last, struct text *out)
{
    size_t start = 0, end = 0;
    for (size_t i = first; i <= last && i < outline->lines.count; i++) {
        if (outline->lines.items[i].mark == ' ')
            continue;
        size_t from = i - min_size(i, CONTEXT_LINES);
        if (end && from > end)
            write_hunk(outline, start, end, out);
        if (!end || from > end)
            start = from;
        end = min_size(i + 1 + CONTEXT_LINES, outline->lines.count);
    }
    if (end)
        write_hunk(outline, start, end, out);
}
