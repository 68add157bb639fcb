#include "formats/spans/tree.h"

#define ON_THE_WAY UINT32_MAX

struct node_state {
    int64_t covered_ns, covered_until_ns;
    stack_id stack;
};

// Finds the stack of a node and of its ancestors, without recursion.
static void find_stack(const struct source *source, struct span_node *nodes,
                       struct node_state *states, uint32_t index, uint32_t *way)
{
    size_t count = 0;
    for (; index != NO_PARENT && !states[index].stack; index = nodes[index].parent) {
        states[index].stack = ON_THE_WAY;
        way[count++] = index;
    }
    stack_id stack = index == NO_PARENT ? 0 : states[index].stack;
    while (count--) {
        if (stack == ON_THE_WAY || stack_depth(stack) == MAX_STACK_FRAMES) {
            source_loss(source, LOSS_DAMAGE,
                        stack == ON_THE_WAY
                            ? "a span is its own ancestor, and was made a root"
                            : "a span lies deeper than the limit of 65,536, and was made a root",
                        NULL, 0);
            nodes[way[count]].parent = NO_PARENT;
            stack = 0;
        }
        states[way[count]].stack = stack = stack_push(stack, nodes[way[count]].frame);
    }
}

static int by_start(const void *a, const void *b, void *context)
{
    const struct span_node *nodes = context;
    return COMPARE(nodes[*(const uint32_t *)a].start_ns, nodes[*(const uint32_t *)b].start_ns);
}

// Children must come in order of their start.
static void cover(const struct span_node *parent, struct node_state *state,
                  const struct span_node *child)
{
    if (parent->start_ns == NO_TIME || child->start_ns == NO_TIME)
        return;
    int64_t start_ns = max_i64(child->start_ns, state->covered_until_ns);
    int64_t end_ns =
        min_i64(child->start_ns + child->duration_ns, parent->start_ns + parent->duration_ns);
    if (end_ns > start_ns) {
        state->covered_ns += end_ns - start_ns;
        state->covered_until_ns = end_ns;
    }
}

void push_span_tree(const struct source *source, struct span_node *nodes, size_t count,
                    span_owner *describe, const void *context)
{
    SCOPED(free_pointer) struct node_state *states = xcalloc(count, sizeof *states);
    SCOPED(free_pointer) uint32_t *order = xcalloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        find_stack(source, nodes, states, i, order);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        states[i].covered_until_ns = nodes[i].start_ns;
    }
    qsort_r(order, count, sizeof *order, by_start, nodes);
    for (size_t i = 0; i < count; i++) {
        const struct span_node *node = &nodes[order[i]];
        if (node->parent != NO_PARENT)
            cover(&nodes[node->parent], &states[node->parent], node);
    }

    struct sink *sink = source_sink(source);
    struct sample sample = {{atom_of_string("span"), atom_of_string("ns")}, .count = 1};
    for (size_t i = 0; i < count; i++) {
        describe(context, nodes[i].owner, &sample.key);
        sample.key.stack = states[i].stack;
        sample.at_ns = nodes[i].start_ns;
        sample.value = nodes[i].duration_ns - states[i].covered_ns;
        sink->samples(sink, &sample, 1);
    }
}
