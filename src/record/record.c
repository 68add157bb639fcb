#include "record/record.h"

#include "base/system/child.h"
#include "base/system/clock.h"
#include "record/collectors/ptrace/tracer.h"
#include "record/digest/digest.h"
#include "record/session/attach.h"
#include "record/session/children.h"
#include "record/session/commit.h"
#include "record/session/output.h"
#include "record/session/session.h"
#include "record/session/signals.h"
#include "record/shared/ranks.h"

#include <errno.h>
#include <signal.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

struct recorder {
    const struct record_options *options;
    struct recording *recording;
    char *program;
    pid_list descendants, strangers;
    struct run run;
    int64_t rank, started_ns;
    struct syscall_table syscalls;
    struct digest digest;
    bool digesting;
};

static struct run describe_run(const struct record_options *options)
{
    struct run run = UNKNOWN_RUN;
    struct utsname system;
    run.host = uname(&system) == 0 ? atom_of_string(system.nodename) : 0;
    if (!options->command) {
        run.command = proc_command(options->pid);
        run.root = proc_folder(options->pid);
        return run;
    }
    SCOPED(text_deinit) struct text command = {0};
    for (char *const *word = options->command; *word; word++)
        text_printf(&command, "%s%s", word == options->command ? "" : " ", *word);
    run.command = atom_of(text_slice(&command));
    run.root = proc_folder(getpid()); // Unless git knows of a checkout around it.
    return run;
}

static void describe_launched(const struct session *session, atom command)
{
    int64_t at_ns = monotonic_ns();
    struct root_event root = {.command = command, .launched = true};
    inbox_put(session->inbox, &(struct observation){
                                  .type = EVENT_ROOT,
                                  .pid = session->pid,
                                  .tid = session->pid,
                                  .at_ns = at_ns,
                                  .parts = {BYTES_OF(root)},
                              });
    put_current_usage(session->inbox, session->pid, USAGE_FIRST);
    if (session->options->jobs[JOB_SYSCALLS])
        put_current_descriptors(session->inbox, session->pid, at_ns);
}

// The kernel takes a while to set up perf events, and git is asked meanwhile. But a thousand ranks
// must not each look at every file.
static struct error *start_collecting(struct recorder *recorder, struct collection *collection)
{
    SCOPED(git_inquiry_finish) struct git_inquiry inquiry = {0};
    if (!recorder->digesting && recorder->options->command)
        git_inquiry_start(&inquiry, &recorder->run, recorder->rank <= 0);
    return collection_start(collection, recorder->recording->methods);
}

// The capture is created only when the collectors have started, so that a refusal costs no file.
static struct error *collect(struct recorder *recorder, struct collection *collection,
                             struct child *child)
{
    const struct record_options *options = recorder->options;
    struct recording *recording = recorder->recording;
    struct session *session = &collection->session;
    int64_t started_ns = monotonic_ns();
    TRY(start_collecting(recorder, collection));
    if (!recorder->digesting) {
        TRY(output_create(&recording->output, options->output, session->pid, recorder->rank));
        TRY(digest_start(&recorder->digest, options, &recording->output, &recorder->run,
                         recording->methods));
        recorder->digesting = true;
    }
    if (child)
        describe_launched(session, recorder->run.command);
    else
        describe_attached(session, started_ns, recording->methods[JOB_WAIT]);

    signals_guard(child ? child->pid : 0, options->last_ns != 0);
    if (options->last_ns)
        options->tell(
            atom_text(atom_printf("keeping the last %s; `kill -USR2 %d` writes it out",
                                  format_exact_duration(options->last_ns).text, (int)getpid())));
    if (!child && options->jobs[JOB_HEAP])
        options->tell(atom_text(
            atom_printf("recording the heap of process %d; Ctrl-C detaches", (int)session->pid)));
    if (child) {
        session->stolen_before_ns = proc_stolen_ns();
        child_release(child, text_slice(&session->environment));
        session->began_ns = monotonic_ns();
        follow_command(session);
    } else {
        session->began_ns = monotonic_ns();
        announce_attached(options);
        follow_attached(session);
    }
    put_status(session->inbox, session->pid,
               session->has_ended ? exit_status_of(session->ending) : UNKNOWN);
    return NULL;
}

static void take_ending(struct recording *recording, int ending)
{
    recording->exit_status = exit_status_of(ending);
    recording->fatal_signal = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;
    recording->was_interrupted =
        WIFSIGNALED(ending) && WTERMSIG(ending) == SIGINT && signals_asked_to_stop();
}

// Signals stay guarded while sonde detaches, and for as long as a command runs.
static struct error *record_once(struct recorder *recorder, struct child *child)
{
    struct collection collection = {.session = {
                                        .options = recorder->options,
                                        .syscalls = &recorder->syscalls,
                                        .inbox = &recorder->digest.inbox,
                                        .family = &recorder->digest.family,
                                        .pid = child ? child->pid : recorder->options->pid,
                                        .launched = child != NULL,
                                        .program = recorder->program,
                                        .started_ns = recorder->started_ns,
                                        .descendants = &recorder->descendants,
                                        .strangers = &recorder->strangers,
                                        .rank = recorder->rank,
                                    }};
    struct error *error = collect(recorder, &collection, child);
    collection_stop(&collection);
    if (error)
        return error;
    if (collection.session.has_ended)
        take_ending(recorder->recording, collection.session.ending);
    if (child && !collection.session.has_ended)
        recorder->recording->running = child->pid;
    else
        signals_restore();
    return NULL;
}

static struct error *record_runs(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    if (!options->command)
        return error_wrap(record_once(recorder, NULL), "cannot attach to %d", (int)options->pid);
    for (int64_t run = 0; run < options->repeat; run++) {
        SCOPED(child_deinit) struct child child;
        TRY(child_start(&child, recorder->program, options->command));
        TRY(record_once(recorder, &child));
        if (run + 1 < options->repeat &&
            (recorder->recording->exit_status || signals_asked_to_stop())) {
            options->tell(atom_text(atom_printf(
                "run %lld failed or was interrupted, so it is the last", (long long)run + 1)));
            break;
        }
    }
    return NULL;
}

static struct error *prepare(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    if (options->jobs[JOB_SYSCALLS] || traces_waits(options))
        TRY(syscall_table_init(&recorder->syscalls, options->syscalls));
    if (options->command)
        TRY(find_program(options->command[0], &recorder->program));
    else
        TRY(prepare_attaching(options, &recorder->descendants));
    recorder->run = describe_run(options);
    return NULL;
}

struct error *record(const struct record_options *options, struct recording *recording_out)
{
    *recording_out = (struct recording){.output.descriptor = -1};
    memcpy(recording_out->methods, options->methods, sizeof options->methods);
    SCOPED(free_pointer) struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->options = options;
    recorder->recording = recording_out;
    recorder->rank = rank_from_environment();
    recorder->started_ns = monotonic_ns();
    digest_init(&recorder->digest, recorder->rank, &recorder->syscalls);
    recorder->digest.live = live_tally_create(options->live);
    recorder->digest.inbox.readers.are_launched = options->command != NULL;
    if (options->command) {
        signals_start_relay();
        recorder->strangers = adopt_orphans();
    }
    struct error *error = prepare(recorder) ?: record_runs(recorder);
    if (!recording_out->running)
        signals_stop_relay();
    if (recorder->digesting && options->command && !recording_out->running)
        report_survivors(&recorder->digest.inbox, &recorder->strangers);
    if (recorder->digesting)
        recording_out->write_error = digest_finish(&recorder->digest);
    digest_deinit(&recorder->digest);
    free(recorder->program);
    array_deinit(&recorder->descendants);
    array_deinit(&recorder->strangers);
    if (error && error->status == EXIT_FAILED)
        error->status = EXIT_RECORDER_FAILED;
    return error;
}

void record_await(struct recording *recording)
{
    if (!recording->running)
        return;
    take_ending(recording, await_command(recording->running));
    signals_restore();
    signals_stop_relay();
}
