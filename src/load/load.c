#include "load/load.h"

#include "load/preset_file.h"
#include "load/ranks.h"
#include "model/finish.h"
#include "model/ranks/builders.h"
#include "store/database.h"

#include <inttypes.h>
#include <unistd.h>

struct loader {
    const struct load_options *options;
    struct query query;
    file_list files;
    atom_list cautions;
    ARRAY(struct builder) builders; // One for each thread, then one for stored runs or other ranks.
    ARRAY(struct sink *) sinks;
};

static void stop_builders(struct loader *loader)
{
    ARRAY_EACH(builder, &loader->builders)
        builder_deinit(builder);
    array_deinit(&loader->builders);
    array_deinit(&loader->sinks);
}

static void loader_deinit(struct loader *loader)
{
    presets_deinit(&loader->query.presets);
    array_deinit(&loader->files);
    array_deinit(&loader->cautions);
    stop_builders(loader);
}

static void start_builders(struct loader *loader)
{
    loader->query.threads = loader->query.threads ?: (int)min_i64(workers_available(), MAX_WORKERS);
    size_t count = (size_t)loader->query.threads + 1;
    ARRAY_RESERVE(&loader->builders, count);
    for (size_t i = 0; i < count; i++) {
        struct builder *builder = &loader->builders.items[loader->builders.count++];
        builder_init(builder, &loader->query);
        ARRAY_PUSH(&loader->sinks, &builder->sink);
    }
}

// The database that `input` names, alone or before ":SELECTOR"; or 0.
static atom database_of(const char *input, const char **selector_out)
{
    *selector_out = NULL;
    if (access(input, F_OK) == 0)
        return database_sniff(input) ? atom_of_string(input) : 0;
    for (const char *colon = input; (colon = strchr(colon, ':')); colon++) {
        atom path = atom_of((struct slice){input, (size_t)(colon - input)});
        *selector_out = colon + 1;
        if (database_sniff(atom_text(path)))
            return path;
    }
    return 0;
}

static struct error *add_input(struct loader *loader, const char *input)
{
    const char *selector, *path = atom_text(database_of(input, &selector));
    if (!path)
        return files_add(&loader->files, input);
    SCOPED(database_close) struct db db = {0};
    TRY(database_open(&db, path));
    int64_t id;
    TRY(database_find_run(&db, selector ?: "latest", &id));
    if (!selector &&
        db_select_integer(&db, "SELECT count(*) FROM run WHERE parent_run_id IS NULL", 0) > 1)
        ARRAY_PUSH(
            &loader->cautions,
            atom_printf("%s holds several runs; this is the latest, %s:%" PRId64, path, path, id));
    return database_load_run(&db, id, ARRAY_LAST(&loader->builders));
}

static struct error *choose_presets(struct loader *loader)
{
    preset_list *presets = &loader->query.presets;
    atom stored = ARRAY_LAST(&loader->builders)->stored.preset_text;
    if (loader->options->preset)
        return presets_add_named(presets, loader->options->preset);
    if (!(loader->query.needs & NEED_LAYERS) && !loader->query.trace_wins)
        return NULL;
    if (stored)
        return presets_add_text(presets, "the stored preset", atom_slice(stored));
    return presets_add_builtins(presets);
}

static atom describe_inputs(const string_list *inputs)
{
    enum {
        LISTED = 3,
    };
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; i < min_size(inputs->count, LISTED); i++)
        text_add_item(&text, strcmp(inputs->items[i], "-") ? inputs->items[i] : "standard input");
    if (inputs->count > LISTED)
        text_printf(&text, " and %zu more", inputs->count - LISTED);
    return atom_of(text_slice(&text));
}

const char *input_path(const char *input)
{
    const char *selector;
    return atom_text(database_of(input, &selector)) ?: input;
}

bool input_is_stored(const char *input)
{
    const char *selector;
    return database_of(input, &selector) != 0;
}

struct error *explain_no_events(const string_list *inputs, const loss_map *losses)
{
    if (losses->count)
        return error_new("%s; no events were found, and sonde reads %s",
                         loss_describe(&losses->items[0]), known_formats());
    return error_new("%s holds no events; sonde reads %s", atom_text(describe_inputs(inputs)),
                     known_formats());
}

static struct error *explain_emptiness(const struct query *query, const struct model *model,
                                       const string_list *inputs)
{
    if (model->processes.count && (query->thread || query_has_window(query)))
        return error_new("nothing in %s matches %s", atom_text(describe_inputs(inputs)),
                         query->thread ? "--thread" : "--since and --until");
    return explain_no_events(inputs, &model->losses);
}

// Some input cannot be shared out, which shows only once it has been read. No real error has this
// status.
#define NEEDS_ONE_READER (-1)

static struct error *meet_ranks(struct loader *loader, const struct read_part *part,
                                struct error *error)
{
    bool alone = part->has_workloads;
    ARRAY_EACH(builder, &loader->builders)
        alone |= part->rank && builder_needs_root(builder);
    TRY(peers_agree(loader->query.peers,
                    error
                        ?: alone ? error_silent(NEEDS_ONE_READER)
                                 : NULL,
                    part->failure));
    builders_exchange(loader->query.peers, loader->builders.items, loader->builders.count);
    return NULL;
}

static struct error *make_model(struct loader *loader, file_list *files, struct model *model_out)
{
    const struct query *query = &loader->query;
    const struct peers *peers = query->peers;
    struct read_part part = {peers ? peers->rank : 0, peers ? peers->count : 1};
    struct error *error = read_files(
        files, &(struct read_options){loader->options->format, loader->options->progress,
                                      query->threads, loader->sinks.items, query->needs, false,
                                      query->listed_symbol, peers ? &part : NULL});
    TRY(peers ? meet_ranks(loader, &part, error) : error);
    return model_finish(loader->builders.items, loader->builders.count, query, model_out);
}

struct error *load_part(file_list *files, const struct load_options *options)
{
    SCOPED(stop_builders) struct loader loader = {.options = options, .query = options->query};
    SCOPED(model_deinit) struct model model = {0};
    start_builders(&loader);
    return make_model(&loader, files, &model);
}

struct error *load(const string_list *inputs, const struct load_options *options,
                   struct model *model_out)
{
    *model_out = (struct model){0};
    SCOPED(loader_deinit) struct loader loader = {.options = options, .query = options->query};
    start_builders(&loader);
    ARRAY_EACH(input, inputs)
        TRY(add_input(&loader, *input));
    TRY(choose_presets(&loader));
    if (!ARRAY_LAST(&loader.builders)->stored.runs)
        loader.query.peers = ranks_enlist(&loader.files, options, &loader.query.presets);
    struct error *error = make_model(&loader, &loader.files, model_out);
    if (error && error->status == NEEDS_ONE_READER) {
        error_destroy(error);
        loader.query.peers = NULL;
        stop_builders(&loader);
        start_builders(&loader);
        error = make_model(&loader, &loader.files, model_out);
    }
    TRY(error);

    atom source = describe_inputs(inputs);
    model_out->run.source = model_out->run.source ?: source;
    ARRAY_EACH(caution, &loader.cautions)
        ARRAY_PUSH(&model_out->cautions, *caution);
    if (!model_out->operations.count && !model_out->samples.count && !model_out->counters.count &&
        !model_out->measurements.count)
        return explain_emptiness(&loader.query, model_out, inputs);
    return options->strict ? losses_refuse_damage(&model_out->losses) : NULL;
}
