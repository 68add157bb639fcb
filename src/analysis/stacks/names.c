#include "analysis/stacks/names.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    RUST_HASH_BYTES = 19, // ::h and 16 digits.
};

struct slice base_name(atom path)
{
    struct slice text = atom_slice(path);
    const char *slash = memrchr(text.data, '/', text.size);
    return slash ? slice_from(text, (size_t)(slash + 1 - text.data)) : text;
}

void abbreviate_templates(struct text *out, struct slice name)
{
    size_t copied = 0, opened = 0, depth = 0;
    for (size_t at = 1; at < name.size; at++) {
        char before = name.data[at - 1];
        if (name.data[at] == '<' && depth) {
            depth++;
        } else if (name.data[at] == '<' && (isalnum((unsigned char)before) || before == '_')) {
            depth = at < 8 || !slice_starts_with(slice_from(name, at - 8), "operator");
            opened = at;
        } else if (name.data[at] == '>' && depth && before != '-') {
            if (--depth)
                continue;
            text_add(out, (struct slice){name.data + copied, opened - copied});
            text_add(out, slice_of("<…>"));
            copied = at + 1;
        }
    }
    text_add(out, slice_from(name, copied));
}

static size_t count_hex(struct slice text)
{
    size_t digits = 0;
    while (digits < text.size && isxdigit((unsigned char)text.data[digits]))
        digits++;
    return digits;
}

static bool has_rust_hash(struct slice name)
{
    return name.size > RUST_HASH_BYTES &&
           slice_starts_with(slice_from(name, name.size - RUST_HASH_BYTES), "::h") &&
           count_hex(slice_from(name, name.size - 16)) == 16;
}

// The character that the `$...$` at the start of `*rest` stands for, which it takes; or 0.
static char take_rust_escape(struct slice *rest)
{
    static const char *const escapes[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                          ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (slice_starts_with(*rest, escapes[i] + 1)) {
            *rest = slice_from(*rest, strlen(escapes[i] + 1));
            return escapes[i][0];
        }
    }
    if (!slice_starts_with(*rest, "$u") || rest->size < 5 || rest->data[4] != '$' ||
        count_hex(slice_from(*rest, 2)) != 2)
        return 0;
    long point = strtol(rest->data + 2, NULL, 16);
    if (point < ' ' || point > '~')
        return 0;
    *rest = slice_from(*rest, 5);
    return (char)point;
}

static void add_rust(struct text *out, struct slice name)
{
    name.size -= RUST_HASH_BYTES;
    name = slice_from(name, slice_starts_with(name, "_$"));
    while (name.size) {
        char escaped = take_rust_escape(&name);
        size_t size = escaped ? 0 : slice_starts_with(name, "..") ? 2 : 1;
        text_add(out, escaped     ? (struct slice){&escaped, 1}
                      : size == 2 ? slice_of("::")
                                  : (struct slice){name.data, 1});
        name = slice_from(name, size);
    }
}

// Where the parameters start: at the first bracket outside all others that is not a Go receiver's
// or an anonymous namespace's.
static size_t parameters_start(struct slice name, const struct naming *naming)
{
    size_t depth = 0;
    for (size_t at = 0; at < name.size; at++) {
        char c = name.data[at];
        if (c == 'o' && slice_starts_with(slice_from(name, at), "operator")) {
            at += strlen("operator") - 1;
            while (at + 1 < name.size && name.data[at + 1] && strchr("<>=-", name.data[at + 1]))
                at++;
            // Other collapsers take the brackets of operator() for its parameters.
            at += !naming->folded && name.data[at] == 'r' &&
                          slice_starts_with(slice_from(name, at + 1), "()")
                      ? 2
                      : 0;
        } else if (c == '(' && !depth && at && name.data[at - 1] != '.' &&
                   !slice_starts_with(slice_from(name, at), "(anonymous namespace)")) {
            return at;
        } else if (c == '(' || c == '<' || c == '[' || c == '{') {
            depth++;
        } else if (depth && (c == ')' || c == '>' || c == ']' || c == '}')) {
            depth--;
        }
    }
    return name.size;
}

// As in Ljava/io/Writer;::write.
static bool is_java_class(struct slice name)
{
    size_t at = 1;
    while (at < name.size && (islower((unsigned char)name.data[at]) ||
                              isdigit((unsigned char)name.data[at]) || name.data[at] == '_'))
        at++;
    return at > 1 && at < name.size && name.data[0] == 'L' && name.data[at] == '/';
}

static void replace(struct text *text, char from, char to)
{
    for (char *at = text->items;
         at && (at = memchr(at, from, (size_t)(text->items + text->count - at)));)
        *at = to;
}

static void add_symbol(struct text *out, struct slice symbol, const struct naming *naming)
{
    if (has_rust_hash(symbol)) {
        add_rust(out, symbol);
        out->count = parameters_start(text_slice(out), naming);
    } else {
        symbol.size = parameters_start(symbol, naming);
        text_add(out, slice_from(symbol, is_java_class(symbol)));
        size_t kept = 0;
        ARRAY_EACH(c, out)
            if (*c != '"' && *c != '\'')
                out->items[kept++] = *c;
        out->count = kept;
    }
    replace(out, ';', ':');
}

static void add_unknown(struct text *out, const struct frame *frame, const struct naming *naming)
{
    text_add_char(out, '[');
    text_add(out, frame->module ? base_name(frame->module) : slice_of("unknown"));
    if (naming->addresses || ((frame->flags & FRAME_GROUPED) && !naming->folded))
        text_printf(out, " <%" PRIx64 ">", frame->address);
    text_add_char(out, ']');
}

static void strip_hex(struct text *name)
{
    struct text out = {0};
    for (struct slice rest = text_slice(name); rest.size;) {
        size_t digits = slice_starts_with(rest, "0x") ? count_hex(slice_from(rest, 2)) : 0;
        text_add(&out, digits ? slice_of("0x...") : (struct slice){rest.data, 1});
        rest = slice_from(rest, digits ? digits + 2 : 1);
    }
    text_deinit(name);
    *name = out;
}

// Clears `name`.
static void add_name(struct text *name, unsigned flags, unsigned marks, const struct naming *naming,
                     shown_names *names)
{
    if (naming->strip_hex)
        strip_hex(name);
    if (naming->folded) {
        replace(name, ';', ':');
        replace(name, '\n', ' ');
        replace(name, '\r', ' ');
        unsigned marked = flags & marks;
        const char *suffix = marked & FRAME_INLINED  ? "_[i]"
                             : marked & FRAME_KERNEL ? "_[k]"
                             : marked & FRAME_JIT    ? "_[j]"
                             : marked & FRAME_WAKER  ? "_[w]"
                                                     : "";
        text_add(name, slice_of(suffix));
    }
    ARRAY_PUSH(names, (struct shown_name){atom_of(text_slice(name)), flags});
    text_clear(name);
}

// Some JIT agents write the suffix into the symbol.
static unsigned take_suffix(struct slice *symbol)
{
    struct slice end = slice_from(*symbol, symbol->size > 4 ? symbol->size - 4 : symbol->size);
    unsigned flag = slice_is(end, "_[i]") ? FRAME_INLINED : slice_is(end, "_[j]") ? FRAME_JIT : 0;
    symbol->size -= flag ? 4 : 0;
    return flag;
}

void name_frame(const struct frame *frame, const struct naming *naming, shown_names *names)
{
    SCOPED(text_deinit) struct text name = {0};
    struct slice rest = atom_slice(frame->function);
    bool finished = frame->flags & FRAME_VERBATIM;
    if (frame->function && (finished || naming->verbatim)) {
        text_add(&name, rest);
        add_name(&name, frame->flags, finished ? ~0U : naming->marks, naming, names);
        return;
    }
    if (!rest.size) {
        if (frame->function && naming->folded)
            text_add_char(&name, ' ');
        else
            add_unknown(&name, frame, naming);
        add_name(&name, frame->flags, naming->marks, naming, names);
        return;
    }
    for (unsigned chained = 0; rest.size; chained = FRAME_INLINED) {
        const char *arrow = frame->flags & FRAME_JIT ? memmem(rest.data, rest.size, "->", 2) : NULL;
        struct slice part = {rest.data, arrow ? (size_t)(arrow - rest.data) : rest.size};
        rest = slice_from(rest, part.size + (arrow ? 2 : 0));
        unsigned marked = chained | take_suffix(&part);
        add_symbol(&name, part, naming);
        add_name(&name, frame->flags | marked, naming->marks | marked, naming, names);
    }
}
