// load.h: from the inputs that a user named to one finished model.
#pragma once

#include "load/read_files.h"
#include "model/model.h"

typedef ARRAY(const char *) string_list;

struct load_options {
    struct query query;          // Its presets are filled in here.
    const struct format *format; // NULL to detect it.
    const char *preset;          // A name or a file; NULL for the stored or the fitting one.
    bool strict;                 // Damage is an error.
    struct progress *progress;   // Optional.
};

// Makes one run of `inputs`: files, folders, archives, "-" and stored runs. It is an error if they
// hold nothing. `*model_out` needs `model_deinit` even on failure.
MUST_CHECK struct error *load(const string_list *inputs, const struct load_options *options,
                              struct model *model_out);

// For a rank other than 0: reads its part of `files`, and hands in what it makes of them. The
// options have their presets and peers.
MUST_CHECK struct error *load_part(file_list *files, const struct load_options *options);

// The file that `input` names: for a stored run, its database.
const char *input_path(const char *input);

// Whether `input` names a stored run, which has totals but no events.
bool input_is_stored(const char *input);

// The error for `inputs` in which no event was found. `losses` is sorted.
RETURNS_ERROR struct error *explain_no_events(const string_list *inputs, const loss_map *losses);
