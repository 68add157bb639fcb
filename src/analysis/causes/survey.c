#include "analysis/causes/survey.h"

#include "analysis/causes/activity.h"
#include "analysis/causes/source/definitions.h"
#include "model/tables/samples.h"

typedef MAP(struct {
    frame_id key;
    struct definition *definition;
}) frame_set;

static void collect_frames(const struct evidence *evidence, enum side side, frame_set *frames)
{
    ARRAY_EACH(profile, &evidence->profiles[side])
        ARRAY_EACH(row, model_samples(*profile))
            for (stack_id stack = row->key.sample.stack; stack; stack = stack_caller(stack))
                (void)MAP_GET(frames, &(frame_id){stack_leaf(stack)});
}

// NULL if it has none.
static struct definition *definition_of(struct project *project, const struct frame *frame,
                                        enum side side)
{
    atom path = frame->function && frame->file ? project_path(project, frame, side) : 0;
    struct outline *outline = path ? project_file(project, path) : NULL;
    if (!outline)
        return NULL;
    outline->ran = true;
    size_t at = outline_find_line(outline, side, frame->line);
    if (at >= outline->lines.count || outline->lines.items[at].definition == NO_DEFINITION)
        return NULL;
    return &outline->definitions.items[outline->lines.items[at].definition];
}

static void place_functions(struct project *project, const frame_set *frames, enum side side)
{
    ARRAY_EACH(one, frames) {
        const struct frame *frame = frame_get(one->key);
        bool is_placed = frame->function && frame->file && !(frame->flags & FRAME_LINE_ONLY);
        atom path = is_placed ? project_path(project, frame, side) : 0;
        struct outline *outline = path ? project_file(project, path) : NULL;
        size_t at = outline ? outline_find_line(outline, side, frame->line) : 0;
        if (outline && at < outline->lines.count && !function_is_anonymous(frame_plain_name(frame)))
            place_function(outline, side, frame_plain_name(frame), at);
    }
}

static void find_definitions(struct project *project, frame_set *frames, enum side side)
{
    ARRAY_EACH(one, frames) {
        struct definition *definition = definition_of(project, frame_get(one->key), side);
        one->definition = definition;
        if (!definition)
            continue;
        atom name = frame_plain_name(frame_get(one->key));
        if (!function_is_anonymous(name) &&
            slice_contains(atom_slice(name), atom_text(definition->name)))
            definition->profiled_name = name;
        definition->cpu_ns = 0;
    }
}

static void add_times(const struct model *profile, frame_set *frames)
{
    ARRAY_EACH(row, model_samples(profile)) {
        SCOPED(map_deinit) MAP(struct { const void *key; }) seen = {0};
        for (stack_id stack = row->key.sample.stack; stack && row->preferred;
             stack = stack_caller(stack)) {
            struct definition *definition =
                MAP_GET(frames, &(frame_id){stack_leaf(stack)})->definition;
            bool is_first;
            (void)MAP_PUT(&seen, &(const void *){definition}, &is_first);
            if (definition && is_first)
                definition->cpu_ns += (double)row->value;
        }
    }
}

static bool has_own_code(struct project *project, const frame_set *frames)
{
    for (enum side side = 0; side < SIDES; side++)
        ARRAY_EACH(one, &frames[side])
            if (frame_is_of_project(project, one->key, side))
                return true;
    return false;
}

void survey_profiles(struct project *project, const struct evidence *evidence)
{
    frame_set frames[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++) {
        collect_frames(evidence, side, &frames[side]);
        ARRAY_EACH(one, &frames[side])
            packages_add_frame(&project->packages, frame_get(one->key), side);
    }
    packages_find_unsampled(&project->packages);
    ARRAY_EACH(one, &frames[SIDE_BASE])
        if (frame_get(one->key)->function)
            (void)MAP_GET(&project->ran_on_base, &(atom){frame_plain_name(frame_get(one->key))});
    map_deinit(&project->frames);
    project->rootless = false;
    project->rootless = !has_own_code(project, frames);
    map_deinit(&project->frames);
    for (enum side side = 0; side < SIDES; side++)
        place_functions(project, &frames[side], side);
    for (enum side side = 0; side < SIDES; side++)
        find_definitions(project, &frames[side], side);
    ARRAY_EACH(profile, &evidence->profiles[SIDE_NEW])
        add_times(*profile, &frames[SIDE_NEW]);
    map_deinit(&frames[SIDE_BASE]);
    map_deinit(&frames[SIDE_NEW]);
}
