// transcript.h: a nameless file that takes what a child writes.
#pragma once

#include "base/error.h"
#include "base/text.h"

struct transcript {
    int descriptor;
    bool open;
};

// Under $TMPDIR. `transcript` must start zeroed.
MUST_CHECK struct error *transcript_init(struct transcript *transcript);
void transcript_deinit(struct transcript *transcript);

int64_t transcript_size(const struct transcript *transcript);
void transcript_clear(const struct transcript *transcript);

// Appends its last `most` bytes.
void transcript_read(const struct transcript *transcript, size_t most, struct text *text);

// Its last few lines on one, joined by " | "; "" if it is empty.
const char *transcript_ending(const struct transcript *transcript);

static inline const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}
