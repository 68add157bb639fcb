#include "base/system/workers.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct offer {
    struct offer *next;
    work_function *work;
    void *argument;
    int helpers;
    bool exhausted;
};

struct team {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    work_function *work;
    void *argument;
    int busy; // Members still in `work`, who may yet make offers.
    struct offer *offers;
};

struct member {
    struct team *team;
    int index;
    pthread_t thread;
};

static _Thread_local struct member self;

int workers_available(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

int worker_index(void)
{
    return self.index;
}

static struct offer *least_helped(struct team *team)
{
    struct offer *best = NULL;
    for (struct offer *offer = team->offers; offer; offer = offer->next)
        if (!offer->exhausted && (!best || offer->helpers < best->helpers))
            best = offer;
    return best;
}

static void help_others(struct team *team)
{
    pthread_mutex_lock(&team->lock);
    team->busy--;
    pthread_cond_broadcast(&team->changed);
    while (team->busy) {
        struct offer *offer = least_helped(team);
        if (!offer) {
            pthread_cond_wait(&team->changed, &team->lock);
            continue;
        }
        offer->helpers++;
        pthread_mutex_unlock(&team->lock);
        offer->work(offer->argument);
        pthread_mutex_lock(&team->lock);
        offer->helpers--;
        offer->exhausted = true;
        pthread_cond_broadcast(&team->changed);
    }
    pthread_mutex_unlock(&team->lock);
}

static void *serve(void *argument)
{
    const struct member *member = argument;
    struct team *team = member->team;
    struct member before = self;
    self = (struct member){.team = team, .index = member->index};
    team->work(team->argument);
    help_others(team);
    self = before;
    return NULL;
}

void workers_run(int count, work_function *work, void *argument)
{
    struct team team = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .work = work,
        .argument = argument,
        .busy = 1,
        .offers = NULL,
    };
    SCOPED(free_pointer) struct member *members = xcalloc((size_t)count, sizeof *members);
    members[0].team = &team;

    // A thread that cannot be started (a limit on processes) only makes the team smaller.
    pthread_mutex_lock(&team.lock);
    for (; team.busy < count; team.busy++) {
        struct member *member = &members[team.busy];
        *member = (struct member){.team = &team, .index = team.busy};
        if (pthread_create(&member->thread, NULL, serve, member) != 0)
            break;
    }
    int started = team.busy;
    pthread_mutex_unlock(&team.lock);

    serve(&members[0]);
    for (int i = 1; i < started; i++)
        pthread_join(members[i].thread, NULL);
}

struct task_list {
    task_function *task;
    void *argument;
    size_t count;
    atomic_size_t taken;
};

static void take_tasks(void *argument)
{
    struct task_list *list = argument;
    for (size_t index; (index = list->taken++) < list->count;)
        list->task(list->argument, index);
}

void workers_each(int threads, size_t count, task_function *task, void *argument)
{
    workers_run((int)min_size((size_t)threads, count) ?: 1, take_tasks,
                &(struct task_list){.task = task, .argument = argument, .count = count});
}

void workers_share(work_function *work, void *argument)
{
    struct team *team = self.team;
    if (!team) {
        work(argument);
        return;
    }
    pthread_mutex_lock(&team->lock);
    struct offer offer = {.next = team->offers, .work = work, .argument = argument};
    team->offers = &offer;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);

    work(argument);

    pthread_mutex_lock(&team->lock);
    struct offer **link = &team->offers;
    while (*link != &offer)
        link = &(*link)->next;
    *link = offer.next;
    while (offer.helpers)
        pthread_cond_wait(&team->changed, &team->lock);
    pthread_mutex_unlock(&team->lock);
}
