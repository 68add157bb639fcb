#include "cli/profile.h"

#include "analysis/heap/heap.h"
#include "analysis/stacks/filter.h"
#include "analysis/summary.h"

const struct option profile_options[] = {
    {"metric", 0, "NAME", "the event or sample type (default: the most sampled)"},
    {"weight", 0, "value|count", "weigh samples by their period (default), or count them"},
    {"focus", 0, "REGEX", "only stacks with a function that matches"},
    {"ignore", 0, "REGEX", "only stacks with no function that matches"},
    {0},
};

void profile_deinit(struct profile *profile)
{
    model_deinit(&profile->model);
    model_deinit(&profile->base_model);
    array_deinit(&profile->metrics);
}

static struct error *args_filter(const struct args *args, struct stack_filter *filter)
{
    ARRAY_EACH(given, &args->options) {
        const char *name = given->option->name;
        if (!strcmp(name, "focus") || !strcmp(name, "ignore"))
            TRY(error_wrap(filter_add(filter, given->value, !strcmp(name, "ignore")), "--%s",
                           name));
    }
    return NULL;
}

// NULL if the choice is sonde's.
static const char *named_metric(const struct args *args)
{
    return args_text(args, "metric")
               ?: args_flag(args, "at")                ? LIVE_METRIC
              : args_flag(args, "surviving")           ? SURVIVING_METRIC
              : args_flag(args, "temporary-threshold") ? heap_metric_name(HEAP_TEMPORARY)
                                                       : NULL;
}

// Chooses before it filters, so that a filter never changes which metric is shown. `like` is the
// metric to prefer, or 0.
static struct error *choose_metric(const struct args *args, const struct stack_filter *filter,
                                   struct model *model, atom like, metric_list *metrics_out,
                                   struct metric *metric_out)
{
    const char *source = atom_text(model->run.source), *name = named_metric(args);
    SCOPED(array_deinit) metric_list all = list_metrics(model);
    if (name && metric_is_heap(atom_of_string(name)) && !find_metric(&all, name))
        return error_new("%s has no metric %s: %s", source, name,
                         explain_missing_heap_metric(model, name));
    if (!all.count)
        return error_new("%s holds no stack samples; `sonde summary` shows what it has", source);
    name = name ?: atom_text(like);
    const struct metric *found = name ? find_metric(&all, name) : all.items;
    if (!found && !(like && all.count == 1))
        return error_new("%s has no metric %s; it has %s", source, name, describe_metrics(&all));
    found = found ?: all.items;

    TRY(filter_samples(filter, model));
    *metrics_out = list_metrics(model);
    *metric_out = (struct metric){found->name, found->unit};
    ARRAY_EACH(metric, metrics_out)
        if (metric->name == found->name && metric->unit == found->unit)
            *metric_out = *metric;
    if (!args_is(args, "weight", "count"))
        return NULL;
    if (!found->samples || found->fractional)
        return error_new("%s does not say how many samples %s has, so --weight count cannot apply",
                         source, atom_slice(found->name).data);
    metric_weigh_by_count(metric_out);
    return NULL;
}

static struct error *load_base(struct profile *profile, const struct args *args,
                               const struct load_options *options,
                               const struct stack_filter *filter, struct results *results)
{
    SCOPED(array_deinit) string_list inputs = args_all(args, "base");
    TRY(load_inputs(args, &inputs, options, &profile->base_model));
    warn_of_losses(&profile->base_model, "base", results);
    SCOPED(array_deinit) metric_list metrics = {0};
    const struct metric *new = &profile->metric, *base = &profile->base;
    TRY(choose_metric(args, filter, &profile->base_model, new->name, &metrics, &profile->base));
    if (base->name != new->name || base->unit != new->unit)
        results_warn(results, "the base has %s (%s) and the new run %s (%s); only shares compare",
                     atom_slice(base->name).data, atom_slice(base->unit).data,
                     atom_slice(new->name).data, atom_slice(new->unit).data);
    profile->compared = true;
    return NULL;
}

struct error *profile_load(struct profile *profile, const struct args *args, unsigned needs,
                           struct results *results)
{
    SCOPED(filter_deinit) struct stack_filter filter = {0};
    TRY(args_filter(args, &filter));
    struct load_options options;
    TRY(args_load_options(args, NEED_SAMPLES | needs, &options));
    TRY(load_inputs(args, &args->operands, &options, &profile->model));
    bool has_base = args_flag(args, "base");
    warn_of_losses(&profile->model, has_base ? "new" : NULL, results);
    TRY(choose_metric(args, &filter, &profile->model, 0, &profile->metrics, &profile->metric));
    const char *source = atom_text(profile->model.run.source);
    if (!profile->metric.rows)
        return error_new("no stack in %s passes --focus and --ignore", source);
    if (!profile->metric.total)
        return error_new("the samples of %s in %s weigh nothing; --weight count counts them",
                         atom_slice(profile->metric.name).data, source);
    if (has_base)
        return load_base(profile, args, &options, &filter, results);

    const struct metric *before = find_metric(&profile->metrics, "before");
    profile->compared = before && !args_flag(args, "metric") && !(needs & NEED_SAMPLE_ORDER) &&
                        slice_is(atom_slice(profile->metric.name), "after");
    if (profile->compared)
        profile->base = *before;
    return NULL;
}

void profile_warn_of_choice(const struct profile *profile, const struct args *args,
                            struct results *results)
{
    const struct metric *shown = &profile->metric;
    ARRAY_EACH(metric, &profile->metrics)
        if (metric->name == shown->name && metric->rows != shown->rows)
            results_warn(results, "%s also has samples in the unit %s, which are left out",
                         atom_slice(shown->name).data, atom_slice(metric->unit).data);
    bool both_columns = profile->compared && !args_flag(args, "base");
    if (profile->metrics.count > 1U + both_columns && !named_metric(args))
        results_warn(results, "this shows %s; --metric picks one of %s",
                     atom_slice(shown->name).data, describe_metrics(&profile->metrics));
}

struct tree_options args_tree_options(const struct args *args)
{
    return (struct tree_options){
        .naming = {.addresses = args_flag(args, "addrs"),
                   .strip_hex = args_flag(args, "strip-hex")},
        .threads = args_flag(args, "tid")   ? THREAD_TID
                   : args_flag(args, "pid") ? THREAD_PID
                                            : THREAD_NAME,
    };
}

struct error *refuse_terminal(const struct args *args, const char *what)
{
    if (args_flag(args, "output") || !is_terminal(stdout) || !args->operands.count)
        return NULL;
    return error_usage("a terminal cannot show %s; give -o FILE, or redirect the output", what);
}
