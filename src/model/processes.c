// Joins what the builders know of processes and threads, and applies --process and --thread.
#include "model/finishing.h"

#include <fnmatch.h>
#include <inttypes.h>

// Whether one of the comma-separated shell patterns matches one of the names.
static bool selects(const char *selectors, const atom *names, size_t count)
{
    for (struct slice rest = slice_of(selectors), pattern; slice_split(&rest, ',', &pattern);)
        for (size_t i = 0; i < count; i++)
            if (names[i] && (atom_of(pattern) == names[i] ||
                             fnmatch(atom_text(atom_of(pattern)), atom_text(names[i]), 0) == 0))
                return true;
    return false;
}

static bool process_is_selected(const struct query *query, const struct process_facts *facts)
{
    if (!query->process)
        return true;
    const char *slash = strrchr(atom_slice(facts->executable).data, '/');
    const atom names[] = {
        atom_printf("%" PRId64, facts->key.pid),
        atom_printf("%s:%" PRId64, atom_slice(facts->key.host).data, facts->key.pid),
        facts->rank == UNKNOWN ? 0 : atom_printf("rank:%" PRId64, facts->rank),
        facts->executable,
        slash ? atom_of_string(slash + 1) : 0,
    };
    return selects(query->process, names, COUNT_OF(names));
}

bool query_selects_thread(const struct query *query, const struct model *model,
                          struct process_key process, int64_t tid, atom name)
{
    if (!query->thread)
        return true;
    const atom names[] = {atom_printf("%" PRId64, tid),
                          name ?: model_thread_name(model, process.host, process.pid, tid)};
    return selects(query->thread, names, COUNT_OF(names));
}

static int lane_order(const void *a, const void *b)
{
    return process_key_compare(((const struct lane *)a)->key, ((const struct lane *)b)->key);
}

static int thread_order(const void *first, const void *second)
{
    const struct thread_name *a = first, *b = second;
    return process_key_compare(a->process, b->process) ?: COMPARE(a->tid, b->tid) ?:
           atom_compare(a->name, b->name);
}

static void finish_threads(struct finishing *state)
{
    struct model *model = state->model;
    SCOPED(array_deinit) ARRAY(struct thread_name) all = {0};
    ARRAY_EACH(share, &state->shares)
        ARRAY_EACH(thread, &share->builder->threads)
            ARRAY_PUSH(&all, (struct thread_name){resolve_process(state, thread->process),
                                                  thread->tid, thread->name});
    ARRAY_SORT(&all, thread_order);
    ARRAY_EACH(thread, &all) {
        struct thread_name *last = model->threads.count ? ARRAY_LAST(&model->threads) : NULL;
        if (last && last->tid == thread->tid &&
            !process_key_compare(last->process, thread->process))
            last->name = thread->name;
        else
            ARRAY_PUSH(&model->threads, *thread);
    }
}

static void add_process(struct finishing *state, const struct lane *lane)
{
    struct model *model = state->model;
    struct span extent = lane_extent(state, lane);
    if (extent.start_ns != NO_TIME) {
        extent.start_ns = max_i64(extent.start_ns, model->grid.since_ns);
        extent.end_ns = min_i64(extent.end_ns, model->grid.until_ns);
        extent = extent.start_ns <= extent.end_ns ? extent : NO_SPAN;
    }
    struct process process = {.facts = lane->facts};
    process.facts.first_ns = extent.start_ns;
    process.facts.last_ns = extent.end_ns;
    span_join(&model->extent, extent);
    ARRAY_PUSH(&model->processes, process);
    if (lane->facts.opened && !lane->facts.closed)
        losses_note(&model->losses, LOSS_DAMAGE,
                    "the trace has no end record, so the process was killed or its file was cut", 1,
                    atom_text(atom_printf("process %" PRId64, lane->key.pid)));
}

struct error *finish_processes(struct finishing *state)
{
    struct model *model = state->model;
    SCOPED(map_deinit) MAP(struct lane) joined = {0};
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(lane, &share->builder->lanes) {
            struct process_key key = resolve_process(state, lane->key);
            bool added;
            struct lane *all = MAP_PUT(&joined, &key, &added);
            if (added)
                *all = (struct lane){key, process_facts_of(key), NO_SPAN};
            process_facts_join(&all->facts, &lane->facts);
            span_join(&all->rows, lane->rows);
        }
    }
    MAP_SORT(&joined, lane_order);
    ARRAY_EACH(lane, &joined)
        if (process_is_selected(state->query, &lane->facts))
            add_process(state, lane);
    if (joined.count && !model->processes.count)
        return error_new("no process matches --process %s; give a pid, HOST:PID, rank:N or the "
                         "name of an executable",
                         state->query->process);

    ARRAY_EACH(share, &state->shares) {
        const struct builder *builder = share->builder;
        share->processes = xcalloc(builder->lanes.count, sizeof *share->processes);
        for (size_t i = 0; i < builder->lanes.count; i++) {
            struct process_key key = resolve_process(state, builder->lanes.items[i].key);
            const struct process *process = model_process(model, key.host, key.pid);
            share->processes[i] = process ? (uint32_t)(process - model->processes.items) : DROPPED;
        }
    }
    finish_threads(state);
    return NULL;
}
