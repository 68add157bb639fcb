// The goroutines that a Go program is waiting for: one while none of them runs, and those that
// stand at a mutex.
#include "base/system/clock.h"
#include "runtimes/go/program.h"
#include "runtimes/task_finders.h"

enum {
    MAX_GOROUTINES = 256, // The oldest and the newest, half each.
    QUEUE_SAMPLE = 32,    // How many are looked at to estimate the queue at mutexes.
    TIME_SHARE = 10,      // Looking takes at most one part in this many of sonde's time.
};

struct known_goroutine {
    uint64_t key; // A hash of the goroutine's stack.
    stack_id stack;
    bool ticks; // As a heartbeat does, which nothing waits for.
};

struct go_tasks {
    struct go_program program;
    uint64_t all; // The address of runtime.allgs.
    MAP(struct known_goroutine) known;
    struct waiting_task answer;
    int64_t next_ns;
    int64_t next_search_ns; // For `all`.
};

struct go_slice {
    uint64_t items, length, capacity;
};

static void detach(void *state)
{
    struct go_tasks *tasks = state;
    go_program_deinit(&tasks->program);
    map_deinit(&tasks->known);
    free(tasks);
}

static enum attachment attach(const struct attach_request *request, void **state_out)
{
    if (!request->is_executable)
        return ATTACH_OTHER;
    struct go_tasks *tasks = xcalloc(1, sizeof *tasks);
    if (!go_program_init(&tasks->program, request)) {
        detach(tasks);
        return ATTACH_OTHER;
    }
    *state_out = tasks;
    return ATTACH_DONE;
}

// A stripped program has no symbol for it, but it is the only variable that is a slice of
// goroutines.
static uint64_t find_all_goroutines(struct go_program *program)
{
    uint64_t start = program->tables.zeroed_start + program->shift;
    SCOPED(text_deinit) struct text bytes = {0};
    remote_bytes(program->pid, start, program->tables.zeroed_end - program->tables.zeroed_start,
                 &bytes);
    struct go_slice slice;
    struct goroutine goroutine;
    for (size_t at = 0; at + sizeof slice <= bytes.count; at += WORD) {
        memcpy(&slice, bytes.items + at, sizeof slice);
        if (slice.length >= 2 && slice.length <= slice.capacity &&
            slice.capacity <= 4 * slice.length &&
            go_read_goroutine(program, remote_word(program->pid, slice.items), &goroutine) &&
            go_read_goroutine(program, remote_word(program->pid, slice.items + WORD), &goroutine))
            return start + at;
    }
    return 0;
}

// Empty until the runtime has started.
static struct go_slice read_all_goroutines(struct go_tasks *tasks)
{
    int64_t now_ns = monotonic_ns();
    if (!tasks->all && now_ns >= tasks->next_search_ns) {
        tasks->all = find_all_goroutines(&tasks->program);
        tasks->next_search_ns = now_ns + (monotonic_ns() - now_ns) * TIME_SHARE;
    }
    struct go_slice all;
    remote_read(tasks->program.pid, tasks->all, sizeof all, &all);
    return all;
}

static bool read_goroutine(struct go_tasks *tasks, const struct go_slice *all, uint64_t index,
                           struct goroutine *out)
{
    uint64_t address = remote_word(tasks->program.pid, all->items + index * WORD);
    return go_read_goroutine(&tasks->program, address, out);
}

enum goroutine_state {
    OF_NO_INTEREST, // It has ended, or is the runtime's own.
    WAITS_FOR_LOCK,
    WAITS_FOR_GOROUTINES,
    WAITS_FOR_OUTSIDE,
    CAN_RUN,
};

static enum goroutine_state state_of(stack_id stack, enum awaited *awaited_out)
{
    static const struct {
        const char *prefix;
        enum awaited awaited;
    } waits[] = {
        {.prefix = "time.Sleep", .awaited = AWAITS_TIMER},
        {.prefix = "net.(*netFD).", .awaited = AWAITS_NETWORK},
        {.prefix = "os.(*Process).Wait", .awaited = AWAITS_CHILD},
        {.prefix = "os.(*File).", .awaited = AWAITS_UNKNOWN},
    };
    static const char *const yields[] = {"runtime.asyncPreempt", "runtime.Gosched", NULL};
    static const char *const locks[] = {"sync.runtime_SemacquireMutex",
                                        "internal/sync.runtime_SemacquireMutex",
                                        "sync.runtime_SemacquireRWMutex", NULL};
    struct slice leaf = stack ? atom_slice(frame_get(stack_leaf(stack))->function) : slice_of("");
    enum goroutine_state state = OF_NO_INTEREST;
    if (slice_is(leaf, "runtime.gopark"))
        state = WAITS_FOR_GOROUTINES;
    else if (name_starts_with_any(leaf, yields))
        return CAN_RUN;
    else if (slice_starts_with(leaf, "syscall.") || slice_is(leaf, "runtime.cgocall"))
        state = WAITS_FOR_OUTSIDE;
    for (; stack && state; stack = stack_caller(stack)) {
        struct slice name = atom_slice(frame_get(stack_leaf(stack))->function);
        if (slice_is(name, "net.(*netFD).accept") || slice_is(name, "os/signal.loop"))
            return OF_NO_INTEREST;
        if (name_starts_with_any(name, locks)) {
            *awaited_out = AWAITS_LOCK;
            return WAITS_FOR_LOCK;
        }
        for (size_t i = 0; i < COUNT_OF(waits); i++) {
            if (slice_starts_with(name, waits[i].prefix)) {
                *awaited_out = waits[i].awaited;
                return WAITS_FOR_OUTSIDE;
            }
        }
    }
    return state;
}

// Naming is most of the cost, and most goroutines stand where they stood.
static struct known_goroutine examine(struct go_tasks *tasks, const struct goroutine *goroutine)
{
    enum {
        HASHED_BYTES = 8192,
        MAX_KNOWN = 1 << 16
    };
    char bytes[HASHED_BYTES];
    struct slice top =
        peek_memory(tasks->program.pid, goroutine->sp,
                    min_size(goroutine->stack_end - goroutine->sp, sizeof bytes), bytes);
    if (tasks->known.count > MAX_KNOWN)
        map_deinit(&tasks->known);
    bool added;
    struct known_goroutine *known =
        MAP_PUT(&tasks->known, &(uint64_t){XXH3_64bits_withSeed(top.data, top.size, goroutine->pc)},
                &added);
    if (added) {
        known->stack = go_stopped_stack(&tasks->program, goroutine, goroutine->pc, goroutine->sp);
        known->ticks = known->stack && go_sleeps_in_endless_loop(&tasks->program);
    }
    return *known;
}

// Whether it has a frame of the user's or of a package, and not only the standard library's.
static bool leaves_library(stack_id stack)
{
    while (stack && slice_starts_with(atom_slice(frame_get(stack_leaf(stack))->file), GO_ROOT))
        stack = stack_caller(stack);
    return stack;
}

// The main goroutine; or if that waits for others, each in turn of those that wait for the outside
// world. Where only the library's own do, as in an HTTP client, they say what the main one waits
// for.
static struct waiting_task choose(struct go_tasks *tasks, const struct go_slice *all)
{
    SCOPED(array_deinit) ARRAY(struct waiting_task) others = {0};
    struct waiting_task first = {0};
    for (uint64_t i = 0; i < all->length; i++) {
        if (i == MAX_GOROUTINES / 2 && all->length > MAX_GOROUTINES)
            i = all->length - MAX_GOROUTINES / 2;
        struct goroutine goroutine;
        if (!read_goroutine(tasks, all, i, &goroutine))
            continue;
        if (!goroutine.sp && goroutine.thread)
            return (struct waiting_task){0};
        struct known_goroutine known = {0};
        if (goroutine.sp)
            known = examine(tasks, &goroutine);
        struct waiting_task task = {.stack = known.stack};
        enum goroutine_state state = state_of(task.stack, &task.awaited);
        if (state == CAN_RUN)
            return (struct waiting_task){0};
        if (!i && state == WAITS_FOR_OUTSIDE)
            return task;
        if (!i)
            first = task;
        else if (state == WAITS_FOR_OUTSIDE && !known.ticks && leaves_library(task.stack))
            ARRAY_PUSH(&others, task);
        else if (state == WAITS_FOR_OUTSIDE && task.awaited == AWAITS_NETWORK)
            first.awaited = AWAITS_NETWORK;
    }
    return others.count ? others.items[task_in_turn(others.count)] : first;
}

static struct waiting_task read_waiting_task(void *state, int pid, int tid,
                                             UNUSED uint32_t generation, bool others_run)
{
    // The first thread stands for the whole program, which waits only while no thread runs.
    struct go_tasks *tasks = tid == pid && !others_run ? task_finder_of(state, pid) : NULL;
    int64_t now_ns = monotonic_ns();
    if (!tasks || now_ns < tasks->next_ns)
        return tasks ? tasks->answer : (struct waiting_task){0};
    struct go_slice all = read_all_goroutines(tasks);
    now_ns = monotonic_ns();
    tasks->answer = choose(tasks, &all);
    tasks->next_ns = now_ns + (monotonic_ns() - now_ns) * TIME_SHARE;
    return tasks->answer;
}

static enum goroutine_state read_state(struct go_tasks *tasks, const struct go_slice *all,
                                       uint64_t index, stack_id *stack_out)
{
    struct goroutine goroutine;
    if (!read_goroutine(tasks, all, index, &goroutine) || !goroutine.sp)
        return OF_NO_INTEREST;
    *stack_out = examine(tasks, &goroutine).stack;
    return state_of(*stack_out, &(enum awaited){0});
}

// A queue holds the program up only while the main goroutine stands in it, or waits for others.
static struct lock_queue read_lock_queue(void *state, int pid)
{
    struct go_tasks *tasks = task_finder_of(state, pid);
    struct go_slice all = tasks ? read_all_goroutines(tasks) : (struct go_slice){0};
    stack_id stacks[QUEUE_SAMPLE];
    enum goroutine_state first = all.length ? read_state(tasks, &all, 0, stacks) : OF_NO_INTEREST;
    if (first == WAITS_FOR_LOCK)
        return (struct lock_queue){.stack = stacks[0], .tasks = 1};
    if (first != WAITS_FOR_GOROUTINES)
        return (struct lock_queue){0};
    size_t stride = (all.length + QUEUE_SAMPLE - 1) / QUEUE_SAMPLE, found = 0;
    for (uint64_t i = task_in_turn(stride); i < all.length; i += stride)
        found += read_state(tasks, &all, i, &stacks[found]) == WAITS_FOR_LOCK;
    return (struct lock_queue){.stack = found ? stacks[task_in_turn(found)] : 0,
                               .tasks = (int64_t)(found * stride)};
}

static void *create(UNUSED struct live_processes *processes)
{
    struct task_finders *finders = xmalloc(sizeof *finders);
    *finders = (struct task_finders){.attach = attach, .detach = detach};
    return finders;
}

const struct live_reader go_live_reader = {
    .create = create,
    .destroy = task_finders_destroy,
    .read_waiting_task = read_waiting_task,
    .read_lock_queue = read_lock_queue,
};
