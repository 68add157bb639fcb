#include "record/python_stacks.h"

enum role {
    ROLE_OTHER,       // An extension, a library, the kernel or an embedding program.
    ROLE_RUNTIME,     // The C library, which is of no interest before the first Python frame.
    ROLE_INTERPRETER, // Its insides.
    ROLE_EVALUATOR,   // The one function of it that runs Python frames.
};

struct python_call python_call_of(const struct python_place *place)
{
    struct frame frame = {
        .function = atom_of((struct slice){place->text, place->name_size}),
        .file = atom_of((struct slice){place->text + place->name_size, place->file_size}),
        .line = max_i64(place->line, 0),
        .flags = FRAME_VERBATIM};
    return (struct python_call){frame_of(&frame), place->entry != 0};
}

bool python_stack_take(python_stack *stack, struct slice *bytes)
{
    struct python_place place;
    size_t head = offsetof(struct python_place, text);
    if (bytes->size < head)
        return false;
    memcpy(&place, bytes->data, head);
    size_t size = python_place_size(&place);
    if (size > min_size(bytes->size, head + sizeof place.text))
        return false;
    memcpy(place.text, bytes->data + head, size - head);
    *bytes = slice_from(*bytes, size);
    ARRAY_PUSH(stack, python_call_of(&place));
    return true;
}

void python_stack_reverse(python_stack *stack)
{
    for (size_t i = 0; i < stack->count / 2; i++) {
        struct python_call call = stack->items[i];
        stack->items[i] = stack->items[stack->count - 1 - i];
        stack->items[stack->count - 1 - i] = call;
    }
}

static struct slice base_name(struct slice path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? slice_from(path, (size_t)(slash + 1 - path.data)) : path;
}

bool is_python_path(struct slice path)
{
    struct slice name = base_name(path);
    if (slice_starts_with(name, "lib"))
        name = slice_from(name, strlen("lib"));
    if (!slice_starts_with(name, "python"))
        return false;
    name = slice_from(name, strlen("python"));
    return !name.size || (name.data[0] >= '0' && name.data[0] <= '9');
}

// A program that has the interpreter linked into it keeps all but the functions named as Python's.
static enum role role_of(const struct frame *frame)
{
    struct slice function = atom_slice(frame->function), module = atom_slice(frame->module);
    if (slice_starts_with(function, "_PyEval_EvalFrameDefault") ||
        slice_starts_with(function, "_TAIL_CALL_"))
        return frame->flags & FRAME_INLINED ? ROLE_INTERPRETER : ROLE_EVALUATOR;
    if (is_python_path(module) || slice_starts_with(function, "_Py"))
        return ROLE_INTERPRETER;
    return slice_starts_with(base_name(module), "libc.so") ||
                   slice_starts_with(base_name(module), "libc-2.") ||
                   slice_starts_with(base_name(module), "libpthread") ||
                   slice_is(function, "_start")
               ? ROLE_RUNTIME
               : ROLE_OTHER;
}

void python_merger_deinit(struct python_merger *merger)
{
    map_deinit(&merger->roles);
    array_deinit(&merger->native);
    array_deinit(&merger->calls);
}

// Innermost first. An interpreter that is built on tail calls has two frames for one evaluation.
static size_t list_native(struct python_merger *merger, stack_id stack)
{
    size_t evaluators = 0;
    merger->native.count = 0;
    for (uint8_t inner = ROLE_OTHER; stack; stack = stack_caller(stack)) {
        bool added;
        struct frame_role *known = MAP_PUT(&merger->roles, &(frame_id){stack_leaf(stack)}, &added);
        if (added)
            known->role = (uint8_t)role_of(frame_get(known->key));
        if (known->role != ROLE_EVALUATOR || inner != ROLE_EVALUATOR) {
            ARRAY_PUSH(&merger->native, *known);
            evaluators += known->role == ROLE_EVALUATOR;
        }
        inner = known->role;
    }
    return evaluators;
}

// Pushes the calls from `*next` on that belong to `count` evaluations.
static stack_id push_calls(stack_id stack, const python_stack *calls, size_t *next, size_t count)
{
    for (size_t first = *next; *next < calls->count; ++*next) {
        if ((*next == first || calls->items[*next].entry) && !count--)
            break;
        stack = stack_push(stack, calls->items[*next].frame);
    }
    return stack;
}

stack_id python_merge(struct python_merger *merger, stack_id native, bool cut, struct slice calls)
{
    if (!calls.size)
        return native;
    merger->calls.count = 0;
    ARRAY_RESERVE(&merger->calls, calls.size / sizeof(struct python_call));
    memcpy(merger->calls.items, calls.data, calls.size);
    merger->calls.count = calls.size / sizeof(struct python_call);
    size_t groups = 1, next = 0, evaluators = list_native(merger, native);
    for (size_t i = 1; i < merger->calls.count; i++)
        groups += merger->calls.items[i].entry;

    // The two are paired from the outer end if it is there: at the inner one, an evaluation may be
    // starting, or be in a part of the function that has no symbol.
    size_t unplaced = !evaluators || (cut && groups > evaluators) ? groups - evaluators : 0;
    stack_id stack = push_calls(0, &merger->calls, &next, unplaced);
    for (size_t i = merger->native.count; i > 0 && stack_depth(stack) < MAX_STACK_FRAMES / 2; i--) {
        struct frame_role frame = merger->native.items[i - 1];
        if (frame.role == ROLE_EVALUATOR)
            stack = push_calls(stack, &merger->calls, &next, --evaluators ? 1 : SIZE_MAX);
        else if (frame.role == ROLE_OTHER || (frame.role == ROLE_RUNTIME && stack))
            stack = stack_push(stack, frame.key);
    }
    return stack;
}
