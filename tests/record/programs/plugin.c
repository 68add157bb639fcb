// Builds of this differ in the name and the frame of the function that allocates.
#include <stdlib.h>

#ifndef NAME
#define NAME allocate
#define ROOM 8
#endif

static void *volatile kept;

static __attribute__((noinline)) void NAME(size_t size)
{
    volatile char room[ROOM];
    room[0] = 0;
    kept = malloc(size + (size_t)room[0]);
}

void enter(size_t size)
{
    NAME(size);
    kept = NULL;
}
