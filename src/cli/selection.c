#include "cli/selection.h"

#include <sys/stat.h>

struct error *selection_init(struct selection *selection, const struct args *args,
                             const struct load_options *options)
{
    const struct query *query = &options->query;
    if (!args->operands.count)
        return error_usage("export needs an input; see `sonde export --help`");
    if (!query->process && !query->thread && !query_has_window(query))
        return NULL;
    ARRAY_EACH(input, &args->operands) {
        struct stat status;
        if (strcmp(*input, "-") == 0 || (stat(*input, &status) == 0 && S_ISFIFO(status.st_mode)))
            return error_usage("exporting part of a run reads it twice, so save %s to a file first",
                               strcmp(*input, "-") ? *input : "standard input");
    }
    selection->query = query;
    return load_inputs(args, &args->operands, options, &selection->model);
}

void selection_deinit(struct selection *selection)
{
    model_deinit(&selection->model);
}

bool selection_has_time(const struct selection *selection, int64_t at_ns)
{
    const struct grid *grid = &selection->model.grid;
    return !selection->query || at_ns == NO_TIME ||
           (at_ns >= grid->since_ns && at_ns < grid->until_ns);
}

bool selection_has_thread(const struct selection *selection, atom host, int64_t pid, int64_t tid,
                          atom name)
{
    return !selection->query ||
           (model_process(&selection->model, host, pid) &&
            query_selects_thread(selection->query, &selection->model,
                                 (struct process_key){host, 0, pid}, tid, name));
}
