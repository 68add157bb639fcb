#include "model/stacks.h"

#include "base/intern.h"

struct link {
    stack_id caller;
    frame_id frame;
    uint32_t depth;
    stack_id jump; // An ancestor, chosen by depth alone so that any other is a few jumps away.
};

// One thread's recent pushes, which answer most without hashing bytes or taking the lock.
struct recent_push {
    stack_id caller;
    frame_id frame;
    stack_id stack;
};

enum {
    RECENT_PUSH_BITS = 15,
};

static struct intern_table frames = INTERN_TABLE_INIT, links = INTERN_TABLE_INIT;
static _Thread_local struct intern_cache recent_frames;
// Made at first use, because a thread's own variables are all cleared when it starts.
static _Thread_local struct recent_push *recent_pushes;
static pthread_key_t recent_pushes_owner;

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

static stack_id jump_of(stack_id stack)
{
    return stack ? link_of(stack)->jump : 0;
}

// Two jumps of one length are joined into one, as in a skew-binary number.
static stack_id intern_link(stack_id caller, frame_id frame)
{
    stack_id once = jump_of(caller), twice = jump_of(once);
    size_t depth = stack_depth(caller);
    bool joins = depth - stack_depth(once) == stack_depth(once) - stack_depth(twice);
    struct link link = {caller, frame, (uint32_t)depth + 1, joins ? twice : caller};
    return intern_locked(&links, (uint32_t)XXH3_64bits(&link, sizeof link), &link, sizeof link)->id;
}

static void make_owner(void)
{
    if (pthread_key_create(&recent_pushes_owner, free) != 0)
        out_of_memory();
}

static void make_recent_pushes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_owner);
    recent_pushes = xcalloc(1 << RECENT_PUSH_BITS, sizeof *recent_pushes);
    pthread_setspecific(recent_pushes_owner, recent_pushes);
}

stack_id stack_push(stack_id caller, frame_id frame)
{
    if (!recent_pushes)
        make_recent_pushes();
    uint32_t hash = caller * 0x9e3779b1U + frame * 0x85ebca6bU;
    struct recent_push *recent = &recent_pushes[hash >> (32 - RECENT_PUSH_BITS)];
    if (recent->caller != caller || recent->frame != frame)
        *recent = (struct recent_push){caller, frame, intern_link(caller, frame)};
    return recent->stack;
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

static stack_id ancestor_at(stack_id stack, size_t depth)
{
    while (stack_depth(stack) > depth)
        stack = stack_depth(jump_of(stack)) >= depth ? jump_of(stack) : stack_caller(stack);
    return stack;
}

int stack_compare(stack_id a, stack_id b)
{
    int by_depth = COMPARE(stack_depth(a), stack_depth(b));
    a = ancestor_at(a, stack_depth(b));
    b = ancestor_at(b, stack_depth(a));
    if (a == b)
        return by_depth;
    const struct link *x = link_of(a), *y = link_of(b);
    while (x->caller != y->caller) {
        bool far = x->jump != y->jump;
        x = link_of(far ? x->jump : x->caller);
        y = link_of(far ? y->jump : y->caller);
    }
    return frame_compare(frame_get(x->frame), frame_get(y->frame));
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
