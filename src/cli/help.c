// Help, from the tables of verbs, options and formats.
#include "cli/verb.h"

#include <stdio.h>

enum {
    HELP_COLUMN = 32,
};

static void print_option(const struct option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    const char *value = option->value ?: "";
    width += printf("--%s%s%s", option->name, *value && *value != '[' ? " " : "", value);
    if (width >= HELP_COLUMN - 1) {
        putchar('\n');
        width = 0;
    }
    for (struct slice rest = slice_of(option->help), line; slice_split(&rest, '\n', &line);
         width = 0)
        printf("%*s%.*s\n", HELP_COLUMN - width, "", (int)line.size, line.data);
}

static void print_verb(const struct verb *verb)
{
    printf("Usage: sonde %s [OPTION]... %s\n%s.\n", verb->name, verb->operands, verb->summary);
    for (size_t table = 0; table < COUNT_OF(verb->options) && verb->options[table]; table++) {
        putchar('\n');
        for (const struct option *option = verb->options[table]; option->name; option++)
            print_option(option);
    }
}

static void print_overview(void)
{
    puts("sonde tells you where a program's time went, and what changed between two runs.\n\n"
         "Usage: sonde VERB [OPTION]... INPUT...\n"
         "       sonde INPUT...            the same as `sonde summary`\n\nVerbs:");
    for (size_t i = 0; verb_at(i); i++)
        printf("  %-16s%s\n", verb_at(i)->name, verb_at(i)->summary);
    puts(
        "\nAn input is a file, a folder, a tar archive or - (plain, gzip or zstd), or a stored run:"
        "\nsonde.db:ID, :label=L, :commit=C or :latest. Formats are recognised by content:");
    for (size_t i = 0; format_at(i); i++)
        printf("  %-16s%s\n", format_at(i)->name, format_at(i)->description);
    puts("\n`sonde VERB --help` lists a verb's options, and `sonde --version` gives the version.\n"
         "Exit status: 0 done, 1 failed, 2 bad usage, 3 a gate tripped.");
}

void print_help(const struct verb *verb)
{
    if (verb)
        print_verb(verb);
    else
        print_overview();
}
