// file.h: files whose paths come from recordings, so that devices and pipes must never be opened.
#pragma once

#include "base/text/text.h"

#include <sys/stat.h>

// A descriptor for reading, or -1.
int open_regular(const char *path, struct stat *status_out);
// A name beside `path` under which to build its next content, for the caller to free. It is random,
// since processes in different containers or on different hosts can have the same pid.
char *draft_path(const char *path);

// Appends the file's text.
bool read_regular_file(const char *path, struct text *text);
// Likewise for a file that the caller has opened, or has failed to.
bool read_and_close(int descriptor, struct text *text);
// Whether the file holds these bytes anywhere.
bool file_contains(const char *path, struct slice bytes);
// Calls `found` with the rest of the file after each place that holds the bytes, which are not
// none.
typedef void file_match(void *argument, struct slice rest);
void file_find_each(const char *path, struct slice bytes, file_match *found, void *argument);
