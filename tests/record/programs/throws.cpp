// C++ that throws, and threads that exit from deep inside. It is a program, and a library too.
#include <cstdint>
#include <cstdio>
#include <memory>
#include <new>
#include <pthread.h>

namespace
{

void *volatile kept;
volatile size_t too_much = SIZE_MAX / 4;

struct alignas(256) Wide {
    char bytes[512];
};

__attribute__((noinline)) void hold_and_leave(bool by_exception)
{
    std::unique_ptr<char[]> held(new char[by_exception ? 1001 : 1002]);
    kept = held.get();
    if (by_exception)
        throw 7;
    if (kept) // Else the compiler knows that this never returns, and its callers are cold.
        pthread_exit(nullptr);
}

void *exit_thread(void * /*unused*/)
{
    hold_and_leave(false);
    return nullptr;
}

} // namespace

extern "C" __attribute__((noinline)) int exercise()
{
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            hold_and_leave(true);
        } catch (int) {
            caught++;
        }
    }
    try {
        kept = new char[too_much];
    } catch (const std::bad_alloc &) {
        caught++;
    }
    delete static_cast<Wide *>(kept = new Wide);
    kept = new (std::nothrow) char[1003];
    for (int i = 0; i < 5; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, exit_thread, nullptr);
        pthread_join(thread, nullptr);
    }
    return caught;
}

int main()
{
    std::printf("%d\n", exercise());
}
