// sonde export --to allocations: passes each allocation and free from the readers to the writer.
#include "cli/export.h"
#include "cli/selection.h"
#include "load/event_sink.h"
#include "render/allocations.h"
#include "render/output.h"

struct exporter {
    struct event_sink events;
    struct allocation_writer writer;
    struct selection selection;
    bool saw_totals;
};

struct exported_heap {
    struct heap_sink sink;
    struct exporter *exporter;
    struct heap_facts facts;
};

static void exporter_deinit(struct exporter *exporter)
{
    event_sink_deinit(&exporter->events);
    allocation_writer_deinit(&exporter->writer);
    selection_deinit(&exporter->selection);
}

static void write_events(struct heap_sink *sink, const struct heap_event *events, size_t count)
{
    const struct exported_heap *heap = (struct exported_heap *)sink;
    const struct selection *selection = &heap->exporter->selection;
    struct process_key process = heap->facts.process;
    bool selected = false;
    for (size_t i = 0; i < count; i++) {
        if (!i || events[i].tid != events[i - 1].tid)
            selected = selection_has_thread(selection, process.host, process.pid, events[i].tid, 0);
        if (selected && selection_has_time(selection, events[i].at_ns))
            allocation_write(&heap->exporter->writer, &heap->facts, &events[i]);
    }
}

static void close_heap(struct heap_sink *sink)
{
    free(sink);
}

static struct heap_sink *open_heap(struct sink *sink, const struct heap_facts *facts)
{
    struct exporter *exporter = (struct exporter *)sink;
    if (facts->detail > HEAP_EVENTS) {
        exporter->saw_totals = true;
        return NULL;
    }
    struct exported_heap *heap = xmalloc(sizeof *heap);
    *heap = (struct exported_heap){{.events = write_events, .close = close_heap}, exporter, *facts};
    return &heap->sink;
}

struct error *export_allocations(const struct args *args)
{
    struct load_options options;
    TRY(args_load_options(args, 0, &options));
    SCOPED(exporter_deinit) struct exporter exporter = {0};
    event_sink_init(&exporter.events);
    exporter.events.sink.heap = open_heap;
    TRY(selection_init(&exporter.selection, args, &options));

    SCOPED(output_deinit) struct output output = {0};
    TRY(output_open(&output, args_text(args, "output")));
    exporter.writer = (struct allocation_writer){output.file, args_is(args, "format", "json")};
    TRY(export_events(args, &options, &exporter.events));
    if (exporter.saw_totals)
        return error_new("--to allocations needs %s", heap_detail_advice(HEAP_EVENTS, HEAP_TOTALS));
    if (!exporter.writer.rows)
        return error_new(
            "no allocation was found; record with `sonde record --heap`, or with memray");
    TRY(output_commit(&output));
    export_warn(args, &exporter.events);
    return NULL;
}
