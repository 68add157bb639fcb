// The async function that Node is waiting for while its event loop sleeps. Nothing lists those, so
// its heap is searched for the suspended ones. That costs the program nothing: it is asleep.
#include "base/system/clock.h"
#include "runtimes/task_finders.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/v8.h"

// Words of a JSAsyncFunctionObject.
enum {
    ASYNC_CLOSURE = 3,
    ASYNC_OFFSET = 6,
    ASYNC_RESUME_MODE,
    ASYNC_CONTINUATION, // Negative unless it is suspended.
    ASYNC_REGISTERS,
    ASYNC_PROMISE,
    SHAPE_WORDS,
};

// Words of an object of Node's class Timeout, whose properties lie in the order of its constructor.
enum {
    TIMEOUT_DURATION = 3,
    TIMEOUT_PREVIOUS,
    TIMEOUT_NEXT,
    TIMEOUT_START,
    TIMEOUT_CALLBACK,
    TIMEOUT_ARGUMENTS,
    TIMEOUT_REPEAT,
    TIMEOUT_DESTROYED,
    TIMEOUT_REFERENCED, // False after `unref`.
    TIMEOUT_WORDS,
};

enum {
    MAX_PAGES = 2048, // Half a gigabyte.
    MAX_TASKS = 256,
    MAX_LINKS = 10, // From a promise to the function that awaits it.
    MAX_VISITS = 100,
    MAX_DEPTH = 64,
    TIME_SHARE = 4, // Searching takes at most one part in this many of sonde's time.
};

struct suspended {
    uint64_t key; // The object.
    uint64_t words[SHAPE_WORDS];
    uint64_t awaiter; // The object of the function that awaits this one, or 0.
    bool awaits_another, awaits_timer;
    bool is_background; // It awaits a timer that does not keep the program running.
};

struct timer {
    uint64_t callback;
    bool is_background;
};

struct node_tasks {
    struct js_code code;
    MAP(struct suspended) suspended;
    ARRAY(struct timer) timers; // Those that are pending.
    ARRAY(struct waiting_task) answers;
    bool has_async_answers;
    enum awaited outside;
    struct text schedule; // The thread's counts when they were found. They change if it runs.
    int64_t next_ns;
    int links_left; // In the search for one awaiting function.
};

static void detach(void *state)
{
    struct node_tasks *tasks = state;
    js_code_deinit(&tasks->code);
    map_deinit(&tasks->suspended);
    array_deinit(&tasks->timers);
    array_deinit(&tasks->answers);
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

static bool is_suspended(struct v8_heap *heap, const uint64_t *words)
{
    return v8_is_integer(words[ASYNC_CONTINUATION]) && v8_integer(words[ASYNC_CONTINUATION]) >= 0 &&
           v8_is_integer(words[ASYNC_RESUME_MODE]) && v8_is_integer(words[ASYNC_OFFSET]) &&
           v8_integer(words[ASYNC_OFFSET]) >= heap->layout.bytecode_start - 1 &&
           v8_is_object(words[ASYNC_CLOSURE]) && v8_is_object(words[ASYNC_REGISTERS]) &&
           v8_is_object(words[ASYNC_PROMISE]) &&
           v8_type_of_map(heap, words[0]) == heap->layout.type_async;
}

// One that has fired, or been cleared, is on no list.
static bool is_pending_timeout(struct v8_heap *heap, const uint64_t *words)
{
    enum {
        MAP_PROPERTIES = 40,
        FIRST_NAME = 24
    };
    uint64_t duration = words[TIMEOUT_DURATION];
    if (!duration || !(v8_is_integer(duration) || v8_is_integer(words[TIMEOUT_START])) ||
        !v8_is_object(words[TIMEOUT_PREVIOUS]) || !v8_is_object(words[TIMEOUT_NEXT]) ||
        !v8_is_object(words[TIMEOUT_CALLBACK]) || !v8_is_object(words[TIMEOUT_CALLBACK + 1]) ||
        v8_type_of_map(heap, words[0]) < V8_FIRST_OBJECT_TYPE)
        return false;
    uint64_t properties = v8_field(heap, words[0], MAP_PROPERTIES);
    atom name = v8_atom(heap, v8_field(heap, properties, FIRST_NAME))
                    ?: v8_atom(heap, v8_field(heap, properties, FIRST_NAME + WORD));
    return slice_is(atom_slice(name), "_idleTimeout") &&
           v8_type(heap, words[TIMEOUT_NEXT]) >= V8_FIRST_OBJECT_TYPE &&
           v8_is_function(heap, words[TIMEOUT_CALLBACK]);
}

// A pending timer is not destroyed, so that word shows what `false` is.
static struct timer timer_of(const uint64_t *words)
{
    return (struct timer){.callback = words[TIMEOUT_CALLBACK],
                          .is_background = words[TIMEOUT_REFERENCED] == words[TIMEOUT_DESTROYED]};
}

// An object without elements or outside properties has the empty array for both; one that has been
// moved has a plain address for its map.
static void search_page(struct node_tasks *tasks, uint64_t page, const uint64_t *words)
{
    struct v8_heap *heap = &tasks->code.functions.heap;
    for (size_t at = 0; at + TIMEOUT_WORDS <= V8_PAGE_BYTES / WORD; at++) {
        const uint64_t *object = words + at;
        if (object[1] != object[2] || object[0] == object[1] || !v8_is_object(object[0]) ||
            !v8_is_object(object[1]))
            continue;
        if (tasks->suspended.count < MAX_TASKS && is_suspended(heap, object))
            memcpy(MAP_GET(&tasks->suspended, &(uint64_t){page + at * WORD + 1})->words, object,
                   SHAPE_WORDS * sizeof *object);
        else if (tasks->timers.count < MAX_TASKS && is_pending_timeout(heap, object))
            ARRAY_PUSH(&tasks->timers, timer_of(object));
    }
}

// V8's pages are aligned, and start with their size or their flags.
static void search_heap(struct node_tasks *tasks)
{
    pid_t pid = tasks->code.functions.heap.pid;
    SCOPED(text_deinit) struct text maps = {0};
    SCOPED(free_pointer) uint64_t *words = xmalloc(V8_PAGE_BYTES);
    maps_read(pid, &maps);
    size_t pages = 0;
    struct maps_line line;
    for (struct slice rest = text_slice(&maps); maps_next(&rest, "rw-p", &line);) {
        if (line.path.size && !slice_starts_with(line.path, "[anon"))
            continue;
        for (uint64_t page = line.start + -line.start % V8_PAGE_BYTES;
             page + V8_PAGE_BYTES <= line.start + line.size && pages < MAX_PAGES;
             page += V8_PAGE_BYTES) {
            uint64_t first = remote_word(pid, page);
            if (first && first <= UINT32_MAX && remote_read(pid, page, V8_PAGE_BYTES, words)) {
                search_page(tasks, page, words);
                pages++;
            }
        }
    }
}

// A promise's reactions are closures, whose contexts hold the awaiting function or, as for
// Promise.all and `resolve`, the next promise.
static uint64_t find_awaiter(struct node_tasks *tasks, uint64_t object, int links)
{
    enum {
        PROMISE_REACTIONS = 3,
        CONTEXT_VARIABLES = 4,
        MAX_CONTEXT_SLOTS = 8,
        REACTION_WORDS = 6
    };
    struct v8_heap *heap = &tasks->code.functions.heap;
    const struct v8_layout *layout = &heap->layout;
    if (MAP_FIND(&tasks->suspended, &object))
        return object;
    int32_t type = links < MAX_LINKS ? v8_type(heap, object) : -1;
    int64_t first = 0, end = 0;
    if (type < 0)
        return 0;
    if (type == layout->type_promise) {
        end = (first = PROMISE_REACTIONS) + 1;
    } else if (type == layout->type_function) {
        end = (first = layout->function_context / WORD) + 1;
    } else if (type == layout->type_capability) {
        end = (first = 1) + 1;
    } else if (type == layout->type_reaction) {
        first = 1;
        end = REACTION_WORDS;
    } else if (type >= layout->first_context_type && type <= layout->last_context_type) {
        int64_t slots = v8_integer(v8_field(heap, object, V8_ARRAY_LENGTH));
        first = CONTEXT_VARIABLES;
        end = slots <= MAX_CONTEXT_SLOTS ? V8_ARRAY_ITEMS / WORD + slots : 0;
    }
    uint64_t found = 0;
    for (int64_t word = first; word < end && !found && tasks->links_left; word++) {
        tasks->links_left--;
        found = find_awaiter(tasks, v8_field(heap, object, word * WORD), links + 1);
    }
    return found;
}

static struct suspended *awaiter_of(struct node_tasks *tasks, uint64_t object)
{
    tasks->links_left = MAX_VISITS;
    return MAP_FIND(&tasks->suspended, &(uint64_t){find_awaiter(tasks, object, 0)});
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
    const struct suspended *awaiter = MAP_FIND(&tasks->suspended, &task->awaiter);
    stack_id caller = awaiter && depth < MAX_DEPTH ? stack_of(tasks, awaiter, depth + 1) : 0;
    return push_closure(tasks, caller, task->words[ASYNC_CLOSURE],
                        v8_integer(task->words[ASYNC_OFFSET]) -
                            (tasks->code.functions.heap.layout.bytecode_start - 1));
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
    ARRAY_EACH(timer, &tasks->timers)
        if (!timer->is_background)
            return outside;
    return outside ?: AWAITS_PIPE;
}

static void add_answer(struct node_tasks *tasks, stack_id stack, enum awaited awaited)
{
    if (leaves_node(stack))
        ARRAY_PUSH(&tasks->answers, (struct waiting_task){.stack = stack, .awaited = awaited});
}

// The suspended functions that await no other; or if there are none, the callbacks of timers.
static void find_answers(struct node_tasks *tasks, enum awaited outside)
{
    map_deinit(&tasks->suspended);
    tasks->timers.count = 0;
    search_heap(tasks);
    enum awaited otherwise = without_idle_timers(tasks, outside);
    ARRAY_EACH(task, &tasks->suspended) {
        struct suspended *awaiter = awaiter_of(tasks, task->words[ASYNC_PROMISE]);
        if (awaiter && awaiter != task) {
            task->awaiter = awaiter->key;
            awaiter->awaits_another = true;
        }
    }
    ARRAY_EACH(timer, &tasks->timers) {
        struct suspended *awaiter = awaiter_of(tasks, timer->callback);
        if (awaiter && timer->is_background)
            awaiter->is_background = true;
        else if (awaiter)
            awaiter->awaits_timer = true;
    }
    ARRAY_EACH(task, &tasks->suspended) {
        if (task->awaits_another || (task->is_background && !task->awaits_timer))
            continue;
        add_answer(tasks, stack_of(tasks, task, 0), task->awaits_timer ? AWAITS_TIMER : otherwise);
    }
    tasks->outside = outside;
    tasks->has_async_answers = tasks->answers.count;
    if (tasks->answers.count)
        return;
    ARRAY_EACH(timer, &tasks->timers)
        if (outside == AWAITS_UNKNOWN && !timer->is_background)
            add_answer(tasks, push_closure(tasks, 0, timer->callback, 0), AWAITS_TIMER);
    if (tasks->answers.count)
        return;
    // Such a timer may also be the deadline in a race with the real work.
    ARRAY_EACH(task, &tasks->suspended)
        if (task->is_background && outside != AWAITS_UNKNOWN)
            add_answer(tasks, stack_of(tasks, task, 0), outside);
    if (!tasks->answers.count && otherwise != outside)
        ARRAY_PUSH(&tasks->answers, (struct waiting_task){.awaited = otherwise});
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
    if (tasks->answers.count)
        answer = tasks->answers.items[task_in_turn(tasks->answers.count)];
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
    int64_t now_ns = tasks->code.now_ns = monotonic_ns();
    if (!read_proc(pid, "schedstat", &schedule) ||
        !slice_is(text_slice(&tasks->schedule), text_string(&schedule))) {
        tasks->answers.count = 0;
        if (now_ns < tasks->next_ns)
            return choose_answer(tasks, others_run);
        text_clear(&tasks->schedule);
        text_add(&tasks->schedule, text_slice(&schedule));
        int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        find_answers(tasks, outside_wait(pid, epoll));
        tasks->next_ns = now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns) * TIME_SHARE;
    }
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
