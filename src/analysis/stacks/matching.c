#include "analysis/stacks/matching.h"

#include "runtimes/runtime.h"

#include <ctype.h>
#include <stdlib.h>

void matching_deinit(struct matching *matching)
{
    map_deinit(&matching->files);
    map_deinit(&matching->modules);
    ARRAY_EACH(namesakes, &matching->names)
        array_deinit(&namesakes->functions);
    map_deinit(&matching->names);
    map_deinit(&matching->frames);
}

// A path of the run in hand.
struct fresh_path {
    atom key;            // As recorded.
    atom relative;       // To its package or the run's root.
    atom match;          // The known path that ends most like it, or 0.
    size_t shared;       // How many parts the two end in.
    atom checkout;       // The folder above those parts.
    atom known_checkout; // The same for `match`.
    bool is_whole;       // One of the two is all in the other.
};

typedef MAP(struct fresh_path) fresh_paths;

static void compare_endings(struct fresh_path *fresh, atom known)
{
    struct slice a = atom_slice(fresh->relative), b = atom_slice(known);
    size_t shared = 0;
    for (; a.size && b.size; shared++) {
        struct slice x = path_base_name(a), y = path_base_name(b);
        if (x.size != y.size || memcmp(x.data, y.data, x.size) != 0)
            break;
        a.size -= min_size(x.size + 1, a.size);
        b.size -= min_size(y.size + 1, b.size);
    }
    if (known == fresh->relative)
        shared = SIZE_MAX;
    if (shared < fresh->shared || !shared ||
        (shared == fresh->shared && atom_compare(known, fresh->match) > 0))
        return;
    fresh->match = known;
    fresh->shared = shared;
    fresh->checkout = atom_of(a);
    fresh->known_checkout = atom_of(b);
    fresh->is_whole = !a.size || !b.size;
}

struct same_named {
    atom key; // The last part of these paths.
    atom_list paths;
};

static void find_matches(const struct matching *matching, fresh_paths *files)
{
    SCOPED(map_deinit) MAP(struct same_named) by_name = {0};
    ARRAY_EACH(known, &matching->files) {
        struct same_named *same =
            MAP_GET(&by_name, &(atom){atom_of(path_base_name(atom_slice(known->key)))});
        ARRAY_PUSH(&same->paths, known->key);
    }
    ARRAY_EACH(fresh, files) {
        const struct same_named *same =
            MAP_GET(&by_name, &(atom){atom_of(path_base_name(atom_slice(fresh->relative)))});
        ARRAY_EACH(known, &same->paths)
            compare_endings(fresh, *known);
    }
    ARRAY_EACH(same, &by_name)
        array_deinit(&same->paths);
}

struct checkout {
    atom key;
    size_t files; // That show it to be one.
};

typedef MAP(struct checkout) checkout_set;

// The folders that the matches show to be the top of the project. A file that both runs have in the
// same place shows that its folder is, or the root.
static checkout_set find_checkouts(const fresh_paths *files)
{
    checkout_set checkouts = {0};
    ARRAY_EACH(fresh, files) {
        struct slice path = atom_slice(fresh->key), relative = atom_slice(fresh->relative);
        if (!fresh->match || !slice_starts_with(path, "/") || path_is_installed(path))
            continue;
        atom folder = fresh->checkout;
        if (fresh->match == fresh->relative && slice_starts_with(relative, "/"))
            folder = atom_of((struct slice){path.data, path.size - path_base_name(path).size - 1});
        MAP_GET(&checkouts, &folder)->files++;
    }
    return checkouts;
}

// Then a/util.py and b/util.py are two files of one checkout, and not one file of two.
static bool lies_inside_a_checkout(const checkout_set *checkouts, struct slice folder)
{
    bool is_absolute = slice_starts_with(folder, "/");
    while (folder.size) {
        folder.size -= min_size(path_base_name(folder).size + 1, folder.size);
        if ((folder.size || !is_absolute) && MAP_FIND(checkouts, &(atom){atom_of(folder)}))
            return true;
    }
    return false;
}

// As lib-1.2 and lib-1.10 do.
static bool differ_only_in_version(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789.");
        b += strspn(b, "0123456789.");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool differ_only_in_checkout(const checkout_set *checkouts, const struct fresh_path *fresh)
{
    if (fresh->is_whole)
        return true;
    if (path_is_installed(atom_slice(fresh->key)))
        return false; // Its first folder names its package, so that must agree too.
    // Two copies of a library may lie inside one project. More than a file's name then agrees.
    const struct checkout *checkout = MAP_FIND(checkouts, &fresh->checkout);
    if (fresh->shared > 1 || (checkout && checkout->files > 1) ||
        differ_only_in_version(atom_text(fresh->checkout), atom_text(fresh->known_checkout)))
        return true;
    return !lies_inside_a_checkout(checkouts, atom_slice(fresh->checkout));
}

static int best_match_first(const void *first, const void *second)
{
    const struct fresh_path *a = *(struct fresh_path *const *)first,
                            *b = *(struct fresh_path *const *)second;
    ORDER_BY(COMPARE(b->shared, a->shared));
    return atom_compare(a->key, b->key);
}

// Leaves in each `match` the name that all runs use.
static void match_files(struct matching *matching, fresh_paths *files)
{
    find_matches(matching, files);
    SCOPED(map_deinit) checkout_set checkouts = find_checkouts(files);
    SCOPED(array_deinit) ARRAY(struct fresh_path *) sorted = {0};
    ARRAY_EACH(fresh, files)
        ARRAY_PUSH(&sorted, fresh);
    ARRAY_SORT(&sorted, best_match_first);
    ARRAY_EACH(each, &sorted) {
        struct fresh_path *fresh = *each;
        const struct known_path *known = MAP_FIND(&matching->files, &fresh->match);
        bool is_free = known && known->run != matching->runs;
        if (!is_free || !differ_only_in_checkout(&checkouts, fresh))
            fresh->match = fresh->relative;
        MAP_GET(&matching->files, &fresh->match)->run = matching->runs;
    }
}

// "libfoo" for libfoo-1.2.so and libfoo.so.3; 0 if it is no shared library.
static atom library_stem(struct slice name)
{
    struct slice stem;
    if (!slice_ends_with(name, ".so") && !slice_contains(name, ".so."))
        return 0;
    slice_split(&name, '.', &stem);
    const char *dash = memrchr(stem.data, '-', stem.size);
    if (dash && isdigit((unsigned char)dash[1]))
        stem.size = (size_t)(dash - stem.data);
    return atom_of(stem);
}

// Where each side has one executable that the other lacks, it has been renamed, as in app-old and
// app-new.
static void match_modules(struct matching *matching, fresh_paths *modules)
{
    struct fresh_path *newcomer = NULL;
    size_t newcomers = 0, missing = 0;
    ARRAY_EACH(fresh, modules) {
        struct slice name = path_base_name(atom_slice(fresh->key));
        atom stem = library_stem(name);
        fresh->match = stem ?: atom_of(name);
        bool added;
        struct known_path *known = MAP_PUT(&matching->modules, &fresh->match, &added);
        known->is_executable = !stem && !slice_starts_with(name, "[");
        known->run = matching->runs;
        if (added && known->is_executable) {
            newcomer = fresh;
            newcomers++;
        }
    }
    atom renamed = 0;
    ARRAY_EACH(known, &matching->modules) {
        if (known->is_executable && known->run != matching->runs) {
            renamed = known->key;
            missing++;
        }
    }
    if (newcomers == 1 && missing == 1) {
        MAP_GET(&matching->modules, &newcomer->match)->is_executable = false; // It stands for none.
        newcomer->match = renamed;
    }
}

// Where one of the two has no file, as without debugging information, the modules decide.
static bool may_be_same(struct function_place a, struct function_place b)
{
    if (a.file && b.file)
        return a.file == b.file;
    return a.module == b.module || !a.module || !b.module;
}

static struct function_place match_function(struct matching *matching, atom name,
                                            struct function_place place)
{
    struct namesakes *namesakes = MAP_GET(&matching->names, &name);
    const struct known_function *found = NULL;
    size_t candidates = 0;
    ARRAY_EACH(known, &namesakes->functions) {
        if (known->place.file == place.file && (place.file || known->place.module == place.module))
            return known->place;
        if (known->run != matching->runs && may_be_same(known->place, place)) {
            found = known;
            candidates++;
        }
    }
    if (candidates == 1)
        return found->place;
    ARRAY_PUSH(&namesakes->functions,
               (struct known_function){.place = place, .run = matching->runs});
    return place;
}

static bool has_place(const struct frame *frame)
{
    return frame->module || frame_source_file(frame);
}

static void list_frames(struct matching *matching, const struct sample_row *rows,
                        const struct sample_row *end)
{
    SCOPED(map_deinit) MAP(struct { stack_id key; }) seen = {0};
    for (const struct sample_row *row = rows; row < end; row++) {
        bool added = true;
        for (stack_id stack = row->key.sample.stack; stack && added; stack = stack_caller(stack)) {
            (void)MAP_PUT(&seen, &stack, &added);
            (void)MAP_GET(&matching->frames, &(frame_id){stack_leaf(stack)});
        }
    }
}

static atom module_of(const struct frame *frame)
{
    return frame->flags & FRAME_JIT ? 0 : frame->module;
}

void matching_add_run(struct matching *matching, const struct sample_row *rows,
                      const struct sample_row *end, atom root)
{
    matching->runs++;
    map_deinit(&matching->frames);
    if (!any_frame(has_place)) // As with folded stacks, which can be many.
        return;
    list_frames(matching, rows, end);
    SCOPED(map_deinit) fresh_paths files = {0}, modules = {0};
    ARRAY_EACH(each, &matching->frames) {
        const struct frame *frame = frame_get(each->key);
        atom file = frame_source_file(frame), module = module_of(frame);
        struct fresh_path *fresh = file ? MAP_GET(&files, &file) : NULL;
        if (fresh && !fresh->relative)
            fresh->relative = relative_path(file, root);
        if (module)
            (void)MAP_GET(&modules, &module);
    }
    match_files(matching, &files);
    match_modules(matching, &modules);
    ARRAY_EACH(each, &matching->frames) {
        const struct frame *frame = frame_get(each->key);
        const struct fresh_path *file = MAP_FIND(&files, &(atom){frame_source_file(frame)});
        const struct fresh_path *module = MAP_FIND(&modules, &(atom){module_of(frame)});
        each->place = match_function(matching, frame->function,
                                     (struct function_place){.file = file ? file->match : 0,
                                                             .module = module ? module->match : 0});
        if (each->place.file)
            each->place.module = 0;
    }
}

struct function_place matched_place(const struct matching *matching, frame_id frame)
{
    const struct matched_frame *found = MAP_FIND(&matching->frames, &frame);
    return found ? found->place : (struct function_place){0};
}
