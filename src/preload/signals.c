// Keeps the sampling signal ours whatever the program does with it. The program's own handler is
// remembered, and gets the signals that no timer of ours sent.
#include "preload/signals.h"

#include <errno.h>
#include <stddef.h>

static typeof(sigaction) *next_sigaction;
static typeof(pthread_sigmask) *next_sigmask;
static typeof(signal) *next_signal;

static sample_handler *take_sample; // NULL unless this process is being sampled.
static struct sigaction theirs;

// dlsym is not safe in a signal handler, so this is done at load time or on an earlier first use.
__attribute__((constructor)) static void find_next(void)
{
    if (next_sigaction)
        return;
    next_sigmask = NEXT(pthread_sigmask);
    next_signal = NEXT(signal);
    next_sigaction = NEXT(sigaction);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == SAMPLE_MARK)
        take_sample(info, context);
    else if (theirs.sa_handler == SIG_DFL || theirs.sa_handler == SIG_IGN)
        return;
    else if (theirs.sa_flags & SA_SIGINFO)
        theirs.sa_sigaction(number, info, context);
    else
        theirs.sa_handler(number);
}

// An alternate stack may be too small for a handler, so it is used only if the program's does.
static void install(void)
{
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | (theirs.sa_flags & SA_ONSTACK)};
    sigfillset(&ours.sa_mask); // A handler that jumps away would leave a slot claimed.
    next_sigaction(SAMPLE_SIGNAL, &ours, NULL);
}

void signals_take_over(sample_handler *handler)
{
    find_next();
    next_sigaction(SAMPLE_SIGNAL, NULL, &theirs);
    take_sample = handler;
    install();
}

void signals_unblock(void)
{
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SAMPLE_SIGNAL);
    next_sigmask(SIG_UNBLOCK, &ours, NULL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old_out)
{
    find_next();
    if (number != SAMPLE_SIGNAL || !take_sample)
        return next_sigaction(number, action, old_out);
    struct sigaction old = theirs;
    if (action) {
        theirs = *action;
        install();
    }
    if (old_out)
        *old_out = old;
    return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    find_next();
    if (number != SAMPLE_SIGNAL || !take_sample)
        return next_signal(number, handler);
    struct sigaction old;
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, &old);
    return old.sa_handler;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old_out)
{
    find_next();
    if (!set || how == SIG_UNBLOCK || !take_sample)
        return next_sigmask(how, set, old_out);
    sigset_t others = *set;
    sigdelset(&others, SAMPLE_SIGNAL);
    return next_sigmask(how, &others, old_out);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old_out)
{
    int failure = pthread_sigmask(how, set, old_out);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
