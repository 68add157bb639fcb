#include "analysis/io/groups.h"

#include "model/timeline.h"

#include <ctype.h>

static const char *const names[] = {"time",   "epoch", "layer", "metric",    "host",    "process",
                                    "thread", "kind",  "call",  "directory", "pattern", "file"};

struct error *parse_dimensions(const char *text, unsigned *dimensions_out)
{
    *dimensions_out = 0;
    struct slice rest = slice_of(text), name = rest;
    do {
        slice_split(&rest, ',', &name);
        size_t i = 0;
        while (i < COUNT_OF(names) && !slice_is(slice_trim(name), names[i]))
            i++;
        if (i == COUNT_OF(names))
            return error_usage("unknown view \"%.*s\"; give one or more of %s", (int)name.size,
                               name.data, name_dimensions(~0U, ", "));
        *dimensions_out |= 1U << i;
    } while (rest.size);
    return NULL;
}

const char *name_dimensions(unsigned dimensions, const char *separator)
{
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (dimensions >> i & 1)
            text_printf(&text, "%s%s", text.count ? separator : "", names[i]);
    return atom_text(atom_of(text_slice(&text)));
}

static atom directory_of(atom file)
{
    struct slice path = atom_slice(file);
    const char *slash = strrchr(path.data, '/');
    if (!slash)
        return atom_of_string(".");
    return atom_of((struct slice){path.data, (size_t)(slash - path.data) ?: 1});
}

atom file_pattern(atom file)
{
    SCOPED(text_deinit) struct text pattern = {0};
    for (const char *at = atom_text(file); *at;) {
        size_t digits = strspn(at, "0123456789"), others = strcspn(at, "0123456789");
        text_add(&pattern, digits ? slice_of("[0-9]") : (struct slice){at, others});
        at += digits + others;
    }
    return atom_of(text_slice(&pattern));
}

struct grouping {
    const struct model *model;
    unsigned dimensions;
    uint64_t layers;
    group_map groups;
    const struct operation *keyed; // The operation that `key` was made for.
    struct group_key key;
};

static struct group_key key_of(const struct site *site, unsigned dimensions)
{
    return (struct group_key){
        .host = dimensions & (DIM_HOST | DIM_PROCESS | DIM_THREAD) ? site->host : 0,
        .pid = dimensions & (DIM_PROCESS | DIM_THREAD) ? site->pid : 0,
        .tid = dimensions & DIM_THREAD ? site->tid : 0,
        .kind = dimensions & DIM_KIND ? site->kind : 0,
        .category = dimensions & DIM_CALL ? site->category : 0,
        .name = dimensions & DIM_CALL ? site->name : 0,
        .directory = (dimensions & DIM_DIRECTORY) && site->file ? directory_of(site->file) : 0,
        .pattern = (dimensions & DIM_PATTERN) && site->file ? file_pattern(site->file) : 0,
        .file = dimensions & DIM_FILE ? site->file : 0,
    };
}

// Rows come thread by thread, so the busiest is found without a sum for each.
static void add_to_group(struct grouping *grouping, const struct timeline_row *row)
{
    bool added;
    struct group *group = MAP_PUT(&grouping->groups, &grouping->key, &added);
    if (added)
        group->time_ns = group->bytes = UNKNOWN;
    group->count = add_capped(group->count, row->tally.count);
    group->errors = add_capped(group->errors, row->tally.errors);
    group->time_ns = add_known(group->time_ns, tally_time(&row->tally));
    group->bytes = add_known(group->bytes, tally_bytes(&row->tally));
    group->estimated |= row->estimated;
    if (row->operation->site.origin == ORIGIN_PROFILE)
        group->folded_ns = add_capped(group->folded_ns, row->tally.time_ns);

    const struct site *site = &row->operation->site, *last = group->thread;
    if (!last || last->tid != site->tid || last->pid != site->pid || last->host != site->host) {
        group->thread = site;
        group->thread_ns = 0;
        group->threads++;
    }
    group->thread_ns = add_capped(group->thread_ns, row->tally.time_ns);
    if (!group->busiest || group->thread_ns > group->busiest_ns) {
        group->busiest = site;
        group->busiest_ns = group->thread_ns;
    }
}

static void add_to_metrics(struct grouping *grouping, const struct timeline_row *row,
                           uint64_t metrics)
{
    for (; metrics; metrics &= metrics - 1) {
        struct group_key *key = &grouping->key;
        key->metric = (uint8_t)__builtin_ctzll(metrics);
        if (grouping->model->layers.metrics.items[key->metric].layers & BIT(key->layer))
            add_to_group(grouping, row);
    }
}

static void add_row(struct grouping *grouping, const struct timeline_row *row)
{
    const struct class_key *class = model_class(grouping->model, row->operation);
    uint64_t layers = class->layers & grouping->layers;
    unsigned dimensions = grouping->dimensions;
    if (!layers)
        return;
    if (grouping->keyed != row->operation) {
        grouping->keyed = row->operation;
        grouping->key = key_of(&row->operation->site, dimensions);
    }
    grouping->key.bucket = dimensions & DIM_TIME ? row->bucket : 0;
    grouping->key.epoch = dimensions & DIM_EPOCH ? row->epoch : 0;
    if (!(dimensions & (DIM_LAYER | DIM_METRIC))) {
        add_to_group(grouping, row);
        return;
    }
    for (; layers; layers &= layers - 1) {
        grouping->key.layer = (uint8_t)__builtin_ctzll(layers);
        if (dimensions & DIM_METRIC)
            add_to_metrics(grouping, row, class->metrics);
        else
            add_to_group(grouping, row);
    }
}

group_map group_calls(const struct model *model, unsigned dimensions, uint64_t layers)
{
    struct grouping grouping = {.model = model, .dimensions = dimensions, .layers = layers};
    if (dimensions & TIMELINE_DIMS) {
        struct timeline timeline = {.model = model};
        for (struct timeline_row row; timeline_next(&timeline, &row);) {
            // A profile row's epoch is a guess.
            row.estimated |=
                (dimensions & DIM_EPOCH) && row.operation->site.origin == ORIGIN_PROFILE;
            add_row(&grouping, &row);
        }
    } else {
        ARRAY_EACH(operation, &model->operations)
            if (operation->tally.count)
                add_row(&grouping, &(struct timeline_row){operation, .tally = operation->tally});
    }
    return grouping.groups;
}

static int key_order(const void *first, const void *second)
{
    const struct group_key *a = first, *b = second;
    return COMPARE(a->bucket, b->bucket) ?: COMPARE(a->epoch, b->epoch) ?:
           COMPARE(a->layer, b->layer) ?: COMPARE(a->metric, b->metric) ?:
           atom_compare(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?:
           COMPARE(a->kind, b->kind) ?: atom_compare(a->name, b->name) ?:
           atom_compare(a->category, b->category) ?: atom_compare(a->directory, b->directory) ?:
           atom_compare(a->pattern, b->pattern) ?: atom_compare(a->file, b->file);
}

static int time_order(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(b->count, a->count) ?: key_order(a, b);
}

void sort_groups(group_map *groups)
{
    MAP_SORT(groups, key_order);
}

void sort_groups_by_time(group_map *groups)
{
    MAP_SORT(groups, time_order);
}
