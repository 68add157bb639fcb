// signals.h: the signal on which a thread samples itself, kept apart from the program's use of it.
#pragma once

#include "preload/library.h"

#include <signal.h>

// Ignored by default, so it does no harm to a program that resets its handlers behind our back.
#define SAMPLE_SIGNAL SIGURG

// The value that our timers send with it.
#define SAMPLE_MARK ((void *)signals_take_over)

typedef void sample_handler(const siginfo_t *info, const ucontext_t *context);

void signals_take_over(sample_handler *handler);

// For a new thread, which may have inherited a mask that blocks every signal.
void signals_unblock(void);
