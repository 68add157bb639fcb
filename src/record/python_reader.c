#include "record/python_reader.h"

#include "base/clock.h"
#include "record/memory.h"
#include "record/procfs.h"
#include "record/registers.h"

#include <errno.h>

#define SEARCH_NS (20 * MILLISECOND) // Between searches for the state of a thread that had none.
#define FORGET_NS SECOND             // Code may be replaced by other code that looks the same.

enum {
    PAGE_BYTES = 4096,
    CACHED_PAGES = 8,
    MAX_STATES = 4096,
    NEXT_STATE = 8, // In a thread state.
};

// How to get from _PyRuntime to every thread's state. From 3.13, the first three are where
// _PyRuntime says what they are.
static const struct thread_layout {
    int interpreters, next_interpreter, threads;
    int pthread, tid; // In a thread state. 3.10 has no tid.
} thread_layouts[] = {
    {32, 0, 8, 176, 0},     {40, 0, 16, 152, 160},  {40, 0, 72, 136, 144},
    {40, 64, 72, 152, 160}, {40, 64, 72, 152, 160},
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
    struct pythons *pythons;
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
    struct python_frame frames[MAX_PYTHON_FRAMES];
    python_stack stack;
};

void pythons_follow(struct pythons *pythons, const struct perf_record *record)
{
    bool mapped = record->type == PERF_RECORD_MMAP && is_python_path(record->mapping.path);
    if (!mapped && !pythons->alive)
        return;
    pthread_mutex_lock(&pythons->lock);
    bool forked = record->type == PERF_RECORD_FORK && record->pid != record->parent.pid,
         executed = record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC),
         ended = record->type == PERF_RECORD_EXIT && record->pid == record->tid;
    // Records come out of order, so an exec does not clear a process: it is looked at again.
    const struct suspect *known =
        MAP_FIND(&pythons->suspects, forked ? &record->parent.pid : &record->pid);
    if (mapped || (known && known->generation && (forked || executed || ended))) {
        struct suspect *suspect = MAP_GET(&pythons->suspects, &record->pid);
        pythons->alive += (int)!ended - (int)(suspect->generation != 0);
        suspect->generation = ended ? 0 : ++pythons->generations;
    }
    pthread_mutex_unlock(&pythons->lock);
}

void pythons_look_at(struct pythons *pythons, pid_t pid)
{
    SCOPED(text_deinit) struct text maps = {0};
    proc_read(pid, "maps", &maps);
    struct slice rest = text_slice(&maps);
    for (struct perf_record record; proc_next_mapping(&rest, pid, &record);)
        pythons_follow(pythons, &record);
}

static uint32_t generation_of(struct pythons *pythons, pid_t pid)
{
    pthread_mutex_lock(&pythons->lock);
    const struct suspect *suspect = MAP_FIND(&pythons->suspects, &pid);
    uint32_t generation = suspect ? suspect->generation : 0;
    pthread_mutex_unlock(&pythons->lock);
    return generation;
}

struct python_reader *python_reader_create(struct pythons *pythons)
{
    struct python_reader *reader = xcalloc(1, sizeof *reader);
    reader->pythons = pythons;
    return reader;
}

void python_reader_destroy(struct python_reader *reader)
{
    if (!reader)
        return;
    map_deinit(&reader->processes);
    map_deinit(&reader->threads);
    map_deinit(&reader->calls);
    array_deinit(&reader->stack);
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
        reader->pythons->met_refusal |= errno == EPERM || errno == ENOSYS;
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

// Whether this mapping is of the interpreter.
static bool examine_file(struct python_reader *reader, const struct perf_mapping *mapping,
                         struct known_python *process)
{
    if (!is_python_path(mapping->path) ||
        !elf_file_peek(&reader->file, atom_text(atom_of(mapping->path))))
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
    *process = (struct known_python){process->key, generation, {.read = read_bytes, reader}};
    SCOPED(text_deinit) struct text maps = {0};
    proc_read(reader->tid, "maps", &maps);
    struct slice rest = text_slice(&maps);
    bool found = false;
    for (struct perf_record record; !found && proc_next_mapping(&rest, process->key, &record);)
        found = examine_file(reader, &record.mapping, process);
    const struct python_layout *layout = process->python.layout;
    if (layout) {
        struct thread_layout *threads = &process->threads;
        *threads = thread_layouts[layout->minor - 10];
        int *stored[] = {&threads->interpreters, &threads->next_interpreter, &threads->threads};
        for (size_t i = 0; layout->minor >= 13 && i < COUNT_OF(stored); i++)
            reader->failed |= !(*stored[i] = (int)read_word(reader, process->runtime, *stored[i]));
    }
    if (reader->failed)
        *process =
            (struct known_python){process->key, reader->pythons->met_refusal ? generation : 0};
    else
        reader->pythons->met_unknown |= found && !layout;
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
    if (!depth && (thread->state || monotonic_ns() - thread->searched_ns >= SEARCH_NS))
        depth = search_states(reader, process, thread);
    return depth;
}

static frame_id name_frame(struct python_reader *reader, const struct known_python *process,
                           const struct python_frame *frame)
{
    struct known_call *call = MAP_GET(
        &reader->calls,
        (&(struct call_key){frame->code, frame->identity, frame->offset, process->generation}));
    if (!call->frame) {
        struct python_place place;
        python_describe(&process->python, frame, &place);
        call->frame = place.name_size ? python_call_of(&place).frame : 0;
    }
    return call->frame;
}

struct slice python_reader_stack(struct python_reader *reader, pid_t pid, pid_t tid)
{
    uint32_t generation = generation_of(reader->pythons, pid);
    if (!generation)
        return (struct slice){0};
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
    reader->stack.count = 0;
    for (size_t left = process->python.layout ? walk(reader, process) : 0; left > 0; left--) {
        const struct python_frame *frame = &reader->frames[left - 1];
        struct python_call call = {name_frame(reader, process, frame), frame->entry};
        if (call.frame)
            ARRAY_PUSH(&reader->stack, call);
    }
    return ITEMS_OF(reader->stack);
}
