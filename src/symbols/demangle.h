// demangle.h: C++ and Rust names as perf shows them, without parameters or hash.
// libiberty has an xrealloc unlike that of base/memory.h, so no file may include both.
#pragma once

// NULL if `name` is not mangled. The caller frees the result.
char *demangle(const char *name);
