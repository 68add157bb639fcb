#include "load/event_sink.h"

static void ignore_calls(UNUSED struct sink *sink, UNUSED const struct call *calls,
                         UNUSED size_t count)
{
}

static void ignore_samples(UNUSED struct sink *sink, UNUSED const struct sample *samples,
                           UNUSED size_t count)
{
}

#define IGNORE(name, type)                                                 \
    static void ignore_##name(UNUSED struct sink *sink, UNUSED type event) \
    {                                                                      \
    }

IGNORE(aggregate, const struct aggregate *)
IGNORE(counter, const struct counter *)
IGNORE(process, const struct process_facts *)
IGNORE(thread, const struct thread_name *)
IGNORE(alias, const struct alias *)
IGNORE(width, int64_t)

static void keep_loss(struct sink *sink, const struct loss *loss)
{
    losses_add(&((struct event_sink *)sink)->losses, loss);
}

void event_sink_init(struct event_sink *sink)
{
    *sink =
        (struct event_sink){{ignore_calls, ignore_aggregate, ignore_samples, ignore_counter,
                             ignore_process, ignore_thread, ignore_alias, ignore_width, keep_loss}};
}

void event_sink_deinit(struct event_sink *sink)
{
    map_deinit(&sink->losses);
}

struct error *read_events(const string_list *inputs, const struct read_options *options)
{
    SCOPED(array_deinit) file_list files = {0};
    ARRAY_EACH(input, inputs) {
        if (input_is_stored(*input))
            return error_new("%s is a stored run, which has totals but no single events; give the "
                             "files that it was imported from",
                             *input);
        TRY(files_add(&files, *input));
    }
    TRY(read_files(&files, options));
    loss_map *losses = &((struct event_sink *)options->sinks[0])->losses;
    for (int i = 1; i < options->threads; i++)
        ARRAY_EACH(loss, &((struct event_sink *)options->sinks[i])->losses)
            losses_merge(losses, loss);
    losses_sort(losses);
    return NULL;
}
