#include "formats/strace/summary.h"

#include "base/number.h"

enum meaning {
    NAME,
    CALLS,
    ERRORS,
    SECONDS,
    SHORTEST,
    LONGEST,
    IGNORED,
};

static const char *const headings[] = {"syscall", "calls",    "errors",
                                       "seconds", "shortest", "longest"};

bool is_summary_header(struct slice line)
{
    bool has_name = false, has_other = false;
    for (struct slice word; slice_split(&line, ' ', &word);) {
        if (word.size && !call_is_listed("syscall calls errors seconds shortest longest "
                                         "usecs/call % time",
                                         word))
            return false;
        has_name |= slice_is(word, "syscall");
        has_other |= word.size && !slice_is(word, "syscall");
    }
    return has_name && has_other;
}

static void find_columns(struct call_summary *summary, struct slice rule)
{
    struct slice header = text_slice(&summary->header), dashes;
    summary->columns.count = 0;
    for (struct slice rest = rule; slice_split(&rest, ' ', &dashes);) {
        size_t start = min_size((size_t)(dashes.data - rule.data), header.size);
        struct slice heading = slice_trim(
            (struct slice){header.data + start, min_size(dashes.size, header.size - start)});
        int meaning = 0;
        while (meaning < IGNORED && !slice_is(heading, headings[meaning]))
            meaning++;
        if (dashes.size)
            ARRAY_PUSH(&summary->columns, (struct summary_column){start, dashes.size, meaning});
    }
}

// A value too wide for its column moves those after it, so cells are taken word by word; only
// `errors` can be blank.
static bool read_row(struct call_summary *summary, struct slice line)
{
    struct slice cells[IGNORED + 1] = {0}, word;
    size_t words = 0;
    for (struct slice rest = line; slice_split(&rest, ' ', &word);)
        words += word.size > 0;
    ARRAY_EACH(column, &summary->columns) {
        if (column->meaning == ERRORS && words < summary->columns.count)
            continue;
        line = slice_trim(line);
        if (!slice_split(&line, ' ', &cells[column->meaning]))
            return false;
    }
    struct tally tally = EMPTY_TALLY;
    int64_t *const amounts[] = {[CALLS] = &tally.count,
                                [ERRORS] = &tally.errors,
                                [SECONDS] = &tally.time_ns,
                                [SHORTEST] = &tally.duration.min,
                                [LONGEST] = &tally.duration.max};
    for (int i = CALLS; i < IGNORED; i++)
        if (cells[i].data &&
            (!parse_scaled(cells[i], i >= SECONDS ? 9 : 0, amounts[i]) || *amounts[i] < 0))
            return false;
    if (!cells[NAME].data || !cells[CALLS].data)
        return false;
    summary->timed |= tally.time_ns > 0;
    struct site site = {.category = atom_of_string("syscall"),
                        .name = atom_of(cells[NAME]),
                        .kind = (uint8_t)kind_of_call(cells[NAME]),
                        .origin = ORIGIN_PROFILE,
                        .pid = UNKNOWN,
                        .tid = UNKNOWN};
    ARRAY_PUSH(&summary->rows, (struct aggregate){site, NO_TIME, tally});
    return true;
}

bool call_summary_add(struct call_summary *summary, struct slice line)
{
    if (is_summary_header(line)) {
        text_clear(&summary->header);
        text_add(&summary->header, line);
        summary->rules = 0;
        return true;
    }
    if (!summary->header.count)
        return slice_starts_with(line, "System call usage summary");
    if (slice_starts_with(line, "---")) {
        if (summary->rules++ == 0)
            find_columns(summary, line);
        return true;
    }
    if (summary->rules < 2)
        return summary->rules == 1 && read_row(summary, line);
    text_clear(&summary->header); // This is the total.
    return true;
}

void call_summary_finish(struct call_summary *summary, const struct source *source,
                         bool log_has_calls)
{
    struct sink *sink = source_sink(source);
    if (!log_has_calls) {
        ARRAY_EACH(row, &summary->rows)
            sink->aggregate(sink, row);
        if (summary->timed)
            source_loss(source, LOSS_WARNING,
                        "the times of an strace summary are system CPU time, unless it was made "
                        "with -w",
                        NULL, 0);
        if (summary->header.count)
            source_loss(source, LOSS_DAMAGE, "the summary is cut short, before its total", NULL, 0);
    }
    text_deinit(&summary->header);
    array_deinit(&summary->columns);
    array_deinit(&summary->rows);
}
