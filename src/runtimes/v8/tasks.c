// The async function that Node is waiting for while its event loop sleeps. The search for it costs
// the program nothing: it is asleep.
#include "base/system/clock.h"
#include "runtimes/task_finders.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/pending.h"
#include "runtimes/v8/v8.h"

enum {
    MAX_DEPTH = 64,
    MIN_BEATS = 3,
    TIME_SHARE = 4,    // Searching takes at most one part in this many of sonde's time.
    MAX_DOUBLINGS = 6, // Of that number, after searches that found nothing new.
};

// How many timers have been awaited in one place.
struct beats {
    stack_id key;
    uint64_t last_start;
    int64_t count;
};

struct answer {
    stack_id stack;
    enum awaited awaited;
    const struct suspended *task; // NULL for a timer's callback, or the event loop itself.
};

struct node_tasks {
    struct js_code code;
    struct js_pending pending;
    ARRAY(struct answer) answers;
    MAP(struct beats) beats;
    bool has_async_answers;
    enum awaited outside;
    struct text schedule; // The thread's counts when they were found. They change if it runs.
    int64_t searched_ns, search_cost_ns;
    int64_t needless_searches; // So far. They found only the functions that were known to wait.
    bool any_resumed;          // Of the answers of the last search.
    bool has_newcomers; // A function has been seen to start waiting while all others went on.
};

static void detach(void *state)
{
    struct node_tasks *tasks = state;
    js_code_deinit(&tasks->code);
    js_pending_deinit(&tasks->pending);
    array_deinit(&tasks->answers);
    map_deinit(&tasks->beats);
    text_deinit(&tasks->schedule);
    free(tasks);
}

static enum attachment attach(const struct attach_request *request, void **state_out)
{
    struct v8_heap heap;
    enum attachment outcome = v8_heap_init(&heap, request);
    if (outcome == ATTACH_DONE) {
        struct node_tasks *tasks = *state_out = xcalloc(1, sizeof *tasks);
        tasks->code.functions.heap = heap;
    }
    return outcome;
}

static stack_id push_closure(struct node_tasks *tasks, stack_id caller, uint64_t closure,
                             int64_t offset)
{
    struct js_functions *functions = &tasks->code.functions;
    uint64_t shared = v8_field(&functions->heap, closure, functions->heap.layout.function_shared);
    stack_id own =
        js_bytecode_frame(&tasks->code, js_bytecode_of(functions, shared), offset, closure);
    if (own)
        return stack_push(caller, stack_leaf(own));
    struct js_function function = js_function_of(functions, shared); // It has not run yet.
    return function.file ? js_push(caller, functions, &function, function.start, false) : caller;
}

static stack_id stack_of(struct node_tasks *tasks, const struct suspended *task, int depth)
{
    const struct suspended *awaiter = MAP_FIND(&tasks->pending.suspended, &task->awaiter);
    stack_id caller = awaiter && depth < MAX_DEPTH ? stack_of(tasks, awaiter, depth + 1) : 0;
    return push_closure(tasks, caller, task->closure, task->offset);
}

static bool leaves_node(stack_id stack)
{
    while (stack && slice_starts_with(atom_slice(frame_get(stack_leaf(stack))->file), "node:"))
        stack = stack_caller(stack);
    return stack;
}

static bool read_proc(pid_t pid, const char *name, struct text *text)
{
    SCOPED(free_pointer) char *path = xasprintf("/proc/%d/task/%d/%s", (int)pid, (int)pid, name);
    text_clear(text);
    return read_regular_file(path, text) && text->count;
}

// What an event loop can be woken by, other than its timers.
static enum awaited outside_wait(pid_t pid, long epoll)
{
    SCOPED(text_deinit) struct text text = {0};
    if (read_proc(pid, "children", &text))
        return AWAITS_CHILD;
    read_proc(pid, atom_text(atom_printf("fdinfo/%ld", epoll)), &text);
    for (const char *at = text_string(&text); (at = strstr(at, "tfd:")); at++) {
        SCOPED(free_pointer)
        char *path = xasprintf("/proc/%d/fd/%ld", (int)pid, strtol(at + strlen("tfd:"), NULL, 10));
        struct stat status;
        if (stat(path, &status) == 0 && S_ISSOCK(status.st_mode))
            return AWAITS_NETWORK;
    }
    return AWAITS_UNKNOWN;
}

// A timeout of V8's own, or of a timer in the background, can make the loop seem to wait for a
// timer. Without one, it waits for its pipes, through which the other threads wake it.
static enum awaited without_idle_timers(const struct node_tasks *tasks, enum awaited outside)
{
    ARRAY_EACH(timer, &tasks->pending.timers)
        if (!timer->is_background)
            return outside;
    return outside ?: AWAITS_PIPE;
}

static void add_answer(struct node_tasks *tasks, stack_id stack, enum awaited awaited,
                       const struct suspended *task)
{
    if (leaves_node(stack))
        ARRAY_PUSH(&tasks->answers,
                   (struct answer){.stack = stack, .awaited = awaited, .task = task});
}

static void count_beat(struct node_tasks *tasks, stack_id stack, uint64_t timer_start)
{
    struct beats *beats = MAP_GET(&tasks->beats, &stack);
    beats->count += !beats->count || timer_start != beats->last_start;
    beats->last_start = timer_start;
}

static bool have_same_root(stack_id one, stack_id other)
{
    while (stack_caller(one))
        one = stack_caller(one);
    while (stack_caller(other))
        other = stack_caller(other);
    return frame_get(stack_leaf(one))->function == frame_get(stack_leaf(other))->function;
}

static int64_t beats_of(const struct node_tasks *tasks, stack_id stack)
{
    const struct beats *beats = MAP_FIND(&tasks->beats, &stack);
    return beats ? beats->count : 1;
}

// A heartbeat sleeps in one place several times as often as a function that does not await it.
static bool is_heartbeat(const struct node_tasks *tasks, stack_id stack)
{
    ARRAY_EACH(other, &tasks->answers)
        if (beats_of(tasks, stack) >= MIN_BEATS * beats_of(tasks, other->stack) &&
            !have_same_root(stack, other->stack))
            return true;
    return false;
}

static void drop_heartbeats(struct node_tasks *tasks)
{
    typeof(tasks->answers) kept = {0};
    ARRAY_EACH(answer, &tasks->answers)
        if (!is_heartbeat(tasks, answer->stack))
            ARRAY_PUSH(&kept, *answer);
    array_deinit(&tasks->answers);
    tasks->answers = kept;
}

// The suspended functions that await no other; or if there are none, the callbacks of timers.
static void find_answers(struct node_tasks *tasks, enum awaited outside)
{
    tasks->answers.count = 0;
    js_pending_find(&tasks->pending, &tasks->code.functions.heap);
    enum awaited otherwise = without_idle_timers(tasks, outside);
    ARRAY_EACH(task, &tasks->pending.suspended) {
        if (task->awaits_another || (task->is_background && !task->timer))
            continue;
        stack_id stack = stack_of(tasks, task, 0);
        if (task->timer)
            count_beat(tasks, stack, task->timer_start);
        add_answer(tasks, stack, task->timer ? AWAITS_TIMER : otherwise, task);
    }
    drop_heartbeats(tasks);
    tasks->outside = outside;
    tasks->has_async_answers = tasks->answers.count;
    if (tasks->answers.count)
        return;
    ARRAY_EACH(timer, &tasks->pending.timers)
        if (outside == AWAITS_UNKNOWN && !timer->is_background)
            add_answer(tasks, push_closure(tasks, 0, timer->callback, 0), AWAITS_TIMER, NULL);
    if (tasks->answers.count)
        return;
    // Such a timer may also be the deadline in a race with the real work.
    ARRAY_EACH(task, &tasks->pending.suspended)
        if (task->is_background && outside != AWAITS_UNKNOWN)
            add_answer(tasks, stack_of(tasks, task, 0), outside, task);
    if (!tasks->answers.count && otherwise != outside)
        ARRAY_PUSH(&tasks->answers, (struct answer){.awaited = otherwise});
}

// Node has run since the last search. The functions that it has not resumed are still waiting.
static void drop_resumed(struct node_tasks *tasks)
{
    size_t kept = 0;
    ARRAY_EACH(answer, &tasks->answers)
        if (answer->task && js_is_still_suspended(&tasks->code.functions.heap, answer->task))
            tasks->answers.items[kept++] = *answer;
    tasks->any_resumed |= kept < tasks->answers.count;
    tasks->answers.count = kept;
}

// Searches make looks costly, and so rare. A quick interval must not cause one at every look.
static void update_answers(struct node_tasks *tasks, pid_t pid, long epoll, struct slice schedule)
{
    drop_resumed(tasks);
    size_t still_waiting = tasks->any_resumed ? 0 : tasks->answers.count;
    int64_t share = TIME_SHARE;
    if (still_waiting && !tasks->has_newcomers)
        share <<= min_i64(tasks->needless_searches, MAX_DOUBLINGS);
    if (tasks->code.now_ns < tasks->searched_ns + share * tasks->search_cost_ns)
        return;
    text_clear(&tasks->schedule);
    text_add(&tasks->schedule, schedule);
    int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    find_answers(tasks, outside_wait(pid, epoll));
    tasks->search_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
    tasks->searched_ns = tasks->code.now_ns;
    tasks->any_resumed = false;
    if (still_waiting && tasks->answers.count > still_waiting)
        tasks->has_newcomers = true;
    else if (still_waiting)
        tasks->needless_searches++;
}

// The descriptor that the main thread waits for events on, or -1. The numbers are x86-64's.
static long awaited_epoll(pid_t pid)
{
    enum {
        EPOLL_WAIT = 232,
        EPOLL_PWAIT = 281,
        EPOLL_PWAIT2 = 441
    };
    SCOPED(text_deinit) struct text text = {0};
    if (!read_proc(pid, "syscall", &text))
        return -1;
    char *arguments;
    long number = strtol(text.items, &arguments, 10);
    bool is_epoll = number == EPOLL_WAIT || number == EPOLL_PWAIT || number == EPOLL_PWAIT2;
    return is_epoll ? strtol(arguments, NULL, 16) : -1;
}

static struct waiting_task choose_answer(const struct node_tasks *tasks, bool others_run)
{
    struct waiting_task answer = {0};
    if (tasks->answers.count) {
        const struct answer *chosen = &tasks->answers.items[task_in_turn(tasks->answers.count)];
        answer = (struct waiting_task){.stack = chosen->stack, .awaited = chosen->awaited};
    }
    // The work of other threads explains the wait better than a timer that no function awaits.
    if (others_run && tasks->outside == AWAITS_UNKNOWN) {
        answer.stack = tasks->has_async_answers ? answer.stack : 0;
        if (!answer.stack || !answer.awaited)
            answer.awaited = AWAITS_PIPE;
    }
    return answer;
}

static struct waiting_task read_waiting_task(void *state, int pid, int tid,
                                             UNUSED uint32_t generation, bool others_run)
{
    struct node_tasks *tasks = tid == pid ? task_finder_of(state, pid) : NULL;
    long epoll = tasks ? awaited_epoll(pid) : -1;
    if (epoll < 0)
        return (struct waiting_task){0};
    SCOPED(text_deinit) struct text schedule = {0};
    tasks->code.now_ns = monotonic_ns();
    if (!read_proc(pid, "schedstat", &schedule) ||
        !slice_is(text_slice(&tasks->schedule), text_string(&schedule)))
        update_answers(tasks, pid, epoll, text_slice(&schedule));
    return choose_answer(tasks, others_run);
}

static void *create(UNUSED struct live_processes *processes)
{
    struct task_finders *finders = xmalloc(sizeof *finders);
    *finders = (struct task_finders){.attach = attach, .detach = detach};
    return finders;
}

const struct live_reader v8_live_reader = {
    .create = create, .destroy = task_finders_destroy, .read_waiting_task = read_waiting_task};
