#include "record/wall/choice.h"

#include "base/text/units.h"

#define SLACK_NS (30 * MILLISECOND) // The ends of sampled waits are known only so well.

// The best explanation of a wait comes first.
enum standing {
    LEADER_WORKS,
    LEADER_WAITS, // For something outside the program.
    HELPER_WORKS,
    RUNTIME_WORKS, // Its compiler or its collector.
    LEADER_TICKS,  // It wakes from a timer again and again, for as long as the others run.
    HELPER_WAITS,
    LEADER_WAITS_IN_VAIN, // For a pipe, a child or a thread that was not recorded.
    IRRELEVANT,
};

static bool is_outside(enum awaited awaited)
{
    return awaited == AWAITS_DISK || awaited == AWAITS_NETWORK || awaited == AWAITS_TERMINAL ||
           awaited == AWAITS_TIMER;
}

static bool ends_by(int64_t end_ns, const struct timed_wait *wait)
{
    return end_ns - SLACK_NS <= wait->series_end_ns;
}

// Whether the first thread's wait can be for that thread.
static bool may_wait_for(const struct thread_state *first, const struct thread_state *other)
{
    const struct timed_wait *wait = first->wait;
    if (!wait) // It has ended before the others.
        return true;
    if (other->wait && !ends_by(other->wait->span.end_ns, wait))
        return false;
    bool is_apart = other->thread->key.process != first->thread->key.process;
    switch (wait->awaited) {
    case AWAITS_TIMER:
        return wait->polls && other->thread->leads && !other->thread->ticks &&
               (!other->thread->has_ended || ends_by(other->thread->life.end_ns, wait)) &&
               (is_apart || !other->wait);
    case AWAITS_NETWORK:
        return is_apart && (!other->wait || other->wait->awaited != AWAITS_NETWORK);
    case AWAITS_CHILD:
        return is_apart;
    default:
        return true;
    }
}

// The thread whose end the first one waits for, unless that seems to wait for others too; or NULL.
static const struct timed_thread *find_joined(const state_list *states,
                                              const struct timed_wait *first_wait)
{
    ARRAY_EACH(state, states) {
        const struct timed_wait *wait = state->wait;
        if (first_wait && state->thread == first_wait->joined && !state->next_poll &&
            (!wait || (is_outside(wait->awaited) && !wait->polls)))
            return state->thread;
    }
    return NULL;
}

// Nothing joins it, and it lasts as long as the thread that is joined.
static bool is_in_background(const struct timed_thread *thread, const struct timed_thread *joined)
{
    return joined && joined->has_ended && thread->has_ended && !thread->is_joined &&
           thread->key.process == joined->key.process &&
           thread->life.end_ns > joined->life.end_ns - SLACK_NS;
}

static enum standing standing_of(const struct thread_state *state, const struct thread_state *first,
                                 const struct timed_thread *joined)
{
    const struct timed_wait *wait = state->wait;
    bool leads = state->thread->leads && !is_in_background(state->thread, joined);
    bool works = !wait || awaits_lock(wait->awaited);
    if (works && !leads && state->thread->serves)
        return RUNTIME_WORKS;
    if (works)
        return leads && !state->thread->ticks ? LEADER_WORKS : HELPER_WORKS;
    if (wait->awaited == AWAITS_WORK)
        return IRRELEVANT;
    if (!is_outside(wait->awaited))
        return leads && wait->is_own && first->wait && !first->wait->is_own ? LEADER_WAITS_IN_VAIN
                                                                            : IRRELEVANT;
    if (!leads)
        return HELPER_WAITS;
    return wait->polls && state->thread->ticks ? LEADER_TICKS : LEADER_WAITS;
}

// Of several that wait, the last to begin has most likely been keeping the others waiting. But of
// those that sleep again and again, a heartbeat goes on for longer than the threads with work do.
static bool explains_better(const struct thread_state *state, const struct thread_state *rival,
                            enum standing standing)
{
    if (standing == LEADER_TICKS && state->thread->polls_until_ns != rival->thread->polls_until_ns)
        return state->thread->polls_until_ns < rival->thread->polls_until_ns;
    return state->wait->span.start_ns > rival->wait->span.start_ns;
}

static void consider(const struct thread_state *state, enum standing standing, enum standing *best,
                     state_list *chosen)
{
    if (standing == IRRELEVANT || standing > *best)
        return;
    bool shares = standing == LEADER_WORKS || standing == HELPER_WORKS || standing == RUNTIME_WORKS;
    if (standing == *best && !shares && !explains_better(state, &chosen->items[0], standing))
        return;
    if (standing < *best || !shares)
        chosen->count = 0;
    *best = standing;
    ARRAY_PUSH(chosen, *state);
}

static struct thread_state find_waiter(const state_list *states, const struct thread_state *first)
{
    if (first->wait && first->wait->is_own)
        return *first;
    struct thread_state waiter = {0};
    ARRAY_EACH(state, states) {
        const struct timed_wait *wait = state->wait;
        if (wait && wait->is_own && wait->awaited >= AWAITS_PIPE && wait->awaited != AWAITS_WORK &&
            (!waiter.wait || wait->span.start_ns > waiter.wait->span.start_ns))
            waiter = *state;
    }
    return waiter;
}

// The holder runs or, failing that, waits for something else while it has the lock.
static struct thread_state find_holder(const state_list *states, const state_list *chosen)
{
    const struct thread_state *blocked = NULL;
    ARRAY_EACH(state, chosen)
        if (state->wait && awaits_lock(state->wait->awaited))
            blocked = state;
    struct thread_state holder = {0};
    for (size_t i = 0; blocked && i < states->count; i++) {
        const struct thread_state *state = &states->items[i];
        if (state->thread->key.process != blocked->thread->key.process || !state->thread->leads)
            continue;
        if (!state->wait)
            return *state;
        if (is_outside(state->wait->awaited) && blocked->wait->awaited == AWAITS_LOCK &&
            state->wait->span.end_ns - SLACK_NS <= blocked->wait->span.end_ns)
            holder = *state;
    }
    return holder;
}

static bool has_process(const state_list *states, int64_t process)
{
    ARRAY_EACH(state, states)
        if (state->thread->key.process == process)
            return true;
    return false;
}

static bool has_thread(const state_list *states, const struct timed_thread *thread)
{
    ARRAY_EACH(state, states)
        if (state->thread == thread)
            return true;
    return false;
}

// Each task in a queue counts as much as one that runs, on whichever thread that is.
static void add_queue(const state_list *states, const struct thread_state *first,
                      state_list *chosen)
{
    ARRAY_EACH(state, states)
        if (state->thread->key.process == first->thread->key.process && !state->wait &&
            state->thread->leads && !has_thread(chosen, state->thread))
            ARRAY_PUSH(chosen, *state);
    for (int64_t i = 0; i < first->queue->tasks; i++)
        ARRAY_PUSH(chosen,
                   (struct thread_state){.thread = first->thread, .wait = &first->queue->wait});
}

static void add_queues(const state_list *states, state_list *chosen)
{
    ARRAY_EACH(state, states)
        if (state->thread && state->queue && has_process(chosen, state->thread->key.process))
            add_queue(states, state, chosen);
}

void choose_threads(const state_list *states, struct timed_thread_key root, struct choice *choice)
{
    struct thread_state first = {0};
    ARRAY_EACH(state, states)
        if (state->thread->key.process == root.process && state->thread->key.tid == root.tid)
            first = *state;
    choice->chosen.count = 0;
    choice->waiter = (struct thread_state){0};
    // Between two polls it may be queued for a core, but the run still waits for what it polls.
    struct thread_state asker = {.thread = first.thread, .wait = first.wait ?: first.next_poll};
    const struct timed_wait *wait = asker.wait;
    bool is_held_up_itself =
        first.thread && (!wait || awaits_lock(wait->awaited) || wait->awaited == AWAITS_DISK ||
                         wait->awaited == AWAITS_TERMINAL);
    const struct timed_thread *joined = find_joined(states, wait);
    enum standing best = IRRELEVANT;
    for (size_t i = 0; !is_held_up_itself && i < states->count; i++) {
        const struct thread_state *state = &states->items[i];
        if (state->thread != first.thread && may_wait_for(&asker, state))
            consider(state, standing_of(state, &asker, joined), &best, &choice->chosen);
    }
    if (choice->chosen.count)
        choice->waiter = find_waiter(states, &asker);
    else if (first.thread)
        ARRAY_PUSH(&choice->chosen, first);
    add_queues(states, &choice->chosen);
    choice->holder = find_holder(states, &choice->chosen);
}
