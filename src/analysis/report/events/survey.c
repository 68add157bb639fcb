#include "analysis/report/events/survey.h"

#include "analysis/report/events/ranks.h"
#include "base/containers/sort.h"
#include "events/calls/filter.h"
#include "model/tables/events.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MIN_TRACK_BINS = 16,
    MAX_TRACK_BINS = 8000,
    EVENTS_FOR_EACH_NAME = 20, // One event in so many may be kept for its name alone.
    OFFERED_EVENTS = 1024,     // At a time.
};

void event_survey_deinit(struct event_survey *survey)
{
    ARRAY_EACH(track, &survey->tracks)
        free(track->density_changes);
    map_deinit(&survey->tracks);
    map_deinit(&survey->sites);
    map_deinit(&survey->names);
    array_deinit(&survey->kept);
    map_deinit(&survey->offsets);
    slices_deinit(&survey->slices);
}

const struct surveyed_site *surveyed_site_of(const struct event_survey *survey,
                                             const struct event *event)
{
    const struct surveyed_site *site = MAP_FIND(&survey->sites, &event->call.site);
    assert(site);
    return site;
}

static void add_site(struct event_survey *survey, const struct logged_site *logged)
{
    const struct site *key = &logged->key;
    struct event_track *track = MAP_GET(
        &survey->tracks, (&(struct event_track_key){
                             .process = key->process, .service = key->service, .tid = key->tid}));
    const struct surveyed_name *name = MAP_GET(
        &survey->names, (&(struct surveyed_name_key){.name = key->name, .service = key->service}));
    struct surveyed_site *site = MAP_GET(&survey->sites, &logged);
    site->track = (uint32_t)(track - survey->tracks.items);
    site->name = (uint32_t)(name - survey->names.items);
}

static void lay_bins(struct event_survey *survey, const struct spread *spread, size_t max_bins)
{
    survey->drawn = steps_span(spread->steps, spread->model);
    if (!spread->steps->count)
        return;
    int64_t tracks = (int64_t)survey->tracks.count;
    ranks_sum(model_events(spread->model), &tracks, 1);
    int64_t share = (int64_t)max_bins / (tracks ?: 1);
    survey->bins = min_i64(max_i64(share, MIN_TRACK_BINS), MAX_TRACK_BINS);
    survey->bin_ns = (span_duration(survey->drawn) - 1) / survey->bins + 1;
}

static int64_t bin_of(const struct event_survey *survey, int64_t at_ns)
{
    return min_i64(max_i64(at_ns - survey->drawn.start_ns, 0) / survey->bin_ns, survey->bins - 1);
}

static int32_t *density_changes_of(const struct event_survey *survey, struct event_track *track)
{
    if (!track->density_changes)
        track->density_changes = xcalloc((size_t)survey->bins + 1, sizeof *track->density_changes);
    return track->density_changes;
}

// `change` is 1 to fold the event, and -1 to take that back.
static void fold(const struct event_survey *survey, struct event_track *track,
                 const struct event *event, int change)
{
    track->folded += change;
    struct span span = logged_span(&event->call);
    if (span.start_ns == NO_TIME || !survey->bins)
        return;
    int32_t *changes = density_changes_of(survey, track);
    changes[bin_of(survey, span.start_ns)] += change;
    changes[bin_of(survey, max_i64(span.end_ns - 1, span.start_ns)) + 1] -= change;
}

static struct event_track *track_of(struct event_survey *survey, const struct event *event)
{
    return &survey->tracks.items[surveyed_site_of(survey, event)->track];
}

static int longest_first(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    ORDER_BY(COMPARE(b->call.cost.duration_ns, a->call.cost.duration_ns));
    return event_order(a, b);
}

// Lower for a longer event. An unknown duration is negative, and so comes last.
static uint64_t shortness(const void *item)
{
    const struct event *event = item;
    return (uint64_t)INT64_MAX - (uint64_t)event->call.cost.duration_ns;
}

static void keep_slowest(struct event_survey *survey, size_t count)
{
    ARRAY_SORT_BY_KEY(&survey->kept, shortness, longest_first);
    for (; survey->kept.count > count; survey->kept.count--)
        fold(survey, track_of(survey, ARRAY_LAST(&survey->kept)), ARRAY_LAST(&survey->kept), 1);
}

// So that a search finds a name whose events are all short.
static void keep_longest_of_names(struct event_survey *survey, size_t most)
{
    SCOPED(array_deinit) event_list folded = {0};
    ARRAY_EACH(name, &survey->names)
        if (name->longest.number && longest_first(&name->longest, ARRAY_LAST(&survey->kept)) > 0)
            ARRAY_PUSH(&folded, name->longest);
    ARRAY_SORT(&folded, longest_first);
    folded.count = min_size(folded.count, most);
    ARRAY_EACH(event, &folded) {
        fold(survey, track_of(survey, event), event, -1);
        ARRAY_PUSH(&survey->kept, *event);
    }
}

static bool is_shown(const struct logged_site *site)
{
    return site->selected && !site_is_summary(&site->key);
}

static void keep_longer(struct event *known, const struct event *event)
{
    if (!known->number || longest_first(event, known) < 0)
        *known = *event;
}

// What one slice of the log adds to a survey, but for the events that it offers to keep.
struct slice_survey {
    struct event_track *tracks; // Indexed as the survey's, as the next is by name.
    struct event *longest;
    struct spread spread;
};

struct surveying {
    struct event_survey *survey;
    const struct spread *spread;
    size_t max_events;
    struct slice_survey *slices;
    pthread_mutex_t lock; // Guards the survey's tracks and kept events, and the next.
    struct event to_beat; // The last one kept. Its `number` is 0 until some have been folded.
};

// Empties `offered`, and gives the event that later ones must beat.
static struct event offer(struct surveying *surveying, event_list *offered)
{
    struct event_survey *survey = surveying->survey;
    pthread_mutex_lock(&surveying->lock);
    ARRAY_EACH(event, offered) {
        ARRAY_PUSH(&survey->kept, *event);
        if (survey->kept.count == 2 * surveying->max_events) {
            keep_slowest(survey, surveying->max_events);
            surveying->to_beat = *ARRAY_LAST(&survey->kept);
        }
    }
    struct event to_beat = surveying->to_beat;
    pthread_mutex_unlock(&surveying->lock);
    offered->count = 0;
    return to_beat;
}

static void survey_slice(void *argument, size_t slice, struct event_cursor *cursor)
{
    struct surveying *surveying = argument;
    const struct event_survey *survey = surveying->survey;
    struct slice_survey own = {
        .tracks = xcalloc(survey->tracks.count, sizeof *own.tracks),
        .longest = xcalloc(survey->names.count, sizeof *own.longest),
        .spread = {.model = surveying->spread->model, .steps = surveying->spread->steps},
    };
    SCOPED(array_deinit) event_list offered = {0};
    struct event to_beat = {0};
    cursor->takes_all = true;
    for (struct event event; event_cursor_next(cursor, &event);) {
        if (!is_shown(event.call.site) ||
            !span_touches(logged_span(&event.call), cursor->log->window))
            continue;
        spread_add(&own.spread, &event.call);
        const struct surveyed_site *site = surveyed_site_of(survey, &event);
        struct event_track *track = &own.tracks[site->track];
        track->count++;
        track->longest_ns = max_i64(track->longest_ns, event.call.cost.duration_ns);
        struct event *longest = &own.longest[site->name];
        if (!longest->number || event.call.cost.duration_ns > longest->call.cost.duration_ns)
            *longest = event;
        if (to_beat.number && longest_first(&event, &to_beat) > 0)
            fold(survey, track, &event, 1);
        else
            ARRAY_PUSH(&offered, event);
        if (offered.count == OFFERED_EVENTS)
            to_beat = offer(surveying, &offered);
    }
    offer(surveying, &offered);
    surveying->slices[slice] = own;
}

// Frees `slice`.
static void join_slice(struct event_survey *survey, struct spread *spread,
                       struct slice_survey *slice)
{
    for (size_t i = 0; i < survey->tracks.count; i++) {
        struct event_track *track = &survey->tracks.items[i], *part = &slice->tracks[i];
        survey->count += part->count;
        track->count += part->count;
        track->folded += part->folded;
        track->longest_ns = max_i64(track->longest_ns, part->longest_ns);
        for (int64_t bin = 0; part->density_changes && bin <= survey->bins; bin++)
            density_changes_of(survey, track)[bin] += part->density_changes[bin];
        free(part->density_changes);
    }
    for (size_t i = 0; i < survey->names.count; i++)
        if (slice->longest[i].number)
            keep_longer(&survey->names.items[i].longest, &slice->longest[i]);
    spread_join(spread, &slice->spread);
    spread_deinit(&slice->spread);
    free(slice->tracks);
    free(slice->longest);
}

static struct error *read_events(struct event_survey *survey, struct spread *spread,
                                 size_t max_events)
{
    size_t count = survey->slices.list.count;
    SCOPED(free_pointer) struct slice_survey *slices = xcalloc(count, sizeof *slices);
    struct surveying surveying = {.survey = survey,
                                  .spread = spread,
                                  .max_events = max_events,
                                  .slices = slices,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *error = slices_read(&survey->slices, survey_slice, &surveying);
    for (size_t i = 0; i < count; i++)
        join_slice(survey, spread, &slices[i]);
    keep_slowest(survey, max_events);
    ARRAY_EACH(event, &survey->kept)
        slices_place(&survey->slices, event);
    ARRAY_EACH(name, &survey->names)
        if (name->longest.number)
            slices_place(&survey->slices, &name->longest);
    return error;
}

void survey_join(struct event_survey *survey, const event_list *kept, const event_list *longest,
                 size_t max_events)
{
    ARRAY_EACH(event, kept) {
        add_site(survey, event->call.site);
        ARRAY_PUSH(&survey->kept, *event);
    }
    keep_slowest(survey, max_events);
    ARRAY_EACH(event, longest) {
        add_site(survey, event->call.site);
        keep_longer(&survey->names.items[surveyed_site_of(survey, event)->name].longest, event);
    }
}

struct logged_number {
    struct logged_number_key {
        const struct roster_process *process;
        int64_t number;
    } key;
    int64_t in_run;
};

typedef MAP(struct logged_number) logged_numbers;

// 0 unless that event of the same process is kept.
static int64_t number_in_run(const logged_numbers *numbers, const struct event *event,
                             int64_t number)
{
    const struct logged_number *found = MAP_FIND(
        numbers,
        (&(struct logged_number_key){.process = event->call.site->process, .number = number}));
    return found ? found->in_run : 0;
}

// Gives the kept events the numbers that they have in the whole run.
static struct error *renumber(const struct event_log *log, struct event_survey *survey)
{
    SCOPED(array_deinit) instant_list wanted = {0};
    ARRAY_EACH(event, &survey->kept)
        ARRAY_PUSH(&wanted, instant_of(log, &event->call));
    TRY(find_number_offsets(log, &wanted, &survey->offsets));
    SCOPED(map_deinit) logged_numbers numbers = {0};
    ARRAY_EACH(event, &survey->kept) {
        struct logged_number_key key = {.process = event->call.site->process,
                                        .number = event->number};
        event->number += number_offset(&survey->offsets, instant_of(log, &event->call));
        MAP_GET(&numbers, &key)->in_run = event->number;
    }
    ARRAY_EACH(event, &survey->kept)
        event->parent_number = number_in_run(&numbers, event, event->parent_number);
    ARRAY_EACH(name, &survey->names)
        if (name->longest.number)
            name->longest.number = number_in_run(&numbers, &name->longest, name->longest.number);
    return NULL;
}

struct error *survey_events(const struct model *model, struct spread *spread, size_t max_events,
                            size_t max_bins, struct event_survey *survey_out)
{
    struct event_survey *survey = survey_out;
    const struct event_log *log = model_events(model);
    ARRAY_EACH(part, &log->parts)
        ARRAY_EACH(site, &(*part)->sites)
            if (is_shown(site))
                add_site(survey, site);
    lay_bins(survey, spread, max_bins);
    slices_init(&survey->slices, log, model->threads);
    TRY(ranks_agree(log, read_events(survey, spread, max_events)));
    ranks_sum(log, &survey->count, 1);
    if (log->ranks) {
        log->ranks->join_surveys(log->ranks, survey, spread, max_events);
        if (!log->ranks->is_first)
            survey->kept.count = 0;
    }
    survey->slowest = survey->kept.count;
    if (survey->kept.count)
        keep_longest_of_names(survey, max_events / EVENTS_FOR_EACH_NAME);
    return log->ranks ? renumber(log, survey) : NULL;
}
