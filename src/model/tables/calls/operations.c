#include "model/tables/calls/operations.h"
#include "base/system/workers.h"

#include "base/containers/radix_sort.h"
#include "model/fold.h"
#include "model/tables/losses.h"
#include "model/tables/processes.h"

#include <malloc.h>
#include <stdlib.h>

struct operations {
    call_parts parts; // The first is the model's own.
    site_list sites;
    operation_list list, sums;
    struct extremes *durations; // For each operation, with NEED_LATENCY.
    bin_list bins;
    atom_list files;
    struct atom_index file_numbers;
};

static struct operations *operations_of(const struct model *model)
{
    return model->tables[TABLE_OPERATIONS];
}

const operation_list *model_operations(const struct model *model)
{
    return &operations_of(model)->list;
}

const operation_list *model_operation_sums(const struct model *model)
{
    const struct operations *table = operations_of(model);
    return table->sums.count ? &table->sums : &table->list;
}

const site_list *model_sites(const struct model *model)
{
    return &operations_of(model)->sites;
}

bin_list *model_bins(const struct model *model)
{
    return &operations_of(model)->bins;
}

const atom_list *model_files(const struct model *model)
{
    return &operations_of(model)->files;
}

const struct atom_index *model_file_numbers(const struct model *model)
{
    return &operations_of(model)->file_numbers;
}

const call_parts *operations_parts(const struct model *model)
{
    return &operations_of(model)->parts;
}

struct site operation_site(const struct operation *operation)
{
    const struct fileless_site *site = operation->site;
    return (struct site){
        .process = site->process,
        .service = site->service,
        .category = site->category,
        .name = site->name,
        .file = operation->file,
        .error = site->error,
        .stack = site->stack,
        .kind = site->kind,
        .origin = site->origin,
        .tid = site->tid,
    };
}

struct tally model_operation_tally(const struct model *model, size_t index)
{
    const struct operations *table = operations_of(model);
    struct tally tally = operation_tally(&table->list.items[index]);
    if (table->durations)
        tally.duration = table->durations[index];
    return tally;
}

ALWAYS_INLINE void add_to_operation(struct operation *operation, const struct tally *tally)
{
    operation->count = add_capped(operation->count, tally->count);
    operation->errors = add_capped(operation->errors, tally->errors);
    operation->time_ns = add_capped(operation->time_ns, tally->time_ns);
    operation->bytes = add_capped(operation->bytes, tally->bytes);
    operation->has_time |= tally_time(tally) != UNKNOWN;
    operation->has_bytes |= tally_bytes(tally) != UNKNOWN;
}

void operations_add_tally(struct model *model, size_t index, const struct tally *tally)
{
    struct operations *table = operations_of(model);
    add_to_operation(&table->list.items[index], tally);
    if (table->durations)
        extremes_add(&table->durations[index], tally->duration);
}

void operations_clear_tally(struct model *model, size_t index)
{
    struct operations *table = operations_of(model);
    struct operation *operation = &table->list.items[index];
    *operation = (struct operation){
        .site = operation->site, .file = operation->file, .class = operation->class};
    if (table->durations)
        table->durations[index] = EMPTY_TALLY.duration;
}

static void init(struct model *model)
{
    ARRAY_PUSH(&operations_of(model)->parts, call_part_create());
}

void operations_add_calls(struct model *model, const struct call *calls, size_t count)
{
    call_part_add_calls(operations_of(model)->parts.items[0], model, calls, count);
}

static void add(struct model *model, enum row_kind kind, const void *row)
{
    call_part_add(operations_of(model)->parts.items[0], model, kind, row);
}

static void adopt(struct model *into, struct model *from)
{
    ARRAY_EACH(part, &operations_of(from)->parts)
        ARRAY_PUSH(&operations_of(into)->parts, *part);
    operations_of(from)->parts.count = 0;
}

static void drain(struct model *model, struct sink *sink)
{
    ARRAY_EACH(part, &operations_of(model)->parts)
        call_part_drain(*part, sink);
}

static void outline(const struct model *model, struct sink *sink)
{
    ARRAY_EACH(part, &operations_of(model)->parts)
        call_part_outline(*part, sink);
}

// Settling sorts the sites of all parts, then the files, and then the rows by those two numbers.

// A selected site of some part.
struct source {
    uint64_t key; // The index of its process in the upper half, and then its place among the names.
    struct part_site *site;
};

typedef ARRAY(struct source) source_list;

// Once a part is closed, a site's `last_row` is its index in `sites` of the table, or DROPPED.
static source_list list_sources(const struct model *model, struct atom_index *names)
{
    const struct roster *roster = model_roster(model);
    source_list sources = {0};
    ARRAY_EACH(part, &operations_of(model)->parts) {
        ARRAY_EACH(site, &(*part)->sites) {
            site->key.process = roster_resolve(roster, site->key.process);
            site->last_row = DROPPED;
            if (!roster_selects(roster, site->key.process, site->key.tid, 0))
                continue;
            uint64_t process = model_process_index(model, model_process(model, site->key.process));
            ARRAY_PUSH(&sources, (struct source){.key = process << 32, .site = site});
            *atom_index_at(names, site->key.name) = 1;
        }
    }
    return sources;
}

// As `site_compare`, but names, of which there may be millions, are compared by their places.
static int source_order(const void *first, const void *second)
{
    const struct source *a = first, *b = second;
    const struct site *x = &a->site->key, *y = &b->site->key;
    ORDER_BY(COMPARE(a->key >> 32, b->key >> 32));
    ORDER_BY(COMPARE(x->tid, y->tid));
    ORDER_BY(atom_compare(x->service, y->service));
    ORDER_BY(atom_compare(x->category, y->category));
    ORDER_BY(COMPARE(a->key, b->key));
    return site_compare(x, y);
}

static void settle_sites(struct model *model)
{
    struct operations *table = operations_of(model);
    SCOPED(atom_index_deinit) struct atom_index names = {0};
    SCOPED(array_deinit) source_list sources = list_sources(model, &names);
    SCOPED(array_deinit) atom_list sorted_names = atom_index_rank(&names);
    ARRAY_EACH(source, &sources)
        source->key |= atom_index_get(&names, source->site->key.name);
    ARRAY_SORT(&sources, source_order);
    ARRAY_EACH(source, &sources) {
        const struct site *site = &source->site->key;
        if (source == sources.items || source_order(source - 1, source) != 0)
            ARRAY_PUSH(&table->sites, (struct fileless_site){
                                          .process = site->process,
                                          .process_index = (uint32_t)(source->key >> 32),
                                          .service = site->service,
                                          .category = site->category,
                                          .name = site->name,
                                          .error = site->error,
                                          .stack = site->stack,
                                          .kind = site->kind,
                                          .origin = site->origin,
                                          .tid = site->tid,
                                      });
        source->site->last_row = (uint32_t)table->sites.count - 1;
    }
}

// Gives each row its real file and its site in the table, and marks the files.
static void resolve_rows(struct model *model, struct call_part *part)
{
    struct atom_index *files = &operations_of(model)->file_numbers;
    ARRAY_EACH(row, &part->rows) {
        const struct part_site *site = &part->sites.items[row->key.site];
        row->key.site = site->last_row;
        if (row->key.site == DROPPED)
            continue;
        if (site->key.file_is_hash) {
            atom file = roster_name_of_hash(model_roster(model), ALIAS_FILE, row->key.file);
            if (!file)
                model_note_loss(model, LOSS_HASH_UNDEFINED, 0, row->count);
            row->key.file = file ?: row->key.file;
        }
        *atom_index_at(files, row->key.file) = 1;
    }
    map_deinit(&part->sites);
}

static void settle_files(struct operations *table)
{
    *atom_index_at(&table->file_numbers, 0) = 1;
    table->files = atom_index_rank(&table->file_numbers);
    ARRAY_EACH(file, &table->files)
        --*atom_index_at(&table->file_numbers, *file);
}

// A row on its way to an operation. Both take the memory of the row.
struct sorted_row {
    uint64_t key;       // Its site times the number of files, plus the number of its file.
    uint32_t part, row; // Where it came from.
    int64_t count, errors, time_ns, bytes;
};

static_assert(sizeof(struct sorted_row) == sizeof(struct site_row), "rows are converted in place");
static_assert(sizeof(struct operation) == sizeof(struct site_row), "rows are converted in place");

typedef ARRAY(struct sorted_row) sorted_rows;

// Moves a part's rows that were selected to `sorted`. Their memory is given back piece by piece, so
// that no row is held twice.
static void move_rows(struct operations *table, uint32_t part_index, sorted_rows *sorted)
{
    enum {
        PIECE_ROWS = 1 << 15,
    };
    struct call_part *part = table->parts.items[part_index];
    size_t count = part->rows.count;
    part->settled_rows = count;
    part->operations = xcalloc(count, sizeof *part->operations);
    bool in_place = !sorted->items;
    if (in_place)
        *sorted = (sorted_rows){.items = (void *)part->rows.items, .capacity = part->rows.capacity};
    for (size_t done = 0; done < count; done++) {
        size_t index = in_place ? done : count - 1 - done;
        struct site_row row;
        memcpy(&row, &part->rows.items[index], sizeof row);
        if (!in_place && index % PIECE_ROWS == 0)
            part->rows.items = xrealloc(part->rows.items, index, sizeof row);
        if (row.key.site == DROPPED) {
            part->operations[index] = DROPPED;
            continue;
        }
        struct sorted_row moved = {
            .key = (uint64_t)row.key.site * table->files.count +
                   atom_index_get(&table->file_numbers, row.key.file),
            .part = part_index,
            .row = (uint32_t)index,
            .count = row.count,
            .errors = row.errors,
            .time_ns = row.time_ns,
            .bytes = row.bytes,
        };
        memcpy(ARRAY_ADD(sorted), &moved, sizeof moved);
    }
    if (in_place)
        part->rows.items = NULL;
    array_deinit(&part->rows);
}

static void settle_rows(struct operations *table)
{
    sorted_rows sorted = {0};
    for (uint32_t i = 0; i < table->parts.count; i++)
        move_rows(table, i, &sorted);
    radix_sort(sorted.items, sorted.count, sizeof *sorted.items);
    operation_list *list = &table->list;
    *list = (operation_list){.items = (void *)sorted.items};
    uint64_t last_key = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        struct sorted_row row;
        memcpy(&row, &sorted.items[i], sizeof row);
        if (!i || row.key != last_key)
            list->items[list->count++] = (struct operation){
                .site = &table->sites.items[row.key / table->files.count],
                .file = table->files.items[row.key % table->files.count],
            };
        last_key = row.key;
        struct tally tally = tally_of_sums(row.count, row.errors, row.time_ns, row.bytes);
        add_to_operation(ARRAY_LAST(list), &tally);
        table->parts.items[row.part]->operations[row.row] = (uint32_t)list->count - 1;
    }
    list->capacity = list->count;
    list->items = xrealloc(list->items, list->count, sizeof *list->items);
}

static void settle_durations(struct operations *table)
{
    table->durations = xrealloc(NULL, table->list.count, sizeof *table->durations);
    for (size_t i = 0; i < table->list.count; i++)
        table->durations[i] = EMPTY_TALLY.duration;
    ARRAY_EACH(each, &table->parts) {
        struct call_part *part = *each;
        for (size_t row = 0; row < part->durations.count; row++)
            if (part->operations[row] != DROPPED)
                extremes_add(&table->durations[part->operations[row]], part->durations.items[row]);
        array_deinit(&part->durations);
    }
}

static void settle_bins(struct operations *table, struct call_part *part)
{
    size_t first = table->bins.count;
    if (!table->bins.items) {
        table->bins = part->size_bins;
        part->size_bins = (bin_list){0};
    }
    ARRAY_EACH(bin, &part->size_bins)
        ARRAY_PUSH(&table->bins, *bin);
    ARRAY_EACH(bin, &part->bins)
        ARRAY_PUSH(&table->bins, *bin);
    array_deinit(&part->size_bins);
    map_deinit(&part->bins);
    size_t kept = first;
    for (size_t i = first; i < table->bins.count; i++) {
        struct bin bin = table->bins.items[i];
        bin.key.owner = part->operations[bin.key.owner];
        if (bin.key.owner != DROPPED)
            table->bins.items[kept++] = bin;
    }
    table->bins.count = kept;
}

static struct error *settle(struct model *model)
{
    struct operations *table = operations_of(model);
    ARRAY_EACH(part, &table->parts) {
        TRY(journal_close(&(*part)->journal));
        call_part_close(*part);
    }
    settle_sites(model);
    ARRAY_EACH(part, &table->parts)
        resolve_rows(model, *part);
    if (!(model->query->needs & NEED_LOG)) // Only the log has hashes of files left.
        roster_forget_hashes(model_roster(model), ALIAS_FILE);
    malloc_trim(0); // This thread cannot reuse what was freed in the heaps of the others.
    settle_files(table);
    settle_rows(table);
    if (model->query->needs & NEED_LATENCY)
        settle_durations(table);
    ARRAY_EACH(part, &table->parts)
        settle_bins(table, *part);
    malloc_trim(0);
    return NULL;
}

static void destroy_part(void *parts, size_t index)
{
    call_part_destroy(((struct call_part **)parts)[index]);
}

// The kernel takes a while to free a journal's file, so each of those gets a thread.
static void free_parts(struct operations *table)
{
    int files = 0;
    ARRAY_EACH(part, &table->parts)
        files += (*part)->journal.sealed.has_file;
    workers_each(files, table->parts.count, destroy_part, table->parts.items);
    array_deinit(&table->parts);
}

// What is known of ranks that were added up is divided among them operation by operation, and an
// operation without calls is often passed over. So those stay apart.
static bool can_be_summed(const struct model *model, const struct operation *operation)
{
    const struct process *process = &model_processes(model)->items[operation->site->process_index];
    return operation->file && operation->count && process->facts.joined_ranks <= 1;
}

static void sum_operations(struct model *model)
{
    struct operations *table = operations_of(model);
    if (table->list.count < 2 * table->sites.count) // It would save little.
        return;
    SCOPED(array_deinit) ARRAY(size_t) open = {0}; // The sums of the current site.
    ARRAY_EACH(operation, &table->list) {
        if (operation > table->list.items && operation->site != operation[-1].site)
            open.count = 0;
        bool summable = can_be_summed(model, operation);
        struct operation *sum = NULL;
        ARRAY_EACH(index, &open)
            if (summable && table->sums.items[*index].class == operation->class)
                sum = &table->sums.items[*index];
        if (sum) {
            struct tally tally = operation_tally(operation);
            add_to_operation(sum, &tally);
            continue;
        }
        if (summable)
            ARRAY_PUSH(&open, table->sums.count);
        ARRAY_PUSH(&table->sums, *operation);
    }
}

static void drop_unused_files(struct operations *table)
{
    atom_index_deinit(&table->file_numbers);
    ARRAY_EACH(operation, &table->list)
        *atom_index_at(&table->file_numbers, operation->file) = 1;
    uint32_t kept = 0;
    ARRAY_EACH(file, &table->files) {
        if (*file && !atom_index_get(&table->file_numbers, *file))
            continue;
        *atom_index_at(&table->file_numbers, *file) = kept;
        table->files.items[kept++] = *file;
    }
    table->files.count = kept;
}

void operations_compact(struct model *model, uint32_t *indexes)
{
    struct operations *table = operations_of(model);
    free_parts(table);
    size_t kept = 0;
    for (size_t i = 0; i < table->list.count; i++) {
        if (!indexes[i] && !table->list.items[i].count) {
            indexes[i] = DROPPED;
            continue;
        }
        if (kept < i)
            table->list.items[kept] = table->list.items[i];
        if (table->durations)
            table->durations[kept] = table->durations[i];
        indexes[i] = (uint32_t)kept++;
    }
    if (kept < table->list.count) {
        table->list.count = kept;
        ARRAY_EACH(bin, &table->bins)
            bin->key.owner = indexes[bin->key.owner];
        drop_unused_files(table);
    }
    bins_coalesce(&table->bins);
    while (table->bins.count && ARRAY_LAST(&table->bins)->key.owner == DROPPED)
        table->bins.count--;
    sum_operations(model);
}

static void deinit(struct model *model)
{
    struct operations *table = operations_of(model);
    free_parts(table);
    array_deinit(&table->sites);
    array_deinit(&table->list);
    array_deinit(&table->sums);
    free(table->durations);
    array_deinit(&table->bins);
    array_deinit(&table->files);
    atom_index_deinit(&table->file_numbers);
}

const struct fold operations_fold = {
    .size = sizeof(struct operations),
    .takes = BIT(ROW_AGGREGATE) | BIT(ROW_SITE_TOTAL) | BIT(ROW_BIN),
    .init = init,
    .add = add,
    .adopt = adopt,
    .drain = drain,
    .outline = outline,
    .settle = settle,
    .deinit = deinit,
};
