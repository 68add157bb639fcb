// NVTX ranges, from the notes of sonde's NVTX library (record/shared/range_notes.h). A program that
// does not use NVTX never loads that, and never touches the shared memory.
#include "base/system/clock.h"
#include "record/collectors/heap/note_streams.h"
#include "record/collectors/heap/stamps.h"
#include "record/collectors/ranges/invitations.h"
#include "record/collectors/ranges/pairing.h"
#include "record/session/preloading.h"

#include <sys/mman.h>

#define TICK_NS (10 * MILLISECOND)
#define CENSUS_NS (50 * MILLISECOND) // Between looks at the processes.

struct stream_owner {
    struct range_thread thread; // Its pid is 0 while the stream is not being read.
    bool is_gone;
};

struct range_collector {
    struct session *session;
    struct shared_memory memory;
    struct shared_notes *shared;
    struct stamp_clock clock;
    struct invitations invitations;
    reader_list readers;
    struct note_merge merge;
    struct range_pairing pairing;
    int64_t census_ns;
    struct stream_owner owners[STREAM_COUNT];
};

static struct error *prepare_environment(struct session *session, const char *path)
{
    const char *library = atom_text(installed_library(NVTX_LIBRARY)),
               *other = getenv(NVTX_VARIABLE) ?: "";
    if (*other && !slice_ends_with(slice_of(other), NVTX_LIBRARY))
        return error_new(NVTX_VARIABLE " names another tool, %s", other);
    if (!library)
        return error_new(NVTX_LIBRARY " is neither beside sonde nor in ../lib/sonde");
    text_printf(&session->environment, NVTX_VARIABLE "=%s", library);
    text_add_char(&session->environment, '\0');
    text_printf(&session->environment, RANGES_VARIABLE "=%s", path);
    text_add_char(&session->environment, '\0');
    return NULL;
}

static struct error *open_notes(struct session *session, struct shared_memory *memory_out)
{
    TRY(share_memory(sizeof(struct shared_notes), memory_out));
    if (!session->launched) {
        memory_out->ancestor = session->pid;
        return NULL;
    }
    struct error *error = prepare_environment(session, memory_out->path);
    if (error)
        shared_memory_deinit(memory_out);
    return error;
}

// Nobody has asked for ranges, so the recording goes on without them.
static struct error *start_ranges(struct session *session, void **state_out)
{
    struct shared_memory memory;
    struct error *error = error_wrap(open_notes(session, &memory), "NVTX ranges are not recorded");
    if (error) {
        session->options->tell(error->message);
        error_destroy(error);
        return NULL;
    }
    struct range_collector *ranges = *state_out = xcalloc(1, sizeof *ranges);
    ranges->session = session;
    ranges->memory = memory;
    ranges->shared = memory.bytes;
    ranges->pairing.inbox = session->inbox;
    stamp_clock_init(&ranges->clock);
    shared_notes_open(ranges->shared, ranges->clock.cycles);
    if (!session->launched)
        invitations_init(&ranges->invitations, session, memory.path);
    return NULL;
}

static struct stream_owner *owner_of(struct range_collector *ranges,
                                     const struct stream_reader *reader)
{
    return &ranges->owners[reader->stream - ranges->shared->streams];
}

// A single range is explained by the samples that fall in it, so they must stay frequent.
static void keep_sampling_fine(struct session *session)
{
    session->has_ranges = true;
    session->tick_ns = min_i64(session->tick_ns, TICK_NS);
    if (session->pace.step <= 1)
        session->pace.last_step = min_size(session->pace.last_step, 1);
}

static void find_new_streams(struct range_collector *ranges)
{
    struct shared_notes *shared = ranges->shared;
    for (size_t i = 0; i < min_size(shared->streams_used, STREAM_COUNT); i++) {
        struct stream_owner *owner = &ranges->owners[i];
        pid_t pid = shared->streams[i].first_block ? shared->streams[i].pid : 0;
        if (owner->thread.pid || pid <= 0)
            continue;
        struct stream_reader *reader = stream_reader_create(shared, &shared->streams[i]);
        if (!reader)
            continue;
        owner->thread = (struct range_thread){.pid = pid, .image = reader->image};
        ARRAY_PUSH(&ranges->readers, reader);
        keep_sampling_fine(ranges->session);
    }
}

static void take_notes(struct range_collector *ranges)
{
    note_merge_start(&ranges->merge, &ranges->readers, ranges->clock.stamp);
    uint64_t until;
    for (struct stream_reader *reader; (reader = note_merge_next(&ranges->merge, &until));) {
        struct stream_owner *owner = owner_of(ranges, reader);
        do {
            struct note note = *reader->at++;
            pairing_take(&ranges->pairing, &owner->thread, note,
                         stamp_clock_ns(&ranges->clock, note.stamp),
                         stream_reader_take_bytes(reader, note));
            owner->is_gone |= note.kind == RANGE_THREAD_ENDED;
        } while (reader->at < reader->end && reader->at->stamp <= until);
    }
}

static void retire_streams(struct range_collector *ranges)
{
    size_t kept = 0;
    ARRAY_EACH(reader, &ranges->readers) {
        struct stream_owner *owner = owner_of(ranges, *reader);
        if (!owner->is_gone) {
            ranges->readers.items[kept++] = *reader;
            continue;
        }
        pairing_end_thread(&ranges->pairing, &owner->thread, ranges->clock.ns);
        array_deinit(&owner->thread.pushed);
        *owner = (struct stream_owner){0};
        stream_reader_destroy(*reader);
    }
    ranges->readers.count = kept;
}

// Whoever is gone has written its last note, so that is found out before the clock is read.
static bool find_gone_processes(struct range_collector *ranges)
{
    bool any = false;
    ranges->census_ns = monotonic_ns();
    ARRAY_EACH(reader, &ranges->readers) {
        struct stream_owner *owner = owner_of(ranges, *reader);
        owner->is_gone = process_is_gone(owner->thread.pid);
        any |= owner->is_gone;
    }
    return any;
}

static void drain_ranges(void *state)
{
    struct range_collector *ranges = state;
    if (!ranges)
        return;
    shared_memory_serve(&ranges->memory);
    invitations_renew(&ranges->invitations);
    find_new_streams(ranges);
    bool any_gone = monotonic_ns() - ranges->census_ns >= CENSUS_NS && find_gone_processes(ranges);
    stamp_clock_read(&ranges->clock);
    find_new_streams(ranges);
    take_notes(ranges);
    retire_streams(ranges);
    ranges->shared->drains++;
    if (any_gone)
        pairing_end_processes(&ranges->pairing, false, ranges->clock.ns);
    pairing_flush(&ranges->pairing);
}

static void report_losses(const struct range_collector *ranges)
{
    struct inbox *inbox = ranges->session->inbox;
    const struct shared_notes *shared = ranges->shared;
    inbox_put_loss(inbox, LOSS_RANGES_LOST, shared->losses[RANGE_LOSS_NOTES]);
    inbox_put_loss(inbox, LOSS_RANGES_NOT_RECORDED, shared->losses[RANGE_LOSS_PROCESS]);
    inbox_put_loss(inbox, LOSS_RANGES_TAKEN_OVER, shared->losses[RANGE_LOSS_TAKEN_OVER]);
    inbox_put_loss(inbox, LOSS_RANGES_TOO_MANY_NAMES, ranges->pairing.nameless_count);
}

static void stop_ranges(void *state)
{
    struct range_collector *ranges = state;
    if (!ranges)
        return;
    report_losses(ranges); // A note that is refused from now on is no loss.
    ranges->shared->recording = false;
    drain_ranges(ranges);
    ARRAY_EACH(reader, &ranges->readers)
        owner_of(ranges, *reader)->is_gone = true;
    retire_streams(ranges);
    pairing_end_processes(&ranges->pairing, true, ranges->clock.ns);
    pairing_flush(&ranges->pairing);
    pthread_mutex_unlock(&ranges->shared->alive);
    // A program that runs on keeps its mapping, but need not keep the pages.
    if (ranges->session->has_ranges)
        madvise(ranges->memory.bytes, ranges->memory.size, MADV_REMOVE);
    shared_memory_deinit(&ranges->memory);
    invitations_deinit(&ranges->invitations);
    pairing_deinit(&ranges->pairing);
    array_deinit(&ranges->readers);
    array_deinit(&ranges->merge.queue);
    free(ranges);
}

const struct collector range_collector = {
    .job = JOB_RANGES,
    .method = "nvtx",
    .start = start_ranges,
    .drain = drain_ranges,
    .stop = stop_ranges,
};
