// Spends its time in one loop, through an inlined function.
#ifndef FACTOR
#define FACTOR 31
#endif

static inline unsigned long mix(unsigned long value)
{
    return value * FACTOR + (value >> 7);
}

__attribute__((noinline)) unsigned long hot(unsigned long rounds)
{
    unsigned long value = 1;
    while (rounds--)
        value = mix(value) ^ rounds;
    return value;
}

int main(int count, char **words)
{
    (void)words;
    return hot(100000000UL * (unsigned)count) == 1;
}
