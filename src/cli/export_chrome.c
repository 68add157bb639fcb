// sonde export --to chrome: passes each event from the readers to the writer.
#include "cli/export.h"
#include "cli/selection.h"
#include "model/builder.h"
#include "render/chrome.h"
#include "render/output.h"

struct exporter {
    struct event_sink events;
    struct chrome_writer writer;
    struct selection selection;
    // Events with a hash in them wait for the end, since any file may define it.
    alias_map aliases;
    ARRAY(struct call) calls;
    ARRAY(struct aggregate) aggregates;
    ARRAY(struct counter) counters;
    ARRAY(struct process_facts) processes;
    ARRAY(struct thread_name) threads;
};

static void exporter_deinit(struct exporter *exporter)
{
    event_sink_deinit(&exporter->events);
    chrome_writer_deinit(&exporter->writer);
    selection_deinit(&exporter->selection);
    map_deinit(&exporter->aliases);
    array_deinit(&exporter->calls);
    array_deinit(&exporter->aggregates);
    array_deinit(&exporter->counters);
    array_deinit(&exporter->processes);
    array_deinit(&exporter->threads);
}

static bool is_selected(const struct selection *selection, const struct site *site, int64_t at_ns)
{
    return selection_has_time(selection, at_ns) &&
           selection_has_thread(selection, site->host, site->pid, site->tid, 0);
}

static void take_calls(struct sink *sink, const struct call *calls, size_t count)
{
    struct exporter *exporter = (struct exporter *)sink;
    for (const struct call *call = calls; count && call < calls + count; call++) {
        if (call->site.aliased)
            ARRAY_PUSH(&exporter->calls, *call);
        else if (is_selected(&exporter->selection, &call->site, call->start_ns))
            chrome_write_call(&exporter->writer, call);
    }
}

static void take_aggregate(struct sink *sink, const struct aggregate *row)
{
    struct exporter *exporter = (struct exporter *)sink;
    if (row->site.aliased)
        ARRAY_PUSH(&exporter->aggregates, *row);
    else if (is_selected(&exporter->selection, &row->site, row->start_ns))
        chrome_write_aggregate(&exporter->writer, row);
}

static void take_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct exporter *exporter = (struct exporter *)sink;
    for (size_t i = 0; i < count; i++) {
        const struct sample_key *key = &samples[i].key;
        if (selection_has_time(&exporter->selection, samples[i].at_ns) &&
            selection_has_thread(&exporter->selection, key->host, key->pid, key->tid, key->thread))
            chrome_write_sample(&exporter->writer, &samples[i]);
    }
}

static void take_counter(struct sink *sink, const struct counter *counter)
{
    struct exporter *exporter = (struct exporter *)sink;
    if (counter->source.aliased)
        ARRAY_PUSH(&exporter->counters, *counter);
    else if (selection_has_time(&exporter->selection, counter->at_ns))
        chrome_write_counter(&exporter->writer, counter);
}

static void take_process(struct sink *sink, const struct process_facts *facts)
{
    ARRAY_PUSH(&((struct exporter *)sink)->processes, *facts);
}

static void take_thread(struct sink *sink, const struct thread_name *thread)
{
    ARRAY_PUSH(&((struct exporter *)sink)->threads, *thread);
}

static void take_alias(struct sink *sink, const struct alias *alias)
{
    aliases_add(&((struct exporter *)sink)->aliases,
                &(struct alias_row){{alias->space, alias->hash}, alias->name, alias->place, false});
}

static atom resolve(const struct exporter *exporter, enum alias_space space, unsigned aliased,
                    atom name)
{
    const struct alias_row *alias =
        aliased & space ? MAP_FIND(&exporter->aliases, (&(struct alias_key){space, name})) : NULL;
    return alias ? alias->name : name;
}

static void resolve_site(const struct exporter *exporter, struct site *site)
{
    site->host = resolve(exporter, ALIAS_HOST, site->aliased, site->host);
    site->file = resolve(exporter, ALIAS_FILE, site->aliased, site->file);
    site->aliased = 0;
}

static void resolve_process(const struct exporter *exporter, struct process_key *key)
{
    *key =
        (struct process_key){resolve(exporter, ALIAS_HOST, key->aliased, key->host), 0, key->pid};
}

static void write_waiting(struct exporter *exporter)
{
    struct sink *sink = &exporter->events.sink;
    ARRAY_EACH(call, &exporter->calls)
        resolve_site(exporter, &call->site);
    take_calls(sink, exporter->calls.items, exporter->calls.count);
    ARRAY_EACH(row, &exporter->aggregates) {
        resolve_site(exporter, &row->site);
        take_aggregate(sink, row);
    }
    ARRAY_EACH(counter, &exporter->counters) {
        resolve_process(exporter, &counter->source);
        take_counter(sink, counter);
    }
    ARRAY_EACH(facts, &exporter->processes) {
        resolve_process(exporter, &facts->key);
        chrome_write_process(&exporter->writer, facts);
    }
    ARRAY_EACH(thread, &exporter->threads) {
        resolve_process(exporter, &thread->process);
        chrome_write_thread(&exporter->writer, thread);
    }
    chrome_writer_finish(&exporter->writer);
}

struct error *export_chrome(const struct args *args)
{
    struct load_options options;
    TRY(args_load_options(args, 0, &options));
    if (options.query.trace_wins)
        return error_usage(
            "--to chrome writes every event, so it cannot take --reconcile trace-wins");
    SCOPED(exporter_deinit) struct exporter exporter = {0};
    event_sink_init(&exporter.events);
    struct sink *sink = &exporter.events.sink;
    *sink =
        (struct sink){take_calls,  take_aggregate, take_samples,        take_counter, take_process,
                      take_thread, take_alias,     sink->profile_width, sink->loss};
    TRY(selection_init(&exporter.selection, args, &options));

    SCOPED(output_deinit) struct output output = {0};
    TRY(output_open(&output, args_text(args, "output")));
    exporter.writer.out = output.file;
    TRY(export_events(args, &options, &exporter.events));
    write_waiting(&exporter);
    if (!exporter.writer.events)
        return explain_no_events(&args->operands, &exporter.events.losses);
    TRY(output_commit(&output));
    export_warn(args, &exporter.events);
    return NULL;
}
