// The memory that the events of a recording wait in.
#include "record/session/inbox.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void pass_round(struct inbox *inbox, struct text *taken, int events)
{
    static char payload[1 << 16];
    for (int i = 0; i < events; i++)
        inbox_put(inbox,
                  &(struct observation){.type = EVENT_HEAP_CODE, .parts = {BYTES_OF(payload)}});
    inbox_end_round(inbox);
    assert_true(inbox_take(inbox, taken));
    assert_int_equal(taken->count / sizeof payload, events);
}

static void a_backlog_leaves_no_memory_behind(UNUSED void **state)
{
    struct inbox inbox = INBOX_INIT;
    SCOPED(text_deinit) struct text taken = {0};
    pass_round(&inbox, &taken, 300);
    for (int round = 0; round < 3; round++)
        pass_round(&inbox, &taken, 1);
    assert_in_range(taken.capacity + inbox.events.capacity, 1, 1 << 20);
    text_deinit(&inbox.events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_backlog_leaves_no_memory_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
