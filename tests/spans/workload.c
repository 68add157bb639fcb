// Known I/O on a file, a pipe and a socket pair, from a thread and a child too, for strace to log.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int pipe_ends[2];

static void check(int succeeded)
{
    if (!succeeded)
        abort();
}

static void *read_pipe(void *buffer)
{
    for (int i = 0; i < 3; i++)
        check(read(pipe_ends[0], buffer, 7) == 7);
    return NULL;
}

int main(void)
{
    static char buffer[1000] = ") = -1 ENOENT <unfinished ...>";
    check(mkdir("out", 0700) == 0 && chdir("out") == 0);
    int file = open("a \"b\"> = 7.dat", O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 5; i++)
        check(write(file, buffer, sizeof buffer) == sizeof buffer);
    check(fsync(file) == 0 && pread(dup(file), buffer, 300, 4000) == 300);
    check(open("missing", O_RDONLY) == -1);
    check(write(STDERR_FILENO, "one\ntwo(\n", 9) == 9);

    pthread_t thread;
    check(pipe(pipe_ends) == 0 && pthread_create(&thread, NULL, read_pipe, buffer) == 0);
    for (int i = 0; i < 3; i++)
        check(usleep(2000) == 0 && write(pipe_ends[1], "1234567", 7) == 7);
    pthread_join(thread, NULL);

    int sockets[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    if (fork() == 0) {
        check(write(file, buffer, 11) == 11 && write(sockets[0], buffer, 13) == 13);
        _exit(3);
    }
    check(read(sockets[1], buffer, 13) == 13 && wait(NULL) > 0);
    return 0;
}
