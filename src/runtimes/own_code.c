#include "runtimes/own_code.h"

#include "events/stacks/waits.h"
#include "runtimes/runtime.h"

// CMake fetches dependencies into _deps.
bool path_is_installed(struct slice path)
{
    return runtimes_package_path(path) || runtime_of_interpreter(path) ||
           slice_contains(path, "_deps/");
}

bool path_is_system(struct slice path)
{
    static const char *const folders[] = {"/usr/lib", "/usr/include/",       "/usr/bin/", "/lib",
                                          "/bin/",    "/usr/local/include/", "["};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (slice_starts_with(path, folders[i]))
            return true;
    return false;
}

struct slice path_below(struct slice path, atom folder)
{
    struct slice start = atom_slice(folder);
    if (!folder || !slice_starts_with(path, start.data) || path.size <= start.size)
        return (struct slice){0};
    if (slice_ends_with(start, "/"))
        return slice_from(path, start.size);
    return path.data[start.size] == '/' ? slice_from(path, start.size + 1) : (struct slice){0};
}

// A script that is named by a relative path lies under the root already.
static atom find_script_folder(struct slice command)
{
    for (struct slice word; slice_split(&command, ' ', &word);)
        if (slice_starts_with(word, "/") && runtime_of_source(word))
            return atom_of((struct slice){word.data, word.size - path_base_name(word).size});
    return 0;
}

bool process_is_wrapper(const struct process_facts *process)
{
    static const char *const wrappers[] = {"time", "timeout", NULL};
    return name_is_any(path_base_name(atom_slice(process->executable)), wrappers);
}

struct own_code own_code_of(atom root, const struct process_facts *main)
{
    struct own_code own = {.root = root};
    if (main && runtime_of_interpreter(atom_slice(main->executable)))
        own.script_folder = find_script_folder(atom_slice(main->command));
    else if (main)
        own.executable = main->executable;
    return own;
}

// As Jupyter and IPython name them.
static bool is_notebook_cell(struct slice path)
{
    return slice_contains(path, "/ipykernel_") || slice_starts_with(path, "<ipython-input-");
}

static bool lies_in_project(const struct own_code *own, struct slice path)
{
    if (path_is_installed(path))
        return false;
    if (path_below(path, own->script_folder).size || is_notebook_cell(path))
        return true;
    return !slice_is(atom_slice(own->root), "/") && path_below(path, own->root).size;
}

static bool is_program_code(const struct frame *frame)
{
    const struct runtime *runtime = runtime_of_source(atom_slice(frame_source_file(frame)));
    return runtime && runtime->is_program_code && runtime->is_program_code(frame);
}

bool frame_is_own(const struct own_code *own, const struct frame *frame)
{
    struct slice file = atom_slice(frame_source_file(frame)), module = atom_slice(frame->module);
    if (frame->flags & FRAME_KERNEL)
        return false;
    if (path_is_installed(file))
        return frame->module && frame->module == own->executable && is_program_code(frame);
    // Without debug information, a file is at most the bare name of what was compiled.
    if (!slice_contains(file, "/") && frame->module &&
        runtimes_is_library_function(atom_slice(frame->function)))
        return false;
    if (lies_in_project(own, file))
        return true;
    if (path_is_system(file))
        return false;
    bool is_absolute = slice_starts_with(file, "/");
    if (is_absolute && !own->root)
        return !path_is_system(module) && !path_is_installed(module);
    if (frame->module)
        return frame->module == own->executable || (!is_absolute && lies_in_project(own, module));
    return file.size && !is_absolute && file.data[0] != '<';
}

stack_id own_part(const struct own_code *own, stack_id stack)
{
    while (stack && !frame_is_own(own, frame_get(stack_leaf(stack))))
        stack = stack_caller(stack);
    return stack;
}

stack_id named_own_part(const struct own_code *own, stack_id stack)
{
    stack = own_part(own, stack);
    while (stack && !frame_get(stack_leaf(stack))->function)
        stack = own_part(own, stack_caller(stack));
    return stack;
}

static bool is_mark(const struct frame *frame)
{
    return !frame->module && !frame->file && slice_starts_with(atom_slice(frame->function), "[");
}

static bool is_in_libc(const struct frame *frame)
{
    struct slice name = path_base_name(atom_slice(frame->module));
    return slice_starts_with(name, "libc.") || slice_starts_with(name, "libc-");
}

const struct frame *find_foreign_frame(stack_id stack)
{
    const struct frame *innermost = NULL, *past_libc = NULL;
    for (; stack; stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        if (slice_starts_with(atom_slice(frame->function), PROCESS_MARK))
            break;
        if ((frame->flags & FRAME_KERNEL) || is_mark(frame))
            continue;
        if (runtime_of_source(atom_slice(frame->file)))
            return frame;
        innermost = innermost ?: frame;
        if (!past_libc && !is_in_libc(frame))
            past_libc = frame;
    }
    return past_libc ?: innermost;
}
