#include "analysis/stacks/names.h"

#include "base/text/number.h"
#include "runtimes/runtime.h"

#include <ctype.h>
#include <inttypes.h>

struct slice base_name(atom path)
{
    return path_base_name(atom_slice(path));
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

// Not the bracket of a Go receiver, an anonymous namespace or a computed return type.
static bool may_open_parameters(struct slice name, size_t at)
{
    struct slice before = {name.data, at};
    return at && !slice_ends_with(before, ".") && !slice_ends_with(before, "decltype ") &&
           !slice_ends_with(before, "decltype") &&
           !slice_starts_with(slice_from(name, at), "(anonymous namespace)");
}

// Where the parameters start: at the first such bracket outside all others.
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
        } else if (c == '(' && !depth && may_open_parameters(name, at)) {
            return at;
        } else if (c == '(' || c == '<' || c == '[' || c == '{') {
            depth++;
        } else if (depth && (c == ')' || c == '>' || c == ']' || c == '}')) {
            depth--;
        }
    }
    return name.size;
}

// What follows a function's parameters and qualifiers, if that names a lambda or a class inside it.
static struct slice inner_scope(struct slice parameters)
{
    for (size_t at = 0, depth = 0; at < parameters.size; at++) {
        char c = parameters.data[at];
        if (c == '(')
            depth++;
        else if (c == ')' && depth)
            depth--;
        else if (!depth && slice_starts_with(slice_from(parameters, at), "::"))
            return slice_from(parameters, at);
        else if (!depth && !islower((unsigned char)c) && c != ' ' && c != '&')
            break;
    }
    return slice_of("");
}

static void replace(struct text *text, char from, char to)
{
    for (char *at = text->items;
         at && (at = memchr(at, from, (size_t)(text->items + text->count - at)));)
        *at = to;
}

// Go's linker writes %2e for a dot in the last part of a package's path, as in yaml%2ev3.Marshal.
static void add_with_plain_dots(struct text *out, struct slice symbol)
{
    for (const char *dot; (dot = memmem(symbol.data, symbol.size, "%2e", strlen("%2e")));) {
        size_t before = (size_t)(dot - symbol.data);
        text_add(out, (struct slice){symbol.data, before});
        text_add_char(out, '.');
        symbol = slice_from(symbol, before + strlen("%2e"));
    }
    text_add(out, symbol);
}

static void add_symbol(struct text *out, struct slice symbol, const struct naming *naming)
{
    if (runtimes_tidy_symbol(out, symbol)) {
        out->count = parameters_start(text_slice(out), naming);
    } else {
        for (size_t size; symbol.size; symbol = inner_scope(slice_from(symbol, size))) {
            size = parameters_start(symbol, naming);
            if (naming->folded)
                text_add(out, (struct slice){symbol.data, size});
            else
                add_with_plain_dots(out, (struct slice){symbol.data, size});
        }
        size_t kept = 0;
        ARRAY_EACH(c, out)
            if (!naming->folded || (*c != '"' && *c != '\'')) // As other collapsers do.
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
        size_t digits = slice_starts_with(rest, "0x") ? count_hex_digits(slice_from(rest, 2)) : 0;
        text_add(&out, digits ? slice_of("0x...") : (struct slice){rest.data, 1});
        rest = slice_from(rest, digits ? digits + 2 : 1);
    }
    text_deinit(name);
    *name = out;
}

static const char *suffix_of(unsigned flags)
{
    if (flags & FRAME_INLINED)
        return "_[i]";
    if (flags & FRAME_KERNEL)
        return "_[k]";
    if (flags & FRAME_JIT)
        return "_[j]";
    return flags & FRAME_WAKER ? "_[w]" : "";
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
        text_add(name, slice_of(suffix_of(marked)));
    }
    ARRAY_PUSH(names, (struct shown_name){.text = atom_of(text_slice(name)), .flags = flags});
    text_clear(name);
}

// Some JIT agents write the suffix into the symbol.
static unsigned take_suffix(struct slice *symbol)
{
    static const unsigned flags[] = {FRAME_INLINED, FRAME_JIT};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (symbol->size > strlen(suffix_of(flags[i])) &&
            slice_ends_with(*symbol, suffix_of(flags[i]))) {
            symbol->size -= strlen(suffix_of(flags[i]));
            return flags[i];
        }
    }
    return 0;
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

atom shown_function(const struct frame *frame)
{
    SCOPED(array_deinit) shown_names names = {0};
    name_frame(frame, &(struct naming){0}, &names);
    assert(names.count);
    return ARRAY_LAST(&names)->text;
}
