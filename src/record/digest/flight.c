#include "record/digest/flight.h"

#include "base/system/clock.h"
#include "base/system/file.h"
#include "record/digest/digest.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define MIN_SEGMENT_NS (250 * MILLISECOND)

enum {
    SEGMENTS_IN_A_WINDOW = 8,
    KEPT_SNAPSHOTS = 10,
    LARGE_BLOCK_BYTES = 1 << 20,
};

void flight_keep_thread(struct flight *flight, const struct thread_name *name)
{
    if (flight->window_ns)
        MAP_GET(&flight->threads, &(pid_t){(pid_t)name->tid})->name = *name;
}

void flight_keep_heap(struct flight *flight, pid_t pid, const struct heap_facts *facts)
{
    if (!flight->window_ns)
        return;
    struct open_heap *heap = MAP_GET(&flight->heaps, &pid);
    array_deinit(&heap->origins);
    heap->is_open = facts != NULL;
    if (facts)
        heap->facts = *facts;
}

bool flight_keep_origin(struct flight *flight, pid_t pid, uint32_t number,
                        struct heap_origin origin)
{
    struct open_heap *heap = MAP_FIND(&flight->heaps, &pid);
    bool replaces = heap && number < heap->origins.count;
    if (replaces)
        heap->origins.items[number] = origin;
    else if (heap)
        ARRAY_PUSH(&heap->origins, origin);
    return replaces;
}

void flight_keep_note(struct flight *flight, const struct loss *loss)
{
    if (flight->window_ns && loss->detail)
        ARRAY_PUSH(&flight->notes, *loss);
}

static void write_preface(const struct flight *flight, struct capture_writer *writer)
{
    sink_run(&writer->sink, &flight->run);
    ARRAY_EACH(note, &flight->notes)
        sink_loss(&writer->sink, note);
    ARRAY_EACH(thread, &flight->threads)
        if (!task_has_ended(thread->key))
            sink_thread(&writer->sink, &thread->name);
    ARRAY_EACH(heap, &flight->heaps) {
        capture_heap(writer, &heap->facts);
        ARRAY_EACH(origin, &heap->origins)
            capture_heap_origin(writer, heap->key, *origin, UNKNOWN);
    }
}

// Segments lie beside the capture, on the disk that the user chose for it.
static struct error *begin_segment(struct digest *digest)
{
    struct flight *flight = &digest->flight;
    struct capture_writer *writer = &digest->writer;
    SCOPED(free_pointer) char *path = draft_path(writer->path);
    struct segment segment = {.descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                              .start_ns = digest->now_ns};
    if (segment.descriptor < 0)
        return error_errno("cannot create a file beside %s", writer->path);
    unlink(path);
    MAP_KEEP(&flight->heaps, heap, heap->is_open);
    capture_restart(writer, segment.descriptor);
    write_preface(flight, writer);
    capture_restart(writer, segment.descriptor);
    segment.preface_bytes = lseek(segment.descriptor, 0, SEEK_CUR);
    accounts_mark(digest, &segment.marks);
    ARRAY_PUSH(&flight->segments, segment);
    flight->next_segment_ns = (digest->now_ns ?: monotonic_ns()) +
                              max_i64(flight->window_ns / SEGMENTS_IN_A_WINDOW, MIN_SEGMENT_NS);
    return NULL;
}

static void segment_deinit(struct segment *segment)
{
    close(segment->descriptor);
    map_deinit(&segment->marks);
}

// Keeps those that the window before `end_ns` needs.
static void drop_segments(struct flight *flight, int64_t end_ns)
{
    struct segment *segments = flight->segments.items;
    while (flight->segments.count > 1 && segments[1].start_ns <= end_ns - flight->window_ns) {
        segment_deinit(segments);
        memmove(segments, segments + 1, --flight->segments.count * sizeof *segments);
    }
}

struct error *flight_start(struct digest *digest, const struct record_options *options,
                           const struct run *run)
{
    struct stat status;
    if (fstat(digest->writer.descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return error_new("--last keeps its files beside the capture, so %s must be a plain file",
                         digest->writer.path);
    // Left to itself, glibc raises this after a backlog, and then keeps the memory of the next.
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    digest->flight = (struct flight){.window_ns = options->last_ns,
                                     .output = digest->writer.descriptor,
                                     .options = options,
                                     .run = *run};
    return begin_segment(digest);
}

void flight_deinit(struct flight *flight)
{
    ARRAY_EACH(segment, &flight->segments)
        segment_deinit(segment);
    ARRAY_EACH(heap, &flight->heaps)
        array_deinit(&heap->origins);
    array_deinit(&flight->segments);
    map_deinit(&flight->heaps);
    map_deinit(&flight->threads);
    array_deinit(&flight->notes);
    array_deinit(&flight->snapshots);
}

// A wait is otherwise written when it ends, which may be never.
static void write_pending(struct digest *digest)
{
    wall_catch_up(digest);
    digest_split_absences(digest, digest->now_ns);
    capture_flush(&digest->writer);
}

static struct error *copy_segments(const struct flight *flight, int descriptor, const char *path)
{
    ARRAY_EACH(segment, &flight->segments) {
        off_t at = segment == flight->segments.items ? 0 : segment->preface_bytes;
        for (ssize_t sent; (sent = sendfile(descriptor, segment->descriptor, &at, INT32_MAX));)
            if (sent < 0)
                return error_errno("cannot write %s", path);
    }
    return NULL;
}

static struct error *fill_snapshot(struct digest *digest, int descriptor, const char *path)
{
    struct flight *flight = &digest->flight;
    struct capture_writer *writer = &digest->writer;
    const char *own_path = writer->path;
    writer->path = path;
    capture_begin(writer, descriptor);
    writer->error = writer->error ?: copy_segments(flight, descriptor, path);
    capture_restart(writer, descriptor);
    accounts_write_window(digest, flight->segments.items, flight->segments.count);
    digest_write_problems(digest);
    struct error *error = capture_end(writer);
    writer->path = own_path;
    capture_restart(writer, ARRAY_LAST(&flight->segments)->descriptor);
    return error;
}

// Such as sonde.data.20270104-153012.250, by the local time.
static atom snapshot_path(const struct digest *digest)
{
    int64_t at_ns = digest->now_ns + digest->epoch_ns;
    char date[32];
    strftime(date, sizeof date, "%Y%m%d-%H%M%S",
             localtime_r(&(time_t){at_ns / SECOND}, &(struct tm){0}));
    return atom_printf("%s.%s.%03d", digest->writer.path, date,
                       (int)(at_ns % SECOND / MILLISECOND));
}

static struct error *write_snapshot(struct digest *digest, const char *path)
{
    SCOPED(free_pointer) char *draft = draft_path(digest->writer.path);
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_errno("cannot create %s", path);
    struct error *error = fill_snapshot(digest, descriptor, path);
    if ((close(descriptor) != 0 || (!error && rename(draft, path) != 0)) && !error)
        error = error_errno("cannot write %s", path);
    if (error)
        unlink(draft);
    return error;
}

// A failure costs only this snapshot.
static void take_snapshot(struct digest *digest)
{
    struct flight *flight = &digest->flight;
    drop_segments(flight, min_i64(flight->due_ns, digest->now_ns));
    struct range_limit slowest = flight->slowest;
    flight->slowest = (struct range_limit){0};
    flight->due_ns = 0;
    flight->written_ns = digest->now_ns;
    write_pending(digest);
    if (digest->writer.error)
        return;
    atom path = snapshot_path(digest);
    struct error *error = write_snapshot(digest, atom_text(path));
    if (error) {
        flight->options->tell(error->message);
        error_destroy(error);
        return;
    }
    if (flight->snapshots.count == KEPT_SNAPSHOTS) {
        atom *paths = flight->snapshots.items;
        unlink(atom_text(*paths));
        memmove(paths, paths + 1, --flight->snapshots.count * sizeof *paths);
    }
    ARRAY_PUSH(&flight->snapshots, path);
    SCOPED(text_deinit) struct text note = {0};
    text_printf(&note, "wrote %s", atom_text(path));
    if (slowest.duration_ns)
        text_printf(&note, ", because `%s` took %s", atom_text(slowest.name),
                    format_duration(slowest.duration_ns).text);
    flight->options->tell(text_string(&note));
}

static void ask_for_snapshot(struct flight *flight, int64_t at_ns)
{
    flight->due_ns = flight->due_ns ? min_i64(flight->due_ns, at_ns) : at_ns;
}

void flight_take_request(struct digest *digest, const struct observation *event)
{
    ask_for_snapshot(&digest->flight, event->at_ns);
}

// A burst of slow ranges must not become a burst of snapshots, and half a window later the range is
// still in one.
void flight_check_range(struct digest *digest, atom name, int64_t duration_ns)
{
    struct flight *flight = &digest->flight;
    if (!flight->window_ns)
        return;
    ARRAY_EACH(limit, &flight->options->limits) {
        if (duration_ns <= limit->duration_ns || (limit->name && limit->name != name))
            continue;
        int64_t rested_ns = flight->written_ns ? flight->written_ns + flight->window_ns / 2 : 0;
        ask_for_snapshot(flight, max_i64(digest->now_ns, rested_ns));
        if (duration_ns > flight->slowest.duration_ns)
            flight->slowest = (struct range_limit){.name = name, .duration_ns = duration_ns};
    }
}

void flight_advance(struct digest *digest)
{
    struct flight *flight = &digest->flight;
    if (!flight->window_ns || digest->writer.error)
        return;
    if (flight->due_ns && digest->now_ns >= flight->due_ns)
        take_snapshot(digest);
    if (digest->now_ns < flight->next_segment_ns)
        return;
    write_pending(digest);
    digest->writer.error = digest->writer.error ?: begin_segment(digest);
    drop_segments(flight, digest->now_ns);
    digest_forget_ended(digest, flight->segments.items->start_ns);
}

bool flight_finish(struct digest *digest)
{
    struct flight *flight = &digest->flight;
    struct capture_writer *writer = &digest->writer;
    if (!flight->window_ns)
        return false;
    if (flight->due_ns)
        take_snapshot(digest);
    capture_flush(writer);
    drop_segments(flight, digest->now_ns);
    writer->error = error_first(writer->error, copy_segments(flight, flight->output, writer->path));
    capture_restart(writer, flight->output);
    if (!flight->segments.items->start_ns)
        return false;
    accounts_write_window(digest, flight->segments.items, flight->segments.count);
    return true;
}
