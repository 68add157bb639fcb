#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1 // Else libiberty declares its own, which clashes with glibc's.
#include <libiberty/demangle.h>

// Not cplus_demangle: it would link libiberty's other demanglers, which call its xrealloc.
char *demangle(const char *name)
{
    if (name[0] != '_')
        return NULL;
    return rust_demangle(name, DMGL_NO_OPTS) ?: cplus_demangle_v3(name, DMGL_NO_OPTS);
}
