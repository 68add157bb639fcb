#include "model/heap/events.h"

const char *heap_action_name(enum heap_action action)
{
    static const char *const names[HEAP_ACTION_COUNT] = {
        [HEAP_FREE] = "free",
        [HEAP_MUNMAP] = "munmap",
        [HEAP_PYMALLOC_FREE] = "pymalloc_free",
        [HEAP_EXEC] = "exec",
        [HEAP_MALLOC] = "malloc",
        [HEAP_CALLOC] = "calloc",
        [HEAP_REALLOC] = "realloc",
        [HEAP_POSIX_MEMALIGN] = "posix_memalign",
        [HEAP_ALIGNED_ALLOC] = "aligned_alloc",
        [HEAP_MEMALIGN] = "memalign",
        [HEAP_VALLOC] = "valloc",
        [HEAP_PVALLOC] = "pvalloc",
        [HEAP_NEW] = "new",
        [HEAP_MMAP] = "mmap",
        [HEAP_MREMAP] = "mremap",
        [HEAP_PYMALLOC_MALLOC] = "pymalloc_malloc",
        [HEAP_PYMALLOC_CALLOC] = "pymalloc_calloc",
        [HEAP_PYMALLOC_REALLOC] = "pymalloc_realloc",
    };
    return names[action];
}

const char *heap_metric_name(enum heap_metric metric)
{
    static const char *const names[HEAP_METRIC_COUNT] = {"allocated", "peak", "leaked",
                                                         "temporary"};
    return names[metric];
}

bool metric_is_heap(atom metric)
{
    struct slice name = atom_slice(metric);
    for (enum heap_metric known = 0; known < HEAP_METRIC_COUNT; known++)
        if (slice_is(name, heap_metric_name(known)))
            return true;
    return slice_is(name, LIVE_METRIC) || slice_is(name, SURVIVING_METRIC);
}

const char *heap_detail_advice(enum heap_detail needed, enum heap_detail present)
{
    if (needed != HEAP_TIMESTAMPS)
        return "single allocations; record without --aggregate";
    return present == HEAP_EVENTS
               ? "the time of each allocation; record with --allocation-timestamps"
               : "the time of each allocation; record with --allocation-timestamps, and without "
                 "--aggregate";
}
