// Picks the preset, and gives each operation the class that the preset's rules make of it.
// Rules are tried once for each distinct path and each distinct call, not for each operation.
#include "model/finishing.h"

struct path_verdict {
    atom key;
    atom ignored_by;
    uint64_t tags;
};

struct call_verdict {
    struct call_key {
        atom category, name, ignored_by;
        uint32_t kind;
        uint64_t tags;
    } key;
    uint32_t class;
};

struct category_layers {
    atom key;
    uint64_t layers;
};

struct classifier {
    const struct preset *preset;
    bool ignoring;
    struct model *model;
    MAP(struct path_verdict) paths;
    MAP(struct call_verdict) calls;
    MAP(struct category_layers) categories;
};

static void classifier_deinit(struct classifier *classifier)
{
    map_deinit(&classifier->paths);
    map_deinit(&classifier->calls);
    map_deinit(&classifier->categories);
}

static const struct preset *detect_preset(const struct finishing *state)
{
    const preset_list *presets = &state->query->presets;
    const struct preset *best = ARRAY_LAST(presets);
    SCOPED(map_deinit) MAP(struct call_verdict) seen = {0};
    ARRAY_EACH(operation, &state->model->operations) {
        const struct site *site = &operation->site;
        bool added;
        (void)MAP_PUT(&seen, (&(struct call_key){site->category, site->name, 0, site->kind, 0}),
                      &added);
        for (const struct preset *preset = presets->items; added && preset < best; preset++)
            if (condition_holds(preset, &preset->detect, site, 0))
                best = preset;
    }
    return best;
}

static int category_order(const void *a, const void *b)
{
    return atom_compare(*(const atom *)a, *(const atom *)b);
}

// Adds a layer for `category` and for each prefix of it that ends at a dot.
static uint64_t add_category_layers(struct classifier *classifier, struct slice category)
{
    struct model *model = classifier->model;
    uint64_t layers = 0;
    int parent = classifier->preset->by_category;
    for (size_t size = 1; size <= category.size; size++) {
        if (size < category.size && category.data[size] != '.')
            continue;
        atom name = atom_of((struct slice){category.data, size});
        int layer = model_layer(model, name);
        if (layer != NO_LAYER && (size_t)layer < classifier->preset->layers.count) {
            name = atom_printf("category %s", atom_text(name));
            layer = model_layer(model, name);
        }
        if (layer == NO_LAYER && model->layers.list.count == MAX_LAYERS) {
            ARRAY_PUSH(&model->cautions,
                       atom_printf("the limit of %d layers leaves none for category %s", MAX_LAYERS,
                                   atom_text(name)));
            break;
        }
        if (layer == NO_LAYER) {
            layer = (int)model->layers.list.count;
            ARRAY_PUSH(&model->layers.list, (struct layer){name, parent});
        }
        layers |= BIT(layer);
        parent = layer;
    }
    return layers;
}

static void list_layers(struct classifier *classifier)
{
    const struct preset *preset = classifier->preset;
    struct layers *layers = &classifier->model->layers;
    *layers = (struct layers){preset->name, preset->text, .io = preset->io,
                              .compute = preset->compute, .loading = preset->loading};
    ARRAY_EACH(rule, &preset->layers)
        ARRAY_PUSH(&layers->list, (struct layer){rule->name, rule->parent});
    ARRAY_EACH(rule, &preset->metrics)
        ARRAY_PUSH(&layers->metrics, (struct layer_metric){rule->name, rule->layers});
    if (preset->by_category == NO_LAYER)
        return;
    SCOPED(map_deinit) MAP(struct category_layers) sorted = {0};
    ARRAY_EACH(operation, &classifier->model->operations)
        (void)MAP_GET(&sorted, &operation->site.category);
    MAP_SORT(&sorted, category_order);
    ARRAY_EACH(category, &sorted)
        MAP_GET(&classifier->categories, &category->key)->layers =
            add_category_layers(classifier, atom_slice(category->key));
}

static const struct path_verdict *judge_path(struct classifier *classifier, atom path)
{
    const struct preset *preset = classifier->preset;
    bool added;
    struct path_verdict *verdict = MAP_PUT(&classifier->paths, &path, &added);
    if (!added || !path)
        return verdict;
    atom pattern = classifier->ignoring ? path_match(&preset->ignored_paths, atom_text(path)) : 0;
    if (pattern)
        verdict->ignored_by = atom_printf("path %s", atom_text(pattern));
    for (size_t i = 0; i < preset->tags.count; i++)
        if (path_match(&preset->tags.items[i].paths, atom_text(path)))
            verdict->tags |= BIT(i);
    return verdict;
}

static struct class_key judge_call(struct classifier *classifier, const struct site *site,
                                   const struct path_verdict *path)
{
    const struct preset *preset = classifier->preset;
    struct class_key class = {.tags = path->tags, .ignored_by = path->ignored_by};
    if (!class.ignored_by && classifier->ignoring &&
        condition_holds(preset, &preset->ignored_calls, site, class.tags))
        class.ignored_by = atom_printf("call %s", atom_slice(site->name).data);
    if (class.ignored_by)
        return class;
    class.layers = MAP_GET(&classifier->categories, &site->category)->layers;
    for (size_t i = 0; i < preset->layers.count; i++)
        if (condition_holds(preset, &preset->layers.items[i].when, site, class.tags))
            class.layers |= BIT(i);
    for (size_t i = 0; i < preset->metrics.count; i++)
        if (condition_holds(preset, &preset->metrics.items[i].when, site, class.tags))
            class.metrics |= BIT(i);
    return class;
}

void finish_layers(struct finishing *state)
{
    struct model *model = state->model;
    state->preset = detect_preset(state);
    SCOPED(classifier_deinit)
    struct classifier classifier = {state->preset, !state->query->keep_ignored, .model = model};
    list_layers(&classifier);
    ARRAY_EACH(operation, &model->operations) {
        const struct site *site = &operation->site;
        const struct path_verdict *path = judge_path(&classifier, site->file);
        struct call_key key = {site->category, site->name, path->ignored_by, site->kind,
                               path->tags};
        bool added;
        struct call_verdict *verdict = MAP_PUT(&classifier.calls, &key, &added);
        if (added) {
            struct class_key class = judge_call(&classifier, site, path);
            const struct call_class *row = MAP_GET(&model->layers.classes, &class);
            verdict->class = (uint32_t)(row - model->layers.classes.items);
        }
        operation->class = verdict->class;
    }
}
