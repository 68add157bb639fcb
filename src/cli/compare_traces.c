// sonde compare-traces: the table of trueno's compare_traces.py, byte for byte.
#include "cli/common.h"
#include "load/event_sink.h"
#include "render/escape.h"
#include "render/output.h"

#include <inttypes.h>

static const struct option options[] = {
    {"output", 'o', "FILE", "write to this file"},
    {"input-format", 0, "NAME", "skip detection; `sonde --help` lists the formats"},
    {"strict", 0, NULL, "fail if any input is damaged"},
    {"jobs", 'j', "N", "threads to use (default: every core)"},
    {"quiet", 'q', NULL, "no warnings on standard error"},
    {0},
};

// Base and new. The script adds negative times as they are, which a model could not hold.
struct syscall_row {
    atom key;
    int64_t counts[2];
    __int128 times_ns[2];
};

typedef MAP(struct syscall_row) syscall_map;

struct counting_sink {
    struct event_sink events;
    syscall_map rows;
    int side;
    bool has_events;
};

static void count(syscall_map *rows, int side, atom name, int64_t calls, __int128 time_ns)
{
    struct syscall_row *row = MAP_GET(rows, &name);
    row->counts[side] = add_capped(row->counts[side], calls);
    row->times_ns[side] += time_ns;
}

static bool is_syscall(const struct site *site)
{
    return slice_is(atom_slice(site->category), "syscall");
}

static void count_calls(struct sink *sink, const struct call *calls, size_t size)
{
    struct counting_sink *counting = (struct counting_sink *)sink;
    counting->has_events |= size > 0;
    for (size_t i = 0; i < size; i++)
        if (is_syscall(&calls[i].site))
            count(&counting->rows, counting->side, calls[i].site.name, 1,
                  calls[i].cost.duration_ns == UNKNOWN ? 0 : calls[i].cost.duration_ns);
}

static void count_aggregate(struct sink *sink, const struct aggregate *row)
{
    struct counting_sink *counting = (struct counting_sink *)sink;
    counting->has_events = true;
    if (is_syscall(&row->site))
        count(&counting->rows, counting->side, row->site.name, row->tally.count,
              row->tally.time_ns);
}

static struct error *count_stored(const string_list *input, const struct load_options *loading,
                                  int side, syscall_map *rows)
{
    SCOPED(model_deinit) struct model model = {0};
    TRY(load(input, loading, &model));
    ARRAY_EACH(operation, &model.operations)
        if (is_syscall(&operation->site))
            count(rows, side, operation->site.name, operation->tally.count,
                  operation->tally.time_ns);
    return NULL;
}

static struct error *count_events(const string_list *input, const struct load_options *loading,
                                  int side, syscall_map *rows, struct results *results)
{
    int threads = loading->query.threads ?: (int)min_i64(workers_available(), MAX_WORKERS);
    SCOPED(free_pointer) struct counting_sink *all = xcalloc((size_t)threads, sizeof *all);
    SCOPED(array_deinit) ARRAY(struct sink *) sinks = {0};
    for (struct counting_sink *one = all; one < all + threads; one++) {
        event_sink_init(&one->events);
        one->events.sink.calls = count_calls;
        one->events.sink.aggregate = count_aggregate;
        one->side = side;
        ARRAY_PUSH(&sinks, &one->events.sink);
    }
    struct error *error =
        read_events(input, &(struct read_options){loading->format, NULL, threads, sinks.items,
                                                  .signed_times = true});
    bool has_events = false;
    for (struct counting_sink *one = all; one < all + threads; one++) {
        ARRAY_EACH(row, &one->rows)
            count(rows, side, row->key, row->counts[side], row->times_ns[side]);
        has_events |= one->has_events;
    }
    const loss_map *losses = &all->events.losses;
    error = error
                ?: !has_events   ? explain_no_events(input, losses)
               : loading->strict ? losses_refuse_damage(losses)
                                 : NULL;
    ARRAY_EACH(loss, losses)
        if (loss->severity != LOSS_REPAIRED)
            results_warn(results, "%s", loss_describe(loss));
    for (struct counting_sink *one = all; one < all + threads; one++) {
        event_sink_deinit(&one->events);
        map_deinit(&one->rows);
    }
    return error;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(atom_slice(((const struct syscall_row *)a)->key).data,
                  atom_slice(((const struct syscall_row *)b)->key).data);
}

static int64_t rounded_microseconds(__int128 ns)
{
    __int128 us = (ns + (ns < 0 ? -500 : 500)) / 1000, most = INT64_MAX / 2;
    return (int64_t)(us > most ? most : us < -most ? -most : us);
}

static void print_row(FILE *out, const struct syscall_row *row)
{
    SCOPED(text_deinit) struct text name = {0};
    escape_terminal(&name, atom_slice(row->key));
    int padding = 15; // In code points, as Python counts.
    ARRAY_EACH(byte, &name)
        padding -= padding > 0 && (*byte & 0xc0) != 0x80;
    int64_t base_us = rounded_microseconds(row->times_ns[0]),
            new_us = rounded_microseconds(row->times_ns[1]);
    int64_t calls = row->counts[1] - row->counts[0], us = new_us - base_us;
    fprintf(out, "| %s%*s | %9" PRId64 " | %9" PRId64 " | ", text_string(&name), padding, "",
            row->counts[0], row->counts[1]);
    fprintf(out, calls ? "%-+7" PRId64 : "%-7" PRId64, calls);
    fprintf(out, " | %10" PRId64 " | %10" PRId64 " | ", base_us, new_us);
    fprintf(out, us ? "%-+6" PRId64 " |\n" : "%-6" PRId64 " |\n", us);
}

static struct error *print_table(const struct args *args, const syscall_map *rows)
{
    const char *base = args->operands.items[2], *new = args->operands.items[3];
    SCOPED(output_deinit) struct output output = {0};
    TRY(output_open(&output, args_text(args, "output")));
    fprintf(output.file,
            "# Performance Comparison: %s → %s\n\n"
            "| Syscall | %s Calls | %s Calls | Δ Calls | %s Time (μs) | %s Time (μs) | Δ Time |\n"
            "|---------|-----------|----------|---------|------------|----------|--------|\n",
            base, new, base, new, base, new);
    ARRAY_EACH(row, rows)
        print_row(output.file, row);
    return output_commit(&output);
}

static struct error *run_compare_traces(const struct args *args)
{
    if (args->operands.count != 4)
        return error_usage("compare-traces needs four arguments: BASE NEW BASE_TAG NEW_TAG");
    struct load_options loading;
    TRY(args_load_options(args, 0, &loading));
    SCOPED(results_deinit) struct results results = {0};
    SCOPED(map_deinit) syscall_map rows = {0};
    const char **inputs = args->operands.items;
    for (int side = 0; side < 2; side++) {
        const string_list input = {&inputs[side], 1, 1};
        TRY(input_is_stored(inputs[side]) ? count_stored(&input, &loading, side, &rows)
                                          : count_events(&input, &loading, side, &rows, &results));
        bool found = false;
        ARRAY_EACH(row, &rows)
            found |= row->counts[side] > 0;
        if (!found)
            results_warn(&results, "%s holds no system calls", inputs[side]);
    }
    if (!rows.count)
        return error_new(
            "neither %s nor %s holds system calls; `sonde diff` compares what they have", inputs[0],
            inputs[1]);
    MAP_SORT(&rows, by_name);
    TRY(print_table(args, &rows));
    show_warnings(args, &results);
    return NULL;
}

const struct verb compare_traces_verb = {
    "compare-traces",
    "BASE NEW BASE_TAG NEW_TAG",
    "System calls side by side, as trueno's compare_traces.py prints them",
    {options},
    run_compare_traces,
};
