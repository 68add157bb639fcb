// A stand-in for libjvm.so, and with -DJOB a program whose first thread waits 0.5 s for its mutex.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#ifdef JOB
int main(int count, char **words)
{
    void *(*load_class)(void *) = dlsym(dlopen(words[count - 1], RTLD_NOW), "load_class");
    pthread_t other;
    pthread_create(&other, NULL, load_class, &(useconds_t){600000});
    usleep(100000);
    load_class(&(useconds_t){0});
    return pthread_join(other, NULL);
}
#else
void *load_class(void *microseconds)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    usleep(*(useconds_t *)microseconds);
    pthread_mutex_unlock(&mutex);
    return NULL;
}
#endif
