// Warns of processes that run without the preloaded library, so that their heap is not missed in
// silence. Nothing tells of them, so they are looked for, and one that ends quickly is not found.
#include "base/clock.h"
#include "base/map.h"
#include "record/preloading.h"

#define INTERVAL_NS (250 * MILLISECOND)

enum {
    LOOKS = 2, // The first may come before the loader has got that far.
};

struct candidate {
    struct execution_key {
        pid_t pid;
        atom executable;
    } key;
    int looks; // LOOKS once it is settled.
};

struct search {
    const struct session *session;
    int64_t last_ns;
    MAP(struct candidate) candidates;
};

static struct error *start_search(struct session *session, void **state_out)
{
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){session, monotonic_ns()};
    // The program is still sonde's fork.
    struct execution_key held = {session->pid, proc_executable(session->pid)};
    MAP_GET(&search->candidates, &held)->looks = LOOKS;
    *state_out = search;
    return NULL;
}

static void look_at(struct search *search, pid_t pid)
{
    struct execution_key key = {pid, proc_executable(pid)};
    struct candidate *candidate = MAP_GET(&search->candidates, &key);
    SCOPED(text_deinit) struct text maps = {0};
    if (candidate->looks == LOOKS || !proc_read(pid, "maps", &maps) ||
        proc_executable(pid) != key.executable)
        return;
    if (slice_contains(text_slice(&maps), PRELOADED_LIBRARY)) {
        candidate->looks = LOOKS;
    } else if (++candidate->looks == LOOKS) {
        struct loss loss = {LOSS_WARNING,
                            "the heap of a process was not recorded, because it is static or its "
                            "environment lacks LD_PRELOAD",
                            1, .path = atom_text(key.executable)};
        inbox_put(search->session->inbox,
                  &(struct event){EVENT_LOSS, 0, 0, monotonic_ns(), {BYTES_OF(loss)}});
    }
}

static void look_around(void *state)
{
    struct search *search = state;
    if (monotonic_ns() - search->last_ns < INTERVAL_NS)
        return;
    SCOPED(array_deinit) pid_list pids = {0};
    ARRAY_PUSH(&pids, search->session->pid);
    for (size_t i = 0; i < pids.count; i++) {
        look_at(search, pids.items[i]);
        proc_add_children(pids.items[i], &pids);
    }
    search->last_ns = monotonic_ns();
}

static void stop_search(void *state)
{
    struct search *search = state;
    map_deinit(&search->candidates);
    free(search);
}

const struct collector stray_collector = {JOB_HEAP, "proc", start_search, look_around, stop_search};
