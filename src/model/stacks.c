#include "model/stacks.h"

#include "base/intern.h"

struct link {
    stack_id caller;
    frame_id frame;
    uint32_t depth;
};

static struct intern_table frames = INTERN_TABLE_INIT, links = INTERN_TABLE_INIT;
static _Thread_local struct intern_cache recent_frames, recent_links;

frame_id frame_of(const struct frame *frame)
{
    return intern(&frames, &recent_frames, frame, sizeof *frame);
}

const struct frame *frame_get(frame_id id)
{
    return (const struct frame *)intern_get(&frames, id)->bytes;
}

static const struct link *link_of(stack_id stack)
{
    return (const struct link *)intern_get(&links, stack)->bytes;
}

stack_id stack_push(stack_id caller, frame_id frame)
{
    struct link link = {caller, frame, (uint32_t)stack_depth(caller) + 1};
    return intern(&links, &recent_links, &link, sizeof link);
}

stack_id stack_caller(stack_id stack)
{
    return link_of(stack)->caller;
}

frame_id stack_leaf(stack_id stack)
{
    return link_of(stack)->frame;
}

size_t stack_depth(stack_id stack)
{
    return stack ? link_of(stack)->depth : 0;
}

int frame_compare(const struct frame *a, const struct frame *b)
{
    return atom_compare(a->function, b->function) ?: atom_compare(a->module, b->module) ?:
           atom_compare(a->file, b->file) ?: COMPARE(a->line, b->line) ?:
           COMPARE(a->address, b->address) ?: COMPARE(a->flags, b->flags);
}

int stack_compare(stack_id a, stack_id b)
{
    int by_depth = COMPARE(stack_depth(a), stack_depth(b));
    while (stack_depth(a) > stack_depth(b))
        a = stack_caller(a);
    while (stack_depth(b) > stack_depth(a))
        b = stack_caller(b);
    if (a == b)
        return by_depth;
    while (stack_caller(a) != stack_caller(b)) {
        a = stack_caller(a);
        b = stack_caller(b);
    }
    return frame_compare(frame_get(stack_leaf(a)), frame_get(stack_leaf(b)));
}

void stack_describe(stack_id stack, struct text *text)
{
    SCOPED(array_deinit) ARRAY(atom) names = {0};
    for (; stack; stack = stack_caller(stack))
        ARRAY_PUSH(&names, frame_get(stack_leaf(stack))->function);
    for (size_t i = names.count; i > 0; i--) {
        text_add(text, names.items[i - 1] ? atom_slice(names.items[i - 1]) : slice_of("[unknown]"));
        if (i > 1)
            text_add_char(text, ';');
    }
}
