#include "analysis/table.h"

struct table *results_add(struct results *results, const char *name, const char *title)
{
    struct table *table = xmalloc(sizeof *table);
    *table = (struct table){.name = name, .title = title};
    ARRAY_PUSH(&results->tables, table);
    return table;
}

void results_warn(struct results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED(free_pointer) char *warning = xvasprintf(format, arguments);
    va_end(arguments);
    ARRAY_PUSH(&results->warnings, atom_text(atom_of_string(warning)));
}

void results_deinit(struct results *results)
{
    ARRAY_EACH(table, &results->tables) {
        array_deinit(&(*table)->columns);
        array_deinit(&(*table)->values);
        free(*table);
    }
    array_deinit(&results->tables);
    array_deinit(&results->warnings);
}

void table_put(struct table *table, const char *name, const char *heading, struct value value)
{
    if (!table->columns_known)
        ARRAY_PUSH(&table->columns, (struct column){name, heading});
    ARRAY_PUSH(&table->values, value);
}

void table_end_row(struct table *table)
{
    table->columns_known = true;
}

void table_clear(struct table *table)
{
    table->values.count = 0;
}
