// Allocations, from the notes of the preloaded library (preload/notes.h).
#include "base/clock.h"
#include "record/heap_log.h"
#include "record/note_streams.h"
#include "record/preloading.h"
#include "record/stamps.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TICK_NS (5 * MILLISECOND)
#define CENSUS_NS (100 * MILLISECOND) // Between looks for processes that have ended.
#define LONGEST_HOLD_NS SECOND        // After this, its thread is taken to be stopped or gone.

enum {
    // A processor may read its clock a little ahead of its place in the program.
    MARGIN_TICKS = 20000,
};

struct known_origin {
    uint64_t key;    // Its hash.
    uint32_t number; // From 1.
};

struct noted_process {
    pid_t pid;
    uint32_t image; // The newest that it has announced, or 0.
    bool gone;
    reader_list readers;
    struct heap_log *log;
    MAP(struct known_origin) origins; // Of this image.
    ARRAY(bool) ranges;               // For each origin, whether it maps them.
};

struct heap_collector {
    struct session *session;
    struct shared_memory memory;
    struct shared_notes *shared;
    struct stamp_clock clock;
    bool reading[STREAM_COUNT];
    ARRAY(struct noted_process) processes;
    struct note_merge merge;
    int64_t census_ns;
    int64_t cut_count;
};

static bool kernel_wipes_on_fork(void)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool wipes = madvise(page, 1, MADV_WIPEONFORK) == 0;
    munmap(page, 1);
    return wipes;
}

static struct error *start_heap(struct session *session, void **state_out)
{
    if (!session->launched)
        return error_new("--heap needs sonde to start the program");
    if (!kernel_wipes_on_fork())
        return error_new("--heap needs Linux 4.14");
    TRY(error_wrap(check_preloadable(session->program),
                   "--heap must load a library into the program"));
    struct shared_memory memory;
    TRY(preload_with_memory(session, NOTES_VARIABLE, sizeof(struct shared_notes), &memory));
    if (session->options->python_objects) {
        text_printf(&session->environment, "PYTHONMALLOC=malloc");
        text_add_char(&session->environment, '\0');
    }
    struct heap_collector *heap = xcalloc(1, sizeof *heap);
    heap->session = session;
    heap->memory = memory;
    struct shared_notes *shared = heap->shared = memory.bytes;
    stamp_clock_init(&heap->clock);
    shared->cycle_stamps = heap->clock.cycles;
    struct stat namespace;
    shared->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->alive, &robust);
    pthread_mutex_lock(&shared->alive);
    shared->recording = true;
    session->tick_ns = min_i64(session->tick_ns, TICK_NS);
    *state_out = heap;
    return NULL;
}

static bool must_tell_tasks(const struct session *session)
{
    return !session_follows_tasks(session) && !session->timers;
}

static void take_process(struct heap_collector *heap, struct noted_process *process,
                         const struct stream_reader *reader, struct note note, struct slice name)
{
    const struct session *session = heap->session;
    int64_t at_ns = stamp_clock_ns(&heap->clock, note.stamp);
    pid_t pid = process->pid, parent = (pid_t)note.address;
    if (must_tell_tasks(session)) {
        // A child of posix_spawn is first heard of after its exec.
        if (pid != session->pid && !process->image)
            put_fork(session->inbox, pid, pid, parent, parent, at_ns);
        put_name(session->inbox, pid, pid, name, note.slot, at_ns);
    }
    if (process->image)
        heap_log_add(process->log, (struct heap_event){at_ns, .tid = pid, .action = HEAP_EXEC});
    process->image = reader->image;
    map_deinit(&process->origins);
}

static void take_mapping(const struct heap_collector *heap, pid_t pid, uint64_t stamp,
                         struct slice line)
{
    struct inbox *inbox = heap->session->inbox;
    int64_t at_ns = stamp_clock_ns(&heap->clock, stamp);
    SCOPED(text_deinit) struct text copy = {0};
    text_add(&copy, line);
    if (must_tell_tasks(heap->session))
        put_mappings(inbox, pid, text_slice(&copy), at_ns);
    inbox_put(
        inbox,
        &(struct event){
            EVENT_HEAP_MAPPING, pid, 0, monotonic_ns(), {BYTES_OF(at_ns), text_slice(&copy)}});
}

static void take_returns(struct stream_reader *reader, size_t kept, struct slice addresses)
{
    reader->returns.count = min_size(reader->returns.count, kept);
    for (size_t left = addresses.size / sizeof(uint64_t); left > 0; left--)
        memcpy(ARRAY_ADD(&reader->returns), addresses.data + (left - 1) * sizeof(uint64_t),
               sizeof(uint64_t));
}

static void take_origin(struct heap_collector *heap, struct noted_process *process,
                        struct stream_reader *reader, struct note note, struct slice bytes)
{
    static const uint8_t actions[ALLOCATOR_COUNT] = {
        [BY_MALLOC] = HEAP_MALLOC,
        [BY_CALLOC] = HEAP_CALLOC,
        [BY_REALLOC] = HEAP_REALLOC,
        [BY_POSIX_MEMALIGN] = HEAP_POSIX_MEMALIGN,
        [BY_ALIGNED_ALLOC] = HEAP_ALIGNED_ALLOC,
        [BY_MEMALIGN] = HEAP_MEMALIGN,
        [BY_VALLOC] = HEAP_VALLOC,
        [BY_PVALLOC] = HEAP_PVALLOC,
        [BY_NEW] = HEAP_NEW,
        [BY_MMAP] = HEAP_MMAP,
        [BY_MREMAP] = HEAP_MREMAP,
    };
    struct origin_note sent = {0};
    memcpy(&sent, bytes.data, min_size(bytes.size, sizeof sent));
    uint8_t action = actions[sent.allocator % ALLOCATOR_COUNT];
    bool added;
    struct known_origin *known = MAP_PUT(&process->origins, &note.address, &added);
    if (added) {
        ARRAY_PUSH(&process->ranges, action == HEAP_MMAP || action == HEAP_MREMAP);
        known->number = (uint32_t)process->ranges.count;
        heap->cut_count += sent.cut != 0;
        struct origin_event origin = {action, sent.cut != 0};
        inbox_put(heap->session->inbox,
                  &(struct event){EVENT_HEAP_ORIGIN,
                                  process->pid,
                                  reader->tid,
                                  monotonic_ns(),
                                  {BYTES_OF(origin), [PART_STACK] = ITEMS_OF(reader->returns),
                                   [PART_PYTHON] = ITEMS_OF(reader->python)}});
    }
    reader->origins[note.slot] = known->number;
}

// Takes a note that is no event, and its bytes.
__attribute__((noinline)) static void take_message(struct heap_collector *heap,
                                                   struct noted_process *process,
                                                   struct stream_reader *reader,
                                                   const struct note *written)
{
    struct note note = *written;
    size_t room = (size_t)(reader->end - reader->at);
    struct slice bytes = {(const char *)reader->at, min_size(note.size, room * sizeof note)};
    reader->at += notes_for(bytes.size);
    switch (note.kind) {
    case NOTE_PROCESS:
        take_process(heap, process, reader, note, bytes);
        break;
    case NOTE_THREAD:
        reader->tid = (pid_t)(note.address & INT32_MAX);
        if (!session_follows_tasks(heap->session))
            put_name(heap->session->inbox, process->pid, reader->tid, bytes, false,
                     stamp_clock_ns(&heap->clock, note.stamp));
        break;
    case NOTE_MAPPING:
        take_mapping(heap, process->pid, note.stamp, bytes);
        break;
    case NOTE_NATIVE:
        take_returns(reader, note.slot, bytes);
        break;
    case NOTE_PYTHON:
        reader->python.count = min_size(reader->python.count, note.slot);
        python_stack_take(&reader->python, &bytes);
        break;
    case NOTE_ORIGIN:
        take_origin(heap, process, reader, note, bytes);
        break;
    default:
        break;
    }
}

static void take_notes(struct heap_collector *heap, struct noted_process *process, uint64_t limit)
{
    note_merge_start(&heap->merge, &process->readers, limit);
    const struct stamp_clock clock = heap->clock;
    struct heap_log *log = process->log;
    uint64_t until;
    for (struct stream_reader *reader; (reader = note_merge_next(&heap->merge, &until));) {
        do {
            const struct note *note = reader->at++;
            struct heap_event event = {stamp_clock_ns(&clock, note->stamp), note->address,
                                       (int64_t)note->size, reader->tid};
            if (note->kind == NOTE_FREE) {
                event.action = HEAP_FREE;
                heap_log_add(log, event);
            } else if (note->kind == NOTE_ALLOCATE && (event.stack = reader->origins[note->slot])) {
                event.stack--;
                event.action =
                    log->replay && process->ranges.items[event.stack] ? HEAP_MMAP : HEAP_MALLOC;
                heap_log_add(log, event);
            } else if (note->kind == NOTE_UNMAP) {
                event.action = HEAP_MUNMAP;
                heap_log_add(log, event);
            } else {
                take_message(heap, process, reader, note);
            }
        } while (reader->at < reader->end && reader->at->stamp <= until);
    }
    heap_log_flush(log);
}

static struct noted_process *process_of(struct heap_collector *heap, pid_t pid)
{
    ARRAY_EACH(process, &heap->processes)
        if (process->pid == pid)
            return process;
    const struct session *session = heap->session;
    ARRAY_PUSH(&heap->processes,
               (struct noted_process){pid, .log = heap_log_create(session->inbox, pid,
                                                                  session->options->heap_detail,
                                                                  session->started_ns)});
    return ARRAY_LAST(&heap->processes);
}

static void find_new_streams(struct heap_collector *heap)
{
    struct shared_notes *shared = heap->shared;
    for (size_t i = 0; i < min_size(shared->streams_used, STREAM_COUNT); i++) {
        struct stream_reader *reader =
            heap->reading[i] ? NULL : stream_reader_create(shared, &shared->streams[i]);
        if (!reader)
            continue;
        heap->reading[i] = true;
        struct noted_process *process = process_of(heap, reader->stream->pid & INT32_MAX);
        ARRAY_PUSH(&process->readers, reader);
    }
}

// Those of the images before `image` have no writer any more.
static void retire_streams(struct heap_collector *heap, struct noted_process *process,
                           uint64_t image)
{
    size_t kept = 0;
    ARRAY_EACH(reader, &process->readers) {
        if ((*reader)->image >= image) {
            process->readers.items[kept++] = *reader;
            continue;
        }
        heap->reading[(*reader)->stream - heap->shared->streams] = false;
        stream_reader_destroy(*reader);
    }
    process->readers.count = kept;
}

static void end_process(struct heap_collector *heap, struct noted_process *process)
{
    take_notes(heap, process, UINT64_MAX);
    heap_log_destroy(process->log);
    retire_streams(heap, process, UINT64_MAX);
    array_deinit(&process->readers);
    array_deinit(&process->ranges);
    map_deinit(&process->origins);
}

static uint64_t safe_limit(const struct heap_collector *heap, const struct noted_process *process)
{
    const struct stamp_clock *clock = &heap->clock;
    uint64_t limit = clock->stamp - MARGIN_TICKS;
    ARRAY_EACH(reader, &process->readers) {
        uint64_t held_at = (*reader)->stream->held_at;
        if (held_at && held_at < limit &&
            clock->ns - stamp_clock_ns(clock, held_at) < LONGEST_HOLD_NS)
            limit = held_at;
    }
    return limit;
}

static void drain_heap(void *state)
{
    struct heap_collector *heap = state;
    // Whoever is gone now has opened its last stream, so this comes first.
    if (monotonic_ns() - heap->census_ns >= CENSUS_NS) {
        heap->census_ns = monotonic_ns();
        ARRAY_EACH(process, &heap->processes)
            process->gone = kill(process->pid, 0) != 0 && errno == ESRCH;
    }
    stamp_clock_read(&heap->clock);
    find_new_streams(heap);
    size_t alive = 0;
    ARRAY_EACH(process, &heap->processes) {
        if (process->gone) {
            end_process(heap, process);
            continue;
        }
        take_notes(heap, process, safe_limit(heap, process));
        retire_streams(heap, process, process->image);
        heap->processes.items[alive++] = *process;
    }
    heap->processes.count = alive;
}

static void report_mishaps(const struct heap_collector *heap)
{
    static const struct {
        enum severity severity;
        const char *reason;
    } mishaps[MISHAP_COUNT] = {
        [MISHAP_LOST] = {LOSS_DAMAGE, "allocations or frees were lost, because sonde stalled or "
                                      "memory was short; sizes and leaks may be wrong"},
        [MISHAP_NO_ROOM] = {LOSS_DAMAGE, "the heap of a process was not recorded, for lack of "
                                         "address space; raise `ulimit -v` by 140 MB"},
        [MISHAP_NAMESPACE] = {LOSS_WARNING, "the heap of a process in another pid namespace was "
                                            "not recorded; run sonde inside it"},
        [MISHAP_PYTHON] = {LOSS_WARNING, UNKNOWN_PYTHON},
        [MISHAP_OWN_MALLOC] = {LOSS_WARNING,
                               "a program has a malloc of its own, whose blocks cannot be seen; "
                               "link its allocator as a shared library"},
    };
    struct inbox *inbox = heap->session->inbox;
    for (size_t i = 0; i < MISHAP_COUNT; i++)
        inbox_put_loss(inbox, mishaps[i].severity, mishaps[i].reason, heap->shared->mishaps[i]);
    inbox_put_loss(inbox, LOSS_WARNING,
                   "an allocation's stack was deeper than 1,024 frames, so its outer callers are "
                   "missing",
                   heap->cut_count);
    inbox_put_loss(inbox, LOSS_WARNING,
                   "no heap was recorded, because the program did not load " PRELOADED_LIBRARY
                   " or could not map its memory",
                   !heap->shared->images);
}

static void stop_heap(void *state)
{
    struct heap_collector *heap = state;
    heap->shared->recording = false;
    stamp_clock_read(&heap->clock);
    find_new_streams(heap);
    ARRAY_EACH(process, &heap->processes)
        end_process(heap, process);
    report_mishaps(heap);
    pthread_mutex_unlock(&heap->shared->alive);
    shared_memory_deinit(&heap->memory);
    array_deinit(&heap->processes);
    array_deinit(&heap->merge.queue);
    free(heap);
}

const struct collector heap_collector = {JOB_HEAP, "preload", start_heap, drain_heap, stop_heap};
