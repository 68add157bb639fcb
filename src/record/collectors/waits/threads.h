// threads.h: looks at one thread from outside, again and again, and reports its waits.
//
// The kernel counts exactly how long a thread has run and how long it has stood in a CPU's queue.
// The rest of its life it was blocked. That time goes to the calls that it is seen in.
#pragma once

#include "record/session/collector.h"

struct scheduler_counts {
    int64_t run_ns, queued_ns;
    int64_t turns; // How often it has been given a CPU.
};

struct watched_thread {
    pid_t key, pid;
    int descriptor; // Of its `schedstat`; -1 once it has ended.
    struct scheduler_counts counts;
    int64_t looked_ns;
    int64_t unexplained_ns; // Time off the CPU and the queue that no wait has been given yet.
    int64_t sleeps;         // The kernel's count when it was last seen blocked.
    bool is_blocked;        // As last seen.
    bool others_run;        // Threads of its process, when it was last seen blocked.
    bool is_zombie;         // It has ended, but stays listed until its parent asks for its status.
    struct waiting_task task; // That its wait was reported for.
};

// What looking at threads takes. Zero it, and set the session.
struct onlooker {
    struct session *session;
    struct live_stacks interpreted;
    struct text scratch;
    char *stack;
    bool met_refusal;
};

void onlooker_deinit(struct onlooker *onlooker);

// False if it has ended. A thread that `is_new` began at about `since_ns`; of another, only what
// follows now counts.
bool thread_watch(struct watched_thread *thread, pid_t pid, int64_t since_ns, bool is_new);

// Reports what it has done since the last look, and says whether it has run. If it is gone, it is
// no longer watched.
bool thread_look(struct watched_thread *thread, struct onlooker *onlooker);

// A runtime's idle thread stands for the task that the program waits for. That can change while the
// thread sleeps, if others run.
void thread_look_for_task(struct watched_thread *thread, struct onlooker *onlooker,
                          bool others_run);

// Ends its wait, if it is in one, at `at_ns`.
void thread_unwatch(struct watched_thread *thread, struct onlooker *onlooker, int64_t at_ns);
