#include "formats/memray/stacks.h"

#define NO_PARENT "a frame's caller is not defined"

typedef ARRAY(frame_id) frame_list;
typedef ARRAY(struct python_node) python_list;

void memray_stacks_deinit(struct memray_stacks *stacks)
{
    array_deinit(&stacks->python);
    array_deinit(&stacks->native);
    ARRAY_EACH(map, &stacks->maps)
        space_deinit(map);
    array_deinit(&stacks->maps);
    modules_deinit(&stacks->modules);
    map_deinit(&stacks->layouts);
    map_deinit(&stacks->named);
    array_deinit(&stacks->frames);
}

const char *memray_add_python(struct memray_stacks *stacks, uint64_t parent, frame_id frame,
                              bool entry)
{
    if (parent > stacks->python.count)
        return NO_PARENT;
    uint32_t depth = parent ? stacks->python.items[parent - 1].depth + 1 : 1;
    ARRAY_PUSH(&stacks->python, (struct python_node){(uint32_t)parent, depth, frame, entry});
    return depth > MAX_STACK_FRAMES ? STACK_TOO_DEEP : NULL;
}

const char *memray_add_native(struct memray_stacks *stacks, uint64_t parent,
                              uint64_t return_address)
{
    if (parent > stacks->native.count)
        return NO_PARENT;
    uint32_t depth = parent ? stacks->native.items[parent - 1].depth + 1 : 1;
    ARRAY_PUSH(&stacks->native, (struct native_node){return_address, (uint32_t)parent, depth});
    return depth > MAX_STACK_FRAMES ? STACK_TOO_DEEP : NULL;
}

void memray_add_segment(struct memray_stacks *stacks, atom path, uint64_t bias, uint64_t address,
                        uint64_t size)
{
    bool is_file = slice_contains(atom_slice(path), "/"); // The vdso has only a name.
    struct module *module = modules_get(
        &stacks->modules, &(struct module_key){path, is_file ? MODULE_FILE : MODULE_DATA});
    struct image_layout *layout = MAP_GET(&stacks->layouts, &module);
    if (layout->generation != stacks->maps.count)
        *layout = (struct image_layout){module, 0, stacks->maps.count};
    layout->end_sum += address + size;
    uint64_t start = bias + address;
    if (start + size > start)
        space_map(ARRAY_LAST(&stacks->maps),
                  (struct mapping){start, start + size, address, module});
}

static bool is_same_build(struct memray_stacks *stacks, struct module *module)
{
    uint64_t end_sum = module_segment_ends(module);
    const struct image_layout *layout = MAP_GET(&stacks->layouts, &module);
    if (module->problem == MODULE_UNCHECKED)
        module->problem = end_sum == layout->end_sum ? MODULE_FINE : MODULE_CHANGED;
    return module->problem != MODULE_CHANGED;
}

static void name_address(struct memray_stacks *stacks, struct code code)
{
    struct frame frame = {.module = code.module ? code.module->key.path : 0,
                          .address = code.offset};
    uint64_t offset;
    if (!code.module || !is_same_build(stacks, code.module) ||
        !module_offset(code.module, code.offset, &offset)) {
        ARRAY_PUSH(&stacks->frames, frame_of(&frame));
        return;
    }
    SCOPED(array_deinit) source_chain sources = {0};
    struct location location = module_locate(code.module, offset, &sources);
    for (size_t i = sources.count; i > 0; i--) {
        const struct source_frame *source = &sources.items[i - 1];
        frame = (struct frame){source->function, source->file, frame.module, .line = source->line,
                               .address = source->function ? 0 : location.start};
        frame.flags = (i < sources.count ? FRAME_INLINED : 0) |
                      (!frame.function && location.bounded ? FRAME_GROUPED : 0);
        ARRAY_PUSH(&stacks->frames, frame_of(&frame));
    }
}

// Innermost first.
static frame_list native_frames(struct memray_stacks *stacks, struct stack_key key)
{
    frame_list frames = {0};
    for (uint32_t node = key.native; node; node = stacks->native.items[node - 1].parent) {
        struct code code = {NULL, stacks->native.items[node - 1].return_address - 1};
        if (key.generation)
            code = space_find(&stacks->maps.items[key.generation - 1], code.offset);
        bool added;
        struct named_address *named = MAP_PUT(&stacks->named, &code, &added);
        if (added) {
            named->first = stacks->frames.count;
            name_address(stacks, code);
            named->count = stacks->frames.count - named->first;
        }
        for (size_t i = named->count; i > 0; i--)
            ARRAY_PUSH(&frames, stacks->frames.items[named->first + i - 1]);
    }
    return frames;
}

static bool evaluates_python(const struct frame *frame)
{
    struct slice name = atom_slice(frame->function);
    return !(frame->flags & FRAME_INLINED) && (slice_contains(name, "_PyEval_EvalFrameDefault") ||
                                               slice_starts_with(name, "_TAIL_CALL_"));
}

static stack_id push(stack_id stack, frame_id frame)
{
    return stack_depth(stack) < MAX_STACK_FRAMES ? stack_push(stack, frame) : stack;
}

// Both lists are innermost first. Each evaluation loop stands for an entry frame and those that it
// called. They are paired from the inside, since frames from before the recording may be unknown.
// The interpreter's own frames are left out, and so is all that leads to the first Python frame.
static stack_id join(const python_list *python, const frame_list *native)
{
    atom interpreter = 0;
    ARRAY_EACH(id, native)
        if (evaluates_python(frame_get(*id)))
            interpreter = frame_get(*id)->module;

    SCOPED(array_deinit) frame_list joined = {0};
    size_t taken = 0;
    for (size_t i = 0; i < native->count && (interpreter || !python->count); i++) {
        const struct frame *frame = frame_get(native->items[i]);
        if (!python->count || frame->module != interpreter)
            ARRAY_PUSH(&joined, native->items[i]);
        for (bool entered = !evaluates_python(frame); !entered && taken < python->count; taken++) {
            ARRAY_PUSH(&joined, python->items[taken].frame);
            entered = python->items[taken].entry;
        }
        if (taken && taken == python->count)
            break;
    }
    for (; taken < python->count; taken++)
        ARRAY_PUSH(&joined, python->items[taken].frame);

    stack_id stack = 0;
    for (size_t i = joined.count; i > 0; i--)
        stack = push(stack, joined.items[i - 1]);
    return stack;
}

stack_id memray_join_stack(struct memray_stacks *stacks, const struct stack_key *key)
{
    SCOPED(array_deinit) python_list python = {0};
    for (uint32_t node = key->python; node; node = stacks->python.items[node - 1].parent)
        if (stacks->python.items[node - 1].depth > key->skipped)
            ARRAY_PUSH(&python, stacks->python.items[node - 1]);
    SCOPED(array_deinit) frame_list native = native_frames(stacks, *key);
    return join(&python, &native);
}
