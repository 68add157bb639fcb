#include "runtimes/v8/pending.h"

// Words of a JSAsyncFunctionObject. A generator has all but the promise.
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

// Words of a JSPromise, a PromiseReaction and a Context.
enum {
    PROMISE_REACTIONS = 3,
    PROMISE_FLAGS,
    REACTION_WORDS = 6,
    CONTEXT_PREVIOUS = 3,
    CONTEXT_VARIABLES,
};

enum {
    MAX_PAGES = 2048, // Half a gigabyte.
    MAX_TASKS = 256,
    MAX_PROMISES = 1024,
    MAX_LINKS = 10, // From a promise to the function that awaits it.
    MAX_VISITS = 100,
    MAX_CONTEXT_SLOTS = 8,
};

struct search {
    struct v8_heap *heap;
    struct js_pending found;
    MAP(struct known_map) maps; // Those of plain objects stay in place only while Node sleeps.
    size_t promises;
    int links_left; // In the search for one awaiting function.
};

void js_pending_deinit(struct js_pending *pending)
{
    map_deinit(&pending->suspended);
    array_deinit(&pending->timers);
}

static bool is_suspended(const struct v8_heap *heap, const uint64_t *words)
{
    return v8_is_integer(words[ASYNC_CONTINUATION]) && v8_integer(words[ASYNC_CONTINUATION]) >= 0 &&
           v8_is_integer(words[ASYNC_RESUME_MODE]) && v8_is_integer(words[ASYNC_OFFSET]) &&
           v8_integer(words[ASYNC_OFFSET]) >= heap->layout.bytecode_start - 1 &&
           v8_is_object(words[ASYNC_CLOSURE]) && v8_is_object(words[ASYNC_REGISTERS]);
}

static bool is_async_function(struct v8_heap *heap, const uint64_t *words)
{
    return is_suspended(heap, words) && v8_is_object(words[ASYNC_PROMISE]) &&
           v8_type_of_map(heap, words[0]) == heap->layout.type_async;
}

static int64_t offset_of(const struct v8_heap *heap, const uint64_t *words)
{
    return v8_integer(words[ASYNC_OFFSET]) - (heap->layout.bytecode_start - 1);
}

static void add_suspended(struct search *search, uint64_t key, const uint64_t *words,
                          uint64_t promise)
{
    *MAP_GET(&search->found.suspended, &key) =
        (struct suspended){.key = key,
                           .closure = words[ASYNC_CLOSURE],
                           .offset = offset_of(search->heap, words),
                           .promise = promise};
}

static bool is_context(const struct v8_heap *heap, int32_t type)
{
    return type >= heap->layout.first_context_type && type <= heap->layout.last_context_type;
}

// The word after its variables; or 0 for a large context, which is a module's and links nothing.
static int64_t end_of_context(const struct v8_heap *heap, uint64_t context)
{
    int64_t slots = v8_integer(v8_field(heap, context, V8_ARRAY_LENGTH));
    return slots <= MAX_CONTEXT_SLOTS ? V8_ARRAY_ITEMS / WORD + slots : 0;
}

static uint64_t context_of(struct v8_heap *heap, uint64_t function)
{
    bool is_function = v8_type(heap, function) == heap->layout.type_function;
    return is_function ? v8_field(heap, function, heap->layout.function_context) : 0;
}

// Reads the first suspended generator among a context's variables.
static bool read_generator(struct v8_heap *heap, uint64_t context, uint64_t *words_out)
{
    int32_t type_generator = heap->layout.type_async - 1; // No symbol gives it.
    for (int64_t word = CONTEXT_VARIABLES, end = end_of_context(heap, context); word < end;
         word++) {
        uint64_t object = v8_field(heap, context, word * WORD);
        if (v8_type(heap, object) == type_generator &&
            remote_read(heap->pid, object - 1, ASYNC_PROMISE * WORD, words_out))
            return is_suspended(heap, words_out);
    }
    return false;
}

// The promise whose `resolve` or `reject` is among a context's variables, or 0.
static uint64_t find_promise_to_settle(struct v8_heap *heap, uint64_t context)
{
    for (int64_t word = CONTEXT_VARIABLES, end = end_of_context(heap, context); word < end;
         word++) {
        uint64_t inner = context_of(heap, v8_field(heap, context, word * WORD));
        uint64_t promise = v8_field(heap, inner, CONTEXT_VARIABLES * WORD);
        if (v8_type(heap, promise) == heap->layout.type_promise)
            return promise;
    }
    return 0;
}

// For older targets, TypeScript, esbuild and Babel compile an async function to a generator. The
// callbacks that resume it have it in their context, or in the one around that.
static void look_for_generator(struct search *search, uint64_t reaction)
{
    struct v8_heap *heap = search->heap;
    search->promises++;
    uint64_t context = 0, words[SHAPE_WORDS];
    for (int64_t word = 1; word < REACTION_WORDS && !context; word++)
        context = context_of(heap, v8_field(heap, reaction, word * WORD));
    if (context && (read_generator(heap, context, words) ||
                    read_generator(heap, v8_field(heap, context, CONTEXT_PREVIOUS * WORD), words)))
        add_suspended(search, context, words, find_promise_to_settle(heap, context));
}

static bool is_awaited_promise(struct search *search, const uint64_t *words)
{
    enum {
        STATUS_BITS = 3 // They are 0 while it is pending.
    };
    struct v8_heap *heap = search->heap;
    if (!v8_is_object(words[PROMISE_REACTIONS]) || !v8_is_integer(words[PROMISE_FLAGS]) ||
        v8_integer(words[PROMISE_FLAGS]) & STATUS_BITS)
        return false;
    bool added;
    struct known_map *map = MAP_PUT(&search->maps, &words[0], &added);
    if (added)
        map->type = v8_type_of_map(heap, words[0]);
    return map->type == heap->layout.type_promise &&
           v8_type(heap, words[PROMISE_REACTIONS]) == heap->layout.type_reaction;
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
static struct timer timer_of(uint64_t object, const uint64_t *words)
{
    return (struct timer){.object = object,
                          .callback = words[TIMEOUT_CALLBACK],
                          .start = words[TIMEOUT_START],
                          .is_background = words[TIMEOUT_REFERENCED] == words[TIMEOUT_DESTROYED]};
}

// An object without elements or outside properties has the empty array for both; one that has been
// moved has a plain address for its map.
static void search_page(struct search *search, uint64_t page, const uint64_t *words)
{
    struct v8_heap *heap = search->heap;
    for (size_t at = 0; at + TIMEOUT_WORDS <= V8_PAGE_BYTES / WORD; at++) {
        const uint64_t *object = words + at;
        if (object[1] != object[2] || object[0] == object[1] || !v8_is_object(object[0]) ||
            !v8_is_object(object[1]))
            continue;
        bool has_room = search->found.suspended.count < MAX_TASKS;
        if (has_room && is_async_function(heap, object))
            add_suspended(search, page + at * WORD + 1, object, object[ASYNC_PROMISE]);
        else if (search->found.timers.count < MAX_TASKS && is_pending_timeout(heap, object))
            ARRAY_PUSH(&search->found.timers, timer_of(page + at * WORD + 1, object));
        else if (has_room && search->promises < MAX_PROMISES && is_awaited_promise(search, object))
            look_for_generator(search, object[PROMISE_REACTIONS]);
    }
}

// V8's pages are aligned, and start with their size or their flags.
static void search_heap(struct search *search)
{
    pid_t pid = search->heap->pid;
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
                search_page(search, page, words);
                pages++;
            }
        }
    }
}

// A promise's reactions are closures, whose contexts hold the awaiting function or, as for
// Promise.all and `resolve`, the next promise.
static uint64_t find_awaiter(struct search *search, uint64_t object, int links)
{
    struct v8_heap *heap = search->heap;
    const struct v8_layout *layout = &heap->layout;
    if (MAP_FIND(&search->found.suspended, &object))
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
    } else if (is_context(heap, type)) {
        first = CONTEXT_VARIABLES;
        end = end_of_context(heap, object);
    }
    uint64_t found = 0;
    for (int64_t word = first; word < end && !found && search->links_left; word++) {
        search->links_left--;
        found = find_awaiter(search, v8_field(heap, object, word * WORD), links + 1);
    }
    return found;
}

static struct suspended *awaiter_of(struct search *search, uint64_t object)
{
    search->links_left = MAX_VISITS;
    return MAP_FIND(&search->found.suspended, &(uint64_t){find_awaiter(search, object, 0)});
}

static void link_awaiters(struct search *search)
{
    ARRAY_EACH(task, &search->found.suspended) {
        struct suspended *awaiter = awaiter_of(search, task->promise);
        if (awaiter && awaiter != task) {
            task->awaiter = awaiter->key;
            awaiter->awaits_another = true;
        }
    }
    ARRAY_EACH(timer, &search->found.timers) {
        struct suspended *awaiter = awaiter_of(search, timer->callback);
        if (awaiter && timer->is_background) {
            awaiter->is_background = true;
        } else if (awaiter) {
            awaiter->timer = timer->object;
            awaiter->timer_start = timer->start;
        }
    }
}

void js_pending_find(struct js_pending *pending, struct v8_heap *heap)
{
    struct search search = {.heap = heap};
    search_heap(&search);
    link_awaiters(&search);
    map_deinit(&search.maps);
    js_pending_deinit(pending);
    *pending = search.found;
}

static bool is_at_same_await(struct v8_heap *heap, const struct suspended *task)
{
    uint64_t words[SHAPE_WORDS];
    return remote_read(heap->pid, task->key - 1, sizeof words, words) && v8_is_object(words[0]) &&
           is_async_function(heap, words) && words[ASYNC_PROMISE] == task->promise &&
           offset_of(heap, words) == task->offset;
}

static bool has_same_timer(struct v8_heap *heap, const struct suspended *task)
{
    uint64_t words[TIMEOUT_WORDS];
    return remote_read(heap->pid, task->timer - 1, sizeof words, words) && v8_is_object(words[0]) &&
           is_pending_timeout(heap, words) && words[TIMEOUT_START] == task->timer_start;
}

bool js_is_still_suspended(struct v8_heap *heap, const struct suspended *task)
{
    return is_at_same_await(heap, task) && (!task->timer || has_same_timer(heap, task));
}
