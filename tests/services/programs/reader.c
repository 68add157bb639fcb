// Is nearly always in a system call, and never asleep in one. It checks what it reads, until
// SIGTERM.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t stopping;
static char bytes[64 << 20];

static void stop(int number)
{
    stopping = number;
}

int main(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    signal(SIGTERM, stop);
    setlinebuf(stdout);
    puts("ready");
    while (!stopping) {
        bytes[0] = 1;
        if (read(zeros, bytes, sizeof bytes) <= 0 || bytes[0])
            return 1;
    }
    puts("right");
    return 0;
}
