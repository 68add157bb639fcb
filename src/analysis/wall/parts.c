// The table `wall`, and the sentence that sums it up.
#include "analysis/stacks/names.h"
#include "analysis/stacks/places.h"
#include "analysis/wall/wall.h"
#include "base/text/units.h"

enum {
    MAX_TOLD_PARTS = 4,
    MIN_TOLD_PCT = 10,
};

struct part {
    int id;
    struct places places;
};

static bool lies_in(const struct frame *frame, const char *libraries)
{
    struct slice name = base_name(frame->module), stem = {"", 0};
    slice_split(&name, '.', &stem);
    return call_is_listed(libraries, stem);
}

// Whether the driver is the innermost code, apart from the system's.
static bool is_in_gpu_driver(stack_id stack)
{
    for (; stack; stack = stack_caller(stack)) {
        const struct frame *frame = frame_get(stack_leaf(stack));
        bool is_mark = !frame->module && !frame->file;
        if (!is_mark && !(frame->flags & FRAME_KERNEL) &&
            !lies_in(frame, "libc libc-2 libpthread libpthread-2 [vdso]"))
            return lies_in(frame, "libcuda libamdhip64 libhsa-runtime64 libhsakmt");
    }
    return false;
}

int wall_part_of(stack_id stack)
{
    enum awaited awaited;
    bool waits = wait_mark_read(stack, &awaited);
    if (waits && awaited == AWAITS_CORE)
        return AWAITS_CORE;
    const struct frame *leaf = stack ? frame_get(stack_leaf(stack)) : &(struct frame){0};
    struct slice name = atom_slice(leaf->function);
    if (slice_is(name, UNACCOUNTED_MARK))
        return PART_UNACCOUNTED;
    if (is_in_gpu_driver(stack))
        return PART_GPU;
    if (waits)
        return (int)awaited;
    return (leaf->flags & FRAME_KERNEL) || slice_starts_with(name, "[kernel") ? PART_KERNEL
                                                                              : PART_COMPUTING;
}

int64_t wall_total_ns(const struct model *model)
{
    int64_t total_ns = 0;
    ARRAY_EACH(row, model_samples(model))
        if (is_wall_row(row))
            total_ns = add_capped(total_ns, row->value);
    return total_ns;
}

struct part_names wall_part_names(int part)
{
    static const struct part_names others[] = {
        {.name = "computing", .phrase = "computing"},
        {.name = "kernel", .phrase = "in the kernel"},
        {.name = "gpu", .phrase = "in the GPU's driver"},
        {.name = "unaccounted", .phrase = "not accounted for"},
    };
    if (part >= PART_COMPUTING)
        return others[part - PART_COMPUTING];
    return (struct part_names){.name = awaited_part((enum awaited)part),
                               .phrase = awaited_phrase((enum awaited)part)};
}

static int longest_first(const void *first, const void *second)
{
    const struct part *a = first, *b = second;
    ORDER_BY(COMPARE(b->places.time_ns, a->places.time_ns));
    return COMPARE(a->id, b->id);
}

// Each repetition, and each rank, is a run.
static int64_t count_runs(const struct model *model)
{
    int64_t runs = 0;
    ARRAY_EACH(process, model_processes(model))
        runs += process->facts.command && !model_parent(model, process);
    return max_i64(runs, 1);
}

// A recording that has no wait for a core at all, as one by ptrace, is probably blind to them.
static const char *guess_at_unaccounted(bool sees_queues)
{
    return sees_queues ? ", probably in short threads or taken by a hypervisor"
                       : ", probably waiting for a core";
}

static const char *sum_up(const struct part *parts, int64_t total_ns, int64_t runs)
{
    SCOPED(text_deinit) struct text text = {0};
    text_printf(&text, "%s", format_duration(total_ns / runs).text);
    if (runs > 1)
        text_printf(&text, ", the mean of %s runs", format_count(runs).text);
    int64_t unqueued_ns = total_ns; // So that a busy machine hides no part.
    for (int i = 0; i < WALL_PARTS; i++)
        unqueued_ns -= parts[i].id == AWAITS_CORE ? parts[i].places.time_ns : 0;
    for (int i = 0; i < MAX_TOLD_PARTS; i++) {
        double share_pct = 100 * (double)parts[i].places.time_ns / (double)total_ns;
        if (i > 0 && parts[i].places.time_ns <= unqueued_ns / 100 * MIN_TOLD_PCT)
            break;
        const char *place = describe_places(&parts[i].places);
        if (parts[i].id == PART_UNACCOUNTED)
            place = guess_at_unaccounted(unqueued_ns < total_ns);
        bool needs_comma =
            (parts[i].id == PART_KERNEL || parts[i].id == PART_GPU) && place[0] == ' ';
        text_printf(&text, "%s %.0f%% %s%s%s", i ? ";" : ":", share_pct,
                    wall_part_names(parts[i].id).phrase, needs_comma ? "," : "", place);
    }
    text_add_char(&text, '.');
    return atom_text(atom_of(text_slice(&text)));
}

static void put_part(struct table *table, const struct part *part, int64_t total_ns)
{
    const struct place_time *leader = places_leader(&part->places) ?: &(struct place_time){0};
    table_put(table, "part", NULL, text_value(wall_part_names(part->id).name));
    table_put(table, "wall_ns", "Time", duration_value(part->places.time_ns));
    table_put(table, "wall_pct", "Share", percent_value(part->places.time_ns, total_ns));
    table_put(table, NULL, "Part", text_value(wall_part_names(part->id).phrase));
    table_put(table, NULL, "Most of all in", text_value(describe_place(leader)));
    table_put(table, "function", NULL, atom_value(leader->key.function));
    table_put(table, "file", NULL, path_value(leader->key.file));
    table_put(table, "line", NULL, id_value(leader->line ?: UNKNOWN));
    table_put(table, "program", NULL, atom_value(leader->key.program));
    table_put(table, "function_ns", NULL, duration_value(leader->time_ns ?: UNKNOWN));
    table_put(table, "full_function", NULL, atom_value(leader->full_function));
    table_end_row(table);
}

static struct table *add_wall(const struct model *model, int64_t runs, struct results *results)
{
    struct own_code own = model_own_code(model);
    struct part parts[WALL_PARTS];
    for (int id = 0; id < WALL_PARTS; id++)
        parts[id] = (struct part){.id = id, .places.own = &own};
    ARRAY_EACH(row, model_samples(model)) {
        if (!is_wall_row(row))
            continue;
        // The frames above unaccounted time are those of a thread that only waited for it.
        int id = wall_part_of(row->key.sample.stack);
        places_add(&parts[id].places, id == PART_UNACCOUNTED ? 0 : row->key.sample.stack,
                   row->value);
    }
    qsort(parts, WALL_PARTS, sizeof *parts, longest_first);
    int64_t total_ns = wall_total_ns(model);
    results->lead = sum_up(parts, total_ns, runs);
    struct table *table = results_add(results, "wall", "Wall time");
    table->weight = "wall_ns";
    for (struct part *part = parts; part < parts + WALL_PARTS; part++) {
        if (part->places.time_ns)
            put_part(table, part, total_ns);
        places_deinit(&part->places);
    }
    return table;
}

void analyse_wall(const struct model *model, struct results *results)
{
    add_wall(model, count_runs(model), results);
}

struct table *analyse_wall_of_one(const struct model *model, struct results *results)
{
    return add_wall(model, 1, results);
}
