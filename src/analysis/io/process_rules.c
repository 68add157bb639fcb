// Findings about how I/O lies across processes, and beside their compute.
#include "analysis/io/findings.h"
#include "analysis/io/overlap.h"
#include "analysis/statistics.h"

#define UNEVEN 1.5 // Times the median.

// Peers are the processes that live through most of the job and have the same role, so that a
// short helper or a loader is not measured against the ranks.
static bool is_peer(const struct review *review, size_t process, size_t of)
{
    return process_duration(&review->model->processes.items[process]) >= review->job_ns / 2 &&
           review->processes[process].computes == review->processes[of].computes;
}

static double wall_ns(const struct process_io *io)
{
    return (double)io->time_ns * io->wall_per_time;
}

void find_imbalance(struct review *review)
{
    size_t count = review->model->processes.count, slowest = 0;
    for (size_t i = 0; i < count; i++)
        if (wall_ns(&review->processes[i]) > wall_ns(&review->processes[slowest]))
            slowest = i;
    SCOPED(array_deinit) real_list walls = {0}, bytes = {0}, calls = {0};
    double sum_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == slowest || !is_peer(review, i, slowest))
            continue;
        ARRAY_PUSH(&walls, wall_ns(&review->processes[i]));
        ARRAY_PUSH(&bytes, (double)review->processes[i].bytes);
        ARRAY_PUSH(&calls, (double)review->processes[i].count);
        sum_ns += *ARRAY_LAST(&walls);
    }
    const struct process_io *worst = &review->processes[slowest];
    if (!walls.count || wall_ns(worst) < UNEVEN * median(&walls))
        return;

    // Extra work can only be shared out; slowness can go away.
    bool more_work = (double)worst->bytes > UNEVEN * median(&bytes) ||
                     (double)worst->count > UNEVEN * median(&calls);
    double fair_ns =
        more_work ? (sum_ns + wall_ns(worst)) / (double)(walls.count + 1) : median(&walls);
    report(
        review,
        (struct finding){
            more_work ? "imbalance" : "straggler",
            atom_of_string(more_work ? "One process does far more of the I/O than its peers"
                                     : "One process is slow at the same I/O as its peers"),
            atom_printf("it spends %s on %s calls and %s; its median peer spends %s on %s and %s",
                        format_duration(whole_ns(wall_ns(worst))).text,
                        format_count(worst->count).text, format_bytes((double)worst->bytes).text,
                        format_duration(whole_ns(median(&walls))).text,
                        format_count(whole_ns(median(&calls))).text,
                        format_bytes(median(&bytes)).text),
            whole_ns(wall_ns(worst) - fair_ns),
            more_work ? "Share the data out evenly, or let every process do its own I/O."
                      : "Check that node's network and storage targets, and what else ran on it.",
            .process = &review->model->processes.items[slowest],
        });
}

// Means over the processes that compute.
struct unhidden {
    int layer;
    double busy_ns, exposed_ns;
    bool estimated;
    const struct process *worst;
};

static bool measure_exactly(const struct review *review, double computing, struct unhidden *sum)
{
    const struct model *model = review->model;
    int64_t most_ns = 0;
    ARRAY_EACH(process, &model->processes) {
        if (!review->processes[process - model->processes.items].computes)
            continue;
        struct coverage coverage = exact_coverage(model, process, sum->layer);
        if (coverage.exposed_ns == UNKNOWN)
            return false;
        sum->busy_ns += (double)coverage.busy_ns / computing;
        sum->exposed_ns += (double)coverage.exposed_ns / computing;
        if (coverage.exposed_ns > most_ns) {
            most_ns = coverage.exposed_ns;
            sum->worst = process;
        }
    }
    return true;
}

// The loading or I/O layer that compute hides least of.
static struct unhidden least_hidden(const struct review *review, double computing)
{
    const struct model *model = review->model;
    bucket_overlaps estimates;
    bool have_estimates = false;
    struct unhidden most = {.layer = NO_LAYER};
    for (int layer = 0; (size_t)layer < model->layers.list.count; layer++) {
        if (!((model->layers.loading | BIT(model->layers.io)) & BIT(layer)) ||
            !can_overlap_compute(model, layer))
            continue;
        struct unhidden sum = {.layer = layer};
        if (!measure_exactly(review, computing, &sum)) {
            if (!have_estimates)
                estimate_overlaps(model, estimates);
            have_estimates = true;
            const struct bucket_overlap *estimate = &estimates[layer][RULE_SUM];
            sum = (struct unhidden){layer, (double)estimate->time_ns / computing,
                                    (double)estimate->exposed_ns / computing, true, NULL};
        }
        most = sum.exposed_ns > most.exposed_ns ? sum : most;
    }
    return most;
}

void find_unhidden_io(struct review *review)
{
    const struct model *model = review->model;
    SCOPED(map_deinit) group_map compute = group_compute(model, DIM_PROCESS);
    double computing = (double)compute.count, compute_ns = 0;
    ARRAY_EACH(group, &compute) {
        const struct process *process = model_process(model, group->key.host, group->key.pid);
        int64_t busy_ns = exact_coverage(model, process, model->layers.compute).busy_ns;
        compute_ns += (double)(busy_ns == UNKNOWN ? group->busiest_ns : busy_ns) / computing;
    }
    struct unhidden most = compute.count ? least_hidden(review, computing) : (struct unhidden){0};
    if (most.exposed_ns <= 0)
        return;
    bool loading = most.layer != model->layers.io;
    double hidden_ns = most.busy_ns - most.exposed_ns, spare_ns = compute_ns - hidden_ns;
    struct label hidden = {"none"};
    if (hidden_ns >= most.busy_ns / 2000)
        hidden = format_percent(100 * hidden_ns / most.busy_ns);
    report(review,
           (struct finding){
               "unhidden_io",
               atom_printf("%s takes %s of the job, and %s of it overlaps compute%s",
                           loading ? "Loading" : "I/O",
                           format_share(whole_ns(most.busy_ns), review->job_ns).text, hidden.text,
                           most.estimated ? " (estimated from bucket totals)" : ""),
               atom_printf("on average a process is in %s for %s with no compute under way, and "
                           "computes for %s",
                           atom_text(model->layers.list.items[most.layer].name),
                           format_duration(whole_ns(most.exposed_ns)).text,
                           format_duration(whole_ns(compute_ns)).text),
               whole_ns(most.exposed_ns < spare_ns ? most.exposed_ns : spare_ns),
               loading ? "Load the next batch during compute: add loader workers or threads, and "
                         "prefetch."
                       : "Move the I/O to a background thread, or use asynchronous checkpoints.",
               .process = most.worst,
           });
}
