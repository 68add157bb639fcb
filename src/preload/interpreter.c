#include "preload/interpreter.h"

#include "preload/library.h"

struct python interpreter;

static int (*is_finalizing)(void);
static void *(*this_thread_state)(void); // NULL before the interpreter has started.

static uint64_t lookup(void *unused, const char *symbol)
{
    (void)unused;
    return (uint64_t)dlsym(RTLD_DEFAULT, symbol);
}

bool interpreter_find(void)
{
    struct python found = {0};
    bool present = python_identify(&found, lookup);
    if (found.layout) {
        is_finalizing =
            dlsym(RTLD_DEFAULT, "Py_IsFinalizing") ?: dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
        this_thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    }
    if (is_finalizing && this_thread_state)
        interpreter = found;
    forget_dlerror();
    return !present || interpreter.layout;
}

uint64_t interpreter_thread_state(void)
{
    return is_finalizing() ? 0 : (uint64_t)this_thread_state();
}
