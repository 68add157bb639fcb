// signals.h: what signals to sonde mean while a program is being recorded.
#pragma once

#include "base/macros.h"

#include <pthread.h>
#include <sys/types.h>

// Until `signals_restore`, those that would end sonde do not. One that was sent to sonde goes on to
// `child`, unless that is 0; one from the terminal has reached the child already.
void signals_guard(pid_t child);
void signals_restore(void);

// Whether SIGINT, SIGTERM, SIGHUP or SIGQUIT has come while they were guarded.
bool signals_asked_to_stop(void);

// Starts or stops a timer that interrupts the calling thread's waits many times a second.
void signals_tick(bool on);

// Starts a thread that takes no signals. Returns 0 or an errno value.
int start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *argument);
