#include "preload/heap.h"

#include "preload/eh_frame.h"
#include "preload/interpreter.h"
#include "preload/origins.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_WRITERS = STREAM_COUNT / 2,
    SPARE_WRITERS = 256, // Only ever borrowed, so that any number of threads can write.
    FREES_BEFORE_KEEPING = 64,
    COUNTER_BITS = 10,
    NAME_BYTES = 16,
};

#define STARTING UINT32_MAX

// A stream, with what is known of the origins in it. It passes from thread to thread.
struct writer {
    struct pen pen;
    unsigned index;
    int32_t tid; // Of the last thread that wrote.
    struct origins origins;
};

// A child of fork finds all of this zeroed, however it was forked, and starts afresh.
struct process {              // NOLINT(clang-analyzer-optin.performance.Padding)
    struct unwinder unwinder; // First, so that its pages can be dropped.
    _Alignas(65536) atomic_uint image;
    int32_t pid;
    atomic_uint_least64_t epoch;
    struct writer *writers[MAX_WRITERS];
    atomic_bool writer_taken[MAX_WRITERS];
    // The last stamp of the addresses that hash here; the last is for all ranges.
    struct {
        _Alignas(64) atomic_uint_least64_t stamp;
    } counters[(1 << COUNTER_BITS) + 1];
};

struct thread {
    struct writer *writer; // If it keeps one.
    uint32_t image;        // That the rest belongs to.
    int32_t tid;
    unsigned borrowed;
    bool ending;
};

// From glibc 2.32.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

atomic_int heap_phase;
THREAD_LOCAL bool heap_busy;

static struct shared_notes *shared;
static struct process *process;
static pthread_key_t thread_end;
static bool executed = true; // Until the first image of this program has been announced.
static THREAD_LOCAL struct thread self;

void heap_report(enum heap_mishap mishap)
{
    if (shared)
        shared->mishaps[mishap]++;
}

COLD void lose_event(void)
{
    if (shared->recording)
        heap_report(MISHAP_LOST);
    else
        heap_phase = PHASE_OFF;
}

static bool send_name(struct pen *pen, struct note note)
{
    char name[NAME_BYTES + 1] = "";
    syscall(SYS_prctl, PR_GET_NAME, name, 0L, 0L, 0L);
    note.size = strlen(name);
    return pen_send(pen, note, name);
}

static bool introduce_thread(struct writer *writer)
{
    return send_name(&writer->pen,
                     (struct note){.address = (uint64_t)self.tid, .kind = NOTE_THREAD});
}

static void give_back(const struct writer *writer)
{
    process->writer_taken[writer->index] = false;
}

static struct writer *take_writer(uint32_t image)
{
    unsigned index = 0;
    while (index < MAX_WRITERS &&
           (process->writer_taken[index] || atomic_exchange(&process->writer_taken[index], true)))
        index++;
    if (index == MAX_WRITERS)
        return NULL;
    struct writer *writer = process->writers[index];
    if (!writer && (writer = process->writers[index] = map_private(sizeof *writer))) {
        writer->pen = (struct pen){shared, .pid = process->pid, .image = image,
                                   .cycle_stamps = shared->cycle_stamps};
        writer->index = index;
    }
    if (!writer)
        process->writer_taken[index] = false;
    return writer;
}

// Tells sonde of a new process or program. The program's own code is its first mapping.
static bool announce(uint32_t image)
{
    process->pid = getpid();
    pid_t parent = getppid();
    // In another pid namespace, its ids would mean nothing to sonde. The first there has no parent.
    struct stat namespace;
    if (!parent || (executed && shared->pid_namespace &&
                    syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace, 0) == 0 &&
                    namespace.st_ino != shared->pid_namespace)) {
        heap_report(MISHAP_NAMESPACE);
        return false;
    }
    struct writer *writer = take_writer(image);
    if (!writer ||
        !send_name(&writer->pen, (struct note){0, (uint64_t)parent, NOTE_PROCESS, executed})) {
        lose_event();
        return false;
    }
    executed = false;
    code_map_find(&process->unwinder.code, getauxval(AT_ENTRY), &writer->pen,
                  writer->origins.native.buffer);
    give_back(writer);
    return true;
}

// 0 if this process is not recorded.
static uint32_t current_image(void)
{
    uint32_t image = 0;
    if (atomic_compare_exchange_strong(&process->image, &image, STARTING)) {
        image = ++shared->images;
        if (!announce(image))
            heap_phase = PHASE_OFF;
        process->image = image;
    }
    while ((image = process->image) == STARTING)
        sched_yield();
    return heap_phase == PHASE_RECORDING ? image : 0;
}

// A thread keeps a writer only if its end will be heard of. But the C library frees a few blocks
// after the last destructor, perhaps as a thread's first events, so those borrow one.
COLD struct writer *find_writer(bool allocating)
{
    KEEP_ERRNO;
    uint32_t image = current_image();
    if (!image)
        return NULL;
    if (self.image != image)
        self = (struct thread){NULL, image, (int32_t)syscall(SYS_gettid)};
    struct writer *writer = take_writer(image);
    if (writer && writer->tid != self.tid && !introduce_thread(writer)) {
        give_back(writer);
        writer = NULL;
    }
    if (!writer) {
        lose_event();
        return NULL;
    }
    writer->tid = self.tid;
    if (!self.ending && (allocating || ++self.borrowed > FREES_BEFORE_KEEPING) &&
        writer->index < MAX_WRITERS - SPARE_WRITERS && pthread_setspecific(thread_end, &self) == 0)
        self.writer = writer;
    return writer;
}

HOT struct writer *own_writer(void)
{
    return self.image == atomic_load_explicit(&process->image, memory_order_relaxed) ? self.writer
                                                                                     : NULL;
}

HOT struct writer *begin_writing(bool allocating)
{
    return own_writer() ?: find_writer(allocating);
}

HOT void end_writing(const struct writer *writer)
{
    if (writer != self.writer)
        give_back(writer);
}

static void end_thread(void *unused)
{
    (void)unused;
    KEEP_ERRNO;
    UNRECORDED;
    struct writer *writer = own_writer();
    self.writer = NULL;
    self.ending = true;
    if (writer) {
        introduce_thread(writer); // It may have been named since.
        give_back(writer);
    }
}

// Later than any stamp of this address, whatever the clocks of the cores do. Threads mostly work in
// regions of their own, so a counter is a region's and seldom shared.
HOT uint64_t stamp_address(struct pen *pen, const void *address, bool is_range)
{
    uint64_t hash = ((uint64_t)address >> 20) * 0x9e3779b97f4a7c15 >> (64 - COUNTER_BITS);
    atomic_uint_least64_t *counter = &process->counters[is_range ? 1 << COUNTER_BITS : hash].stamp;
    uint64_t stamp = pen_stamp(pen), last = atomic_load_explicit(counter, memory_order_relaxed);
    stamp = stamp > last ? stamp : last + 1;
    if (&__libc_single_threaded && __libc_single_threaded)
        atomic_store_explicit(counter, stamp, memory_order_relaxed);
    else
        while (!atomic_compare_exchange_weak(counter, &last, stamp))
            stamp = stamp > last ? stamp : last + 1;
    return pen->last_stamp = stamp;
}

HOT struct note note_of(uint64_t stamp, enum note_kind kind, const void *block, size_t size,
                        int slot)
{
    return (struct note){stamp, (uint64_t)block, kind, (uint64_t)slot,
                         size < MAX_NOTE_SIZE ? size : MAX_NOTE_SIZE};
}

HOT int find_origin(struct writer *writer, enum allocator allocator, const uint64_t *frame)
{
    return origins_find(&writer->origins, &process->unwinder, &writer->pen, allocator, frame,
                        atomic_load_explicit(&process->epoch, memory_order_acquire));
}

void heap_allocated(enum allocator allocator, const void *block, size_t size, const uint64_t *frame)
{
    struct writer *writer = block ? begin_writing(true) : NULL;
    if (!writer)
        return;
    struct pen *pen = &writer->pen;
    int slot = find_origin(writer, allocator, frame);
    if (slot >= 0 && pen_reserve(pen, 1))
        pen_put(pen, note_of(stamp_address(pen, block, allocator == BY_MMAP), NOTE_ALLOCATE, block,
                             size, slot));
    else
        lose_event();
    end_writing(writer);
}

void heap_freeing(const void *block)
{
    struct writer *writer = begin_writing(false);
    if (!writer)
        return;
    struct pen *pen = &writer->pen;
    if (pen_reserve(pen, 1))
        pen_put(pen, note_of(stamp_address(pen, block, false), NOTE_FREE, block, 0, 0));
    else
        lose_event();
    end_writing(writer);
}

struct heap_change heap_changing(enum allocator allocator, const void *old, const uint64_t *frame)
{
    bool allocating = allocator != NO_ALLOCATOR;
    struct heap_change change = {begin_writing(allocating), .is_range = allocator != BY_REALLOC};
    if (!change.writer)
        return change;
    struct pen *pen = &change.writer->pen;
    change.slot = allocating ? find_origin(change.writer, allocator, frame) : 0;
    if (change.slot < 0 || !pen_reserve(pen, 2)) {
        lose_event();
        end_writing(change.writer);
        return (struct heap_change){0};
    }
    change.stamp = stamp_address(pen, old, change.is_range);
    atomic_store_explicit(&pen->stream->held_at, change.stamp, memory_order_release);
    return change;
}

void heap_changed(struct heap_change change, const void *old, size_t old_size, const void *new,
                  size_t new_size)
{
    if (!change.writer)
        return;
    struct pen *pen = &change.writer->pen;
    if (old)
        pen_put(pen,
                note_of(change.stamp, change.is_range ? NOTE_UNMAP : NOTE_FREE, old, old_size, 0));
    if (new)
        pen_put(pen, note_of(stamp_address(pen, new, change.is_range), NOTE_ALLOCATE, new, new_size,
                             change.slot));
    atomic_store_explicit(&pen->stream->held_at, 0, memory_order_release);
    end_writing(change.writer);
}

void heap_forget_code(void)
{
    KEEP_ERRNO;
    syscall(SYS_madvise, process, offsetof(struct process, image), MADV_DONTNEED);
    process->epoch++;
}

void heap_start(void)
{
    if (!environ)
        return;
    KEEP_ERRNO;
    shared = map_shared(NOTES_VARIABLE, sizeof *shared, sizeof *shared);
    process = shared ? map_private(sizeof *process) : NULL;
    if (!shared) // Perhaps there is room to say so.
        shared = map_shared(NOTES_VARIABLE, sizeof *shared, offsetof(struct shared_notes, streams));
    if (!process || pthread_key_create(&thread_end, end_thread) != 0 ||
        syscall(SYS_madvise, process, sizeof *process, MADV_WIPEONFORK) != 0) {
        heap_report(MISHAP_NO_ROOM);
        heap_phase = PHASE_OFF;
        return;
    }
    eh_frame_init();
    if (!interpreter_find())
        heap_report(MISHAP_PYTHON);
    heap_phase = PHASE_RECORDING;
    current_image();
}

// The first thread has no destructors, and may have been named since it started.
__attribute__((destructor)) static void end_process(void)
{
    KEEP_ERRNO;
    if (heap_phase != PHASE_RECORDING || heap_busy || !own_writer())
        return;
    UNRECORDED;
    introduce_thread(self.writer);
}
