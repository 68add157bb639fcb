// Waits as tokio does: the first thread on a futex, while an idle worker sleeps until a timer is
// due.
#include <ctime>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace tokio::runtime
{
namespace time
{
struct Driver {
    [[gnu::noinline]] static int park_internal()
    {
#ifdef WITH_IO
        epoll_event event;
        return epoll_wait(epoll_create1(0), &event, 1, 500) + 1;
#else
        int word = 0;
        timespec timeout = {0, 500000000};
        return (int)syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout) + 1;
#endif
    }
};
} // namespace time

namespace scheduler::multi_thread
{
[[gnu::noinline]] int park()
{
    return time::Driver::park_internal() + 1;
}
} // namespace scheduler::multi_thread
} // namespace tokio::runtime

int main()
{
    std::thread(tokio::runtime::scheduler::multi_thread::park).join();
}
