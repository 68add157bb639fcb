// Stacks form a tree, in which most have one callee or none. So they are kept in chains: a stack's
// callee has the next id where it can, and then needs no link, no hashing and no lock.
#include "events/stacks/stacks.h"

#include "base/containers/map.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    PAGE_IDS = 1 << 12, // A thread takes a page of ids at a time.
    PAGE_COUNT = 1 << 20,
    SHARD_BITS = 6,
    RECENT_PUSH_BITS = 15,
    // In place of a chain's number, for an id that is not in use.
    UNUSED_ID = 0,
    CHAIN_ENDED = UINT16_MAX, // The chain before it may no longer grow.
};

struct chain {
    stack_id first, caller;
    uint32_t depth; // Of the first stack.
    uint32_t level; // How many chains lead to it.
    stack_id jump;  // An ancestor, chosen by level alone so that any other is a few jumps away.
};

// The arrays have one more place, so that the last id has a next one too.
struct page {
    _Atomic uint16_t chain_numbers[PAGE_IDS + 1]; // From 1.
    frame_id leaves[PAGE_IDS + 1];
    struct chain chains[PAGE_IDS + 1];
};

// The first stack of a chain.
struct callee {
    struct callee_key {
        stack_id caller;
        frame_id frame;
    } key;
    stack_id stack;
};

static struct shard {
    pthread_mutex_t lock;
    MAP(struct callee) callees;
} shards[1 << SHARD_BITS] = {
    [0 ...(1 << SHARD_BITS) - 1] = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}};

static struct page empty_stack_page;
static struct page *pages[PAGE_COUNT];
static _Atomic uint32_t last_page;
static _Thread_local stack_id next_stack, page_end;
static _Thread_local uint16_t last_chain;

// One thread's recent look-ups in the shards. They are made at first use, because a thread's own
// variables are all cleared when it starts.
static _Thread_local struct callee *recent_pushes;
static pthread_key_t recent_pushes_owner;

static struct page *page_of(stack_id stack)
{
    return stack ? pages[stack / PAGE_IDS] : &empty_stack_page;
}

static const struct chain *chain_of(stack_id stack)
{
    const struct page *page = page_of(stack);
    return &page->chains[page->chain_numbers[stack % PAGE_IDS]];
}

stack_id stack_caller(stack_id stack)
{
    const struct chain *chain = chain_of(stack);
    return stack == chain->first ? chain->caller : stack - 1;
}

frame_id stack_leaf(stack_id stack)
{
    return page_of(stack)->leaves[stack % PAGE_IDS];
}

size_t stack_depth(stack_id stack)
{
    const struct chain *chain = chain_of(stack);
    return chain->depth + (stack - chain->first);
}

stack_id stack_chain_start(stack_id stack)
{
    return chain_of(stack)->first;
}

void stack_prefetch(stack_id stack)
{
    const frame_id *leaf = &page_of(stack)->leaves[stack % PAGE_IDS];
    __builtin_prefetch(leaf);
    __builtin_prefetch(leaf - min_size(stack % PAGE_IDS, 16)); // The cache line before.
    __builtin_prefetch(chain_of(stack));
}

size_t stack_id_limit(void)
{
    return ((size_t)last_page + 1) * PAGE_IDS;
}

void stack_frames(stack_id stack, size_t skipped, frame_id *frames_out)
{
    for (size_t left = stack_depth(stack) - skipped; left; stack = chain_of(stack)->caller) {
        size_t count = min_size(left, stack - chain_of(stack)->first + 1);
        left -= count;
        memcpy(frames_out + left, &page_of(stack)->leaves[stack % PAGE_IDS + 1 - count],
               count * sizeof *frames_out);
    }
}

static void take_page(void)
{
    uint32_t number = ++last_page;
    if (number >= PAGE_COUNT - 1)
        out_of_memory();
    pages[number] = xmalloc(sizeof(struct page)); // Most of `chains` is never touched.
    for (size_t i = 0; i <= PAGE_IDS; i++)
        atomic_init(&pages[number]->chain_numbers[i], UNUSED_ID);
    next_stack = number * PAGE_IDS;
    page_end = next_stack + PAGE_IDS;
    last_chain = 0;
}

// With as many of the frames as fit into the page. Gives its first stack.
static stack_id start_chain(stack_id caller, const frame_id *frames, size_t count)
{
    if (next_stack == page_end)
        take_page();
    stack_id first = next_stack;
    struct page *page = page_of(first);
    // Two jumps of one length are joined into one, as in a skew-binary number.
    const struct chain *parent = chain_of(caller), *once = chain_of(parent->jump);
    bool joins = parent->level - once->level == once->level - chain_of(once->jump)->level;
    uint16_t number = ++last_chain;
    page->chains[number] = (struct chain){.first = first,
                                          .caller = caller,
                                          .depth = (uint32_t)stack_depth(caller) + 1,
                                          .level = parent->level + 1,
                                          .jump = joins ? once->jump : caller};
    count = min_size(count, page_end - first);
    memcpy(&page->leaves[first % PAGE_IDS], frames, count * sizeof *frames);
    for (size_t i = 0; i < count; i++)
        atomic_store_explicit(&page->chain_numbers[first % PAGE_IDS + i], number,
                              memory_order_relaxed);
    next_stack += (stack_id)count;
    return first;
}

// Whether the next id is, or can be made, the stack in which `caller` called `frame`. If it is
// not, it never will be.
static bool continue_chain(stack_id caller, frame_id frame)
{
    struct page *page = page_of(caller);
    size_t next = caller % PAGE_IDS + 1;
    uint16_t own = page->chain_numbers[next - 1], found = page->chain_numbers[next];
    if (found == UNUSED_ID) {
        bool may_grow = caller + 1 == next_stack && next_stack != page_end;
        if (may_grow)
            page->leaves[next] = frame;
        if (atomic_compare_exchange_strong(&page->chain_numbers[next], &found,
                                           may_grow ? own : CHAIN_ENDED)) {
            next_stack += may_grow;
            return may_grow;
        }
    }
    return found == own && page->leaves[next] == frame;
}

static void make_owner(void)
{
    if (pthread_key_create(&recent_pushes_owner, free) != 0)
        out_of_memory();
}

static void make_recent_pushes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_owner);
    recent_pushes = xcalloc(1 << RECENT_PUSH_BITS, sizeof *recent_pushes);
    pthread_setspecific(recent_pushes_owner, recent_pushes);
}

// The chain that `caller` starts by calling the first of the frames. A new one gets the others too.
static stack_id find_chain(stack_id caller, const frame_id *frames, size_t count)
{
    if (!recent_pushes)
        make_recent_pushes();
    struct callee_key key = {.caller = caller, .frame = *frames};
    uint32_t hash = key.caller * 0x9e3779b1U + key.frame * 0x85ebca6bU;
    struct callee *recent = &recent_pushes[hash >> (32 - RECENT_PUSH_BITS)];
    __builtin_prefetch(chain_of(caller)); // A new chain will need it.
    if (recent->key.caller == key.caller && recent->key.frame == key.frame)
        return recent->stack;
    struct shard *shard = &shards[hash >> (32 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    struct callee *callee = MAP_GET(&shard->callees, &key);
    if (callee->stack) // Only now has it been seen twice. One that never is would push others out.
        *recent = *callee;
    else
        callee->stack = start_chain(caller, frames, count);
    stack_id found = callee->stack;
    pthread_mutex_unlock(&shard->lock);
    return found;
}

stack_id stack_push(stack_id caller, frame_id frame)
{
    return continue_chain(caller, frame) ? caller + 1 : find_chain(caller, &frame, 1);
}

stack_id stack_push_all(stack_id caller, const frame_id *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (continue_chain(caller, frames[i])) {
            caller++;
            continue;
        }
        stack_id unused = next_stack;
        caller = find_chain(caller, frames + i, count - i);
        if (next_stack != unused) { // The chain is new, and holds the next frames already.
            i += next_stack - 1 - caller;
            caller = next_stack - 1;
        }
    }
    return caller;
}

static stack_id ancestor_at_level(stack_id stack, uint32_t level)
{
    for (const struct chain *chain; (chain = chain_of(stack))->level > level;)
        stack = chain_of(chain->jump)->level >= level ? chain->jump : chain->caller;
    return stack;
}

static stack_id ancestor_at_depth(stack_id stack, size_t depth)
{
    for (const struct chain *chain; (chain = chain_of(stack))->depth > depth;)
        stack = stack_depth(chain->jump) >= depth ? chain->jump : chain->caller;
    return stack - (stack_id)(stack_depth(stack) - depth);
}

size_t stack_common_depth(stack_id a, stack_id b)
{
    a = ancestor_at_level(a, chain_of(b)->level);
    b = ancestor_at_level(b, chain_of(a)->level);
    for (const struct chain *x, *y; (x = chain_of(a)) != (y = chain_of(b));) {
        bool far = chain_of(x->jump) != chain_of(y->jump);
        a = far ? x->jump : x->caller;
        b = far ? y->jump : y->caller;
    }
    return stack_depth(a < b ? a : b);
}

int stack_compare(stack_id a, stack_id b)
{
    size_t common = stack_common_depth(a, b);
    if (common == stack_depth(a) || common == stack_depth(b))
        return COMPARE(stack_depth(a), stack_depth(b));
    return frame_compare(frame_get(stack_leaf(ancestor_at_depth(a, common + 1))),
                         frame_get(stack_leaf(ancestor_at_depth(b, common + 1))));
}

void stack_describe(stack_id stack, struct text *text)
{
    SCOPED(array_deinit) ARRAY(atom) names = {0};
    for (; stack; stack = stack_caller(stack))
        ARRAY_PUSH(&names, frame_get(stack_leaf(stack))->function);
    for (size_t i = names.count; i > 0; i--) {
        text_add(text, names.items[i - 1] ? atom_slice(names.items[i - 1]) : slice_of("[unknown]"));
        if (i > 1)
            text_add_char(text, ';');
    }
}
