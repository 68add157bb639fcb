// Waits as tokio does: the first thread on a futex, while an idle worker sleeps until a timer is
// due.
#include <sys/epoll.h>
#include <thread>

namespace tokio::runtime
{
namespace time
{
struct Driver {
    [[gnu::noinline]] static int park_internal()
    {
        epoll_event event;
        return epoll_wait(epoll_create1(0), &event, 1, 500) + 1;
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
