// cpu.h: chooses vector code at run time.
#pragma once

#include "base/macros.h"

#include <stdlib.h>

#ifdef __x86_64__
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2")))

// SONDE_PORTABLE in the environment forces the portable code, so that tests reach both.
static inline bool cpu_has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           !getenv("SONDE_PORTABLE");
}
#endif
