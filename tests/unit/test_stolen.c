// Time that the host took away, in the CPU time of processes. A test cannot make a host do that.
#include "base/system/clock.h"
#include "record/digest/stolen.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct counted {
    int64_t counter_ms, sampled_ms, read_ms, brief_ms;
    int64_t expected_ms;
};

static void check(bool sees_kernel, int64_t stolen_ms, int64_t total_ms, struct counted first,
                  struct counted second)
{
    const struct counted both[] = {first, second};
    struct digest digest = {.sampling = {.period_ns = MILLISECOND, .sees_kernel = sees_kernel},
                            .stolen_ns = stolen_ms * MILLISECOND,
                            .trees_ns = total_ms * MILLISECOND};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct cpu_tally cpu = {.ended_ns = both[i].counter_ms * MILLISECOND,
                                .sampled_ns = both[i].sampled_ms * MILLISECOND,
                                .read_ns = both[i].read_ms * MILLISECOND,
                                .brief_ns = both[i].brief_ms * MILLISECOND};
        ARRAY_PUSH(&digest.earlier, (struct digested_process){.cpu = cpu});
    }
    discount_stolen_time(&digest);
    for (size_t i = 0; i < COUNT_OF(both); i++)
        assert_int_equal(kernel_ns(&digest.earlier.items[i].cpu),
                         both[i].expected_ms * MILLISECOND);
    array_deinit(&digest.earlier);
}

static void only_the_process_that_was_held_up_loses_time(UNUSED void **state)
{
    check(true, 90, 202, (struct counted){.counter_ms = 138, .sampled_ms = 100, .expected_ms = 101},
          (struct counted){.counter_ms = 101, .sampled_ms = 100, .expected_ms = 101});
}

static void no_more_is_taken_than_was_stolen(UNUSED void **state)
{
    check(true, 20, 0, (struct counted){.counter_ms = 161, .sampled_ms = 100, .expected_ms = 146},
          (struct counted){.counter_ms = 121, .sampled_ms = 100, .expected_ms = 116});
}

static void the_schedulers_clock_and_brief_threads_are_trusted(UNUSED void **state)
{
    check(true, 90, 0,
          (struct counted){.counter_ms = 150, .sampled_ms = 50, .read_ms = 120, .expected_ms = 120},
          (struct counted){.counter_ms = 80, .brief_ms = 80, .expected_ms = 80});
}

static void unseen_time_in_the_kernel_is_kept(UNUSED void **state)
{
    struct counted computing = {.counter_ms = 100, .sampled_ms = 100, .expected_ms = 100};
    check(false, 90, 500,
          (struct counted){.counter_ms = 400, .sampled_ms = 100, .expected_ms = 400}, computing);
    check(false, 90, 500,
          (struct counted){.counter_ms = 430, .sampled_ms = 100, .expected_ms = 400}, computing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_process_that_was_held_up_loses_time),
        cmocka_unit_test(no_more_is_taken_than_was_stolen),
        cmocka_unit_test(the_schedulers_clock_and_brief_threads_are_trusted),
        cmocka_unit_test(unseen_time_in_the_kernel_is_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
