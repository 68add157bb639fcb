#include "record/digest/stolen.h"

#include <math.h>

static int64_t doubtful_ns(const struct digest *digest, const struct cpu_tally *cpu)
{
    int64_t found_ns = cpu->sampled_ns + cpu->unplaced_ns + max_i64(cpu->brief_ns, 0);
    int64_t vouched_ns =
        max_i64(cpu->read_ns - cpu->before_ns, found_ns + digest->sampling.period_ns);
    return max_i64(cpu->ended_ns - vouched_ns, 0);
}

// By how much the processes' own times exceed the scheduler's total for them.
static int64_t surplus_ns(const struct digest *digest)
{
    int64_t sum_ns = 0;
    ARRAY_EACH(process, &digest->earlier)
        sum_ns += process->facts.account.missed ? 0 : kernel_ns(&process->cpu);
    return sum_ns - digest->trees_ns;
}

// Samples that cannot see the kernel leave its time doubtful too, so the total must then agree.
void discount_stolen_time(struct digest *digest)
{
    int64_t all_doubtful_ns = 0;
    ARRAY_EACH(process, &digest->earlier)
        all_doubtful_ns += doubtful_ns(digest, &process->cpu);
    int64_t discount_ns = min_i64(digest->stolen_ns, all_doubtful_ns);
    if (!digest->sampling.sees_kernel)
        discount_ns = min_i64(discount_ns, surplus_ns(digest));
    if (discount_ns <= 0)
        return;
    double share = (double)discount_ns / (double)all_doubtful_ns;
    ARRAY_EACH(process, &digest->earlier)
        process->cpu.ended_ns -= llround(share * (double)doubtful_ns(digest, &process->cpu));
}
