#include "record/inject/thread.h"

#ifdef __x86_64__

#include "base/raw.h"
#include "base/system/clock.h"
#include "record/session/procfs.h"
#include "runtimes/remote.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_CALL_NS (10 * SECOND)

// What an interrupted system call returns inside the kernel; see its linux/errno.h.
enum {
    RESTART_UNLESS_HANDLER_FORBIDS = -512,
    RESTART_ALWAYS = -513,
    RESTART_WITHOUT_HANDLER = -514,
    RESTART_WITH_REMAINING_TIME = -516,
};

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    SYSCALL_BYTES = 2,
    RED_ZONE_BYTES = 128,
    DIRECTION_FLAG = 1 << 10,
    LOCK_IS_CONTENDED = 2, // What glibc's locks wait to see change.
};

// The area of the instruction XSAVE, as Intel's manual and the kernel's asm/sigcontext.h have it.
enum {
    XSAVE_ALIGNMENT = 64,
    XSAVE_SOFTWARE_AT = 464,
    XSAVE_FEATURES_AT = 512,
    XSAVE_MIN_BYTES = 576,
    XSAVE_MAX_BYTES = 16 << 10,
    XSAVE_CPUID_LEAF = 0xd,
    XSAVE_LEGACY_FEATURES = 3, // x87 and SSE.
};

struct signal_frame {
    uint64_t return_address;
    ucontext_t context;
};

struct saved_state {
    uint64_t mask;
    size_t vector_bytes;
    char vectors[XSAVE_MAX_BYTES];
};

static bool request(enum __ptrace_request what, pid_t tid, long address, void *data)
{
    return syscall(SYS_ptrace, what, tid, address, data) == 0;
}

static bool resume(enum __ptrace_request how, pid_t tid, int signal)
{
    return syscall(SYS_ptrace, how, tid, 0L, (long)signal) == 0;
}

// Unlike process_vm_writev, this makes the first thread's stack grow.
static bool write_memory(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    SCOPED(free_pointer) char *path = xasprintf("/proc/%d/mem", (int)tid);
    int memory = open(path, O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool done = pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
    close(memory);
    return done;
}

static bool has_ended(pid_t tid)
{
    SCOPED(text_deinit) struct text status = {0};
    return !proc_read(tid, "status", &status) || slice_contains(text_slice(&status), "State:\tZ");
}

// False if the thread has ended. A first thread's end is not reported while it has others, so that
// is looked for whenever a tick interrupts the wait. Past `until_ns`, it is made to stop.
static bool await_stop(pid_t tid, int64_t until_ns, int *status_out)
{
    while (waitpid(tid, status_out, __WALL) != tid) {
        if (errno != EINTR || (has_ended(tid) && waitpid(tid, status_out, __WALL | WNOHANG) <= 0))
            return false;
        if (monotonic_ns() > until_ns)
            resume(PTRACE_INTERRUPT, tid, 0);
    }
    return WIFSTOPPED(*status_out);
}

// The signal that a stopped thread was about to be given, or 0.
static int pending_signal(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

static int64_t call_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax < 0 ? 0 : (int64_t)registers->rax;
}

// Calls such as epoll_wait fail for any stop. Marked like this, they fail only if a handler runs.
static void hide_interruption(struct held_thread *thread)
{
    if (call_result(&thread->registers) != -EINTR || thread->registers.orig_rax == SYS_close)
        return;
    thread->registers.rax = (uint64_t)RESTART_WITHOUT_HANDLER;
    request(PTRACE_SETREGS, thread->tid, 0, &thread->registers);
}

enum hold thread_hold(struct held_thread *thread, struct target *target, pid_t tid)
{
    *thread = (struct held_thread){.tid = tid};
    if (!resume(PTRACE_SEIZE, tid, PTRACE_O_TRACESYSGOOD))
        return errno == ESRCH || has_ended(tid) ? HOLD_MISSED : HOLD_REFUSED;
    int status;
    resume(PTRACE_INTERRUPT, tid, 0);
    if (!await_stop(tid, INT64_MAX, &status) ||
        !request(PTRACE_GETREGS, tid, 0, &thread->registers))
        return HOLD_MISSED;
    bool is_stopped = !pending_signal(status) && WSTOPSIG(status) != SIGTRAP;
    if (!is_stopped)
        hide_interruption(thread);
    if (is_stopped || pending_signal(status)) {
        resume(PTRACE_DETACH, tid, pending_signal(status));
        return HOLD_MISSED;
    }
    thread->stack_pointer = thread->registers.rsp;
    thread->thread_pointer = thread->registers.fs_base;
    if (thread->registers.orig_rax != SYS_restart_syscall)
        target->last_sleep = (typeof(target->last_sleep)){
            .tid = tid, .number = thread->registers.orig_rax, .pc = thread->registers.rip};
    return HOLD_TAKEN;
}

void thread_release(const struct held_thread *thread)
{
    resume(PTRACE_DETACH, thread->tid, 0);
}

// fork is always restarted, and holds the allocator's locks.
bool thread_is_asleep(const struct held_thread *thread)
{
    const struct user_regs_struct *registers = &thread->registers;
    int64_t result = call_result(registers);
    if (registers->orig_rax == SYS_futex && (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT &&
        (uint32_t)registers->rdx == LOCK_IS_CONTENDED)
        return false;
    return result == RESTART_UNLESS_HANDLER_FORBIDS || result == RESTART_WITHOUT_HANDLER ||
           result == RESTART_WITH_REMAINING_TIME;
}

bool thread_has_finished_call(const struct held_thread *thread)
{
    int64_t number = (int64_t)thread->registers.orig_rax;
    return number >= 0 && number != SYS_futex && number != SYS_clone && number != SYS_fork &&
           number != SYS_vfork;
}

struct snapshot thread_snapshot(const struct held_thread *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    const uint64_t in_dwarf_order[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                       r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                       r->r12, r->r13, r->r14, r->r15, r->rip};
    struct snapshot snapshot = {.machine = EM_X86_64, .pc = r->rip};
    for (unsigned i = 0; i < COUNT_OF(in_dwarf_order); i++)
        register_set(&snapshot.registers, i, in_dwarf_order[i]);
    return snapshot;
}

// The registers with which it goes on without the kernel's help: before an interrupted call.
static struct user_regs_struct plain_registers(const struct held_thread *thread,
                                               const struct target *target)
{
    struct user_regs_struct registers = thread->registers;
    int64_t result = call_result(&registers);
    if (result <= RESTART_UNLESS_HANDLER_FORBIDS && result >= RESTART_WITH_REMAINING_TIME) {
        bool is_known =
            target->last_sleep.tid == thread->tid && target->last_sleep.pc == registers.rip;
        registers.rax = is_known ? target->last_sleep.number : registers.orig_rax;
        registers.rip -= SYSCALL_BYTES;
    }
    registers.orig_rax = (uint64_t)-1;
    return registers;
}

// The kernel restores only SSE unless the area says what else it holds, and claims no more room
// than the thread's own.
static bool write_vectors(pid_t tid, uint64_t address, const struct saved_state *saved)
{
    uint64_t features;
    memcpy(&features, saved->vectors + XSAVE_FEATURES_AT, sizeof features);
    uint32_t size = XSAVE_MIN_BYTES;
    for (unsigned feature = 2; features >> feature; feature++) {
        unsigned bytes, offset, unused;
        if (features >> feature & 1 &&
            __get_cpuid_count(XSAVE_CPUID_LEAF, feature, &bytes, &offset, &unused, &unused) &&
            offset + bytes > size)
            size = offset + bytes;
    }
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                     .extended_size = size + FP_XSTATE_MAGIC2_SIZE,
                                     .xstate_bv = features | XSAVE_LEGACY_FEATURES,
                                     .xstate_size = size};
    return write_memory(tid, address, saved->vectors, size) &&
           write_memory(tid, address + XSAVE_SOFTWARE_AT, &software, sizeof software) &&
           write_memory(tid, address + size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
}

static struct signal_frame frame_of_registers(const struct user_regs_struct *r)
{
    enum {
        HAS_XSAVE_AND_STACK_SEGMENT = 7, // The UC_ flags of the kernel's asm/ucontext.h.
        STACK_SEGMENT_SHIFT = 48,
    };
    const uint64_t values[NGREG] = {
        [REG_R8] = r->r8,
        [REG_R9] = r->r9,
        [REG_R10] = r->r10,
        [REG_R11] = r->r11,
        [REG_R12] = r->r12,
        [REG_R13] = r->r13,
        [REG_R14] = r->r14,
        [REG_R15] = r->r15,
        [REG_RDI] = r->rdi,
        [REG_RSI] = r->rsi,
        [REG_RBP] = r->rbp,
        [REG_RBX] = r->rbx,
        [REG_RDX] = r->rdx,
        [REG_RAX] = r->rax,
        [REG_RCX] = r->rcx,
        [REG_RSP] = r->rsp,
        [REG_RIP] = r->rip,
        [REG_EFL] = r->eflags,
        [REG_CSGSFS] = r->cs | r->ss << STACK_SEGMENT_SHIFT,
    };
    // The kernel passes over an alternate stack with impossible flags, and keeps the thread's own.
    struct signal_frame frame = {
        .context = {.uc_flags = HAS_XSAVE_AND_STACK_SEGMENT, .uc_stack.ss_flags = -1}};
    memcpy(frame.context.uc_mcontext.gregs, values, sizeof values);
    return frame;
}

static bool save_state(pid_t tid, struct saved_state *saved)
{
    struct iovec vectors = {.iov_base = saved->vectors, .iov_len = sizeof saved->vectors};
    bool done = request(PTRACE_GETSIGMASK, tid, sizeof saved->mask, &saved->mask) &&
                request(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vectors);
    saved->vector_bytes = vectors.iov_len;
    return done;
}

// Gives the registers of the call in `*calling_out`. Nothing that the thread uses is changed yet.
static bool prepare_stack(const struct held_thread *thread, const struct target *target,
                          const struct saved_state *saved, const struct remote_call *call,
                          struct user_regs_struct *calling_out)
{
    uint64_t data_at = (thread->stack_pointer - RED_ZONE_BYTES - call->size) & -UINT64_C(16);
    uint64_t vectors_at =
        (data_at - saved->vector_bytes - FP_XSTATE_MAGIC2_SIZE) & -(uint64_t)XSAVE_ALIGNMENT;
    uint64_t frame_at = ((vectors_at - sizeof(struct signal_frame)) & -UINT64_C(16)) - WORD;
    struct user_regs_struct plain = plain_registers(thread, target);
    struct signal_frame frame = frame_of_registers(&plain);
    frame.return_address = target->sigreturn;
    frame.context.uc_mcontext.fpregs = pointer_to(vectors_at);
    memcpy(&frame.context.uc_sigmask, &saved->mask, sizeof saved->mask);

    *calling_out = plain;
    calling_out->rip = call->function;
    calling_out->rsp = frame_at;
    calling_out->rdi = data_at;
    calling_out->rsi = call->second;
    calling_out->eflags &= ~(uint64_t)DIRECTION_FLAG;
    return write_memory(thread->tid, data_at, call->data, call->size) &&
           write_vectors(thread->tid, vectors_at, saved) &&
           write_memory(thread->tid, frame_at, &frame, sizeof frame);
}

// Until it enters rt_sigreturn with the frame at `frame_at`. Otherwise it is let go.
static bool run_to_return(pid_t tid, uint64_t frame_at, const struct remote_call *call)
{
    int64_t until_ns = monotonic_ns() + LONGEST_CALL_NS;
    for (int status = 0; resume(PTRACE_SYSCALL, tid, pending_signal(status)) &&
                         await_stop(tid, until_ns, &status);) {
        struct user_regs_struct now;
        if (WSTOPSIG(status) == SYSCALL_STOP && request(PTRACE_GETREGS, tid, 0, &now) &&
            now.orig_rax == SYS_rt_sigreturn && now.rsp == frame_at + WORD)
            return true;
        if (monotonic_ns() > until_ns) {
            resume(PTRACE_DETACH, tid, pending_signal(status));
            break;
        }
        if (call->meanwhile)
            call->meanwhile(call->context);
    }
    return false;
}

// Its rt_sigreturn is put off for a call that does nothing, on the way back from which it is
// stopped. That is where it was first stopped, and where the kernel decides how an interrupted call
// goes on. After each step here, the thread could go on alone.
static void restore_state(const struct held_thread *thread, const struct target *target,
                          struct saved_state *saved, struct user_regs_struct returned)
{
    pid_t tid = thread->tid;
    struct iovec vectors = {.iov_base = saved->vectors, .iov_len = saved->vector_bytes};
    struct user_regs_struct first = thread->registers;
    returned.orig_rax = SYS_getpid;
    returned.rip = target->sigreturn;
    int status = 0;
    if (request(PTRACE_SETREGS, tid, 0, &returned) && resume(PTRACE_INTERRUPT, tid, 0) &&
        resume(PTRACE_CONT, tid, 0) && await_stop(tid, INT64_MAX, &status) &&
        request(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &vectors) &&
        request(PTRACE_SETSIGMASK, tid, sizeof saved->mask, &saved->mask))
        request(PTRACE_SETREGS, tid, 0, &first);
    resume(PTRACE_DETACH, tid, pending_signal(status));
}

enum call_outcome thread_call(const struct held_thread *thread, const struct target *target,
                              const struct remote_call *call)
{
    pid_t tid = thread->tid;
    struct saved_state saved = {0};
    struct user_regs_struct calling;
    if (!save_state(tid, &saved) || !prepare_stack(thread, target, &saved, call, &calling) ||
        !request(PTRACE_SETREGS, tid, 0, &calling)) {
        thread_release(thread);
        return CALL_NOT_MADE;
    }
    // Signals wait until it is back where it was, so that they interrupt what they would have.
    request(PTRACE_SETSIGMASK, tid, sizeof saved.mask, &(uint64_t){UINT64_MAX});
    if (!run_to_return(tid, calling.rsp, call))
        return CALL_ABANDONED;
    remote_read(tid, calling.rdi, call->size, call->data);
    calling.rsp += WORD;
    restore_state(thread, target, &saved, calling);
    return CALL_RETURNED;
}

#else // `target_init` refuses every process.

enum hold thread_hold(UNUSED struct held_thread *thread, UNUSED struct target *target,
                      UNUSED pid_t tid)
{
    return HOLD_REFUSED;
}

void thread_release(UNUSED const struct held_thread *thread)
{
}

bool thread_is_asleep(UNUSED const struct held_thread *thread)
{
    return false;
}

bool thread_has_finished_call(UNUSED const struct held_thread *thread)
{
    return false;
}

struct snapshot thread_snapshot(UNUSED const struct held_thread *thread)
{
    return (struct snapshot){0};
}

enum call_outcome thread_call(UNUSED const struct held_thread *thread,
                              UNUSED const struct target *target,
                              UNUSED const struct remote_call *call)
{
    return CALL_NOT_MADE;
}

#endif
