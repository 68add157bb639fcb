#include "analysis/stacks/tree.h"

#include <inttypes.h>

struct labelled_frame {
    frame_id key;
    uint32_t first, count; // In `labels`.
};

// How far the last sample's stack had come at one of its frames.
struct step {
    stack_id stack;
    uint32_t labels; // The length of `path` there.
};

struct grower {
    struct call_tree *tree;
    struct tree_options options;
    MAP(struct labelled_frame) frames;
    ARRAY(struct frame_label) labels;
    shown_names names;

    // Rows are sorted, so each shares much of its stack with the one before.
    const struct sample_key *thread;
    ARRAY(struct step) steps;       // By depth, from the empty stack.
    ARRAY(struct frame_label) path; // Root first.
    ARRAY(uint32_t) nodes;          // For each label of `path`, in the tree's direction.
    ARRAY(stack_id) unvisited;
};

static void grower_deinit(struct grower *grower)
{
    map_deinit(&grower->frames);
    array_deinit(&grower->labels);
    array_deinit(&grower->names);
    array_deinit(&grower->steps);
    array_deinit(&grower->path);
    array_deinit(&grower->nodes);
    array_deinit(&grower->unvisited);
}

static void label_frame(struct grower *grower, const struct frame *frame)
{
    grower->names.count = 0;
    name_frame(frame, &grower->options.naming, &grower->names);
    ARRAY_EACH(shown, &grower->names) {
        struct frame name = {.function = shown->text};
        if (grower->options.grouping == BY_MODULE)
            name = (struct frame){.module = frame->module};
        if (grower->options.grouping == BY_LINE)
            name =
                (struct frame){.function = shown->text, .file = frame->file, .line = frame->line};
        ARRAY_PUSH(&grower->labels,
                   (struct frame_label){frame_of(&name), frame->module, shown->flags});
    }
}

static void extend_path(struct grower *grower, frame_id frame)
{
    bool added;
    struct labelled_frame *known = MAP_PUT(&grower->frames, &frame, &added);
    if (added) {
        known->first = (uint32_t)grower->labels.count;
        label_frame(grower, frame_get(frame));
        known->count = (uint32_t)grower->labels.count - known->first;
    }
    for (uint32_t i = 0; i < known->count; i++)
        ARRAY_PUSH(&grower->path, grower->labels.items[known->first + i]);
}

static void add_id(struct text *text, char separator, int64_t id)
{
    if (id == UNKNOWN)
        text_printf(text, "%c?", separator);
    else
        text_printf(text, "%c%" PRId64, separator, id);
}

static void start_thread(struct grower *grower, const struct sample_key *key)
{
    enum thread_label label = grower->options.threads;
    grower->thread = key;
    grower->path.count = grower->steps.count = 0;
    bool has_ids = key->pid != UNKNOWN || key->tid != UNKNOWN;
    if (label != THREAD_NONE && (key->thread || (label != THREAD_NAME && has_ids))) {
        SCOPED(text_deinit) struct text name = {0};
        text_add(&name, key->thread ? atom_slice(key->thread) : slice_of("?"));
        ARRAY_EACH(c, &name)
            if (*c == ' ' && grower->options.naming.folded)
                *c = '_';
        if (label != THREAD_NAME) // To stackcollapse-perf.pl, the idle task has no process.
            add_id(&name, '-', key->pid || key->tid ? key->pid : UNKNOWN);
        if (label == THREAD_TID)
            add_id(&name, '/', key->tid);
        extend_path(grower,
                    frame_of(&(struct frame){atom_of(text_slice(&name)), .flags = FRAME_VERBATIM}));
    }
    ARRAY_PUSH(&grower->steps, (struct step){0, (uint32_t)grower->path.count});
}

// Makes `path` that of `key`, and returns how many labels it has kept from the last one.
static size_t follow_stack(struct grower *grower, const struct sample_key *key)
{
    const struct sample_key *last = grower->thread;
    bool same =
        last && last->thread == key->thread && last->pid == key->pid && last->tid == key->tid;
    if (!same)
        start_thread(grower, key);
    size_t depth = stack_depth(key->stack);
    for (stack_id stack = key->stack;
         depth >= grower->steps.count || grower->steps.items[depth].stack != stack; depth--) {
        ARRAY_PUSH(&grower->unvisited, stack);
        stack = stack_caller(stack);
    }
    grower->steps.count = depth + 1;
    grower->path.count = grower->steps.items[depth].labels;
    size_t kept = same ? grower->path.count : 0;
    while (grower->unvisited.count) {
        stack_id stack = grower->unvisited.items[--grower->unvisited.count];
        extend_path(grower, stack_leaf(stack));
        ARRAY_PUSH(&grower->steps, (struct step){stack, (uint32_t)grower->path.count});
    }
    if (!grower->path.count)
        extend_path(grower, frame_of(&(struct frame){0}));
    return kept;
}

static uint32_t child_of(struct call_tree *tree, struct node_key key,
                         const struct frame_label *label)
{
    bool added;
    struct node *node = MAP_PUT(&tree->nodes, &key, &added);
    node->flags = added ? label->flags : node->flags & label->flags;
    node->module = join_modules(node->module, label->module);
    return (uint32_t)(node - tree->nodes.items);
}

// Returns the node that the row ends in.
static uint32_t add_row(struct grower *grower, const struct sample_key *key, enum side side,
                        struct amount amount)
{
    struct call_tree *tree = grower->tree;
    size_t kept = follow_stack(grower, key), length = grower->path.count;
    size_t depth = grower->options.reversed ? 0 : kept, previous = grower->nodes.count;
    uint32_t index = depth ? grower->nodes.items[depth - 1] : 0;
    for (grower->nodes.count = depth; depth < length; depth++) {
        const struct frame_label *label =
            &grower->path.items[grower->options.reversed ? length - 1 - depth : depth];
        struct node_key child = {index, label->name, 0};
        if (grower->options.ordered) {
            const struct node_key *last =
                depth < previous ? &tree->nodes.items[grower->nodes.items[depth]].key : NULL;
            bool continues = last && last->parent == index && last->name == label->name;
            child.turn = continues ? last->turn : (uint32_t)tree->nodes.count;
        }
        index = child_of(tree, child, label);
        ARRAY_PUSH(&grower->nodes, index);
    }
    // Its own time keeps its place among the children, as a child without a name.
    if (grower->options.ordered) {
        struct node_key own = {index, 0, (uint32_t)tree->nodes.count};
        const struct node_key *last = &ARRAY_LAST(&tree->nodes)->key;
        own.turn = last->parent == index && !last->name ? last->turn : own.turn;
        amount_add(&tree->nodes.items[index].self[side], amount);
        index = child_of(tree, own, &(struct frame_label){0});
    } else {
        amount_add(&tree->nodes.items[index].self[side], amount);
    }
    amount_add(&tree->nodes.items[index].total[side], amount);
    return index;
}

static void add_metric(struct call_tree *tree, const struct metric *metric, enum side side,
                       const struct tree_options *options, uint32_t *leaves_out)
{
    SCOPED(grower_deinit) struct grower grower = {tree, *options};
    grower.options.naming.verbatim = metric_is_verbatim(metric->name);
    for (const struct sample_row *row = metric->rows; row < metric->end; row++) {
        uint32_t leaf = add_row(&grower, &row->key.sample, side,
                                (struct amount){row_weight(metric, row), row->count});
        if (leaves_out)
            leaves_out[row - metric->rows] = leaf;
    }
}

struct sibling {
    struct node_key key;
    uint32_t index;
};

static int sibling_order(const void *first, const void *second)
{
    const struct node_key *a = first, *b = second;
    return COMPARE(a->turn, b->turn) ?: frame_compare(frame_get(a->name), frame_get(b->name));
}

static void sort_children(struct call_tree *tree)
{
    struct node *nodes = tree->nodes.items;
    SCOPED(array_deinit) ARRAY(struct sibling) siblings = {0};
    ARRAY_EACH(parent, &tree->nodes) {
        if (!parent->first_child || !nodes[parent->first_child].next_sibling)
            continue;
        for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
            ARRAY_PUSH(&siblings, (struct sibling){nodes[child].key, child});
        ARRAY_SORT(&siblings, sibling_order);
        for (parent->first_child = 0; siblings.count;) {
            uint32_t child = siblings.items[--siblings.count].index;
            nodes[child].next_sibling = parent->first_child;
            parent->first_child = child;
        }
    }
}

void tree_init(struct call_tree *tree, const struct metric *metric, const struct metric *base,
               const struct tree_options *options)
{
    *tree = (struct call_tree){0};
    child_of(tree, (struct node_key){UINT32_MAX, 0, 0}, &(struct frame_label){0});
    uint32_t *leaves = options->leaves_out;
    add_metric(tree, metric, SIDE_NEW, options, leaves);
    if (base)
        add_metric(tree, base, SIDE_BASE, options,
                   leaves ? leaves + (metric->end - metric->rows) : NULL);
    map_index_deinit(&tree->nodes.index);
    for (uint32_t index = (uint32_t)tree->nodes.count - 1; index > 0; index--) {
        struct node *node = &tree->nodes.items[index],
                    *parent = &tree->nodes.items[node->key.parent];
        node->next_sibling = parent->first_child;
        parent->first_child = index;
        for (int side = 0; side < SIDES; side++)
            amount_add(&parent->total[side], node->total[side]);
    }
    sort_children(tree);
}

void tree_deinit(struct call_tree *tree)
{
    map_deinit(&tree->nodes);
}

const struct node *tree_step(const struct call_tree *tree, struct tree_walk *walk)
{
    const struct node *node = &tree->nodes.items[walk->index];
    if (!walk->leaving && node->first_child)
        *walk = (struct tree_walk){node->first_child, walk->depth + 1, false};
    else if (!walk->leaving)
        walk->leaving = true;
    else if (node->next_sibling)
        *walk = (struct tree_walk){node->next_sibling, walk->depth, false};
    else
        *walk = (struct tree_walk){node->key.parent, walk->depth - 1, true};
    return walk->index ? &tree->nodes.items[walk->index] : NULL;
}
