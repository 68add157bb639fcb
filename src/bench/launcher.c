#include "bench/launcher.h"

#include "base/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_MS = 100,
};

// It inherits the deferring of interruptions, so SIGTERM ends the run that is under way.
__attribute__((noreturn)) static void serve(const struct launcher *launcher, struct launch launch,
                                            int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    launch.errors = launcher->errors.descriptor;
    for (bool keep_output; recv(socket, &keep_output, sizeof keep_output, 0) > 0;) {
        transcript_clear(&launcher->output);
        transcript_clear(&launcher->errors);
        launch.output = keep_output ? launcher->output.descriptor : nowhere;
        struct execution execution = child_run(&launch);
        if (send(socket, &execution, sizeof execution, MSG_NOSIGNAL) < 0 || interrupt_pending())
            break;
    }
    _exit(0);
}

struct error *launcher_init(struct launcher *launcher, const struct command *command)
{
    TRY(transcript_init(&launcher->output));
    TRY(transcript_init(&launcher->errors));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno("cannot start a process");
    launcher->pid = fork();
    if (launcher->pid == 0) {
        close(ends[0]);
        serve(launcher, command->launch, ends[1]);
    }
    struct error *error = launcher->pid < 0 ? error_errno("cannot start a process") : NULL;
    close(ends[1]);
    launcher->socket = ends[0];
    return error;
}

void launcher_deinit(struct launcher *launcher)
{
    if (launcher->pid) {
        shutdown(launcher->socket, SHUT_RDWR); // A later launcher holds a copy of the descriptor.
        close(launcher->socket);
    }
    if (launcher->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
    transcript_deinit(&launcher->output);
    transcript_deinit(&launcher->errors);
    launcher->pid = 0;
}

struct error *launcher_run(struct launcher *launcher, bool keep_output,
                           struct execution *execution_out)
{
    if (interrupt_pending())
        return error_new("interrupted");
    send(launcher->socket, &keep_output, sizeof keep_output, MSG_NOSIGNAL);
    while (poll(&(struct pollfd){launcher->socket, POLLIN, 0}, 1, LOOK_MS) <= 0)
        if (interrupt_pending())
            kill(launcher->pid, SIGTERM);
    if (recv(launcher->socket, execution_out, sizeof *execution_out, 0) != sizeof *execution_out)
        return error_new("the process that starts it was killed");
    return NULL;
}
