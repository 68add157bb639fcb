#include "bench/command.h"

#include "base/interrupt.h"
#include "base/units.h"

#include <sys/wait.h>
#include <unistd.h>

#define LAST_WISH_NS (10 * SECOND) // For a clean-up step after an interruption.

static void set_variable(struct command *command, const char *setting)
{
    size_t size = strcspn(setting, "=") + 1;
    ARRAY_EACH(old, &command->environment) {
        if (strncmp(*old, setting, size) == 0) {
            *old = setting;
            return;
        }
    }
    ARRAY_PUSH(&command->environment, setting);
}

static bool sets_path(const struct settings *settings)
{
    ARRAY_EACH(setting, &settings->environment)
        if (slice_starts_with(atom_slice(*setting), "PATH="))
            return true;
    return false;
}

// NULL if a shell must find it: it may be a builtin, or on a path that differs from sonde's.
static const char *locate(const char *program, const struct settings *settings)
{
    if (strchr(program, '/'))
        return program;
    SCOPED(free_pointer) char *path = NULL;
    error_destroy(find_program(program, &path));
    return path && *path == '/' && !sets_path(settings) ? atom_text(atom_of_string(path)) : NULL;
}

void command_init_words(struct command *command, const atom_list *words,
                        const struct settings *settings, atom folder)
{
    *command = (struct command){0};
    const char *path = locate(atom_text(words->items[0]), settings);
    static const char *const shell[] = {"/bin/sh", "-c", "exec \"$@\"", "sh"};
    for (size_t i = 0; !path && i < COUNT_OF(shell); i++)
        ARRAY_PUSH(&command->words, shell[i]);
    ARRAY_EACH(word, words)
        ARRAY_PUSH(&command->words, atom_text(*word));
    ARRAY_PUSH(&command->words, NULL);
    for (char **setting = environ; *setting; setting++)
        ARRAY_PUSH(&command->environment, *setting);
    set_variable(command, atom_text(atom_printf("PWD=%s", atom_text(folder))));
    ARRAY_EACH(setting, &settings->environment)
        set_variable(command, atom_text(*setting));
    ARRAY_PUSH(&command->environment, NULL);
    command->launch = (struct launch){path ?: shell[0], (char **)command->words.items,
                                      (char **)command->environment.items, atom_text(folder),
                                      .timeout_ns = settings->timeout_ns};
}

void command_init(struct command *command, atom line, const struct settings *settings, atom folder)
{
    SCOPED(array_deinit) atom_list words = {0};
    for (struct slice rest = atom_slice(line), word; slice_split(&rest, ' ', &word);)
        if (word.size)
            ARRAY_PUSH(&words, atom_of(word));
    const char *first = words.count ? atom_text(words.items[0]) : "";
    if (!words.count || strpbrk(atom_text(line), "|&;<>()$`\\\"'*?[]#~{}!\n\t") ||
        strchr(first, '=') || !locate(first, settings)) {
        words.count = 0;
        ARRAY_PUSH(&words, atom_of_string("/bin/sh"));
        ARRAY_PUSH(&words, atom_of_string("-c"));
        ARRAY_PUSH(&words, line);
    }
    command_init_words(command, &words, settings, folder);
}

void command_init_benchmark(struct command *command, const struct benchmark *benchmark, atom folder)
{
    if (benchmark->words.count)
        command_init_words(command, &benchmark->words, &benchmark->settings, folder);
    else
        command_init(command, benchmark->command, &benchmark->settings, folder);
}

void command_deinit(struct command *command)
{
    array_deinit(&command->words);
    array_deinit(&command->environment);
}

struct error *command_check(const struct command *command, const struct execution *execution,
                            const struct transcript *said)
{
    if (interrupt_pending())
        return error_new("interrupted");
    if (execution_succeeded(execution))
        return NULL;
    if (execution->start_failure)
        return error_new("cannot run %s: %s", command->launch.path,
                         strerror(execution->start_failure));
    int status = execution->wait_status;
    atom how = execution->timed_out
                   ? atom_printf("timed out after %s",
                                 format_exact_duration(command->launch.timeout_ns).text)
               : WIFSIGNALED(status) ? atom_printf("was killed by signal %d (%s)", WTERMSIG(status),
                                                   strsignal(WTERMSIG(status)))
                                     : atom_printf("exited with status %d", WEXITSTATUS(status));
    const char *ending = transcript_ending(said);
    return error_new("%s%s%s", atom_text(how), *ending ? ": " : "", ending);
}

struct error *command_run(const struct command *command)
{
    SCOPED(transcript_deinit) struct transcript said = {0};
    TRY(transcript_init(&said));
    struct launch launch = command->launch;
    launch.output = launch.errors = said.descriptor;
    launch.uninterruptible = interrupt_pending();
    launch.timeout_ns = launch.uninterruptible ? LAST_WISH_NS : launch.timeout_ns;
    struct execution execution = child_run(&launch);
    return command_check(command, &execution, &said);
}

struct error *run_steps(const char *what, const atom_list *lines, const struct settings *settings,
                        atom folder)
{
    ARRAY_EACH(line, lines) {
        if (interrupt_pending())
            return error_new("interrupted");
        SCOPED(command_deinit) struct command command;
        command_init(&command, *line, settings, folder);
        TRY(error_wrap(command_run(&command), "%s `%s`", what, atom_text(*line)));
    }
    return NULL;
}

struct error *run_cleanup(const atom_list *lines, const struct settings *settings, atom folder)
{
    struct error *error = NULL;
    ARRAY_EACH(line, lines) {
        SCOPED(command_deinit) struct command command;
        command_init(&command, *line, settings, folder);
        error =
            error_first(error, error_wrap(command_run(&command), "cleanup `%s`", atom_text(*line)));
    }
    return error;
}
