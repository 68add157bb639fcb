// Threads that intern the same new texts at once must get the same ids, while the index grows.
#include "base/containers/intern.h"
#include "base/system/workers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    THREADS = INTERN_LANES + 4, // So that some share a lane.
    TEXTS = 3 * INTERN_PAGE_IDS,
    TEXTS_WITH_ONE_HASH = 3,
};

static struct intern_table table = INTERN_TABLE_INIT;
static uint32_t ids[THREADS][TEXTS];

struct numeral {
    char text[16];
};

static struct numeral numeral_of(uint32_t number)
{
    struct numeral numeral;
    snprintf(numeral.text, sizeof numeral.text, "%u", number);
    return numeral;
}

// Half of the threads start in the middle, so that several lanes add at once.
static void intern_all(UNUSED void *unused, size_t thread)
{
    for (uint32_t step = 0; step < TEXTS; step++) {
        uint32_t number = (step + thread % 2 * TEXTS / 2) % TEXTS;
        uint32_t group = number / TEXTS_WITH_ONE_HASH;
        struct numeral numeral = numeral_of(number);
        ids[thread][number] = intern_shared(&table, map_hash(&group, sizeof group), numeral.text,
                                            strlen(numeral.text))
                                  ->id;
    }
}

static void each_text_has_one_id(UNUSED void **unused)
{
    workers_each(THREADS, THREADS, intern_all, NULL);
    for (uint32_t number = 0; number < TEXTS; number++) {
        assert_in_range(ids[0][number], 1, table.id_limit - 1);
        assert_string_equal(intern_get(&table, ids[0][number])->bytes, numeral_of(number).text);
    }
    for (size_t thread = 1; thread < THREADS; thread++)
        assert_memory_equal(ids[thread], ids[0], sizeof ids[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_text_has_one_id)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
