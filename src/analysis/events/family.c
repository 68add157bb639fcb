#include "analysis/events/family.h"

#include "analysis/events/ids.h"
#include "base/system/workers.h"
#include "model/tables/events.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    OFFERED_CANDIDATES = 1024, // A thread hands over so many at a time.
};

void family_deinit(struct family *family)
{
    array_deinit(&family->members);
}

// An event that may descend from the one that was found.
struct candidate {
    uint64_t parent_id, id; // Hashes.
    struct member member;
    int64_t family; // The number of the last one that took it.
};

typedef ARRAY(struct candidate) candidate_list;

static struct member member_of(const struct event *event)
{
    const struct logged_call *call = &event->call;
    return (struct member){.span = logged_span(call),
                           .duration_ns = call->cost.duration_ns,
                           .site = call->site,
                           .start_ns = call->start_ns,
                           .number = event->number,
                           .detail = call->detail};
}

// The events that may descend from some roots: those of one trace, or those inside one call.
struct kin_group {
    struct kin_key {
        uint64_t trace; // A hash, if the roots are linked.
        int64_t number; // Of the root, if it is not.
    } key;
    size_t rank;              // The place of its first root among all roots.
    struct span starts;       // Of all candidates, with both ends.
    _Atomic int64_t size;     // Its candidates, also where they are not held.
    bool is_wanted;           // By the reading that is under way.
    atomic_bool is_gathering; // Likewise, until it is let go to make room.
    bool is_held, given_up;
    candidate_list candidates; // In any order, until `kin_complete`.
};

typedef ARRAY(struct kin_group *) open_groups;

struct kin {
    struct log_slices *slices;
    struct cell_reader cells;
    MAP(struct kin_group) groups;
    pthread_mutex_t lock; // Guards the groups' candidates, and the next.
    size_t candidates, max_candidates;
    int64_t families; // How many have been made.
};

void kin_destroy(struct kin **kin)
{
    if (!*kin)
        return;
    ARRAY_EACH(group, &(*kin)->groups)
        array_deinit(&group->candidates);
    map_deinit(&(*kin)->groups);
    cell_reader_deinit(&(*kin)->cells);
    free(*kin);
}

static struct kin_key key_of(struct cell_reader *cells, const struct event *event)
{
    if (event->call.flags & CALL_LINKED)
        return (struct kin_key){.trace = hash_of_id(cells, event, COLUMN_TRACE_ID)};
    return (struct kin_key){.number = event->number};
}

// Lets go of the group that is largest for how much it matters.
static void make_room(struct kin *kin)
{
    struct kin_group *worst = kin->groups.items;
    assert(worst);
    ARRAY_EACH(group, &kin->groups)
        if (group->candidates.count * (group->rank + 1) >
            worst->candidates.count * (worst->rank + 1))
            worst = group;
    kin->candidates -= worst->candidates.count;
    array_deinit(&worst->candidates);
    worst->is_gathering = worst->is_held = false;
}

struct offered_candidate {
    struct kin_group *group;
    struct candidate candidate;
};

// Reads one slice of the log.
struct gatherer {
    struct kin *kin;
    struct cell_reader cells;
    int64_t *sizes; // For each group, its candidates in this slice.
    ARRAY(struct offered_candidate) offered;
};

static void hand_over(struct gatherer *gatherer)
{
    struct kin *kin = gatherer->kin;
    pthread_mutex_lock(&kin->lock);
    ARRAY_EACH(offered, &gatherer->offered) {
        if (!offered->group->is_gathering)
            continue;
        ARRAY_PUSH(&offered->group->candidates, offered->candidate);
        if (++kin->candidates > kin->max_candidates)
            make_room(kin);
    }
    pthread_mutex_unlock(&kin->lock);
    gatherer->offered.count = 0;
}

static void add_candidate(struct gatherer *gatherer, struct kin_group *group,
                          const struct event *event)
{
    gatherer->sizes[group - gatherer->kin->groups.items]++;
    if (!group->is_gathering)
        return;
    struct candidate candidate = {.parent_id = (uint64_t)event->parent_number,
                                  .id = (uint64_t)event->number,
                                  .member = member_of(event)};
    if (event->call.flags & CALL_LINKED) {
        candidate.parent_id = hash_of_id(&gatherer->cells, event, COLUMN_PARENT_ID);
        candidate.id = hash_of_id(&gatherer->cells, event, COLUMN_EVENT_ID);
    }
    ARRAY_PUSH(&gatherer->offered,
               (struct offered_candidate){.group = group, .candidate = candidate});
    if (gatherer->offered.count == OFFERED_CANDIDATES)
        hand_over(gatherer);
}

// `open` has the groups of the roots that are open in the event's thread.
static void add_to_open_groups(struct gatherer *gatherer, open_groups *open,
                               const struct event *event)
{
    size_t kept = 0;
    ARRAY_EACH(group, open) {
        if (event->parent_number < (*group)->key.number ||
            event->call.start_ns > (*group)->starts.end_ns)
            continue;
        add_candidate(gatherer, *group, event);
        open->items[kept++] = *group;
    }
    open->count = kept;
}

// For each thread, the groups of the roots that are open where the cursor starts.
static open_groups *find_open_groups(struct kin *kin, const struct event_cursor *cursor)
{
    open_groups *threads = xcalloc(cursor->log->thread_count, sizeof *threads);
    for (size_t i = 0; i < cursor->log->thread_count; i++) {
        ARRAY_EACH(call, &cursor->state.threads[i].open) {
            struct kin_group *group =
                MAP_FIND(&kin->groups, &(struct kin_key){.number = call->number});
            if (group)
                ARRAY_PUSH(&threads[i], group);
        }
    }
    return threads;
}

// Children that name their parent may be of any process, and its clock may put them before it.
static void gather_candidates(struct gatherer *gatherer, struct event_cursor *cursor)
{
    struct kin *kin = gatherer->kin;
    int64_t until_ns = NO_TIME;
    ARRAY_EACH(group, &kin->groups)
        if (group->is_wanted && group->starts.start_ns < cursor->starts.end_ns)
            until_ns = max_i64(until_ns, group->starts.end_ns);
    SCOPED(free_pointer) open_groups *threads = find_open_groups(kin, cursor);
    cursor->takes_all = true; // A child's time would else pass for its parent's own.
    for (struct event event;
         event_cursor_next(cursor, &event) && event.call.start_ns <= until_ns;) {
        struct kin_key key = key_of(&gatherer->cells, &event);
        struct kin_group *group = MAP_FIND(&kin->groups, &key);
        open_groups *open = &threads[event.call.site->thread_number];
        if (call_nests(&event.call)) {
            add_to_open_groups(gatherer, open, &event);
            if (group)
                ARRAY_PUSH(open, group);
        } else if (group && (event.call.flags & CALL_LINKED)) {
            add_candidate(gatherer, group, &event);
        }
    }
    for (size_t i = 0; i < cursor->log->thread_count; i++)
        array_deinit(&threads[i]);
}

static void gather_slice(void *argument, UNUSED size_t slice, struct event_cursor *cursor)
{
    struct kin *kin = argument;
    struct gatherer gatherer = {.kin = kin,
                                .cells.log = cursor->log,
                                .sizes = xcalloc(kin->groups.count, sizeof *gatherer.sizes)};
    gather_candidates(&gatherer, cursor);
    hand_over(&gatherer);
    for (size_t i = 0; i < kin->groups.count; i++)
        kin->groups.items[i].size += gatherer.sizes[i];
    cursor->error = error_first(cursor->error, error_take(&gatherer.cells.details.error));
    array_deinit(&gatherer.offered);
    free(gatherer.sizes);
    cell_reader_deinit(&gatherer.cells);
}

static struct error *read_candidates(struct kin *kin, size_t max_candidates)
{
    kin->max_candidates = max_candidates;
    struct error *error = slices_read(kin->slices, gather_slice, kin);
    return error_first(error, error_take(&kin->cells.details.error));
}

struct error *kin_create(struct log_slices *slices, const struct event *roots, size_t count,
                         size_t max_candidates, struct kin **kin_out)
{
    struct kin *kin = *kin_out = xcalloc(1, sizeof *kin);
    *kin =
        (struct kin){.slices = slices, .cells.log = slices->log, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < count; i++) {
        bool added;
        struct kin_key key = key_of(&kin->cells, &roots[i]);
        struct kin_group *group = MAP_PUT(&kin->groups, &key, &added);
        if (added)
            group->rank = i;
        group->starts = (struct span){INT64_MIN, INT64_MAX};
        if (!(roots[i].call.flags & CALL_LINKED))
            group->starts = logged_span(&roots[i].call);
        group->is_gathering = group->is_wanted = group->is_held = true;
    }
    return read_candidates(kin, max_candidates);
}

static struct kin_group *group_of(struct kin *kin, const struct event *root)
{
    struct kin_key key = key_of(&kin->cells, root);
    struct kin_group *group = MAP_FIND(&kin->groups, &key);
    assert(group);
    return group;
}

int64_t kin_size(struct kin *kin, const struct event *root)
{
    struct kin_group *group = group_of(kin, root);
    int64_t size = group->size;
    group->size = 0;
    return size;
}

void kin_give_up(struct kin *kin, const struct event *root)
{
    struct kin_group *group = group_of(kin, root);
    array_deinit(&group->candidates);
    group->given_up = true;
}

static int by_number(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return COMPARE(a->member.number, b->member.number);
}

// Under Zipkin's convention a server's span has the id and the parent of the client's span that
// called it. The shorter of such a pair becomes the child of the longer, which gets another id.
static void part_shared_ids(candidate_list *candidates)
{
    SCOPED(map_deinit)
    MAP(struct {
        uint64_t key;
        struct candidate *first;
    }) seen = {0};
    ARRAY_SORT(candidates, by_number);
    ARRAY_EACH(candidate, candidates) {
        struct candidate **first = &MAP_GET(&seen, &candidate->id)->first;
        struct candidate *client = *first, *server = candidate;
        if (!client) {
            *first = candidate;
            continue;
        }
        if (client->id != server->id || client->parent_id != server->parent_id ||
            client->member.site->key.service == server->member.site->key.service)
            continue;
        if (client->member.duration_ns < server->member.duration_ns) {
            server = client;
            client = candidate;
        }
        server->parent_id = client->id = ~client->id;
    }
}

static int by_parent(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    ORDER_BY(COMPARE(a->parent_id, b->parent_id));
    return by_number(a, b);
}

static void sort_group(void *argument, size_t index)
{
    struct kin *kin = argument;
    struct kin_group *group = &kin->groups.items[index];
    if (!group->key.number)
        part_shared_ids(&group->candidates);
    ARRAY_SORT(&group->candidates, by_parent);
}

struct error *kin_complete(struct kin *kin)
{
    bool lacks_any = false;
    ARRAY_EACH(group, &kin->groups) {
        group->is_gathering = group->is_wanted = !group->is_held && !group->given_up;
        lacks_any |= group->is_wanted;
    }
    if (lacks_any)
        TRY(read_candidates(kin, SIZE_MAX));
    workers_each((int)kin->slices->list.count, kin->groups.count, sort_group, kin);
    return NULL;
}

// The first candidate that has this parent or a later one.
static size_t first_child(const candidate_list *candidates, uint64_t parent_id)
{
    size_t low = 0;
    for (size_t high = candidates->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (candidates->items[middle].parent_id < parent_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct span cut_to(struct span span, struct span outer)
{
    span.start_ns = min_i64(max_i64(span.start_ns, outer.start_ns), outer.end_ns);
    span.end_ns = min_i64(max_i64(span.end_ns, span.start_ns), outer.end_ns);
    return span;
}

// Each candidate is taken once, so a cycle or a repeated id does no harm.
static void adopt_children(struct family *family, int64_t number, uint64_t root_id,
                           candidate_list *candidates)
{
    SCOPED(array_deinit) ARRAY(uint64_t) ids = {0};
    ARRAY_PUSH(&ids, root_id);
    for (uint32_t parent = 0; parent < ids.count; parent++) {
        uint64_t id = ids.items[parent];
        for (size_t i = first_child(candidates, id); i < candidates->count; i++) {
            struct candidate *child = &candidates->items[i];
            if (child->parent_id != id || child->family == number)
                break;
            if (child->member.number == family->event.number)
                continue;
            struct member member = child->member;
            member.parent = parent;
            member.span = cut_to(member.span, family->members.items[parent].span);
            ARRAY_PUSH(&family->members, member);
            ARRAY_PUSH(&ids, child->id);
            child->family = number;
        }
    }
}

// The id that the root's children name. That of a Zipkin client has been changed.
static uint64_t id_among(struct kin *kin, const candidate_list *candidates,
                         const struct event *root)
{
    if (!(root->call.flags & CALL_LINKED))
        return (uint64_t)root->number;
    uint64_t parent_id = hash_of_id(&kin->cells, root, COLUMN_PARENT_ID);
    for (size_t i = first_child(candidates, parent_id);
         i < candidates->count && candidates->items[i].parent_id == parent_id; i++)
        if (candidates->items[i].member.number == root->number)
            return candidates->items[i].id;
    return hash_of_id(&kin->cells, root, COLUMN_EVENT_ID);
}

bool kin_family(struct kin *kin, const struct event *root, struct family *family_out)
{
    struct kin_group *group = group_of(kin, root);
    if (group->given_up)
        return false;
    family_out->event = *root;
    struct member first = member_of(root);
    if (first.span.start_ns == NO_TIME)
        first.span = (struct span){0, max_i64(first.duration_ns, 0)};
    ARRAY_PUSH(&family_out->members, first);
    adopt_children(family_out, ++kin->families, id_among(kin, &group->candidates, root),
                   &group->candidates);
    return true;
}

struct error *find_family(const struct model *model, const char *id, struct results *results,
                          struct family *family_out)
{
    SCOPED(cell_reader_deinit) struct cell_reader cells = {.log = model_events(model)};
    struct event root;
    TRY(find_event(model, &cells, id, results, &root));
    SCOPED(slices_deinit) struct log_slices slices;
    slices_init(&slices, cells.log, 1);
    SCOPED(kin_destroy) struct kin *kin = NULL;
    TRY(kin_create(&slices, &root, 1, SIZE_MAX, &kin));
    TRY(kin_complete(kin));
    kin_family(kin, &root, family_out);
    return error_first(error_take(&cells.details.error), error_take(&kin->cells.details.error));
}
