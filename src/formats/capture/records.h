// records.h: turns the records in a capture's chunks into events for a sink.
#pragma once

#include "formats/format.h"

struct capture_records;

struct capture_records *capture_records_create(const struct source *source);
// Gives the sink what had to wait for the last record.
void capture_records_destroy(struct capture_records *reading);

// The content of the next chunk. False at an impossible record; those before it have been passed
// on.
bool capture_records_read(struct capture_records *reading, struct slice chunk);

// Whether the record that ends a capture has come.
bool capture_records_ended(const struct capture_records *reading);
