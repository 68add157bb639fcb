#include "record/session/children.h"

#include "base/system/child.h"
#include "base/system/clock.h"
#include "record/collectors/ptrace/tracer.h"
#include "record/session/signals.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

pid_list adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_list strangers = {0};
    proc_add_children(getpid(), &strangers);
    return strangers;
}

// A process's own CPU time can be told from that of its children only until it is reaped.
static pid_t reap_any(struct session *session, int *status_out, struct rusage *usage_out)
{
    siginfo_t ended;
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT | __WALL) != 0)
        return -1;
    put_current_usage(session->inbox, ended.si_pid, USAGE_LAST);
    // Only root may read a zombie's I/O, but reaping adds it to sonde's.
    struct io_counts before = proc_io_counts(getpid());
    pid_t pid = wait4(ended.si_pid, status_out, __WALL, usage_out);
    struct io_counts after = proc_io_counts(getpid());
    session->io.calls += after.calls - before.calls;
    session->io.bytes += after.bytes - before.bytes;
    return pid;
}

static void put_tree_usage(struct session *session, pid_t pid, const struct rusage *usage)
{
    struct tree_event tree = {.cpu_ns = usage_cpu_ns(usage),
                              .peak_rss_bytes = 1024 * usage->ru_maxrss};
    if (pid == session->pid)
        tree.stolen_ns = proc_stolen_ns() - session->stolen_before_ns;
    put_detail(session->inbox, EVENT_TREE_USAGE, pid, BYTES_OF(tree));
}

static void follow_until(struct session *session, int64_t until_ns)
{
    while (!session->has_ended && monotonic_ns() < until_ns) {
        int status;
        struct rusage usage;
        pid_t pid = session->tracer ? tracer_wait(session->tracer, &status, &usage)
                                    : reap_any(session, &status, &usage);
        if (pid < 0 && errno != EINTR) {
            session->has_ended = true;
            session->ending = W_EXITCODE(EXIT_RECORDER_FAILED, 0);
        }
        if (pid > 0 && session->tracer)
            tracer_handle(session->tracer, pid, status);
        if (pid < 0 || WIFSTOPPED(status))
            continue;
        // A tracer also hears of the ends of processes that their own parents will reap.
        if (pid == session->pid || (!session->tracer && !pid_is_listed(session->strangers, pid)))
            put_tree_usage(session, pid, &usage);
        if (pid == session->pid) {
            session->has_ended = true;
            session->ending = status;
            session->usage = usage;
        }
    }
}

void follow_command(struct session *session)
{
    int64_t duration_ns = session->options->duration_ns;
    if (!duration_ns) {
        follow_until(session, INT64_MAX);
        return;
    }
    signals_tick(true);
    follow_until(session, session->began_ns + duration_ns);
    signals_tick(false);
}

int await_command(pid_t command)
{
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, __WALL);
        if (pid < 0 && errno != EINTR)
            return W_EXITCODE(EXIT_RECORDER_FAILED, 0);
        if (pid > 0 && WIFSTOPPED(status)) // It was too slow to stop when the tracer let go.
            ptrace(PTRACE_DETACH, pid, NULL, NULL);
        else if (pid == command)
            return status;
    }
}

// A child that ends meanwhile hands its own to sonde, so the search goes on until it finds none
// new.
void report_survivors(struct inbox *inbox, const pid_list *strangers)
{
    enum {
        MAX_ROUNDS = 100,
    };
    SCOPED(array_deinit) pid_list seen = {0};
    bool found_new = true;
    for (int round = 0; found_new && round < MAX_ROUNDS; round++) {
        SCOPED(array_deinit) pid_list children = {0};
        proc_add_children(getpid(), &children);
        found_new = false;
        ARRAY_EACH(pid, &children) {
            if (pid_is_listed(strangers, *pid) || pid_is_listed(&seen, *pid))
                continue;
            found_new = true;
            ARRAY_PUSH(&seen, *pid);
            if (proc_is_running(*pid))
                put_missed(inbox, *pid, LOSS_PROCESS_OUTLIVED, atom_slice(proc_executable(*pid)));
        }
    }
}
