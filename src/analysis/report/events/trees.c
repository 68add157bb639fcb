#include "analysis/report/events/trees.h"

#include "analysis/report/events/ranks.h"

enum {
    MAX_CANDIDATES = 1000000,
    MAX_MEMBERS = 4000000, // Of all trees together, as the next.
    MAX_ROWS = 20000,
    MAX_TREE_ROWS = 200,
};

void trees_deinit(tree_list *trees)
{
    ARRAY_EACH(tree, trees)
        results_deinit(&tree->results);
    array_deinit(trees);
}

// Gives up the families that are largest for how much they matter, until the others fit.
static void give_up_largest(const struct event_log *log, struct kin *kin, const event_list *roots)
{
    SCOPED(free_pointer) int64_t *sizes = xcalloc(roots->count, sizeof *sizes);
    for (size_t i = 0; i < roots->count; i++)
        if (log_has_event(log, &roots->items[i]))
            sizes[i] = kin_size(kin, &roots->items[i]);
    ranks_sum(log, sizes, roots->count);
    int64_t total = 0;
    for (size_t i = 0; i < roots->count; i++)
        total += sizes[i];
    while (total > MAX_CANDIDATES) {
        int64_t worst = 0;
        for (int64_t i = 1; i < (int64_t)roots->count; i++)
            if (sizes[i] * (i + 1) > sizes[worst] * (worst + 1))
                worst = i;
        if (log_has_event(log, &roots->items[worst]))
            kin_give_up(kin, &roots->items[worst]);
        total -= sizes[worst];
        sizes[worst] = 0;
    }
}

static struct error *find_kin(struct log_slices *slices, const event_list *roots,
                              struct kin **kin_out)
{
    const struct event_log *log = slices->log;
    SCOPED(array_deinit) event_list own = {0};
    ARRAY_EACH(root, roots)
        if (log_has_event(log, root))
            ARRAY_PUSH(&own, *root);
    TRY(ranks_agree(log, kin_create(slices, own.items, own.count, MAX_CANDIDATES, kin_out)));
    give_up_largest(log, *kin_out, roots);
    return ranks_agree(log, kin_complete(*kin_out));
}

// Ranks share no linked events, so every member of a tree has a start.
static struct instant instant_of_member(const struct event_log *log, const struct member *member)
{
    return instant_of(log,
                      &(struct logged_call){.site = member->site, .start_ns = member->start_ns});
}

// For the members that the trees will name.
static struct error *find_member_offsets(const struct event_log *log, struct kin *kin,
                                         const event_list *roots, number_offsets *offsets_out)
{
    SCOPED(array_deinit) instant_list wanted = {0};
    ARRAY_EACH(root, roots) {
        SCOPED(family_deinit) struct family family = {0};
        if (!log_has_event(log, root) || !kin_family(kin, root, &family) ||
            family.members.count == 1)
            continue;
        SCOPED(array_deinit) member_indexes longest = longest_members(&family);
        ARRAY_EACH(index, &longest)
            ARRAY_PUSH(&wanted, instant_of_member(log, &family.members.items[*index]));
    }
    return find_number_offsets(log, &wanted, offsets_out);
}

// How much of the page the trees so far take.
struct room {
    size_t members, rows;
};

// False if no other tree may follow this one.
static bool take_room(const struct page *page, struct room *room, const struct event_tree *tree)
{
    room->members += tree->members;
    ARRAY_EACH(table, &tree->results.tables)
        room->rows += table_rows(*table);
    return room->members <= MAX_MEMBERS && room->rows <= page_limit(page, MAX_ROWS);
}

static struct error *make_own_trees(const struct page *page, const struct event_log *log,
                                    struct kin *kin, const event_list *roots,
                                    const number_offsets *offsets, tree_list *trees)
{
    SCOPED(cell_reader_deinit) struct cell_reader cells = {.log = log};
    struct room room = {0};
    for (size_t i = 0; i < roots->count; i++) {
        SCOPED(family_deinit) struct family family = {0};
        if (!log_has_event(log, &roots->items[i]) || !kin_family(kin, &roots->items[i], &family))
            continue;
        ARRAY_EACH(member, &family.members)
            member->number += number_offset(offsets, instant_of_member(log, member));
        struct event_tree tree = {.root = i, .members = family.members.count};
        if (tree.members > 1)
            analyse_family(&family, &cells, page_limit(page, MAX_TREE_ROWS), &tree.results);
        if (tree.members > 1 && i == 0)
            tree.largest = find_largest_part(&family, log->window);
        ARRAY_PUSH(trees, tree);
        if (!take_room(page, &room, &tree))
            break;
    }
    return error_take(&cells.details.error);
}

static int by_root(const void *a, const void *b)
{
    return COMPARE(((const struct event_tree *)a)->root, ((const struct event_tree *)b)->root);
}

// Each rank has stopped only when its own trees filled the page.
static void keep_first_trees(const struct page *page, tree_list *trees)
{
    ARRAY_SORT(trees, by_root);
    struct room room = {0};
    size_t kept = 0;
    for (bool has_room = true; has_room && kept < trees->count;)
        has_room = take_room(page, &room, &trees->items[kept++]);
    for (; trees->count > kept; trees->count--)
        results_deinit(&ARRAY_LAST(trees)->results);
}

struct error *make_trees(const struct page *page, struct log_slices *slices, event_list *roots,
                         tree_list *trees_out)
{
    const struct event_log *log = slices->log;
    if (log->ranks)
        log->ranks->share(log->ranks, roots);
    SCOPED(kin_destroy) struct kin *kin = NULL;
    TRY(find_kin(slices, roots, &kin));
    SCOPED(map_deinit) number_offsets offsets = {0};
    if (log->ranks)
        TRY(find_member_offsets(log, kin, roots, &offsets));
    TRY(ranks_agree(log, make_own_trees(page, log, kin, roots, &offsets, trees_out)));
    if (log->ranks) {
        log->ranks->join_trees(log->ranks, trees_out);
        keep_first_trees(page, trees_out);
    }
    return NULL;
}
