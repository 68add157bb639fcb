// Runs a command under the kernel's sampling timer, at the rate of the first argument, and keeps no
// samples. No profiler that samples so can cost less.
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    struct perf_event_attr timer = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof timer,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_freq = strtoull(words[1], NULL, 10),
        .freq = 1,
        .inherit = 1,
    };
    if (syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) >= 0)
        execvp(words[2], words + 2);
    perror(words[0]);
    return 1;
}
