// Stands in for a GPU's driver, which waits for its device by spinning and yielding.
#include "spin.h"

#include <sched.h>

FUNCTION cuCtxSynchronize(void)
{
    for (double done_ms = thread_ms() + 400; thread_ms() < done_ms;) {
        SPIN(0.1);
        sched_yield();
    }
}
