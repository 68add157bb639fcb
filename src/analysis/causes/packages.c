#include "analysis/causes/packages.h"

#include "base/system/file.h"

enum {
    MAX_LISTED = 8,
    MAX_VERSION_BYTES = 80,
};

struct packaged_file {
    struct packaged_key {
        atom path;
        uint32_t side;
    } key;
    atom package; // Or 0.
};

void packages_deinit(struct packages *packages)
{
    map_deinit(&packages->all);
    map_deinit(&packages->files);
    map_deinit(&packages->base_modules);
    array_deinit(&packages->jars[SIDE_BASE]);
    array_deinit(&packages->jars[SIDE_NEW]);
}

// A JVM's frame has only its source's package and name.
static atom find_jar(const atom_list *jars, struct slice source)
{
    struct slice stem;
    slice_split(&source, '.', &stem);
    SCOPED(free_pointer) char *class = xasprintf("%.*s.class", (int)stem.size, stem.data);
    ARRAY_EACH(jar, jars)
        if (file_contains(atom_text(*jar), slice_of(class)))
            return *jar;
    return 0;
}

static atom package_of(struct packages *packages, atom path, enum side side)
{
    bool added;
    struct packaged_file *file =
        MAP_PUT(&packages->files, (&(struct packaged_key){.path = path, .side = side}), &added);
    if (!added || !path)
        return file->package;
    struct slice text = atom_slice(path);
    if (slice_ends_with(text, ".jar"))
        ARRAY_PUSH(&packages->jars[side], path);
    atom jar =
        text.data[0] != '/' && runtime_of_source(text) ? find_jar(&packages->jars[side], text) : 0;
    struct release release = runtimes_release_of(jar ? atom_slice(jar) : text);
    if (release.name)
        MAP_GET(&packages->all, &release.name)->releases[side] = release;
    return file->package = release.name;
}

void packages_add_file(struct packages *packages, atom path, enum side side)
{
    package_of(packages, path, side);
}

static atom package_of_frame(struct packages *packages, const struct frame *frame, enum side side)
{
    return package_of(packages, frame->file, side) ?: package_of(packages, frame->module, side);
}

void packages_add_frame(struct packages *packages, const struct frame *frame, enum side side)
{
    package_of_frame(packages, frame, side);
    if (side == SIDE_BASE && frame->module)
        (void)MAP_GET(&packages->base_modules, &frame->module);
}

// For the paths of a package's sources, of the form STEM VERSION TAIL.
struct version_search {
    struct slice stem, tail;
    const struct release *new;
    struct release other;
    bool has_new;
};

static void note_version(void *argument, struct slice rest)
{
    struct version_search *search = argument;
    size_t size = 0;
    while (size < min_size(rest.size, MAX_VERSION_BYTES) && rest.data[size] &&
           rest.data[size] != '/')
        size++;
    atom path = atom_printf("%.*s%.*s%s", (int)search->stem.size, search->stem.data, (int)size,
                            rest.data, search->tail.data);
    struct release release = runtimes_release_of(atom_slice(path));
    if (release.name != search->new->name)
        return;
    search->has_new |= release.version == search->new->version;
    search->other = release;
}

// The other version that the base's binaries were built with, if they lack the new one; or none.
static struct release find_built_release(const struct packages *packages, const struct release *new,
                                         struct slice source)
{
    struct slice folder = atom_slice(new->folder);
    atom ending = atom_printf("%s/", atom_slice(new->version).data);
    if (!slice_ends_with(folder, atom_text(ending)) || !slice_starts_with(source, folder.data) ||
        folder.size == atom_slice(ending).size)
        return (struct release){0};
    struct version_search search = {.stem = {folder.data, folder.size - atom_slice(ending).size},
                                    .tail = slice_from(source, folder.size - 1),
                                    .new = new};
    ARRAY_EACH(module, &packages->base_modules)
        file_find_each(atom_text(module->key), search.stem, note_version, &search);
    return search.has_new ? (struct release){0} : search.other;
}

void packages_find_unsampled(struct packages *packages)
{
    SCOPED(map_deinit) MAP(struct { atom key; }) sought = {0};
    ARRAY_EACH(file, &packages->files) {
        bool is_first;
        (void)MAP_PUT(&sought, &file->package, &is_first);
        struct package *package = MAP_FIND(&packages->all, &file->package);
        if (is_first && package && !package->releases[SIDE_BASE].name)
            package->releases[SIDE_BASE] = find_built_release(
                packages, &package->releases[SIDE_NEW], atom_slice(file->key.path));
    }
}

static bool is_upgraded(const struct package *package)
{
    const struct release *base = &package->releases[SIDE_BASE], *new = &package->releases[SIDE_NEW];
    return base->name && new->name && (base->version != new->version || package->is_replaced);
}

const struct package *find_upgrade(struct packages *packages, const struct frame *frame,
                                   enum side side)
{
    atom name = package_of_frame(packages, frame, side);
    const struct package *package = name ? MAP_FIND(&packages->all, &name) : NULL;
    return package && is_upgraded(package) ? package : NULL;
}

atom describe_upgrade(const struct package *package)
{
    const char *name = atom_text(package->key),
               *new = atom_text(package->releases[SIDE_NEW].version);
    if (package->is_replaced)
        return atom_printf("the changed package %s", name);
    if (!package->releases[SIDE_BASE].name)
        return atom_printf("%s %s (only on the new side)", name, new);
    return atom_printf("%s %s → %s", name, atom_text(package->releases[SIDE_BASE].version), new);
}

atom list_upgrades(const struct packages *packages)
{
    SCOPED(text_deinit) struct text text = {0};
    size_t count = 0;
    for (int is_added = 0; is_added < 2; is_added++)
        ARRAY_EACH(package, &packages->all)
            if ((is_added ? !package->releases[SIDE_BASE].name : is_upgraded(package)) &&
                ++count <= MAX_LISTED)
                text_add_item(&text, atom_text(describe_upgrade(package)));
    if (count > MAX_LISTED)
        text_printf(&text, " and %zu more", count - MAX_LISTED);
    return count ? atom_of(text_slice(&text)) : 0;
}
