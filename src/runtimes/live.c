#include "runtimes/live.h"

#include "symbols/process/mapped_files.h"
#include "symbols/process/process_memory.h"

// The caller holds the lock.
static void renew(struct live_processes *processes, pid_t pid, size_t runtime)
{
    struct live_process *process = MAP_GET(&processes->known, &pid);
    processes->alive += !process->generation;
    process->generation = ++processes->generations;
    process->runtime = runtime;
}

void live_processes_mapped(struct live_processes *processes, pid_t pid, struct slice path)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        const struct live_reader *reader = runtime_at(i)->live_reader;
        if (reader && reader->read_stack && runtime_at(i)->is_interpreter(path)) {
            pthread_mutex_lock(&processes->lock);
            renew(processes, pid, i);
            pthread_mutex_unlock(&processes->lock);
        }
    }
}

void live_processes_started(struct live_processes *processes, pid_t pid, pid_t parent)
{
    pthread_mutex_lock(&processes->lock);
    const struct live_process *known = MAP_FIND(&processes->known, &parent);
    if (known && known->generation)
        renew(processes, pid, known->runtime);
    pthread_mutex_unlock(&processes->lock);
}

void live_processes_ended(struct live_processes *processes, pid_t pid)
{
    pthread_mutex_lock(&processes->lock);
    struct live_process *known = MAP_FIND(&processes->known, &pid);
    if (known && known->generation) {
        known->generation = 0;
        processes->alive--;
    }
    pthread_mutex_unlock(&processes->lock);
}

void live_processes_look_at(struct live_processes *processes, pid_t pid)
{
    SCOPED(text_deinit) struct text maps = {0};
    maps_read(living_thread(pid), &maps);
    struct slice rest = text_slice(&maps);
    for (struct maps_line line; maps_next_code(&rest, &line);)
        live_processes_mapped(processes, pid, line.path);
}

static void *state_of(struct live_stacks *stacks, struct live_processes *processes, size_t runtime)
{
    if (!stacks->states[runtime])
        stacks->states[runtime] = runtime_at(runtime)->live_reader->create(processes);
    return stacks->states[runtime];
}

// The reader for a process, whose state is then ready; or NULL.
static const struct live_reader *reader_of(struct live_stacks *stacks,
                                           struct live_processes *processes, pid_t pid,
                                           struct live_process *process_out)
{
    pthread_mutex_lock(&processes->lock);
    const struct live_process *known = MAP_FIND(&processes->known, &pid);
    *process_out = known ? *known : (struct live_process){0};
    pthread_mutex_unlock(&processes->lock);
    if (!process_out->generation)
        return NULL;
    state_of(stacks, processes, process_out->runtime);
    return runtime_at(process_out->runtime)->live_reader;
}

struct slice live_stacks_read(struct live_stacks *stacks, struct live_processes *processes,
                              pid_t pid, pid_t tid)
{
    struct live_process process;
    const struct live_reader *reader = reader_of(stacks, processes, pid, &process);
    if (!reader)
        return (struct slice){0};
    return reader->read_stack(stacks->states[process.runtime], pid, tid, process.generation);
}

static struct waiting_task ask_task_finders(struct live_stacks *stacks,
                                            struct live_processes *processes, pid_t pid, pid_t tid,
                                            bool others_run)
{
    struct waiting_task task = {0};
    for (size_t i = 0; i < RUNTIME_COUNT && !task.stack && !task.awaited; i++) {
        const struct live_reader *reader = runtime_at(i)->live_reader;
        if (reader && !reader->read_stack)
            task =
                reader->read_waiting_task(state_of(stacks, processes, i), pid, tid, 0, others_run);
    }
    return task;
}

struct waiting_task live_waiting_task_read(struct live_stacks *stacks,
                                           struct live_processes *processes, pid_t pid, pid_t tid,
                                           bool others_run)
{
    struct live_process process;
    const struct live_reader *reader = reader_of(stacks, processes, pid, &process);
    if (!reader)
        return ask_task_finders(stacks, processes, pid, tid, others_run);
    if (!reader->read_waiting_task)
        return (struct waiting_task){0};
    return reader->read_waiting_task(stacks->states[process.runtime], pid, tid, process.generation,
                                     others_run);
}

struct lock_queue live_lock_queue_read(struct live_stacks *stacks, struct live_processes *processes,
                                       pid_t pid)
{
    struct lock_queue queue = {0};
    for (size_t i = 0; i < RUNTIME_COUNT && !queue.tasks; i++) {
        const struct live_reader *reader = runtime_at(i)->live_reader;
        if (reader && reader->read_lock_queue)
            queue = reader->read_lock_queue(state_of(stacks, processes, i), pid);
    }
    return queue;
}

void live_stacks_deinit(struct live_stacks *stacks)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (stacks->states[i])
            runtime_at(i)->live_reader->destroy(stacks->states[i]);
    *stacks = (struct live_stacks){0};
}
