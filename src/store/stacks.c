// Saves and loads call stacks and their frames.
#include "base/number.h"
#include "store/tables.h"

#include <inttypes.h>

static int64_t saved_frame(struct saving *saving, frame_id id)
{
    bool added;
    struct saved_id *saved = MAP_PUT(&saving->frames, &id, &added);
    if (added) {
        saved->id = (int64_t)saving->frames.count;
        const struct frame *frame = frame_get(id);
        DB_RUN(saving->db, "INSERT INTO frame VALUES (?, ?, ?, ?, ?, ?, ?, ?)", saving->run,
               db_integer(saved->id), db_atom(frame->function), db_atom(frame->file),
               db_unless(frame->line, 0), db_atom(frame->module),
               db_unless((int64_t)frame->address, 0), db_integer(frame->flags));
    }
    return saved->id;
}

struct db_value saved_stack(struct saving *saving, stack_id stack)
{
    if (!stack)
        return db_text(NULL);
    bool added;
    struct saved_id *saved = MAP_PUT(&saving->stacks, &stack, &added);
    if (!added)
        return db_integer(saved->id);
    saved->id = (int64_t)saving->stacks.count;

    SCOPED(array_deinit) ARRAY(frame_id) frames = {0};
    for (stack_id rest = stack; rest; rest = stack_caller(rest))
        ARRAY_PUSH(&frames, stack_leaf(rest));
    SCOPED(text_deinit) struct text ids = {0}, text = {0};
    for (size_t i = frames.count; i > 0; i--)
        text_printf(&ids, "%c%" PRId64, ids.count ? ',' : '[',
                    saved_frame(saving, frames.items[i - 1]));
    text_add_char(&ids, ']');
    stack_describe(stack, &text);
    DB_RUN(saving->db, "INSERT INTO stack VALUES (?, ?, ?, ?)", saving->run, db_integer(saved->id),
           db_text(text_string(&text)), db_text(text_string(&ids)));
    return db_integer(saved->id);
}

void load_stacks(struct loading *loading)
{
    SCOPED(array_deinit) ARRAY(frame_id) frames = {0};
    DB_EACH(row, loading->db,
            "SELECT function, file, module, flags, line, address FROM frame WHERE run_id = ? "
            "ORDER BY id",
            loading->run)
        ARRAY_PUSH(&frames,
                   frame_of(&(struct frame){row_atom(row, 0), row_atom(row, 1), row_atom(row, 2),
                                            (uint16_t)row_total(row, 3), 0, row_total(row, 4),
                                            (uint64_t)row_integer(row, 5, 0)}));
    ARRAY_PUSH(&loading->stacks, 0);
    DB_EACH(row, loading->db,
            "SELECT trim(frame_ids, '[]') FROM stack WHERE run_id = ? ORDER BY id", loading->run) {
        stack_id stack = 0;
        struct slice rest = slice_of((const char *)sqlite3_column_text(row, 0) ?: ""), item;
        for (int64_t id; slice_split(&rest, ',', &item) && !loading->db->error;)
            if (parse_digits(item, &id) && id >= 1 && (size_t)id <= frames.count &&
                stack_depth(stack) < MAX_STACK_FRAMES)
                stack = stack_push(stack, frames.items[id - 1]);
            else
                db_invalid(loading->db, "stack");
        ARRAY_PUSH(&loading->stacks, stack);
    }
}

stack_id loaded_stack(struct loading *loading, sqlite3_stmt *row, int column)
{
    size_t id = (size_t)row_total(row, column);
    if (id < loading->stacks.count)
        return loading->stacks.items[id];
    db_invalid(loading->db, "reference to a stack");
    return 0;
}
