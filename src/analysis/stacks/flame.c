#include "analysis/stacks/flame.h"

#include <math.h>

struct plan {
    struct flame *flame;
    const struct call_tree *tree;
    struct amount *vanished; // By node, in a comparison.
    double base_scale;       // What a base weight is multiplied by.
    double whole;            // The weight of the full width.
    double least_share;
};

// Of the node in the first tree, or in the second.
static double width_of(const struct plan *plan, const struct node *node, bool second)
{
    if (!second)
        return (double)node->total[SIDE_NEW].value / plan->whole;
    return plan->base_scale * (double)plan->vanished[node - plan->tree->nodes.items].value /
           plan->whole;
}

static struct amount *find_vanished(const struct call_tree *tree)
{
    struct amount *vanished = xcalloc(tree->nodes.count, sizeof *vanished);
    for (size_t index = tree->nodes.count - 1; index > 0; index--) {
        const struct node *node = &tree->nodes.items[index];
        if (!node->total[SIDE_NEW].value)
            vanished[index] = node->total[SIDE_BASE];
        amount_add(&vanished[node->key.parent], vanished[index]);
    }
    return vanished;
}

static void add_box(const struct plan *plan, const struct node *node, atom name, uint32_t row,
                    double start, bool second)
{
    struct flame *flame = plan->flame;
    struct flame_box box = {
        .node = node,
        .name = name,
        .row = row,
        .start = start,
        .width = width_of(plan, node, second),
    };
    double total = (double)plan->tree->nodes.items[0].total[SIDE_NEW].value;
    if (plan->vanished) {
        box.change = ((double)node->total[SIDE_NEW].value -
                      plan->base_scale * (double)node->total[SIDE_BASE].value) /
                     total;
        box.own_change = ((double)node->self[SIDE_NEW].value -
                          plan->base_scale * (double)node->self[SIDE_BASE].value) /
                         total;
        box.vanished = second ? plan->vanished[node - plan->tree->nodes.items] : (struct amount){0};
        flame->largest_change = fmax(flame->largest_change, second ? 0 : fabs(box.change));
    }
    flame->rows = row < flame->rows ? flame->rows : row + 1;
    ARRAY_PUSH(&flame->boxes, box);
}

static void add_tree(const struct plan *plan, const char *root, double start, bool second)
{
    add_box(plan, plan->tree->nodes.items, atom_of_string(root), 0, start, second);
    double next[MAX_FLAME_ROWS + 1] = {0, start}; // Where the next box of each row starts.
    struct tree_walk walk = {0};
    for (const struct node *node; (node = tree_step(plan->tree, &walk));) {
        if (walk.leaving)
            continue;
        double width = width_of(plan, node, second), at = next[walk.depth];
        next[walk.depth] += width;
        if (node->key.name && width > 0 && width >= plan->least_share &&
            walk.depth < MAX_FLAME_ROWS) {
            add_box(plan, node, node_name(node)->function, walk.depth, at, second);
            next[walk.depth + 1] = at;
            plan->flame->left_out--;
        } else {
            walk.leaving = true;
        }
    }
}

// All that there could be, but for the roots.
static int64_t count_boxes(const struct plan *plan)
{
    int64_t count = 0;
    ARRAY_EACH(node, &plan->tree->nodes) {
        for (int second = 0; node->key.name && second <= (plan->vanished != NULL); second++)
            count += width_of(plan, node, second) > 0;
        count += node->omitted;
    }
    return count;
}

static void add_trees(const struct plan *plan, int64_t boxes)
{
    struct flame *flame = plan->flame;
    *flame = (struct flame){.boxes = flame->boxes, .left_out = boxes};
    flame->boxes.count = 0;
    add_tree(plan, "all", 0, false);
    if (plan->vanished && plan->vanished[0].value)
        add_tree(plan, "vanished", flame->boxes.items[0].width, true);
}

static int widest_first(const void *first, const void *second)
{
    double one = *(const double *)first, other = *(const double *)second;
    return (one < other) - (one > other);
}

// No box is wider than its parent, so the widest ones form a tree. The two roots are always drawn.
static double least_share_that_fits(const struct flame *flame)
{
    SCOPED(array_deinit) ARRAY(double) widths = {0};
    ARRAY_RESERVE(&widths, flame->boxes.count);
    ARRAY_EACH(box, &flame->boxes)
        ARRAY_PUSH(&widths, box->width);
    ARRAY_SORT(&widths, widest_first);
    return nextafter(widths.items[MAX_FLAME_BOXES - 2], INFINITY);
}

void flame_init(struct flame *flame, const struct call_tree *tree,
                const struct flame_options *options)
{
    *flame = (struct flame){0};
    const struct amount *totals = tree->nodes.items[0].total;
    SCOPED(free_pointer) struct amount *vanished = options->compared ? find_vanished(tree) : NULL;
    struct plan plan = {
        .flame = flame,
        .tree = tree,
        .vanished = vanished,
        .base_scale = 1,
        .whole = (double)totals[SIDE_NEW].value,
        .least_share = options->least_share,
    };
    if (options->normalised && totals[SIDE_BASE].value)
        plan.base_scale = plan.whole / (double)totals[SIDE_BASE].value;
    if (vanished)
        plan.whole += plan.base_scale * (double)vanished[0].value;

    int64_t boxes = count_boxes(&plan);
    add_trees(&plan, boxes);
    if (flame->boxes.count > MAX_FLAME_BOXES) {
        plan.least_share = least_share_that_fits(flame);
        add_trees(&plan, boxes);
    }
}

void flame_deinit(struct flame *flame)
{
    array_deinit(&flame->boxes);
}
