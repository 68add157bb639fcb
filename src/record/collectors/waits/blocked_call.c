#include "record/collectors/waits/blocked_call.h"

#include "record/session/procfs.h"
#include "symbols/process/process_memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 32, // Of those that one call waits for, only so many are looked at.
    // Older headers lack these, which have one number on every architecture.
    CALL_CLONE3 = 435,
    CALL_EPOLL_PWAIT2 = 441,
};

// The file has the number and the arguments, or -1 alone, and then the two registers.
bool blocked_call_read(pid_t tid, struct text *scratch, struct blocked_call *call_out)
{
    *call_out = (struct blocked_call){.number = -1};
    if (!proc_read(tid, "syscall", scratch))
        return true;
    if (slice_starts_with(text_slice(scratch), "running"))
        return false;
    char *rest = scratch->items;
    call_out->number = strtoll(rest, &rest, 10);
    for (size_t i = 0; call_out->number >= 0 && i < COUNT_OF(call_out->arguments); i++)
        call_out->arguments[i] = strtoull(rest, &rest, 16);
    call_out->stack_pointer = strtoull(rest, &rest, 16);
    call_out->program_counter = strtoull(rest, &rest, 16);
    return true;
}

static enum awaited descriptor_awaits(pid_t tid, int descriptor)
{
    static const struct {
        const char *start;
        enum awaited awaited;
    } links[] = {
        {.start = "socket:", .awaited = AWAITS_NETWORK},
        {.start = "pipe:", .awaited = AWAITS_PIPE},
        {.start = "/dev/pts/", .awaited = AWAITS_TERMINAL},
        {.start = "/dev/tty", .awaited = AWAITS_TERMINAL},
        {.start = "anon_inode:[timerfd]", .awaited = AWAITS_TIMER},
        {.start = "anon_inode:[eventfd]", .awaited = AWAITS_THREAD},
        {.start = "anon_inode:[pidfd]", .awaited = AWAITS_CHILD},
        {.start = "anon_inode:[signalfd]", .awaited = AWAITS_SIGNAL},
    };
    char path[64], target[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)tid, descriptor);
    struct slice link = {target, (size_t)max_i64(readlink(path, target, sizeof target), 0)};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (slice_starts_with(link, links[i].start))
            return links[i].awaited;
    struct statx status; // A file server that holds up the program must not be asked.
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return AWAITS_UNKNOWN;
    if (S_ISFIFO(status.stx_mode))
        return AWAITS_PIPE;
    bool is_stored =
        S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode) || S_ISDIR(status.stx_mode);
    return is_stored && slice_starts_with(link, "/") ? AWAITS_DISK : AWAITS_UNKNOWN;
}

// What each of several descriptors would be waited for, as a bit for each `enum awaited`.
typedef unsigned awaited_set;

static awaited_set polled_set(pid_t tid, const struct blocked_call *call)
{
    struct pollfd polled[MAX_DESCRIPTORS];
    size_t size = min_size(call->arguments[1], MAX_DESCRIPTORS) * sizeof *polled;
    size_t count = peek_memory(tid, call->arguments[0], size, (char *)polled).size / sizeof *polled;
    awaited_set set = 0;
    for (size_t i = 0; i < count; i++)
        set |= BIT(descriptor_awaits(tid, polled[i].fd));
    return set;
}

static awaited_set selected_set(pid_t tid, const struct blocked_call *call)
{
    awaited_set set = 0;
    size_t looked = 0;
    for (int argument = 1; argument <= 2; argument++) { // For reading, and for writing.
        uint8_t bits[FD_SETSIZE / 8];
        size_t count = min_size(call->arguments[0], FD_SETSIZE);
        if (!peek_memory(tid, call->arguments[argument], (count + 7) / 8, (char *)bits).size)
            continue;
        for (size_t i = 0; i < count && looked < MAX_DESCRIPTORS; i++) {
            if (bits[i / 8] >> i % 8 & 1) {
                set |= BIT(descriptor_awaits(tid, (int)i));
                looked++;
            }
        }
    }
    return set;
}

static bool is_local_socket(pid_t tid, int descriptor)
{
    char path[64], protocol[32] = {0};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)tid, descriptor);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return slice_starts_with(slice_of(protocol), "UNIX");
}

// asyncio's loop wakes itself through a pair of local sockets. So in a loop that has no other way
// to, the first such socket does not count.
static awaited_set epoll_set(pid_t tid, const struct blocked_call *call)
{
    SCOPED(free_pointer) char *name = xasprintf("fdinfo/%d", (int)call->arguments[0]);
    SCOPED(text_deinit) struct text list = {0};
    proc_read(tid, name, &list);
    awaited_set set = 0;
    size_t looked = 0, local_sockets = 0;
    for (struct slice rest = text_slice(&list), line;
         looked < MAX_DESCRIPTORS && slice_split(&rest, '\n', &line);) {
        if (!slice_starts_with(line, "tfd:"))
            continue;
        int descriptor = (int)strtol(line.data + strlen("tfd:"), NULL, 10);
        enum awaited awaited = descriptor_awaits(tid, descriptor);
        if (awaited == AWAITS_NETWORK && is_local_socket(tid, descriptor))
            local_sockets++;
        else
            set |= BIT(awaited);
        looked++;
    }
    size_t own_sockets = set & BIT(AWAITS_THREAD) ? 0 : 1;
    return local_sockets > own_sockets ? set | BIT(AWAITS_NETWORK) : set;
}

static enum awaited most_telling(awaited_set set, bool has_timeout)
{
    static const enum awaited order[] = {AWAITS_NETWORK, AWAITS_PIPE, AWAITS_TERMINAL, AWAITS_CHILD,
                                         AWAITS_TIMER};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (set & BIT(order[i]))
            return order[i];
    return has_timeout ? AWAITS_TIMER : AWAITS_THREAD;
}

// An event loop has pipes of its own, to wake itself. So beside a timeout they tell nothing.
static enum awaited loop_awaits(pid_t tid, const struct blocked_call *call, bool has_timeout)
{
    awaited_set set = epoll_set(tid, call);
    return most_telling(has_timeout ? set & ~BIT(AWAITS_PIPE) : set, has_timeout);
}

enum awaited blocked_call_awaits(pid_t tid, const struct blocked_call *call, bool is_deep,
                                 bool is_alone)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_futex: // With no other thread to wake it, only its timeout can.
        return is_alone && (arguments[1] & FUTEX_PRIVATE_FLAG) && arguments[3] ? AWAITS_TIMER
                                                                               : AWAITS_THREAD;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return AWAITS_TIMER;
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return AWAITS_LOCK;
#ifdef __x86_64__
    case SYS_vfork:
#endif
    case SYS_clone:
    case CALL_CLONE3:
    case SYS_wait4:
    case SYS_waitid:
        return AWAITS_CHILD;
#ifdef __x86_64__
    case SYS_pause:
#endif
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return AWAITS_SIGNAL;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return AWAITS_NETWORK;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_ioctl:
        return descriptor_awaits(tid, (int)arguments[0]);
    case SYS_io_getevents:
        return AWAITS_DISK;
#ifdef __x86_64__
    case SYS_poll:
        return most_telling(polled_set(tid, call), (int)arguments[2] >= 0);
    case SYS_select:
#endif
    case SYS_pselect6:
        return most_telling(selected_set(tid, call), arguments[4]);
    case SYS_ppoll:
        return most_telling(polled_set(tid, call), arguments[2]);
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return loop_awaits(tid, call, (int)arguments[3] >= 0);
    case CALL_EPOLL_PWAIT2:
        return loop_awaits(tid, call, arguments[3]);
    default:
        return is_deep ? AWAITS_DISK : AWAITS_UNKNOWN;
    }
}

// pthread_join waits, on a futex that is not private, until a word no longer holds the thread's id.
pid_t blocked_call_joins(const struct blocked_call *call)
{
    bool is_shared_futex = call->number == SYS_futex && !(call->arguments[1] & FUTEX_PRIVATE_FLAG);
    return is_shared_futex ? (pid_t)call->arguments[2] : 0;
}
