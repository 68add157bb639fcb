// finishing.h: the steps of `model_finish`, in the order it takes them. Private to model/.
#pragma once

#include "base/peers.h"
#include "model/finish.h"
#include "model/ranks/intervals.h"

#define DROPPED UINT32_MAX

// A builder, and where its rows went.
struct share {
    struct builder *builder;
    uint32_t *operations; // By site; DROPPED if filtered out.
    uint32_t *processes;  // By lane; likewise.
};

struct finishing {
    const struct query *query;
    struct model *model;
    ARRAY(struct share) shares;
    alias_map aliases;
    const struct stored_facts *stored; // NULL if no input was a stored run.
    bool only_stored;                  // ... and no other input was read.
    const struct preset *preset;
    struct intervals intervals; // Only with peers, where there is coverage.
    sample_list singles;        // With NEED_SAMPLE_ORDER.
};

// names.c
void finish_aliases(struct finishing *state);
// A hash that nothing names stands for itself.
atom resolve_alias(const struct finishing *state, enum alias_space space, unsigned aliased,
                   atom name);
struct process_key resolve_process(const struct finishing *state, struct process_key key);

// grid.c
MUST_CHECK struct error *finish_profile_width(struct finishing *state);
// The time that a lane's events are known to cover.
struct span lane_extent(const struct finishing *state, const struct lane *lane);
MUST_CHECK struct error *finish_grid(struct finishing *state);

// heap/finish.c: the first replays what waited for the grid, and the second comes after processes.
MUST_CHECK struct error *replay_heaps(struct finishing *state);
void finish_heaps(struct finishing *state);

// processes.c
MUST_CHECK struct error *finish_processes(struct finishing *state);

// operations.c
void finish_operations(struct finishing *state);
// Drops the operations that are left without calls, and sorts the histograms.
void compact_operations(struct model *model);

// layers.c
void finish_layers(struct finishing *state);

// epochs.c
void finish_epochs(struct finishing *state);
void epoch_totals_add(epoch_map *totals, const struct epoch_total *total);
// Whether epochs have totals of this class.
bool class_has_role(const struct model *model, uint32_t class);

// replay.c
MUST_CHECK struct error *finish_timeline(struct finishing *state);
// Sorts the cells, and adds up those of one key.
void coalesce_cells(struct process *process);

// samples.c
MUST_CHECK struct error *gather_samples(struct finishing *state);

// ranks/results.c: all that follows is done by rank 0 alone.
MUST_CHECK struct error *gather_results(struct finishing *state);

// reconcile.c
void let_traces_win(struct finishing *state);

// samples.c
void sort_samples(struct finishing *state);

// code.c
MUST_CHECK struct error *finish_code(struct finishing *state);

// measurements.c
void finish_measurements(struct finishing *state);

// Whether a row that starts then, and is `width_ns` wide (0 for an instant), is in the window.
static inline bool grid_includes(const struct grid *grid, int64_t start_ns, int64_t width_ns)
{
    return start_ns < grid->until_ns && start_ns + max_i64(width_ns - 1, 0) >= grid->since_ns;
}
