// Makes the same system calls every time, from threads and from children, in the current folder.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[4096];
static _Atomic int thread_started;

__attribute__((noinline)) static void *write_file(void *name)
{
    int descriptor = open(name, O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 25; i++)
        if (pwrite(descriptor, block, 100, i * 100L) != 100)
            _exit(1);
    close(descriptor);
    return NULL;
}

// pthread_join calls futex only if the thread is still running, so this spins instead.
static void join(pthread_t thread)
{
    while (pthread_tryjoin_np(thread, NULL) != 0)
        continue;
}

static void *exec_from_thread(void *program)
{
    while (!thread_started) // Or the exec might cut pthread_create short of its last call.
        continue;
    execl(program, program, "child", NULL);
    _exit(1);
}

static void on_signal(int number)
{
    (void)number;
}

static int read_in_child(int descriptor)
{
    if (descriptor < 0)
        return 1;
    pid_t child = fork();
    if (child == 0)
        _exit(read(dup(descriptor), block, sizeof block) == 2500 ? 3 : 1);
    return waitpid(child, NULL, 0) != child;
}

int main(int count, char **words)
{
    if (count > 1)
        return access("missing", F_OK) == 0;
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, write_file, "a.bin");
    pthread_create(&threads[1], NULL, write_file, "./b.bin");
    join(threads[0]);
    join(threads[1]);
    int failed = read_in_child(open("a.bin", O_RDONLY)), ends[2];
    failed |= pipe(ends) || write(ends[1], block, 7) != 7 || read(ends[0], block, 99) != 7;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);

    pid_t child;
    posix_spawn(&child, words[0], NULL, NULL, (char *[]){words[0], "child", NULL}, environ);
    waitpid(child, NULL, 0);
    if (fork() == 0) {
        pthread_create(&threads[0], NULL, exec_from_thread, words[0]);
        thread_started = 1;
        for (;;)
            continue;
    }
    wait(NULL);
    return failed;
}
