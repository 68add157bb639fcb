#include "symbols/demangle.h"

#include <stddef.h>

// From libiberty's demangle.h. conda-forge's GCC has the library, but not that header.
char *rust_demangle(const char *mangled, int options);
char *cplus_demangle_v3(const char *mangled, int options);

enum {
    DMGL_NO_OPTS = 0,
};

// Not cplus_demangle: it would link libiberty's other demanglers, which call its xrealloc.
char *demangle(const char *name)
{
    if (name[0] != '_')
        return NULL;
    return rust_demangle(name, DMGL_NO_OPTS) ?: cplus_demangle_v3(name, DMGL_NO_OPTS);
}
