// Saves and loads operations: their sites, their rows by bucket, and their histograms.
#include "model/timeline.h"
#include "store/tables.h"

static const char *const origins[ORIGIN_COUNT] = {"trace", "profile"};

static void save_cell(struct saving *saving, int64_t id, const struct timeline_row *row)
{
    const struct model *model = saving->model;
    const struct tally *tally = &row->tally;
    DB_RUN(saving->db, "INSERT INTO cell VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           saving->run, db_integer(id), db_integer(row->operation - model->operations.items),
           db_unless(row->epoch, 0),
           db_amount(row->bucket == UNKNOWN ? UNKNOWN : row->bucket * model->grid.granularity_ns),
           db_integer(row->estimated), db_integer(tally->count), db_integer(tally->errors),
           db_amount(tally_time(tally)), db_amount(tally->duration.min),
           db_amount(tally->duration.max), db_amount(tally_bytes(tally)),
           db_amount(tally->size.min), db_amount(tally->size.max), db_amount(tally->offset.min),
           db_amount(tally->offset.max));
}

void save_operations(struct saving *saving)
{
    const struct model *model = saving->model;
    ARRAY_EACH(operation, &model->operations) {
        const struct site *site = &operation->site;
        struct db_value stack = saved_stack(saving, site->stack);
        DB_RUN(saving->db, "INSERT INTO site VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               saving->run, db_integer(operation - model->operations.items), db_atom(site->host),
               db_amount(site->pid), db_amount(site->tid), db_atom(site->service),
               db_atom(site->category), db_atom(site->name), db_text(kind_name(site->kind)),
               db_atom(site->file), db_atom(site->error), stack, db_text(origins[site->origin]));
    }
    struct timeline timeline = {.model = model};
    struct timeline_row row;
    for (int64_t id = 0; !saving->db->error && timeline_next(&timeline, &row); id++)
        save_cell(saving, id, &row);
    ARRAY_EACH(bin, &model->bins)
        DB_RUN(saving->db, "INSERT INTO bin VALUES (?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(bin->key.owner), db_integer(bin->key.axis), db_integer(bin->key.number),
               db_integer(bin->count), db_integer(bin->time_ns), db_integer(bin->bytes));
}

struct stored_site {
    int64_t key;
    struct site site;
};

typedef MAP(struct stored_site) site_map;

static void load_sites(struct loading *loading, site_map *sites)
{
    DB_EACH(row, loading->db,
            "SELECT id, host, service, category, name, file, error, stack_id, kind, "
            "origin = 'profile', pid, tid FROM site WHERE run_id = ?",
            loading->run) {
        enum kind kind = kind_named(atom_slice(row_atom(row, 8)).data);
        MAP_GET(sites, &(int64_t){row_total(row, 0)})->site = (struct site){
            row_atom(row, 1),
            row_atom(row, 2),
            row_atom(row, 3),
            row_atom(row, 4),
            row_atom(row, 5),
            row_atom(row, 6),
            loaded_stack(loading, row, 7),
            (uint8_t)(kind == KIND_COUNT ? KIND_OTHER : kind),
            row_total(row, 9) ? ORIGIN_PROFILE : ORIGIN_TRACE,
            0,
            row_amount(row, 10),
            row_amount(row, 11),
        };
    }
}

static const struct site *row_site(struct loading *loading, const site_map *sites,
                                   sqlite3_stmt *row)
{
    const struct stored_site *found = MAP_FIND(sites, &(int64_t){row_total(row, 0)});
    if (!found)
        db_invalid(loading->db, "reference to a site");
    return found ? &found->site : NULL;
}

static struct extremes row_extremes(sqlite3_stmt *row, int column)
{
    return (struct extremes){row_amount(row, column), row_amount(row, column + 1)};
}

void load_operations(struct loading *loading)
{
    struct sink *sink = &loading->builder->sink;
    SCOPED(map_deinit) site_map sites = {0};
    load_sites(loading, &sites);
    DB_EACH(row, loading->db,
            "SELECT site_id, start_ns, count, errors, time_ns, bytes, min_ns, max_ns, min_bytes, "
            "max_bytes, min_offset, max_offset, epoch, estimated FROM cell WHERE run_id = ?",
            loading->run) {
        const struct site *site = row_site(loading, &sites, row);
        if (site)
            sink->aggregate(sink, &(struct aggregate){
                                      *site,
                                      loaded_time(loading, row, 1),
                                      {row_total(row, 2), row_total(row, 3), row_total(row, 4),
                                       row_total(row, 5), row_extremes(row, 6),
                                       row_extremes(row, 8), row_extremes(row, 10)},
                                      (int32_t)min_i64(row_total(row, 12), INT32_MAX),
                                      row_total(row, 13),
                                  });
    }
    DB_EACH(row, loading->db,
            "SELECT site_id, axis, number, count, time_ns, bytes FROM bin WHERE run_id = ?",
            loading->run) {
        const struct site *site = row_site(loading, &sites, row);
        int64_t axis = row_total(row, 1), number = row_total(row, 2);
        if (axis > AXIS_LATENCY || number >= (axis == AXIS_SIZE ? SIZE_BINS : LATENCY_BINS))
            db_invalid(loading->db, "histogram bin");
        else if (site)
            builder_add_bin(loading->builder, site,
                            (struct bin){{0, (uint16_t)axis, (uint16_t)number},
                                         row_total(row, 3),
                                         row_total(row, 4),
                                         row_total(row, 5)});
    }
}
