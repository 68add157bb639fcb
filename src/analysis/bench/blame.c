#include "analysis/bench/blame.h"

#include "analysis/bench/activity.h"
#include "analysis/bench/critical_path.h"

enum {
    NEAR_LINES = 6,
    JUST_BEFORE_LINES = 3,
    MOST_CHANGED_FILES = 300, // That are searched for a definition.
};

struct known_frame {
    struct known_frame_key {
        frame_id frame;
        uint32_t side;
    } key;
    struct user_function function; // Without a name if it is not the user's.
    bool changed_nearby;           // Its text changed near this line.
    bool changed_here;             // ... or even on it, or just before.
    bool calls_changed;            // It names a function that changed.
};

void project_deinit(struct project *project)
{
    ARRAY_EACH(file, &project->files) {
        if (file->outline)
            outline_deinit(file->outline);
        free(file->outline);
    }
    map_deinit(&project->files);
    map_deinit(&project->frames);
    array_deinit(&project->roots);
    array_deinit(&project->changed_paths);
}

const struct outline *project_file(struct project *project, atom path)
{
    bool added;
    struct project_file *file = MAP_PUT(&project->files, &path, &added);
    struct outline outline;
    if (added && project->read(project, path, &outline))
        file->outline = memcpy(xmalloc(sizeof outline), &outline, sizeof outline);
    return file->outline;
}

// Without "." and "..", which compilers leave in.
static atom tidy_path(const char *folder, struct slice path)
{
    SCOPED(text_deinit) struct text whole = {0}, tidy = {0};
    text_printf(&whole, "%s%.*s", folder, (int)path.size, path.data);
    for (struct slice rest = text_slice(&whole), part; slice_split(&rest, '/', &part);) {
        const char *slash = tidy.items ? strrchr(tidy.items, '/') : NULL;
        if (slice_is(part, "..") && slash && strcmp(slash, "/..") != 0)
            tidy.items[tidy.count = (size_t)(slash - tidy.items)] = '\0';
        else if (part.size && !slice_is(part, "."))
            text_printf(&tidy, "/%.*s", (int)part.size, part.data);
    }
    return atom_of(slice_from(text_slice(&tidy), tidy.count && *text_string(&whole) != '/'));
}

static bool is_installed(struct slice path)
{
    static const char *const parts[] = {"site-packages/", "dist-packages/", "node_modules/",
                                        ".cargo/",        "_deps/",         "lib/python",
                                        "bin/python",     "libpython",      "pkg/mod/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (slice_contains(path, parts[i]))
            return true;
    return false;
}

static bool is_system(struct slice path)
{
    static const char *const folders[] = {
        "/usr/lib", "/usr/include/", "/usr/bin/", "/usr/local/go/",
        "/lib",     "/bin/",         "/rustc/",   "["};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (slice_starts_with(path, folders[i]))
            return true;
    return false;
}

// The path from the project's root; 0 if it is no file of the user's.
static atom user_path(struct project *project, atom path)
{
    struct slice text = atom_slice(path), inside = {0};
    if (!slice_starts_with(text, "/")) {
        atom near = tidy_path(atom_slice(project->folder).data, text), far = tidy_path("", text);
        return is_installed(text)            ? 0
               : project_file(project, near) ? near
               : project_file(project, far)  ? far
                                             : 0;
    }
    text = atom_slice(tidy_path("", text));
    ARRAY_EACH(root, &project->roots) {
        size_t size = atom_slice(*root).size;
        if (slice_starts_with(text, atom_text(*root)) && text.data[size] == '/' &&
            (!inside.data || text.size - size - 1 < inside.size))
            inside = slice_from(text, size + 1);
    }
    if (!inside.data && project->rootless && !is_system(text))
        inside = text;
    return inside.data && !is_installed(inside) ? atom_of(inside) : 0;
}

static const struct outline *changed_file(struct project *project, size_t index)
{
    static const struct outline unreadable;
    if (index >= min_size(project->changed_paths.count, MOST_CHANGED_FILES))
        return NULL;
    return project_file(project, project->changed_paths.items[index]) ?: &unreadable;
}

// `parse` of Reader::parse, main.parse and parse.constprop.0.
static atom bare_name(atom name)
{
    struct slice rest = atom_slice(name), part;
    const char *colon = memrchr(rest.data, ':', rest.size);
    rest = slice_from(rest, colon ? (size_t)(colon - rest.data) + 1 : 0);
    slice_split(&rest, '.', &part);
    return atom_of(part);
}

static bool is_anonymous(atom name)
{
    struct slice text = atom_slice(name);
    return (slice_contains(text, "comp>") || slice_contains(text, "<genexpr>") ||
            slice_contains(text, "lambda") || slice_contains(text, "{closure") ||
            slice_starts_with(text, "operator()"));
}

// Without a line, only a function that changed is found, and it stands for its first change.
static void locate_by_name(struct project *project, struct user_function *function)
{
    const struct outline *outline;
    for (size_t i = 0; !function->definition && (outline = changed_file(project, i)); i++) {
        const struct definition *found = outline_find(outline, bare_name(function->name));
        if (!found)
            continue;
        size_t line = found->first;
        while (found->changed && !outline->lines.items[line].changed)
            line++;
        *function =
            (struct user_function){function->name, outline->path,
                                   outline->lines.items[line].numbers[SIDE_NEW], outline, found};
    }
}

static void locate(struct project *project, struct known_frame *known)
{
    struct user_function *function = &known->function;
    function->outline = function->path ? project_file(project, function->path) : NULL;
    if (!function->path) {
        locate_by_name(project, function);
        known->changed_nearby = function->definition && function->definition->changed &&
                                !slice_is(atom_slice(function->name), "main");
    }
    const struct outline *outline = function->outline;
    size_t at = outline && !function->definition
                    ? outline_find_line(outline, known->key.side, function->line)
                    : SIZE_MAX;
    if (!outline || at >= outline->lines.count)
        return;
    int index = outline->lines.items[at].definition;
    if (index != NO_DEFINITION)
        function->definition = &outline->definitions.items[index];
    if (function->definition && is_anonymous(function->name))
        function->name = function->definition->name;
    for (size_t i = at - min_size(at, NEAR_LINES); i <= at + NEAR_LINES && i < outline->lines.count;
         i++) {
        bool changed =
            outline->lines.items[i].changed && outline->lines.items[i].definition == index;
        known->changed_nearby |= changed;
        known->changed_here |= changed && i <= at && i + JUST_BEFORE_LINES >= at;
    }
}

void find_changes_near(struct project *project, const struct user_function *function,
                       passage_list *passages)
{
    const struct definition *own = function->definition;
    if (own && own->changed)
        ARRAY_PUSH(passages, (struct passage){function->outline, own->first, own->last});
    const struct outline *outline;
    for (size_t i = 0; own && (outline = changed_file(project, i)); i++)
        ARRAY_EACH(other, &outline->definitions)
            if (other->changed && other->name != own->name &&
                outline_mentions(function->outline, own, other->name))
                ARRAY_PUSH(passages, (struct passage){outline, other->first, other->last});
}

static void find_changes(struct project *project, struct known_frame *known)
{
    struct user_function *function = &known->function;
    SCOPED(array_deinit) passage_list passages = {0};
    find_changes_near(project, function, &passages);
    known->changed_nearby &= !function->definition || !function->definition->reworded;
    function->changed = known->changed_nearby;
    ARRAY_EACH(passage, &passages) {
        const struct outline *outline = passage->outline;
        const struct definition *other =
            &outline->definitions.items[outline->lines.items[passage->first].definition];
        if (!other->reworded)
            *(other->is_function && other != function->definition ? &known->calls_changed
                                                                  : &function->changed) = true;
    }
}

static struct known_frame know_frame(struct project *project, frame_id id, enum side side)
{
    bool added;
    struct known_frame *known =
        MAP_PUT(&project->frames, (&(struct known_frame_key){id, side}), &added);
    const struct frame *frame = frame_get(id);
    if (!added || !frame->function || (frame->flags & FRAME_KERNEL) ||
        !(frame->file ?: frame->module))
        return *known;
    atom path = user_path(project, frame->file ?: frame->module), name = frame_plain_name(frame);
    // Without debugging information, a library's templates and start-up code look like the user's.
    struct slice text = atom_slice(name);
    if (!path ||
        (!frame->file && (slice_starts_with(text, "_") || slice_contains(text, "std::") ||
                          slice_contains(text, "core::") || slice_contains(text, "alloc::") ||
                          slice_contains(text, "@plt"))))
        return *known;
    known->function = (struct user_function){name, frame->file ? path : 0, frame->line};
    locate(project, known);
    find_changes(project, known);
    return *known;
}

bool stack_has_user_code(struct project *project, stack_id stack)
{
    for (; stack; stack = stack_caller(stack))
        if (know_frame(project, stack_leaf(stack), SIDE_NEW).function.name)
            return true;
    return false;
}

static bool is_handover(const struct frame *frame)
{
    struct slice name = atom_slice(frame->function);
    return slice_is(name, THREAD_MARK) || slice_starts_with(name, PROCESS_MARK);
}

// An interpreter's own functions say nothing about the program that it runs.
static bool is_telling(const struct frame *frame)
{
    struct slice name = atom_slice(frame->function);
    return name.size && !(frame->flags & FRAME_KERNEL) && name.data[0] != '[' &&
           !slice_starts_with(name, "_Py") && !slice_starts_with(name, "Py");
}

// Goes outwards to the user's innermost frame, and gives the stack that ends there.
static stack_id pass_libraries(struct project *project, stack_id stack, enum side side,
                               struct blame *blame)
{
    atom innermost = 0;
    blame->own_thread = true;
    for (; stack && !know_frame(project, stack_leaf(stack), side).function.name;
         stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        struct slice name = atom_slice(frame->function);
        if (slice_starts_with(name, PROCESS_MARK) && !blame->program)
            blame->program = atom_of((struct slice){name.data + strlen(PROCESS_MARK),
                                                    name.size - strlen(PROCESS_MARK) - 1});
        blame->own_thread &= !is_handover(frame);
        blame->in_library = true;
        blame->in_kernel |= (frame->flags & FRAME_KERNEL) != 0;
        blame->in_allocator |= function_manages_memory(frame->function) && !blame->program;
        if (is_telling(frame))
            blame->library = frame_plain_name(frame);
        innermost = innermost ?: blame->library;
    }
    if (!stack)
        blame->library = innermost;
    blame->own_thread &= stack != 0;
    return stack;
}

struct blame find_blame(struct project *project, stack_id stack, enum side side)
{
    struct blame blame = {0};
    SCOPED(array_deinit) ARRAY(struct known_frame) frames = {0}; // The user's, innermost first.
    for (stack = pass_libraries(project, stack, side, &blame);
         stack && !is_handover(frame_get(stack_leaf(stack))); stack = stack_caller(stack)) {
        struct known_frame known = know_frame(project, stack_leaf(stack), side);
        // The user's own wrapper of the allocator is as little help as the allocator.
        bool wraps = !frames.count && blame.in_library && !known.function.changed &&
                     function_manages_memory(known.function.name) &&
                     stack_has_user_code(project, stack_caller(stack));
        if (known.function.name && !wraps)
            ARRAY_PUSH(&frames, known);
    }
    if (!frames.count)
        return blame;
    const struct known_frame *inner = frames.items, *outer = ARRAY_LAST(&frames);
    const struct known_frame *found = inner->function.changed ? inner : NULL;
    for (const struct known_frame *frame = inner; frame <= outer && !found; frame++)
        found = frame->changed_nearby && (frame < outer || frame->changed_here) ? frame : NULL;
    found = found ?: inner->calls_changed ? inner : NULL;
    // The outermost function has every cost under it, so a change far from the call says nothing.
    for (const struct known_frame *frame = inner; frame < outer && !found; frame++)
        found = frame->function.changed && !slice_is(atom_slice(frame->function.name), "main")
                    ? frame
                    : NULL;
    found = found ?: inner;
    blame.culprit = found->function;
    for (const struct known_frame *frame = outer; frame > found; frame--)
        if (frame->changed_nearby && frame->changed_here &&
            frame->function.name != found->function.name)
            blame.caller = frame->function;
    blame.inner = inner->function.name;
    blame.role = outer->function.name;
    return blame;
}
