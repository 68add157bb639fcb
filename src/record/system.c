// The machine's CPU and memory counters, under the names that DFTracer gives them, and the
// program's own memory and I/O.
#include "base/clock.h"
#include "record/collector.h"

#include <math.h>
#include <unistd.h>

#define INTERVAL_NS (200 * MILLISECOND)

// The first columns of a `cpu` line in /proc/stat.
static const struct {
    const char *name;
    bool per_core;
} states[] = {{"user", true},   {"nice", false}, {"system", true},   {"idle", true},
              {"iowait", true}, {"irq", false},  {"softirq", false}, {"steal", false}};

struct cpu_ticks {
    int64_t key; // The core, or -1 for all.
    uint64_t ticks[COUNT_OF(states)];
};

struct monitor {
    struct session *session;
    int64_t last_ns;
    MAP(struct cpu_ticks) cpus;
    struct text text;
};

static void put_counter(const struct monitor *monitor, atom name, int64_t at_ns, double value)
{
    struct counter_event counter = {name, round(value * 1024) / 1024}; // Short bits compress.
    inbox_put(monitor->session->inbox,
              &(struct event){EVENT_COUNTER, 0, 0, at_ns, {BYTES_OF(counter)}});
}

static void put_cpu(struct monitor *monitor, const char *line, int64_t at_ns)
{
    char *rest = (char *)line + strlen("cpu");
    struct cpu_ticks now = {*rest == ' ' ? -1 : strtol(rest, &rest, 10)};
    bool added;
    struct cpu_ticks *before = MAP_PUT(&monitor->cpus, &now.key, &added);
    double spent[COUNT_OF(states)], total = 0;
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        now.ticks[i] = strtoull(rest, &rest, 10);
        spent[i] = now.ticks[i] > before->ticks[i] ? (double)(now.ticks[i] - before->ticks[i]) : 0;
        total += spent[i];
    }
    *before = now;
    for (size_t i = 0; !added && total > 0 && i < COUNT_OF(states); i++)
        if (now.key < 0 || states[i].per_core)
            put_counter(monitor,
                        now.key < 0 ? atom_printf("cpu.%s_pct", states[i].name)
                                    : atom_printf("cpu-%d.%s_pct", (int)now.key, states[i].name),
                        at_ns, 100 * spent[i] / total);
}

static void put_memory(struct monitor *monitor, int64_t at_ns)
{
    proc_read(0, "meminfo", &monitor->text);
    double available = (double)proc_field(&monitor->text, "MemAvailable:");
    if (available <= 0)
        return;
    put_counter(monitor, atom_of_string("memory.MemAvailable"), at_ns, available);
    put_counter(monitor, atom_of_string("memory.Dirty"), at_ns,
                100 * (double)proc_field(&monitor->text, "Dirty:") / available);
    put_counter(monitor, atom_of_string("memory.Cached"), at_ns,
                100 * (double)proc_field(&monitor->text, "Cached:") / available);
}

// A process's I/O includes that of the children it has reaped, so the living ones have it all.
static void put_program(struct monitor *monitor, int64_t at_ns)
{
    struct family *family = monitor->session->family;
    int64_t resident_kb = 0, read_bytes = 0, write_bytes = 0;
    size_t alive = 0;
    pthread_mutex_lock(&family->lock);
    ARRAY_EACH(pid, &family->pids) {
        if (!proc_read(*pid, "status", &monitor->text))
            continue;
        family->pids.items[alive++] = *pid;
        resident_kb += max_i64(proc_field(&monitor->text, "VmRSS:"), 0);
        proc_read(*pid, "io", &monitor->text);
        read_bytes += max_i64(proc_field(&monitor->text, "read_bytes:"), 0);
        write_bytes += max_i64(proc_field(&monitor->text, "write_bytes:"), 0);
    }
    family->pids.count = alive;
    pthread_mutex_unlock(&family->lock);
    if (!resident_kb)
        return;
    put_counter(monitor, atom_of_string("program.rss_bytes"), at_ns, 1024 * (double)resident_kb);
    put_counter(monitor, atom_of_string("program.read_bytes"), at_ns, (double)read_bytes);
    put_counter(monitor, atom_of_string("program.write_bytes"), at_ns, (double)write_bytes);
}

// CPU shares are those of the time since the last reading, and are dated at its middle.
static void take_reading(struct monitor *monitor)
{
    int64_t now_ns = monotonic_ns();
    proc_read(0, "stat", &monitor->text);
    struct slice rest = text_slice(&monitor->text), line;
    while (slice_split(&rest, '\n', &line) && slice_starts_with(line, "cpu"))
        put_cpu(monitor, line.data, now_ns - (now_ns - monitor->last_ns) / 2);
    put_memory(monitor, now_ns);
    put_program(monitor, now_ns);
    monitor->last_ns = now_ns;
}

static struct error *start_monitor(struct session *session, void **state_out)
{
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->session = session;

    take_reading(monitor);
    *state_out = monitor;
    return NULL;
}

static void drain_monitor(void *state)
{
    struct monitor *monitor = state;
    if (monotonic_ns() - monitor->last_ns >= INTERVAL_NS)
        take_reading(monitor);
}

// A launched program has been reaped by now, which leaves its totals.
static void put_totals(const struct monitor *monitor)
{
    enum {
        BLOCK_BYTES = 512,
    };
    const struct rusage *usage = &monitor->session->usage;
    put_counter(monitor, atom_of_string("program.read_bytes"), monitor->last_ns,
                BLOCK_BYTES * (double)usage->ru_inblock);
    put_counter(monitor, atom_of_string("program.write_bytes"), monitor->last_ns,
                BLOCK_BYTES * (double)usage->ru_oublock);
    put_counter(monitor, atom_of_string("program.max_rss_bytes"), monitor->last_ns,
                1024 * (double)usage->ru_maxrss);
}

static void stop_monitor(void *state)
{
    struct monitor *monitor = state;
    take_reading(monitor);
    if (monitor->session->launched)
        put_totals(monitor);
    map_deinit(&monitor->cpus);
    text_deinit(&monitor->text);
    free(monitor);
}

const struct collector system_collector = {JOB_SYSTEM, "proc", start_monitor, drain_monitor,
                                           stop_monitor};
