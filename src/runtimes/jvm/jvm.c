// The Java virtual machine: its threads, and the names that other tools' agents give its methods.
#include "runtimes/jvm/hotspot.h"
#include "runtimes/runtime.h"
#include "runtimes/waits.h"

#include <ctype.h>

// As in Ljava/io/Writer;::write.
static bool is_java_class(struct slice name)
{
    size_t at = 1;
    while (at < name.size && (islower((unsigned char)name.data[at]) ||
                              isdigit((unsigned char)name.data[at]) || name.data[at] == '_'))
        at++;
    return at > 1 && at < name.size && name.data[0] == 'L' && name.data[at] == '/';
}

static bool tidy_symbol(struct text *out, struct slice symbol)
{
    if (!is_java_class(symbol))
        return false;
    text_add(out, slice_from(symbol, 1));
    return true;
}

static bool is_interpreter(struct slice path)
{
    return slice_is(path_base_name(path), "java") || slice_is(path_base_name(path), "libjvm.so");
}

#define COMPILER "[JVM compiler]"
#define COLLECTOR "[JVM garbage collector]"
#define SERVICE "[JVM service]"

// A stripped JVM's functions have no names, but from Java 9 its threads do, cut to 15 bytes.
static const char *purpose_of_name(struct slice thread)
{
    static const char *const compilers[] = {"C1 Compiler", "C2 Compiler", "JVMCI", "Sweeper", NULL};
    static const char *const collectors[] = {
        "GC Thread#", "G1 ",     "ZWorker",    "ZDirector", "ZDriver",     "ZStat", "ZUnmapper",
        "ZUncommit",  "XWorker", "Shenandoah", "CMS ",      "StringDedup", NULL};
    if (name_starts_with_any(thread, compilers))
        return COMPILER;
    return name_starts_with_any(thread, collectors) ? COLLECTOR : NULL;
}

static const char *activity_of(struct slice function)
{
    static const char *const compiling[] = {COMPILER, "CompileBroker::compiler_thread_loop", NULL};
    static const char *const collecting[] = {COLLECTOR,
                                             "GCTaskThread::run",
                                             "GangWorker::loop",
                                             "ConcurrentGCThread::run",
                                             "VM_GenCollectForAllocation::doit",
                                             "VM_ParallelGCFailedAllocation::doit",
                                             NULL};
    if (name_is_any(function, compiling))
        return "compiling";
    if (name_is_any(function, collecting))
        return "garbage collection";
    return slice_is(function, "java.lang.ClassLoader.loadClass") ? "import" : NULL;
}

static const char *purpose_of(struct slice thread, stack_id stack)
{
    static const char *const services[] = {"VM Periodic",
                                           "Service Thread",
                                           "Signal Dispatch",
                                           "Monitor Deflati",
                                           "Notification Th",
                                           "Attach Listener",
                                           "Common-Cleaner",
                                           "JFR ",
                                           NULL};
    // Nearly all that the VM thread does is to collect, alone or with the workers.
    if (slice_is(thread, "VM Thread"))
        return COLLECTOR;
    if (name_starts_with_any(thread, services))
        return SERVICE;
    const char *purpose = purpose_of_name(thread);
    for (; stack && !purpose; stack = stack_caller(stack)) {
        struct slice activity =
            slice_of(activity_of(atom_slice(frame_get(stack_leaf(stack))->function)) ?: "");
        if (slice_is(activity, "compiling"))
            purpose = COMPILER;
        else if (slice_is(activity, "garbage collection"))
            purpose = COLLECTOR;
    }
    return purpose;
}

static bool is_idle(const struct frame *frame)
{
    static const char *const places[] = {
        COMPILER,
        COLLECTOR,
        SERVICE,
        "VMThread::loop",
        "WatcherThread::run",
        "ServiceThread::service_thread_entry",
        "signal_thread_entry",
        "java.lang.ref.Reference$ReferenceHandler.run",
        "java.lang.ref.ReferenceQueue.remove",
        "java.util.concurrent.ThreadPoolExecutor.getTask",
        "java.util.concurrent.ForkJoinPool.awaitWork",
        "java.util.TimerThread.mainLoop",
        "java.lang.VirtualThread.takeVirtualThreadListToUnblock",
        "kotlinx.coroutines.scheduling.CoroutineScheduler$Worker.park",
        NULL};
    return name_is_any(atom_slice(frame->function), places);
}

// The JVM does all of its waiting on conditions, so only the callers tell a sleep from a lock.
static enum awaited find_jvm_awaited(stack_id native, stack_id merged)
{
    static const struct wait_name names[] = {
        {.part = "java.lang.Thread.sleep", .awaited = AWAITS_TIMER},
        {.part = "java.lang.ProcessImpl.waitFor", .awaited = AWAITS_CHILD},
        {.part = "java.lang.UNIXProcess.waitFor", .awaited = AWAITS_CHILD},
        {.part = "ObjectMonitor::enter", .awaited = AWAITS_LOCK},
        {.part = "locks.ReentrantLock.lock", .awaited = AWAITS_LOCK},
        {.part = "Lock$ReadLock.lock", .awaited = AWAITS_LOCK},
        {.part = "Lock$WriteLock.lock", .awaited = AWAITS_LOCK},
        {.part = "HttpClientImpl.send", .awaited = AWAITS_NETWORK},
        {0},
    };
    enum awaited awaited = AWAITS_UNKNOWN;
    for (; merged && !awaited; merged = stack_caller(merged))
        awaited = frame_awaits(frame_get(stack_leaf(merged)), names);
    // Its own mutexes are not the program's locks. It takes them to load classes, to have code
    // compiled and to wait for its collector.
    const struct frame *caller = c_library_caller(native, &(bool){0});
    if (!awaited && caller && is_interpreter(atom_slice(caller->module)))
        return AWAITS_THREAD;
    return awaited;
}

static const struct stack_reader stack_reader = {
    .attach = jvm_attach, .detach = jvm_detach, .describe = jvm_describe, .purpose_of = purpose_of};

static struct release release_of(struct slice path)
{
    struct slice name = path_base_name(path);
    if (!slice_ends_with(name, ".jar"))
        return (struct release){0};
    return split_release((struct slice){name.data, name.size - strlen(".jar")});
}

const struct runtime jvm_runtime = {
    .language = "java",
    .release_of = release_of,
    .source_endings = (const char *const[]){".java", ".kt", ".scala", ".groovy", ".clj", NULL},
    .is_interpreter = is_interpreter,
    .stack_reader = &stack_reader,
    .is_idle = is_idle,
    .find_awaited = find_jvm_awaited,
    .tidy_symbol = tidy_symbol,
    .activity_of = activity_of,
    .collector_advice = "give it a larger heap, with -Xms and -Xmx",
};
