#include "record/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

enum {
    TICK_US = 10 * 1000,
};

static const int guarded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
static struct sigaction before[COUNT_OF(guarded)];
static volatile sig_atomic_t receiver, asked_to_stop;

static void pass_on(int number, siginfo_t *info, UNUSED void *context)
{
    int saved_errno = errno;
    if (number != SIGUSR1 && number != SIGUSR2)
        asked_to_stop = true;
    // Not back to the child if it came from there, as when it signals its whole group.
    if (receiver && info->si_code <= 0 && info->si_pid != receiver)
        kill(receiver, number);
    errno = saved_errno;
}

void signals_guard(pid_t child)
{
    receiver = child;
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
        if (guarded[i] == SIGCHLD) // If sonde was started with it ignored, no status would be kept.
            action = (struct sigaction){.sa_handler = SIG_DFL};
        sigaction(guarded[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN || guarded[i] == SIGCHLD || !child)
            sigaction(guarded[i], &action, NULL);
    }
}

void signals_restore(void)
{
    receiver = 0;
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        sigaction(guarded[i], &before[i], NULL);
}

bool signals_asked_to_stop(void)
{
    return asked_to_stop;
}

static void on_tick(UNUSED int number)
{
}

void signals_tick(bool on)
{
    struct timeval period = {0, on ? TICK_US : 0};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

int start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return failure;
}
