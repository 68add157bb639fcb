#include "record/record.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/number.h"
#include "record/attach.h"
#include "record/commit.h"
#include "record/digest.h"
#include "record/session.h"
#include "record/signals.h"
#include "record/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

struct recorder {
    const struct record_options *options;
    struct recording *recording;
    char *program;
    pid_list descendants;
    struct run run;
    int64_t rank, started_ns;
    struct syscall_table syscalls;
    struct digest digest;
    bool digesting;
};

static int64_t mpi_rank(void)
{
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "PMIX_RANK",      "PMI_RANK",
        "PALS_RANKID",          "FLUX_TASK_RANK", "SLURM_PROCID"};
    int64_t rank;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (parse_digits(slice_of(getenv(variables[i]) ?: ""), &rank))
            return rank;
    return UNKNOWN;
}

static const char *expand_path(const char *pattern, pid_t pid, int64_t rank)
{
    SCOPED(text_deinit) struct text path = {0};
    // Ranks that were given one name must not replace each other's captures.
    struct stat status;
    bool is_device = stat(pattern, &status) == 0 && !S_ISREG(status.st_mode);
    if (rank > 0 && !is_device && !strstr(pattern, "%r") && !strstr(pattern, "%p"))
        pattern = atom_text(atom_printf("%s.%%r", pattern));
    for (const char *at = pattern; *at; at++) {
        bool special = at[0] == '%' && at[1] && strchr("pr%", at[1]);
        at += special;
        if (special && *at != '%')
            text_printf(&path, "%lld", *at == 'p' ? (long long)pid : (long long)max_i64(rank, 0));
        else
            text_add_char(&path, *at);
    }
    return atom_text(atom_of(text_slice(&path)));
}

static struct run describe_run(const struct record_options *options)
{
    struct run run = UNKNOWN_RUN;
    struct utsname system;
    run.host = uname(&system) == 0 ? atom_of_string(system.nodename) : 0;
    if (!options->command) {
        run.command = proc_command(options->pid);
        return run;
    }
    SCOPED(text_deinit) struct text command = {0};
    for (char *const *word = options->command; *word; word++)
        text_printf(&command, "%s%s", word == options->command ? "" : " ", *word);
    run.command = atom_of(text_slice(&command));
    find_commit(&run);
    return run;
}

static void describe_launched(const struct session *session, atom command)
{
    int64_t at_ns = monotonic_ns();
    struct root_event root = {command, true};
    inbox_put(session->inbox,
              &(struct event){EVENT_ROOT, session->pid, session->pid, at_ns, {BYTES_OF(root)}});
    if (session->options->jobs[JOB_SYSCALLS])
        put_current_descriptors(session->inbox, session->pid, at_ns);
}

// Returns the status from waitpid.
static int follow_child(struct session *session)
{
    for (;;) {
        int status;
        pid_t pid = session->tracer ? tracer_wait(session->tracer, &status, &session->usage)
                                    : wait4(session->pid, &status, __WALL, &session->usage);
        if (pid > 0 && session->tracer)
            tracer_handle(session->tracer, pid, status);
        if (pid == session->pid && !WIFSTOPPED(status))
            return status;
        if (pid < 0 && errno != EINTR)
            return W_EXITCODE(EXIT_RECORDER_FAILED, 0);
    }
}

// The kernel takes a while to set up perf events, and git is asked meanwhile. But a thousand ranks
// must not each look at every file.
static struct error *start_collecting(struct recorder *recorder, struct collection *collection)
{
    SCOPED(inquiry_finish) struct inquiry inquiry = {0};
    if (!recorder->digesting && recorder->rank <= 0)
        inquiry_start(&inquiry, &recorder->run);
    return collection_start(collection, recorder->recording->methods);
}

// The capture is created only when the collectors have started, so that a refusal costs no file.
static struct error *record_once(struct recorder *recorder, struct child *child)
{
    const struct record_options *options = recorder->options;
    struct recording *recording = recorder->recording;
    struct digest *digest = &recorder->digest;
    SCOPED(collection_stop)
    struct collection collection = {{options, &recorder->syscalls, &digest->inbox, &digest->family,
                                     child ? child->pid : options->pid, child != NULL,
                                     recorder->program, recorder->started_ns,
                                     &recorder->descendants}};
    struct session *session = &collection.session;
    int64_t started_ns = monotonic_ns();
    TRY(start_collecting(recorder, &collection));
    if (!recorder->digesting) {
        recording->path = expand_path(options->output, session->pid, recorder->rank);
        TRY(digest_start(digest, recording->path, &recorder->run, options->jobs[JOB_HEAP]));
        recorder->digesting = true;
    }
    if (child)
        describe_launched(session, recorder->run.command);
    else
        describe_attached(session, started_ns, recording->methods[JOB_WAIT]);

    int64_t status = UNKNOWN;
    signals_guard(child ? child->pid : 0);
    if (child) {
        child_release(child, text_slice(&session->environment));
        status = recording->exit_status = exit_status_of(follow_child(session));
    } else {
        follow_attached(session);
    }
    signals_restore();
    put_status(session->inbox, session->pid, status);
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

static void tell_of_survivors(const struct recorder *recorder)
{
    ARRAY_EACH(pid, &recorder->digest.family.pids) {
        if (recorder->options->command && proc_is_running(*pid)) {
            recorder->options->tell(atom_text(atom_printf(
                "process %d outlives the command, and is recorded no further", (int)*pid)));
            return;
        }
    }
}

static struct error *prepare(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    if (options->jobs[JOB_SYSCALLS] || options->jobs[JOB_WAIT])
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
    *recording_out = (struct recording){0};
    memcpy(recording_out->methods, options->methods, sizeof options->methods);
    SCOPED(free_pointer) struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->options = options;
    recorder->recording = recording_out;
    recorder->rank = mpi_rank();
    recorder->started_ns = monotonic_ns();
    digest_init(&recorder->digest, recorder->rank, &recorder->syscalls);
    if (options->command)
        signals_start_relay();
    struct error *error = prepare(recorder) ?: record_runs(recorder);
    signals_stop_relay();
    if (recorder->digesting) {
        recording_out->write_error = digest_finish(&recorder->digest);
        tell_of_survivors(recorder);
    }
    digest_deinit(&recorder->digest);
    free(recorder->program);
    array_deinit(&recorder->descendants);
    if (error && error->status == EXIT_FAILED)
        error->status = EXIT_RECORDER_FAILED;
    return error;
}
