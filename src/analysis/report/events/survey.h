// survey.h: which of a run's single events a page holds, and where the others were.
//
// The longest events are kept, and the longest of each name. The others are *folded*: each track
// only counts how many of them touch each of its bins.
#pragma once

#include "analysis/report/events/numbers.h"
#include "analysis/report/spread.h"
#include "events/log/slices.h"

// A thread, a GPU's stream, or the spans of a service that name no thread.
struct event_track {
    struct event_track_key {
        process_id process;
        atom service;
        int64_t tid;
    } key;
    int64_t count, folded;
    int64_t longest_ns;
    int32_t *density_changes; // For each bin, from the bin before. NULL until an event is folded.
};

struct surveyed_site {
    const struct logged_site *key;
    uint32_t track, name; // Indexes.
};

struct surveyed_name {
    struct surveyed_name_key {
        atom name, service;
    } key;
    struct event longest; // Its `number` is 0 until there is one.
};

struct event_survey {
    MAP(struct event_track) tracks;
    MAP(struct surveyed_site) sites; // Those that were selected.
    MAP(struct surveyed_name) names;
    event_list kept; // The slowest first.
    size_t slowest;  // How many of those no folded event outlasts.
    int64_t count;
    struct span drawn; // What the bins cover, on the input's clock.
    int64_t bins, bin_ns;
    number_offsets offsets;   // Those that the numbers of the kept events include.
    struct log_slices slices; // They have had their first reading.
};

// Takes the events that touch the window, and keeps about `max_events`. The tracks share
// `max_bins`. Each event also goes to `spread`. `*survey_out` must start zeroed. All ranks
// call this together, and rank 0 gets the survey of all.
MUST_CHECK struct error *survey_events(const struct model *model, struct spread *spread,
                                       size_t max_events, size_t max_bins,
                                       struct event_survey *survey_out);
void event_survey_deinit(struct event_survey *survey);

// Takes the kept events of another rank's survey, and the longest of each of its names. Its tracks
// must have been added.
void survey_join(struct event_survey *survey, const event_list *kept, const event_list *longest,
                 size_t max_events);

// For an event that the survey has taken.
const struct surveyed_site *surveyed_site_of(const struct event_survey *survey,
                                             const struct event *event);
