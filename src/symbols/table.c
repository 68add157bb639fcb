#include "symbols/table.h"

#include "symbols/demangle.h"

void table_deinit(struct symbol_table *table)
{
    array_deinit(&table->ranges);
    array_deinit(&table->symbols);
    text_deinit(&table->text);
}

void table_add(struct symbol_table *table, uint64_t start, uint64_t end, struct symbol symbol)
{
    ranges_add(&table->ranges, start, end, table->symbols.count);
    ARRAY_PUSH(&table->symbols, symbol);
}

uint64_t table_address(const struct symbol_table *table, const char *name)
{
    ARRAY_EACH(range, &table->ranges)
        if (strcmp(table->symbols.items[range->item].name, name) == 0)
            return range->start;
    return 0;
}

atom shown_name(const char *name)
{
    SCOPED(free_pointer) char *plain = demangle(name);
    return atom_of_string(plain ?: name);
}

atom table_name(struct symbol_table *table, const struct range *range)
{
    struct symbol *symbol = &table->symbols.items[range->item];
    if (!symbol->shown) {
        atom name = shown_name(symbol->name);
        symbol->shown = symbol->plt ? atom_printf("%s@plt", atom_text(name)) : name;
    }
    return symbol->shown;
}
