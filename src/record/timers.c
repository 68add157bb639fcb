// CPU samples from the timers of the preloaded library (preload/sampler.c).
#include "base/units.h"
#include "preload/slots.h"
#include "record/collector.h"
#include "record/registers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIBRARY "libsonde-preload.so"
#define NOTICEABLE_NS (30 * MILLISECOND)

struct timers {
    struct session *session;
    int descriptor;
    struct shared_slots *shared;
    int64_t period_ns;
    int64_t sampled_ns, earlier_cpu_ns;
};

static int64_t children_cpu_ns(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

// Beside the program in a build, and under lib/ once installed.
static atom find_library(void)
{
    static const char *const places[] = {"", "/../lib/sonde"};
    SCOPED(free_pointer) char *program = realpath("/proc/self/exe", NULL);
    char *slash = program ? strrchr(program, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        atom path = atom_printf("%.*s%s/" LIBRARY, (int)(slash - program), program, places[i]);
        if (access(atom_text(path), R_OK) == 0)
            return path;
    }
    return 0;
}

static struct error *start_timers(struct session *session, void **state_out)
{
    if (!session->launched)
        return error_new("timers need sonde to start the program");
    const char *library = atom_text(find_library()), *others = getenv("LD_PRELOAD");
    if (!library)
        return error_new(LIBRARY " is not beside sonde");
    if (strpbrk(library, " :"))
        return error_new("LD_PRELOAD cannot name %s, whose path has a space or a colon", library);
    int descriptor = memfd_create("sonde", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct shared_slots *shared = MAP_FAILED;
    if (descriptor >= 0 && ftruncate(descriptor, sizeof *shared) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (shared == MAP_FAILED) {
        struct error *error = error_errno("cannot share memory with the program");
        if (descriptor >= 0)
            close(descriptor);
        return error;
    }
    shared->period_ns = SECOND / session->options->rate_hz;
    shared->recording = true;
    text_printf(&session->environment, "LD_PRELOAD=%s%s%s", others ?: "", others ? ":" : "",
                library);
    text_add_char(&session->environment, '\0');
    text_printf(&session->environment, SLOTS_VARIABLE "=/proc/%d/fd/%d", (int)getpid(), descriptor);
    text_add_char(&session->environment, '\0');
    session->tick_ns = min_i64(session->tick_ns, 20 * MILLISECOND);

    struct timers *timers = xmalloc(sizeof *timers);
    *timers = (struct timers){session, descriptor, shared, shared->period_ns, 0, children_cpu_ns()};
    *state_out = timers;
    return NULL;
}

// The program can write anything here, so no size is trusted.
static void take_slot(struct timers *timers, const struct slot *slot)
{
    struct inbox *inbox = timers->session->inbox;
    bool followed = session_follows_tasks(timers->session);
    struct slice name = {slot->thread_name, strnlen(slot->thread_name, sizeof slot->thread_name)};
    struct slice bytes = {slot->bytes, min_size(slot->size, SLOT_BYTES)};
    if (slot->message == MESSAGE_SAMPLE) {
        struct sample_event sample = {atom_of_string("cpu-clock"), atom_of_string("ns"),
                                      max_i64(slot->periods, 1) * timers->period_ns, !followed};
        timers->sampled_ns = add_capped(timers->sampled_ns, sample.value);
        struct thread_registers registers = registers_of_context(&slot->machine);
        inbox_put(inbox,
                  &(struct event){EVENT_SAMPLE,
                                  slot->pid,
                                  slot->tid,
                                  slot->at_ns,
                                  {BYTES_OF(sample), name, {0}, BYTES_OF(registers), bytes}});
    } else if (!followed && slot->message == MESSAGE_MAPPED) {
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    } else if (!followed) {
        // A child of posix_spawn runs no fork handler, and is first heard of after its exec.
        if (slot->pid != timers->session->pid)
            put_fork(inbox, slot->pid, slot->tid, slot->parent_pid, slot->parent_pid, slot->at_ns);
        put_name(inbox, slot->pid, slot->tid, name, slot->message == MESSAGE_EXECUTED, slot->at_ns);
        put_mappings(inbox, slot->pid, bytes, slot->at_ns);
    }
}

static void drain_timers(void *state)
{
    struct timers *timers = state;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (timers->shared->states[i] != SLOT_FULL)
            continue;
        take_slot(timers, &timers->shared->slots[i]);
        timers->shared->states[i] = SLOT_FREE;
    }
}

static void stop_timers(void *state)
{
    struct timers *timers = state;
    struct inbox *inbox = timers->session->inbox;
    inbox_put_loss(inbox, LOSS_DAMAGE, "CPU samples were lost; lower the rate of --cpu",
                   timers->shared->lost);
    timers->shared->recording = false;
    int64_t used_ns = children_cpu_ns() - timers->earlier_cpu_ns;
    inbox_put_loss(inbox, LOSS_WARNING,
                   "timers missed over a fifth of the CPU time; static programs, cleared "
                   "environments and very short threads need perf events",
                   used_ns - timers->sampled_ns > max_i64(used_ns / 5, NOTICEABLE_NS));
    munmap(timers->shared, sizeof *timers->shared);
    close(timers->descriptor);
    free(timers);
}

const struct collector timer_collector = {JOB_CPU, "timer", start_timers, drain_timers,
                                          stop_timers};
