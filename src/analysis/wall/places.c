#include "analysis/wall/places.h"

#include "analysis/causes/activity.h"
#include "analysis/stacks/names.h"
#include "base/text/units.h"
#include "events/stacks/waits.h"
#include "runtimes/runtime.h"

enum {
    NEARLY_ALL_PCT = 90,
    MOST_PCT = 60,
    NOTABLE_PCT = 10,
};

void places_deinit(struct places *places)
{
    map_deinit(&places->all);
    map_deinit(&places->lines);
    map_deinit(&places->instances);
    map_deinit(&places->stacks);
}

// The program in the innermost PROCESS_MARK, or 0.
static atom find_program(stack_id stack)
{
    for (; stack; stack = stack_caller(stack)) {
        struct slice name = atom_slice(frame_get(stack_leaf(stack))->function);
        if (slice_starts_with(name, PROCESS_MARK))
            return atom_of((struct slice){name.data + strlen(PROCESS_MARK),
                                          name.size - strlen(PROCESS_MARK) - 1});
    }
    return 0;
}

static void add_instance(struct places *places, struct place_time *place, const struct frame *frame,
                         int64_t time_ns)
{
    struct instance_key key = {.place = place->key, .full_function = shown_function(frame)};
    struct instance_time *instance = MAP_GET(&places->instances, &key);
    instance->time_ns = add_capped(instance->time_ns, time_ns);
    if (instance->time_ns >= place->full_function_ns) {
        place->full_function = key.full_function;
        place->full_function_ns = instance->time_ns;
    }
}

struct place_time *places_add(struct places *places, stack_id stack, int64_t time_ns)
{
    stack_id own = named_own_part(places->own, stack);
    struct line_key key = {.place.program = places->joins_programs ? 0 : find_program(stack)};
    const struct frame *frame = own ? frame_get(stack_leaf(own)) : NULL;
    if (!frame && !key.place.program)
        frame = find_foreign_frame(stack);
    if (frame) {
        key.place.function = frame_plain_name(frame);
        key.place.file = frame_source_file(frame);
        key.place.module = key.place.file ? 0 : frame->module;
        key.line = frame->file == key.place.file ? frame->line : 0;
    }
    struct line_time *line = MAP_GET(&places->lines, &key);
    struct place_time *place = MAP_GET(&places->all, &key.place);
    line->time_ns = add_capped(line->time_ns, time_ns);
    place->time_ns = add_capped(place->time_ns, time_ns);
    places->time_ns = add_capped(places->time_ns, time_ns);
    struct stack_time *whole = MAP_GET(&places->stacks, &stack);
    whole->time_ns = add_capped(whole->time_ns, time_ns);
    place->is_own = own;
    if (frame && frame->function)
        add_instance(places, place, frame, time_ns);
    if (key.line && line->time_ns > place->line_ns) {
        place->line = key.line;
        place->line_ns = line->time_ns;
    }
    return place;
}

const struct place_time *places_leader(const struct places *places)
{
    const struct place_time *leader = NULL;
    ARRAY_EACH(place, &places->all)
        if (describe_place(place) && (!leader || place->time_ns > leader->time_ns))
            leader = place;
    return leader;
}

const char *describe_place(const struct place_time *place)
{
    const struct place_key *key = &place->key;
    if (!key->function && !key->program && !key->module)
        return NULL;
    SCOPED(text_deinit) struct text text = {0};
    if (key->program)
        text_printf(&text, "%s%s", atom_text(key->program), key->function ? ", run by " : "");
    struct slice where = base_name(key->file ?: key->module);
    if (key->function) {
        text_printf(&text, "`%s`", atom_text(key->function));
        if (place->line)
            text_printf(&text, " (%.*s:%lld)", (int)where.size, where.data, (long long)place->line);
        else if (where.size)
            text_printf(&text, " (%.*s)", (int)where.size, where.data);
    } else if (!key->program) {
        text_printf(&text, "unnamed code of %.*s", (int)where.size, where.data);
    }
    return atom_text(atom_of(text_slice(&text)));
}

struct caller {
    struct caller_key {
        atom function, file;
    } key;
    stack_id frame_stack; // One that ends in it.
    stack_id counted;     // The last stack that was added, so that recursion counts once.
    int64_t time_ns;
};

// Of the functions that most of the time is spent below, the one with the least: a stack that ends
// in it, or 0. Only the user's count, and those in the language of a runtime.
static stack_id find_common_caller(const struct places *places)
{
    SCOPED(map_deinit) MAP(struct caller) callers = {0};
    ARRAY_EACH(whole, &places->stacks) {
        for (stack_id stack = whole->key; stack; stack = stack_caller(stack)) {
            const struct frame *frame = frame_get(stack_leaf(stack));
            struct caller *caller = MAP_GET(
                &callers, (&(struct caller_key){.function = frame->function, .file = frame->file}));
            if (caller->counted != whole->key)
                caller->time_ns = add_capped(caller->time_ns, whole->time_ns);
            caller->counted = whole->key;
            caller->frame_stack = stack;
        }
    }
    struct caller least = {.time_ns = INT64_MAX};
    ARRAY_EACH(caller, &callers) {
        const struct frame *frame = frame_get(stack_leaf(caller->frame_stack));
        if (caller->time_ns > places->time_ns / 2 && caller->time_ns < least.time_ns &&
            frame->function &&
            (frame_is_own(places->own, frame) || runtime_of_source(atom_slice(frame->file))))
            least = *caller;
    }
    return least.frame_stack;
}

// For when no one function matters.
static const char *describe_spread(const struct places *places)
{
    int64_t placed_ns = 0;
    ARRAY_EACH(place, &places->all)
        placed_ns = add_capped(placed_ns, describe_place(place) ? place->time_ns : 0);
    if (placed_ns <= places->time_ns / 2)
        return "";
    stack_id caller = find_common_caller(places);
    if (!caller)
        return " in many functions";
    const struct frame *frame = frame_get(stack_leaf(caller));
    struct place_time place = {
        .key = {.function = frame_plain_name(frame), .file = frame_source_file(frame)}};
    return atom_text(atom_printf(" in many functions, mostly below %s", describe_place(&place)));
}

static const char *describe_leader(const struct places *places)
{
    const struct place_time *leader = places_leader(places);
    if (!leader)
        return "";
    double share_pct = 100 * (double)leader->time_ns / (double)places->time_ns;
    if (share_pct >= NEARLY_ALL_PCT)
        return atom_text(atom_printf(" in %s", describe_place(leader)));
    if (share_pct >= MOST_PCT)
        return atom_text(atom_printf(", mostly in %s", describe_place(leader)));
    if (share_pct < NOTABLE_PCT)
        return describe_spread(places);
    return atom_text(atom_printf(", %.0f%% of that in %s", share_pct, describe_place(leader)));
}

// Behind a wrapper such as `timeout`, the program that matters is a child.
const char *describe_places(const struct places *places)
{
    const struct place_time *leader = places_leader(places);
    const char *outer = describe_leader(places);
    if (!leader || !leader->key.program || leader->key.function ||
        leader->time_ns <= places->time_ns / 2)
        return outer;
    SCOPED(places_deinit) struct places child = {.own = places->own, .joins_programs = true};
    ARRAY_EACH(whole, &places->stacks)
        if (find_program(whole->key) == leader->key.program)
            places_add(&child, whole->key, whole->time_ns);
    const char *inner = describe_leader(&child);
    if (!strchr(inner, '`'))
        return outer;
    if (slice_starts_with(slice_of(inner), ", mostly"))
        return atom_text(atom_printf("%s, and there%s", outer, inner + 1));
    return atom_text(atom_printf("%s%s%s", outer, inner[0] == ' ' ? "," : "", inner));
}
