// Joins the builders' instructions and their samples.
#include "base/number.h"
#include "base/varint.h"
#include "model/finishing.h"

#include <fnmatch.h>
#include <inttypes.h>

bool source_chain_next(struct slice *rest, struct source_line *frame_out)
{
    if (!rest->size)
        return false;
    const char *arrow = memmem(rest->data, rest->size, " -> ", 4);
    struct slice frame = {rest->data, arrow ? (size_t)(arrow - rest->data) : rest->size};
    *rest = slice_from(*rest, frame.size + (arrow ? 4 : 0));
    *frame_out = (struct source_line){frame, 0};
    const char *colon = memrchr(frame.data, ':', frame.size);
    size_t size = colon ? (size_t)(colon - frame.data) : 0;
    struct slice line = colon ? slice_from(frame, size + 1) : slice_of("");
    if (slice_is(line, "?") || parse_digits(line, &frame_out->line))
        frame_out->file.size = size;
    return true;
}

atom source_line_label(struct source_line frame)
{
    const char *slash = memrchr(frame.file.data, '/', frame.file.size);
    struct slice name = slice_from(frame.file, slash ? (size_t)(slash + 1 - frame.file.data) : 0);
    return frame.line ? atom_printf("%.*s:%" PRId64, (int)name.size, name.data, frame.line)
                      : atom_printf("%.*s:?", (int)name.size, name.data);
}

enum name_match name_matches(atom name, const char *pattern)
{
    struct slice text = atom_slice(name);
    if (!name)
        return MATCH_NONE;
    if (slice_starts_with(text, pattern) && strchr("(", text.data[strlen(pattern)]))
        return MATCH_WHOLE;
    return slice_contains(text, pattern) || !fnmatch(pattern, text.data, 0) ? MATCH_PART
                                                                            : MATCH_NONE;
}

atom samplings_describe(const struct model *model)
{
    SCOPED(text_deinit) struct text text = {0};
    ARRAY_EACH(sampling, &model->samplings) {
        struct slice method = atom_slice(sampling->method);
        atom one = sampling->interval == UNKNOWN
                       ? atom_printf("%s at an unknown interval", method.data)
                       : atom_printf("%s every %" PRId64 " %s", method.data, sampling->interval,
                                     slice_is(method, "stochastic") ? "cycles" : "microseconds");
        if (!slice_contains(text_slice(&text), atom_text(one)))
            text_add_item(&text, atom_text(one));
    }
    return text.count ? atom_of(text_slice(&text)) : 0;
}

// Numbers come in their own order.
static int object_order(atom a, atom b)
{
    return a == b ? 0 : COMPARE(atom_slice(a).size, atom_slice(b).size) ?: atom_compare(a, b);
}

static int line_order(const void *first, const void *second)
{
    const struct code_line *a = first, *b = second;
    int by_process = atom_compare(a->key.host, b->key.host) ?: COMPARE(a->key.pid, b->key.pid);
    return COMPARE(b->on_gpu, a->on_gpu) ?: (a->on_gpu ? by_process : 0) ?:
           object_order(a->key.object, b->key.object) ?:
           (a->key.object ? COMPARE(a->key.offset, b->key.offset) : 0) ?:
           atom_compare(a->text, b->text) ?: atom_compare(a->source, b->source) ?: by_process;
}

static int hit_order(const void *first, const void *second)
{
    const struct hit_key *a = first, *b = second;
    return COMPARE(a->tid, b->tid) ?: atom_compare(a->thread, b->thread) ?:
           atom_compare(a->kernel, b->kernel) ?: COMPARE(a->issue, b->issue) ?:
           atom_compare(a->stall, b->stall) ?: atom_compare(a->type, b->type);
}

static int row_order(const void *first, const void *second)
{
    const struct hit_row *a = first, *b = second;
    return COMPARE(a->line, b->line) ?: hit_order(&a->hit, &b->hit);
}

void code_lines_add(code_line_map *lines, const struct code_line *line)
{
    bool added;
    struct code_line *kept = MAP_PUT(lines, &line->key, &added);
    if (added || (COMPARE(line->size, kept->size) ?: atom_compare(line->text, kept->text) ?:
                  atom_compare(line->symbol, kept->symbol) ?:
                  atom_compare(line->source, kept->source)) > 0)
        *kept = *line;
}

void builder_add_hit(struct sink *sink, const struct hit *hit, int64_t at_ns)
{
    struct builder *builder = (struct builder *)sink;
    struct hit *total = MAP_GET(&builder->hits, &hit->key);
    if (at_ns == NO_TIME || !query_has_window(builder->query)) {
        hit_sums_add(&total->sums, &hit->sums);
        return;
    }
    const struct hit_sums *sums = &hit->sums;
    const int64_t fields[] = {total - builder->hits.items,
                              sums->count,
                              sums->lanes,
                              sums->lane_slots,
                              sums->waves,
                              sums->wave_slots};
    uint8_t *at = journal_begin(&builder->hit_journal, 0, at_ns);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        at = varint_put(at, (uint64_t)fields[i]);
    journal_end(&builder->hit_journal, at);
}

static struct error *replay_hits(const struct grid *grid, struct builder *builder)
{
    TRY(journal_close(&builder->hit_journal));
    struct journal_reader reader;
    journal_reader_init(&reader, &builder->hit_journal.blocks);
    for (struct journal_record record; journal_read(&reader, &record);) {
        int64_t fields[6];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = (int64_t)varint_get(&record.payload);
        if (grid_includes(grid, record.at_ns, 0))
            hit_sums_add(&builder->hits.items[fields[0]].sums,
                         &(struct hit_sums){fields[1], fields[2], fields[3], fields[4], fields[5]});
    }
    return journal_reader_finish(&reader);
}

struct event_total {
    atom key;
    int64_t count;
};

// Samples of different CPU events do not add up, so instructions get those of one.
static atom choose_event(const hit_map *hits)
{
    SCOPED(map_deinit) MAP(struct event_total) events = {0};
    atom gpu = atom_of_string(GPU_METRIC);
    ARRAY_EACH(hit, hits) {
        if (hit->key.metric == gpu)
            continue;
        struct event_total *event = MAP_GET(&events, &hit->key.metric);
        event->count = add_capped(event->count, hit->sums.count);
    }
    struct event_total most = {0};
    ARRAY_EACH(event, &events)
        if ((COMPARE(event->count, most.count) ?: atom_compare(most.key, event->key)) > 0)
            most = *event;
    return most.key;
}

static struct error *gather_code(struct finishing *state, code_line_map *lines, hit_map *hits)
{
    struct model *model = state->model;
    ARRAY_EACH(share, &state->shares) {
        struct builder *builder = share->builder;
        TRY(replay_hits(&model->grid, builder));
        ARRAY_EACH(line, &builder->code)
            if (model_process(model, line->key.host, line->key.pid))
                code_lines_add(lines, line);
        map_deinit(&builder->code);
        ARRAY_EACH(hit, &builder->hits) {
            const struct code_place *place = &hit->key.place;
            if (hit->sums.count && MAP_FIND(lines, place) &&
                query_selects_thread(state->query, state->model,
                                     (struct process_key){place->host, 0, place->pid}, hit->key.tid,
                                     hit->key.thread))
                hit_sums_add(&MAP_GET(hits, &hit->key)->sums, &hit->sums);
        }
        ARRAY_EACH(sampling, &builder->samplings)
            if (model_process(model, sampling->host, sampling->pid))
                ARRAY_PUSH(&model->samplings, *sampling);
    }
    return NULL;
}

static int sampling_order(const void *first, const void *second)
{
    const struct sampling *a = first, *b = second;
    return atom_compare(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?:
           atom_compare(a->method, b->method) ?: COMPARE(a->interval, b->interval) ?:
           atom_compare(a->folder, b->folder);
}

struct error *finish_code(struct finishing *state)
{
    struct model *model = state->model;
    SCOPED(map_deinit) code_line_map lines = {0};
    SCOPED(map_deinit) hit_map hits = {0};
    TRY(gather_code(state, &lines, &hits));
    ARRAY_SORT(&model->samplings, sampling_order);
    if (state->stored && hits.count && query_has_window(state->query))
        ARRAY_PUSH(&model->cautions,
                   atom_of_string("a stored run keeps no times for its instructions, so their "
                                  "samples are those of the whole run"));
    ARRAY_EACH(line, &lines)
        ARRAY_PUSH(&model->code, *line);
    ARRAY_SORT(&model->code, line_order);

    atom gpu = atom_of_string(GPU_METRIC);
    atom event = atom_of_string(state->query->code_metric) ?: choose_event(&hits);
    ARRAY_EACH(hit, &hits) {
        const struct code_line *line = MAP_FIND(&lines, &hit->key.place);
        if (!line || !model->code.count)
            continue;
        line = bsearch(line, model->code.items, model->code.count, sizeof *line, line_order);
        if (hit->key.metric == event || (hit->key.metric == gpu && !state->query->code_metric))
            ARRAY_PUSH(&model->hits, (struct hit_row){*hit, (size_t)(line - model->code.items)});
        else
            model->code_has_other_metrics = true;
    }
    ARRAY_SORT(&model->hits, row_order);
    return NULL;
}
