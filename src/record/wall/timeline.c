#include "record/wall/timeline.h"

#include "base/text/units.h"
#include "events/stacks/metrics.h"
#include "record/wall/choice.h"
#include "runtimes/runtime.h"

#define MIN_STEP_NS (50 * MICROSECOND)
#define TICK_NS (10 * MILLISECOND) // The longest that a timer's sample can be late.

enum {
    MAX_STEPS = 8192, // The instants at which threads are chosen.
    STEPS_IN_A_BUCKET = 16,
    MIN_POLLS = 3,
};

struct share {
    struct share_key {
        const struct timed_thread *thread;
        uint64_t stack;
    } key;
    int64_t time_ns;
};

struct sweep {
    struct timeline *timeline;
    const struct sharing *sharing;
    int64_t end_ns;
    MAP(struct {
        stack_id key;
        bool is_own;
    }) known_stacks;
    ARRAY(struct timed_thread *) alive; // At some time in the bucket.
    state_list states;
    struct choice choice;
    MAP(struct share) shares; // Of the bucket.
};

static void sweep_deinit(struct sweep *sweep)
{
    map_deinit(&sweep->known_stacks);
    array_deinit(&sweep->alive);
    array_deinit(&sweep->states);
    array_deinit(&sweep->choice.chosen);
    map_deinit(&sweep->shares);
}

static void thread_deinit(struct timed_thread *thread)
{
    array_deinit(&thread->waits);
    array_deinit(&thread->bursts);
    array_deinit(&thread->queues);
}

void timeline_deinit(struct timeline *timeline)
{
    ARRAY_EACH(thread, &timeline->threads)
        thread_deinit(thread);
    map_deinit(&timeline->threads);
}

static bool has_own_code(struct sweep *sweep, stack_id stack)
{
    bool added;
    typeof(sweep->known_stacks.items) known = MAP_PUT(&sweep->known_stacks, &stack, &added);
    if (added)
        known->is_own = named_own_part(&sweep->sharing->own, stack);
    return known->is_own;
}

static bool is_queued(const struct burst *burst)
{
    return wait_mark_read(burst->stack, &(enum awaited){0});
}

// The CPU time that the thread was sampled for in a span. `*next` goes on through its bursts.
static int64_t take_cpu_ns(const struct timed_thread *thread, struct span span, size_t *next)
{
    int64_t cpu_ns = 0;
    for (; *next < thread->bursts.count && thread->bursts.items[*next].at_ns < span.end_ns;
         ++*next) {
        const struct burst *burst = &thread->bursts.items[*next];
        cpu_ns += burst->at_ns >= span.start_ns && !is_queued(burst) ? burst->time_ns : 0;
    }
    return cpu_ns;
}

// A thread polls if it sleeps in one place again and again, and does little in between.
static void find_series(struct sweep *sweep, struct timed_thread *thread)
{
    struct timed_wait *waits = thread->waits.items;
    int64_t polled_ns = 0, end_ns = sweep->end_ns;
    for (size_t first = 0, end, next_burst = 0; first < thread->waits.count; first = end) {
        for (end = first + 1; end < thread->waits.count && waits[end].stack == waits[first].stack &&
                              waits[end].awaited == waits[first].awaited;)
            end++;
        struct span series = {waits[first].span.start_ns, waits[end - 1].span.end_ns};
        bool polls = waits[first].awaited == AWAITS_TIMER && end - first >= MIN_POLLS &&
                     take_cpu_ns(thread, series, &next_burst) < span_duration(series) / 8;
        bool is_own = has_own_code(sweep, waits[first].stack);
        for (size_t i = first; i < end; i++) {
            waits[i].series_end_ns = polls ? series.end_ns : waits[i].span.end_ns;
            waits[i].polls = polls;
            waits[i].is_own = is_own;
        }
        thread->leads |= is_own;
        if (polls) {
            polled_ns += min_i64(series.end_ns, end_ns) - series.start_ns;
            thread->polls_until_ns = series.end_ns;
        }
    }
    int64_t life_ns = min_i64(thread->life.end_ns, end_ns) -
                      max_i64(thread->life.start_ns, sweep->timeline->run.start_ns);
    thread->ticks = !thread_is_first(thread) && polled_ns > life_ns / 4 * 3;
}

// A runtime's thread may wake for other tasks while one of them goes on waiting for a child.
static void join_waits_for_children(const struct own_code *own, struct timed_thread *thread)
{
    const struct timed_wait *later = NULL;
    for (size_t i = thread->waits.count; i > 0; i--) {
        struct timed_wait *wait = &thread->waits.items[i - 1];
        if (wait->awaited != AWAITS_CHILD)
            continue;
        if (later && (later->is_task || wait->is_task) &&
            named_own_part(own, later->stack) == named_own_part(own, wait->stack))
            wait->series_end_ns = later->series_end_ns;
        later = wait;
    }
}

// A runtime's own threads have their purpose as their outermost frame, in brackets. A stack that
// was cut short may begin with any function.
static bool serves_runtime(stack_id stack)
{
    while (stack && stack_caller(stack))
        stack = stack_caller(stack);
    struct slice name = atom_slice(stack ? frame_get(stack_leaf(stack))->function : 0);
    return slice_starts_with(name, "[") && runtimes_activity_of(name);
}

static void link_joins(struct sweep *sweep, struct timed_thread *thread)
{
    ARRAY_EACH(wait, &thread->waits) {
        struct timed_thread_key key = {.process = thread->key.process, .tid = wait->joined_tid};
        struct timed_thread *joined = MAP_FIND(&sweep->timeline->threads, &key);
        wait->joined = joined;
        if (joined)
            joined->is_joined = true;
    }
}

static void prepare_thread(struct sweep *sweep, struct timed_thread *thread)
{
    thread->leads |= thread_is_first(thread);
    ARRAY_EACH(burst, &thread->bursts)
        thread->leads = thread->leads || has_own_code(sweep, burst->stack);
    for (size_t i = 0; i < thread->bursts.count && !thread->leads && !thread->serves; i++)
        thread->serves = serves_runtime(thread->bursts.items[i].stack);
    find_series(sweep, thread);
    join_waits_for_children(&sweep->sharing->own, thread);
    link_joins(sweep, thread);
}

// What is not the user's code is shown below the code of theirs that waits for it.
static void give(struct sweep *sweep, const struct timed_thread *thread, stack_id stack,
                 int64_t time_ns)
{
    if (time_ns <= 0)
        return;
    if (!has_own_code(sweep, stack)) {
        stack_id outer = thread->waiter;
        bool is_child = thread->key.process != sweep->timeline->root.process &&
                        thread->key.process != sweep->sharing->main;
        if (is_child && thread->executable && !thread->has_waiter_within) {
            struct slice program = path_base_name(atom_slice(thread->executable));
            outer = stack_push_mark(
                outer, atom_printf(PROCESS_MARK "%.*s]", (int)program.size, program.data),
                FRAME_VERBATIM);
        } else if (outer) {
            outer = stack_push_mark(outer, atom_of_string(THREAD_MARK), FRAME_VERBATIM);
        }
        stack = stacks_join(outer, stack);
    }
    MAP_GET(&sweep->shares, (&(struct share_key){.thread = thread, .stack = stack}))->time_ns +=
        time_ns;
}

// Its stack is that of its wait, or of its next sample.
static stack_id push_holder(struct sweep *sweep, stack_id stack, const struct thread_state *holder,
                            int64_t at_ns)
{
    const struct timed_thread *thread = holder->thread;
    stack_id held = holder->wait ? holder->wait->stack : 0;
    for (size_t i = thread->next_burst; !held && i < thread->bursts.count; i++)
        if (thread->bursts.items[i].at_ns >= at_ns && !is_queued(&thread->bursts.items[i]))
            held = thread->bursts.items[i].stack;
    held = named_own_part(&sweep->sharing->own, held);
    if (!held)
        return stack;
    const struct frame *frame = frame_get(stack_leaf(held));
    SCOPED(text_deinit) struct text name = {0};
    if (frame->flags & FRAME_VERBATIM || !runtimes_tidy_symbol(&name, atom_slice(frame->function)))
        text_add(&name, atom_slice(frame->function));
    return stack_push_mark(stack, atom_printf(HOLDER_MARK "%s]", text_string(&name)),
                           FRAME_VERBATIM);
}

static const struct timed_queue *find_queue(struct timed_thread *thread, int64_t at_ns)
{
    for (; thread->next_queue < thread->queues.count; thread->next_queue++) {
        const struct timed_queue *queue = &thread->queues.items[thread->next_queue];
        if (at_ns < queue->wait.span.end_ns)
            return at_ns >= queue->wait.span.start_ns && queue->tasks ? queue : NULL;
    }
    return NULL;
}

static void list_states(struct sweep *sweep, int64_t at_ns)
{
    sweep->states.count = 0;
    ARRAY_EACH(each, &sweep->alive) {
        struct timed_thread *thread = *each;
        if (at_ns < thread->life.start_ns || at_ns >= thread->life.end_ns)
            continue;
        const struct timed_wait *waits = thread->waits.items;
        while (thread->next_wait < thread->waits.count &&
               waits[thread->next_wait].span.end_ns <= at_ns)
            thread->next_wait++;
        struct thread_state state = {.thread = thread, .queue = find_queue(thread, at_ns)};
        size_t next = thread->next_wait;
        if (next < thread->waits.count && waits[next].span.start_ns <= at_ns)
            state.wait = &waits[next];
        else if (next && next < thread->waits.count && waits[next].polls &&
                 waits[next].series_end_ns == waits[next - 1].series_end_ns)
            state.next_poll = &waits[next];
        ARRAY_PUSH(&sweep->states, state);
    }
}

static void share_step(struct sweep *sweep, int64_t at_ns, int64_t step_ns)
{
    list_states(sweep, at_ns);
    struct choice *choice = &sweep->choice;
    choose_threads(&sweep->states, sweep->timeline->root, choice);
    if (!choice->chosen.count)
        MAP_GET(&sweep->timeline->threads, &sweep->timeline->root)->owed_ns += step_ns;
    int64_t left = (int64_t)choice->chosen.count;
    ARRAY_EACH(state, &choice->chosen) {
        int64_t part_ns = step_ns / left--;
        step_ns -= part_ns;
        struct timed_thread *thread = state->thread;
        thread->waiter =
            choice->waiter.wait && choice->waiter.thread != thread ? choice->waiter.wait->stack : 0;
        thread->has_waiter_within =
            thread->waiter && choice->waiter.thread->key.process == thread->key.process;
        if (!state->wait) {
            thread->owed_ns += part_ns;
            continue;
        }
        stack_id stack = wait_mark_push(state->wait->stack, state->wait->awaited);
        if (choice->holder.thread && awaits_lock(state->wait->awaited))
            stack = push_holder(sweep, stack, &choice->holder, at_ns);
        give(sweep, thread, stack, part_ns);
    }
}

// A burst never gets more wall time than it lasted. What is left waits for the next ones.
static void pay_bursts(struct sweep *sweep, struct timed_thread *thread, int64_t until_ns)
{
    size_t end = thread->next_burst;
    int64_t total_ns = 0;
    for (; end < thread->bursts.count && thread->bursts.items[end].at_ns <= until_ns; end++)
        total_ns += thread->bursts.items[end].time_ns;
    for (; thread->next_burst < end; thread->next_burst++) {
        const struct burst *burst = &thread->bursts.items[thread->next_burst];
        int64_t part_ns = burst->time_ns;
        if (thread->owed_ns < total_ns)
            part_ns = (int64_t)((__int128)thread->owed_ns * burst->time_ns / total_ns);
        give(sweep, thread, burst->stack, part_ns);
        thread->owed_ns -= part_ns;
        total_ns -= burst->time_ns;
    }
}

static void give_to_mark(struct sweep *sweep, const struct timed_thread *thread, const char *mark,
                         int64_t time_ns)
{
    give(sweep, thread, stack_push_mark(0, atom_of_string(mark), FRAME_UNPLACED), time_ns);
}

// For time in which a thread neither was seen to wait nor was sampled. A little always follows its
// last sample. A thread that ends before its waits are first looked at has those in here too.
static void pay_rest(struct sweep *sweep, struct timed_thread *thread)
{
    bool is_little = thread->owed_ns <= 2 * sweep->sharing->period_ns + TICK_NS;
    const char *why = thread->is_blind ? HIDDEN_KERNEL_MARK : UNACCOUNTED_MARK;
    if (is_little)
        why = thread->bursts.count ? "[not sampled]" : "[threads too short to sample]";
    int64_t cpu_ns = min_i64(thread->owed_ns, thread->unsampled_ns);
    give_to_mark(sweep, thread, why, cpu_ns);
    give_to_mark(sweep, thread, UNACCOUNTED_MARK, thread->owed_ns - cpu_ns);
    thread->owed_ns = 0;
}

static void write_shares(struct sweep *sweep, int64_t at_ns)
{
    ARRAY_EACH(share, &sweep->shares) {
        const struct timed_thread *thread = share->key.thread;
        struct sample sample = {.key = {.metric = metric_atom(METRIC_WALL),
                                        .unit = metric_unit(METRIC_WALL),
                                        .process = (process_id)thread->key.process,
                                        .thread = thread->name,
                                        .stack = (stack_id)share->key.stack,
                                        .tid = thread->key.tid},
                                .at_ns = max_i64(at_ns, thread->life.start_ns) +
                                         sweep->sharing->epoch_ns,
                                .value = share->time_ns};
        sweep->sharing->sink->samples(sweep->sharing->sink, &sample, 1);
    }
    map_deinit(&sweep->shares);
}

static void share_bucket(struct sweep *sweep, struct span bucket, int64_t step_ns, bool is_last)
{
    sweep->alive.count = 0;
    ARRAY_EACH(thread, &sweep->timeline->threads)
        if (thread->life.start_ns < bucket.end_ns && thread->life.end_ns > bucket.start_ns)
            ARRAY_PUSH(&sweep->alive, thread);
    for (int64_t from_ns = bucket.start_ns; from_ns < bucket.end_ns; from_ns += step_ns) {
        int64_t length_ns = min_i64(step_ns, bucket.end_ns - from_ns);
        // Anywhere in the step, so that no loop of the program's can fall in step with it.
        share_step(sweep,
                   from_ns + (int64_t)(XXH3_64bits(&from_ns, sizeof from_ns) % (uint64_t)length_ns),
                   length_ns);
    }
    ARRAY_EACH(thread, &sweep->timeline->threads) {
        bool is_over = is_last || thread->life.end_ns <= bucket.end_ns;
        pay_bursts(sweep, thread, is_over ? INT64_MAX : bucket.end_ns);
        if (is_over && thread->owed_ns)
            pay_rest(sweep, thread);
    }
    write_shares(sweep, bucket.start_ns);
}

static void forget_past(struct timeline *timeline, int64_t end_ns)
{
    typeof(timeline->threads) kept = {0};
    ARRAY_EACH(thread, &timeline->threads) {
        thread_deinit(thread);
        if (thread->has_ended || thread->life.end_ns < timeline->run.start_ns)
            continue;
        thread->next_wait = thread->next_burst = thread->next_queue = 0;
        thread->life.end_ns = min_i64(thread->life.end_ns, end_ns);
        *MAP_GET(&kept, &thread->key) = *thread;
    }
    map_deinit(&timeline->threads);
    timeline->threads = kept;
    timeline->entries = 0;
    timeline->run.start_ns = end_ns;
}

void timeline_share_out(struct timeline *timeline, int64_t end_ns, const struct sharing *sharing)
{
    SCOPED(sweep_deinit)
    struct sweep sweep = {.timeline = timeline, .sharing = sharing, .end_ns = end_ns};
    struct timed_thread *root = MAP_GET(&timeline->threads, &timeline->root);
    root->life.start_ns = timeline->run.start_ns;
    root->life.end_ns = root->has_ended ? root->life.end_ns : end_ns;
    ARRAY_EACH(thread, &timeline->threads)
        prepare_thread(&sweep, thread);
    int64_t step_ns = max_i64((end_ns - timeline->run.start_ns) / MAX_STEPS, MIN_STEP_NS);
    for (int64_t from_ns = timeline->run.start_ns; from_ns < end_ns;) {
        struct span bucket = {from_ns, min_i64(from_ns + STEPS_IN_A_BUCKET * step_ns, end_ns)};
        share_bucket(&sweep, bucket, step_ns, bucket.end_ns == end_ns);
        from_ns = bucket.end_ns;
    }
    forget_past(timeline, end_ns);
}
