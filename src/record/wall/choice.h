// choice.h: which threads a run is held up by at one instant.
//
// That is its first thread, unless that waits for others. Nothing records whom a thread waits for,
// so the choice goes by what the others are doing: docs/wall-time.md has the order.
#pragma once

#include "record/wall/timeline.h"

struct thread_state {
    struct timed_thread *thread;
    const struct timed_wait *wait;      // NULL if it runs, or is ready to.
    const struct timed_wait *next_poll; // If it is awake between two sleeps of a polling loop.
    const struct timed_queue *queue;    // If tasks of its process stand at a lock.
};

typedef ARRAY(struct thread_state) state_list;

struct choice {
    state_list chosen;          // They share the instant equally.
    struct thread_state waiter; // The user's own code that waits for them, if any.
    struct thread_state holder; // The thread that most likely has the lock that some wait for.
};

// `states` are those of all threads that are alive. Replaces the choice.
void choose_threads(const state_list *states, struct timed_thread_key root, struct choice *choice);
