// Reads the Python frames of another process's threads.
#include "base/raw.h"
#include "base/system/clock.h"
#include "runtimes/cpython/cpython.h"
#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/tasks.h"
#include "runtimes/live.h"
#include "symbols/elf/file.h"
#include "symbols/process/mapped_files.h"
#include "symbols/process/process_memory.h"
#include "symbols/unwind/registers.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#define SEARCH_NS (20 * MILLISECOND) // Between searches for the state of a thread that had none.
#define FORGET_NS SECOND             // Code may be replaced by other code that looks the same.

enum {
    PAGE_BYTES = 4096,
    CACHED_PAGES = 8,
    MAX_STATES = 4096,
    PROMPT_SEARCHES = 8, // Come without a pause: a new thread is about to get its state.
    NEXT_STATE = 8,      // In a thread state.
    STATE_INTERPRETER = 16,
    LOOP_DEPTH = 6, // How far out the frame that runs an idle event loop is at most.
};

// How to get from _PyRuntime to every thread's state. From 3.13, the first three are where
// _PyRuntime says what they are.
static const struct thread_layout {
    int interpreters, next_interpreter, threads;
    int pthread, tid; // In a thread state. The tid is new in 3.11.
    int collector,
        collecting; // In an interpreter, and in that. From 3.13, _PyRuntime says these too.
} thread_layouts[] = {
    // From 3.9, by the structures in each release's Include/.
    {.interpreters = 32, .threads = 8, .pthread = 176, .collector = 616, .collecting = 200},
    {.interpreters = 32, .threads = 8, .pthread = 176, .collector = 616, .collecting = 200},
    {.interpreters = 40,
     .threads = 16,
     .pthread = 152,
     .tid = 160,
     .collector = 648,
     .collecting = 200},
    {.interpreters = 40,
     .threads = 72,
     .pthread = 136,
     .tid = 144,
     .collector = 112,
     .collecting = 200},
    {.interpreters = 40,
     .next_interpreter = 64,
     .threads = 72,
     .pthread = 152,
     .tid = 160,
     .collector = 80,
     .collecting = 576},
    {.interpreters = 40,
     .next_interpreter = 64,
     .threads = 72,
     .pthread = 152,
     .tid = 160,
     .collector = 88,
     .collecting = 656},
    {.interpreters = 40,
     .next_interpreter = 64,
     .threads = 72,
     .pthread = 176,
     .tid = 184,
     .collector = 88,
     .collecting = 760},
};

struct known_python {
    pid_t key;
    uint32_t generation;
    struct python python; // Without a layout if there is nothing to read.
    uint64_t runtime;
    struct thread_layout threads;
};

struct known_thread {
    pid_t key;
    uint64_t state, pthread; // The second shows that the first is still this thread's.
    int64_t searched_ns;
    int64_t misses; // Searches that found no state.
};

struct known_call {
    struct call_key {
        uint64_t code, identity;
        int32_t offset;
        uint32_t generation;
    } key;
    frame_id frame;
};

struct python_reader {
    struct live_processes *live;
    MAP(struct known_python) processes;
    MAP(struct known_thread) threads;
    MAP(struct known_call) calls;
    int64_t remembered_ns;

    pid_t tid; // That is being read.
    bool failed;
    unsigned pages_read;
    struct {
        uint64_t address;
        char bytes[PAGE_BYTES];
    } pages[CACHED_PAGES];
    struct elf_file file; // Whose symbols are being looked up,
    uint64_t bias;        // and what must be added to them.
    struct runtime_frame frames[MAX_RUNTIME_FRAMES];
    runtime_stack stack;
    struct stack_merger names;
};

static void *reader_create(struct live_processes *live)
{
    struct python_reader *reader = xcalloc(1, sizeof *reader);
    reader->live = live;
    return reader;
}

static void reader_destroy(void *state)
{
    struct python_reader *reader = state;
    map_deinit(&reader->processes);
    map_deinit(&reader->threads);
    map_deinit(&reader->calls);
    array_deinit(&reader->stack);
    stack_merger_deinit(&reader->names);
    free(reader);
}

// Frames lie together, and so does much code, so whole pages are read and kept for one stack.
static const char *read_page(struct python_reader *reader, uint64_t address)
{
    for (size_t i = 0; i < min_size(reader->pages_read, CACHED_PAGES); i++)
        if (reader->pages[i].address == address)
            return reader->pages[i].bytes;
    typeof(*reader->pages) *page = &reader->pages[reader->pages_read % CACHED_PAGES];
    errno = 0;
    if (!peek_memory(reader->tid, address, PAGE_BYTES, page->bytes).size) {
        reader->live->met_refusal |= errno == EPERM || errno == ENOSYS;
        reader->failed = true;
        return NULL;
    }
    reader->pages_read++;
    page->address = address;
    return page->bytes;
}

static bool read_bytes(void *reader, uint64_t address, size_t size, void *into)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t at = (address + done) % PAGE_BYTES;
        const char *page = read_page(reader, address + done - at);
        if (!page)
            return false;
        part = min_size(size - done, PAGE_BYTES - at);
        memcpy((char *)into + done, page + at, part);
    }
    return true;
}

static uint64_t read_word(struct python_reader *reader, uint64_t object, int offset)
{
    uint64_t word;
    return object && read_bytes(reader, object + (uint64_t)offset, sizeof word, &word) ? word : 0;
}

static uint64_t look_up(void *context, const char *name)
{
    const struct python_reader *reader = context;
    GElf_Shdr header;
    Elf_Data *symbols = elf_file_section(&reader->file, ".dynsym", &header);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            strcmp(elf_strptr(reader->file.elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
            return symbol.st_value + reader->bias;
    return 0;
}

// It may be in a container, or have been upgraded since.
static bool peek_mapped_file(struct python_reader *reader, const struct maps_line *mapping)
{
    int descriptor = open_mapped_file(&(struct mapped_file){
        .pid = reader->tid, .path = atom_of(mapping->path), .start = mapping->start});
    if (descriptor < 0)
        return false;
    SCOPED(free_pointer) char *path = xasprintf("/proc/self/fd/%d", descriptor);
    bool found = elf_file_peek(&reader->file, path);
    close(descriptor);
    return found;
}

// Whether this mapping is of the interpreter.
static bool examine_file(struct python_reader *reader, const struct maps_line *mapping,
                         struct known_python *process)
{
    if (!is_python_path(mapping->path) || !peek_mapped_file(reader, mapping))
        return false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(reader->file.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < mapping->offset + mapping->size)
            reader->bias = mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
    bool found = python_identify(&process->python, look_up);
    process->runtime = look_up(reader, "_PyRuntime");
    elf_file_close(&reader->file);
    return found;
}

// While a program is being loaded, it may fail; then it is tried again.
static void examine(struct python_reader *reader, struct known_python *process, uint32_t generation)
{
    *process = (struct known_python){.key = process->key,
                                     .generation = generation,
                                     .python.memory = {.read = read_bytes, .context = reader}};
    SCOPED(text_deinit) struct text maps = {0};
    maps_read(reader->tid, &maps);
    struct slice rest = text_slice(&maps);
    bool found = false;
    for (struct maps_line line; !found && maps_next_code(&rest, &line);)
        found = examine_file(reader, &line, process);
    const struct python_layout *layout = process->python.layout;
    if (layout) {
        struct thread_layout *threads = &process->threads;
        *threads = thread_layouts[layout->minor - 9];
        int *stored[] = {&threads->interpreters, &threads->next_interpreter, &threads->threads,
                         &threads->collector, &threads->collecting};
        for (size_t i = 0; layout->minor >= 13 && i < COUNT_OF(stored); i++) {
            *stored[i] = (int)read_word(reader, process->runtime, *stored[i]);
            reader->failed |= !*stored[i];
        }
    }
    if (reader->failed)
        *process = (struct known_python){.key = process->key,
                                         .generation = reader->live->met_refusal ? generation : 0};
    else
        reader->live->met_unknown |= found && !layout;
}

// The tid in a state is out of date after a fork, in some releases.
static bool is_state_of(struct python_reader *reader, const struct thread_layout *layout,
                        uint64_t state)
{
    return (layout->tid && (pid_t)read_word(reader, state, layout->tid) == reader->tid) ||
           (pid_t)read_word(reader, read_word(reader, state, layout->pthread), PTHREAD_TID) ==
               reader->tid;
}

// Gives the depth of the first of the thread's states that has frames: it has one in each
// interpreter that it has entered, and a new thread's starts with its creator's ids.
static size_t search_states(struct python_reader *reader, const struct known_python *process,
                            struct known_thread *thread)
{
    const struct thread_layout *layout = &process->threads;
    int steps = 0;
    thread->state = 0;
    for (uint64_t interpreter = read_word(reader, process->runtime, layout->interpreters);
         interpreter && steps++ < MAX_STATES;
         interpreter = read_word(reader, interpreter, layout->next_interpreter)) {
        thread->searched_ns = monotonic_ns();
        for (uint64_t state = read_word(reader, interpreter, layout->threads);
             state && steps++ < MAX_STATES; state = read_word(reader, state, NEXT_STATE)) {
            if (!is_state_of(reader, layout, state))
                continue;
            thread->state = state;
            thread->pthread = read_word(reader, state, layout->pthread);
            size_t depth = python_walk(&process->python, state, reader->frames);
            if (depth)
                return depth;
        }
    }
    return 0;
}

static size_t walk(struct python_reader *reader, const struct known_python *process)
{
    struct known_thread *thread = MAP_GET(&reader->threads, &reader->tid);
    size_t depth = 0;
    if (thread->state &&
        read_word(reader, thread->state, process->threads.pthread) == thread->pthread)
        depth = python_walk(&process->python, thread->state, reader->frames);
    if (!depth && (thread->state || thread->misses < PROMPT_SEARCHES ||
                   monotonic_ns() - thread->searched_ns >= SEARCH_NS)) {
        depth = search_states(reader, process, thread);
        thread->misses += thread->searched_ns && !thread->state;
    }
    return depth;
}

// New code may get the addresses of code that has been freed, and those of its texts too. So the
// texts are read as well: the starts of all of a stack's, in one call.
static void add_texts_to_identities(struct python_reader *reader,
                                    const struct python_layout *layout, size_t depth)
{
    enum {
        AT_ONCE = 64,
        TEXT_BYTES = 192,
    };
    for (size_t first = 0; first < 2 * depth; first += AT_ONCE) {
        size_t count = min_size(AT_ONCE, 2 * depth - first);
        char strings[AT_ONCE][TEXT_BYTES];
        struct iovec theirs[AT_ONCE], ours[AT_ONCE];
        size_t places[AT_ONCE], distinct = 0; // Frames share files, and each read has its price.
        for (size_t i = 0; i < count; i++) {
            const struct runtime_frame *frame = &reader->frames[(first + i) / 2];
            uint64_t string = i % 2 ? frame->file : frame->name;
            places[i] = 0;
            while (places[i] < distinct && theirs[places[i]].iov_base != pointer_to(string))
                places[i]++;
            if (places[i] < distinct)
                continue;
            size_t size = min_size(TEXT_BYTES, PAGE_BYTES - string % PAGE_BYTES);
            theirs[distinct] = (struct iovec){.iov_base = pointer_to(string), .iov_len = size};
            ours[distinct] = (struct iovec){.iov_base = strings[distinct], .iov_len = size};
            distinct++;
        }
        memset(strings, 0, distinct * TEXT_BYTES);
        process_vm_readv(reader->tid, ours, distinct, theirs, distinct, 0);
        for (size_t i = 0; i < count; i++) {
            const char *string = strings[places[i]];
            uint64_t size, *identity = &reader->frames[(first + i) / 2].identity;
            memcpy(&size, string + layout->extra_head + OBJECT_SIZE, sizeof size);
            *identity = XXH3_64bits_withSeed(
                string + layout->ascii_text,
                min_size(size, TEXT_BYTES - (size_t)layout->ascii_text), *identity + size);
        }
    }
}

static frame_id name_frame(struct python_reader *reader, const struct known_python *process,
                           const struct runtime_frame *frame)
{
    struct known_call *call =
        MAP_GET(&reader->calls, (&(struct call_key){.code = frame->code,
                                                    .identity = frame->identity,
                                                    .offset = frame->offset,
                                                    .generation = process->generation}));
    if (!call->frame) {
        struct runtime_place place;
        python_describe(&process->python, frame, &place);
        call->frame = place.name_size ? runtime_call_of(&place).frame : 0;
    }
    return call->frame;
}

// The offset may differ between patch releases before 3.13. There the collector's state holds a
// pointer to its own first generation, which shows that it has been found.
static bool is_collecting(struct python_reader *reader, const struct known_python *process)
{
    enum {
        GENERATIONS = 24,
        FIRST_GENERATION = 96,
    };
    uint64_t state = MAP_GET(&reader->threads, &reader->tid)->state;
    uint64_t collector =
        read_word(reader, state, STATE_INTERPRETER) + (uint64_t)process->threads.collector;
    if (process->python.layout->minor < 13 &&
        read_word(reader, collector, FIRST_GENERATION) != collector + GENERATIONS)
        return false;
    return (uint32_t)read_word(reader, collector, process->threads.collecting) == 1;
}

static const struct known_python *begin_reading(struct python_reader *reader, pid_t pid, pid_t tid,
                                                uint32_t generation)
{
    if (monotonic_ns() - reader->remembered_ns > FORGET_NS) {
        map_deinit(&reader->calls);
        map_deinit(&reader->threads);
        reader->remembered_ns = monotonic_ns();
    }
    reader->tid = tid;
    reader->failed = false;
    reader->pages_read = 0;
    struct known_python *process = MAP_GET(&reader->processes, &pid);
    if (process->generation != generation)
        examine(reader, process, generation);
    return process;
}

// Appends the first `depth` of the reader's frames to its stack.
static void add_calls(struct python_reader *reader, const struct known_python *process,
                      size_t depth)
{
    add_texts_to_identities(reader, process->python.layout, depth);
    for (size_t left = depth; left > 0; left--) {
        const struct runtime_frame *frame = &reader->frames[left - 1];
        struct runtime_call call = {.frame = name_frame(reader, process, frame),
                                    .entry = frame->entry,
                                    .bare_name = !process->python.layout->qualified_name};
        if (call.frame)
            ARRAY_PUSH(&reader->stack, call);
    }
}

static struct slice read_stack(void *state, pid_t pid, pid_t tid, uint32_t generation)
{
    struct python_reader *reader = state;
    const struct known_python *process = begin_reading(reader, pid, tid, generation);
    reader->stack.count = 0;
    add_calls(reader, process, process->python.layout ? walk(reader, process) : 0);
    if (reader->stack.count && is_collecting(reader, process))
        ARRAY_PUSH(&reader->stack,
                   (struct runtime_call){
                       .frame = frame_of(&(struct frame){
                           .function = atom_of_string(COLLECTION_MARK), .flags = FRAME_VERBATIM}),
                       .is_interpreters = true});
    return (struct slice){(const char *)reader->stack.items,
                          reader->stack.count * sizeof *reader->stack.items};
}

static bool call_is(const struct runtime_call *call, const char *file, const char *name)
{
    const struct frame *frame = frame_get(call->frame);
    return slice_ends_with(atom_slice(frame->file), file) &&
           slice_ends_with(atom_slice(frame->function), name);
}

// How many of the innermost calls are an idle event loop's own, or SIZE_MAX. uvloop has no frames.
static size_t count_loop_calls(const runtime_stack *stack)
{
    const struct runtime_call *last = ARRAY_LAST(stack);
    if (call_is(last, "asyncio/runners.py", "run"))
        return 0;
    for (size_t i = 1;
         call_is(last, "selectors.py", "select") && i < min_size(stack->count, LOOP_DEPTH); i++)
        if (call_is(last - i, "asyncio/base_events.py", "run_until_complete"))
            return i;
    return SIZE_MAX;
}

// The address of the frame that has so many calls inside it.
static uint64_t find_frame(struct python_reader *reader, const struct known_python *process,
                           size_t inner)
{
    uint64_t address =
        python_top_frame(&process->python, MAP_GET(&reader->threads, &reader->tid)->state);
    struct runtime_frame frame;
    for (int steps = 0; address && steps < 3 * LOOP_DEPTH; steps++) {
        uint64_t taken = address;
        if (python_take_frame(&process->python, &address, &frame) && !inner--)
            return taken;
    }
    return 0;
}

static struct waiting_task read_waiting_task(void *state, pid_t pid, pid_t tid, uint32_t generation,
                                             UNUSED bool others_run)
{
    struct python_reader *reader = state;
    read_stack(reader, pid, tid, generation);
    size_t inner = reader->stack.count ? count_loop_calls(&reader->stack) : SIZE_MAX;
    if (inner == SIZE_MAX)
        return (struct waiting_task){0};
    const struct known_python *process = MAP_GET(&reader->processes, &pid);
    SCOPED(array_deinit) python_frame_list frames = {0};
    python_find_waiting_task(&process->python, find_frame(reader, process, inner), &frames);
    if (!frames.count)
        return (struct waiting_task){0};
    for (size_t i = 0; i < frames.count; i++)
        reader->frames[i] = frames.items[frames.count - 1 - i];
    reader->stack.count -= inner;
    add_calls(reader, process, frames.count);
    bool sleeps = call_is(ARRAY_LAST(&reader->stack), "asyncio/tasks.py", "sleep");
    return (struct waiting_task){.stack = stack_of_calls(&reader->names, &reader->stack),
                                 .awaited = sleeps ? AWAITS_TIMER : AWAITS_UNKNOWN};
}

const struct live_reader python_live_reader = {
    .create = reader_create,
    .destroy = reader_destroy,
    .read_stack = read_stack,
    .read_waiting_task = read_waiting_task,
};
