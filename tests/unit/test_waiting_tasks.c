// The tasks that a Node and a Go program wait for, and the places where pools' threads idle.
#include "runtimes/live.h"

#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static const struct {
    const char *name;
    enum awaited wait;
} kinds[] = {{.name = "timer", .wait = AWAITS_TIMER},
             {.name = "network", .wait = AWAITS_NETWORK},
             {.name = "child", .wait = AWAITS_CHILD}};

// In a group of its own, among the programs of the tests of runtimes.
static pid_t start(const char *command)
{
    struct slice here = slice_of(__FILE__);
    SCOPED(free_pointer)
    char *script = xasprintf("cd '%.*s../runtimes/programs' && exec %s >/dev/null",
                             (int)(here.size - path_base_name(here).size), here.data, command);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t pid;
    assert_int_equal(
        posix_spawnp(&pid, "sh", NULL, &attributes, (char *[]){"sh", "-c", script, NULL}, environ),
        0);
    posix_spawnattr_destroy(&attributes);
    return pid;
}

static bool succeeds(const char *command)
{
    int status;
    return waitpid(start(command), &status, 0) > 0 && status == 0;
}

// It asks until the program has got there.
static bool comes_to_wait(const char *program, size_t kind, const char *functions)
{
    SCOPED(free_pointer) char *command = xasprintf("%s 0 60000 %s", program, kinds[kind].name);
    pid_t pid = start(command);
    struct live_processes processes = {.lock = PTHREAD_MUTEX_INITIALIZER};
    bool is_found = false;
    for (int tries = 0; tries < 1000 && !is_found; tries++) {
        usleep(20000);
        SCOPED(live_stacks_deinit) struct live_stacks stacks = {0};
        SCOPED(text_deinit) struct text names = {0};
        struct waiting_task task = live_waiting_task_read(&stacks, &processes, pid, pid, false);
        stack_describe(task.stack, &names);
        is_found =
            slice_contains(text_slice(&names), functions) && task.awaited == kinds[kind].wait;
    }
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return is_found;
}

static void skip_without(const char *command)
{
#ifdef __x86_64__
    if (succeeds(command))
        return;
#endif
    (void)command;
    skip();
}

static void node_awaits(UNUSED void **state)
{
    skip_without("node -e 'process.exit(+(parseInt(process.versions.node) < 18))'");
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        assert_true(comes_to_wait("node shop.js", kind, "main;fetchPrices"));
}

static void goroutine_waits(UNUSED void **state)
{
    skip_without("go version");
    char program[] = "/tmp/sonde-shop-XXXXXX";
    close(mkstemp(program));
    SCOPED(free_pointer) char *build = xasprintf("go build -ldflags='-s -w' -o %s ./shop", program);
    bool is_right = succeeds(build);
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        is_right = is_right && comes_to_wait(program, kind, "main.fetchPrices;main.wait");
    unlink(program);
    assert_true(is_right);
}

static stack_id call(stack_id caller, const char *function, const char *module)
{
    return stack_push(caller, frame_of(&(struct frame){.function = atom_of_string(function),
                                                       .module = atom_of_string(module)}));
}

static void pools_idle_unless_they_run_the_program(UNUSED void **state)
{
    stack_id thread = call(0, "start_thread", "/lib/libc.so.6");
    stack_id worker = call(thread, NULL, "/lib/libgomp.so.1");
    assert_true(runtimes_stack_is_idle(call(worker, NULL, "/lib/libgomp.so.1")));
    assert_false(runtimes_stack_is_idle(call(worker, "solve._omp_fn.0", "/app")));
    assert_false(runtimes_stack_is_idle(call(thread, "pthread_cond_wait", "/lib/libc.so.6")));
    assert_true(runtimes_stack_is_idle(call(thread, "rayon_core::sleep::Sleep::sleep", "/app")));
    assert_false(runtimes_stack_is_idle(call(thread, "std::thread::sleep", "/app")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(node_awaits),
                                       cmocka_unit_test(goroutine_waits),
                                       cmocka_unit_test(pools_idle_unless_they_run_the_program)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
