#include "runtimes/cpython/cpython.h"
#include "base/system/file.h"
#include "runtimes/waits.h"

#include <dirent.h>

bool is_python_path(struct slice path)
{
    struct slice name = path_base_name(path);
    if (slice_starts_with(name, "lib"))
        name = slice_from(name, strlen("lib"));
    if (!slice_starts_with(name, "python"))
        return false;
    name = slice_from(name, strlen("python"));
    return !name.size || (name.data[0] >= '0' && name.data[0] <= '9');
}

static bool is_collector(struct slice function)
{
    static const char *const names[] = {"gc_collect_main", "gc_collect_region",
                                        "collect_with_callback", COLLECTION_MARK, NULL};
    return name_starts_with_any(function, names);
}

// A program that has the interpreter linked into it keeps all but the functions named as Python's.
static enum frame_role role_of(const struct frame *frame)
{
    struct slice function = atom_slice(frame->function), module = atom_slice(frame->module);
    if (slice_starts_with(function, "_PyEval_EvalFrameDefault") ||
        slice_starts_with(function, "_TAIL_CALL_"))
        return frame->flags & FRAME_INLINED ? ROLE_INTERPRETER : ROLE_EVALUATOR;
    if (is_collector(function))
        return ROLE_OTHER;
    if (slice_starts_with(path_base_name(module), "_greenlet."))
        return ROLE_SWITCH;
    if (is_python_path(module) || slice_starts_with(function, "_Py"))
        return ROLE_INTERPRETER;
    return is_c_library(module) || slice_is(function, "_start") ? ROLE_STARTUP : ROLE_OTHER;
}

static atom package_path(struct slice path)
{
    if (slice_starts_with(path, "<frozen "))
        return atom_of(path);
    struct slice rest = slice_after_last(path, "site-packages/"), version;
    if (!rest.data)
        rest = slice_after_last(path, "dist-packages/");
    if (rest.data)
        return atom_of(rest);
    // The standard library lies in lib/python3.X.
    rest = slice_after_last(path, "lib/python3");
    if (!rest.data)
        rest = slice_after_last(path, "lib64/python3");
    return slice_split(&rest, '/', &version) && rest.size ? atom_of(rest) : 0;
}

static bool lists_file(const char *record, const char *entry)
{
    SCOPED(text_deinit) struct text text = {0};
    read_regular_file(record, &text);
    for (struct slice rest = text_slice(&text), line; slice_split(&rest, '\n', &line);)
        if (slice_starts_with(line, entry))
            return true;
    return false;
}

// Each NAME-VERSION.dist-info/RECORD lists that distribution's files.
static struct release release_of(struct slice path)
{
    struct slice rest = slice_after_last(path, "-packages/");
    if (!rest.size)
        return (struct release){0};
    atom folder = atom_of((struct slice){path.data, path.size - rest.size});
    SCOPED(free_pointer) char *entry = xasprintf("%.*s,", (int)rest.size, rest.data);
    struct release release = {0};
    DIR *listing = opendir(atom_text(folder));
    for (struct dirent *item; listing && !release.name && (item = readdir(listing));) {
        struct slice name = slice_of(item->d_name);
        SCOPED(free_pointer) char *record = xasprintf("%s%s/RECORD", atom_text(folder), name.data);
        if (slice_ends_with(name, ".dist-info") && lists_file(record, entry))
            release = split_release((struct slice){name.data, name.size - strlen(".dist-info")});
    }
    if (listing)
        closedir(listing);
    release.folder = folder;
    return release;
}

// The interpreter has a condition variable only for the GIL. Its other waits are all for locks, but
// the standard library builds its events, queues and joins from those.
static enum awaited find_python_awaited(stack_id native, stack_id merged)
{
    static const char *const builders[] = {"threading.py", "queue.py", "concurrent/",
                                           "multiprocessing/", NULL};
    bool is_condition;
    const struct frame *caller = c_library_caller(native, &is_condition);
    if (!caller || (role_of(caller) != ROLE_INTERPRETER && role_of(caller) != ROLE_EVALUATOR))
        return AWAITS_UNKNOWN;
    if (is_condition)
        return AWAITS_INTERPRETER_LOCK;
    caller = c_library_caller(merged, &is_condition);
    if (!caller || !slice_ends_with(atom_slice(caller->file), ".py"))
        return AWAITS_UNKNOWN;
    return name_starts_with_any(atom_slice(package_path(atom_slice(caller->file))), builders)
               ? AWAITS_THREAD
               : AWAITS_LOCK;
}

static const char *activity_of(struct slice function)
{
    if (is_collector(function))
        return "garbage collection";
    return slice_is(function, "_find_and_load") ? "import" : NULL;
}

const struct runtime cpython_runtime = {
    .language = "python",
    .source_endings = (const char *const[]){".py", NULL},
    .is_interpreter = is_python_path,
    .live_reader = &python_live_reader,
    .role_of = role_of,
    .find_awaited = find_python_awaited,
    .expose_objects = "PYTHONMALLOC=malloc",
    .reference_takers = "\\bPy(Iter_Next|(Object|Sequence|Mapping)_Get(Item|Attr)|\\w+_GetItemRef)",
    .qualify = python_qualify,
    .activity_of = activity_of,
    .collector_advice = "call gc.freeze() or gc.set_threshold()",
    .blocks_are_indented = true,
    .package_path = package_path,
    .release_of = release_of,
};
