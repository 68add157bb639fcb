// Stands in for the allocators, and passes each call on to the one that the program would have had.
#include "preload/hooks.h"
#include "preload/operators.h"

#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EARLY_BYTES = 16 << 10,
    ALIGNMENT = 16,
};

// dlsym may allocate while it looks for the allocators.
static _Alignas(ALIGNMENT) char early[EARLY_BYTES];
static size_t early_used;

static void *early_malloc(size_t size)
{
    if (size >= EARLY_BYTES - early_used)
        return NULL;
    void *block = early + early_used;
    early_used += (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    return block;
}

static void *early_calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : early_malloc(size);
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early < EARLY_BYTES;
}

static void *plain_mmap(void *address, size_t size, int protection, int flags, int descriptor,
                        off_t offset)
{
    return pointer_to((uint64_t)syscall(SYS_mmap, address, size, (long)protection, (long)flags,
                                        (long)descriptor, offset));
}

static int plain_munmap(void *address, size_t size)
{
    return (int)syscall(SYS_munmap, address, size);
}

static struct {
    typeof(malloc) *malloc;
    typeof(calloc) *calloc;
    typeof(mmap) *mmap;
    typeof(munmap) *munmap;
    typeof(mremap) *mremap;
    typeof(realloc) *realloc;
    typeof(free) *free;
    typeof(posix_memalign) *posix_memalign;
    typeof(aligned_alloc) *aligned_alloc;
    typeof(memalign) *memalign;
    typeof(valloc) *valloc;
    typeof(pvalloc) *pvalloc;
    typeof(dlclose) *dlclose;
} next = {early_malloc, early_calloc, plain_mmap, plain_munmap};

// This comes before any second thread, since starting one allocates.
void hooks_start(void)
{
    KEEP_ERRNO;
    heap_busy = true;
    if (!next.free) {
        next = (typeof(next)){
            NEXT(malloc),  NEXT(calloc),  NEXT(mmap),           NEXT(munmap),        NEXT(mremap),
            NEXT(realloc), NEXT(free),    NEXT(posix_memalign), NEXT(aligned_alloc), NEXT(memalign),
            NEXT(valloc),  NEXT(pvalloc), NEXT(dlclose)};
        operators_init((void *)next.malloc);
    }
    heap_start();
    heap_busy = false;
}

// A program that defines malloc itself never calls ours. The priority puts this before the sampler.
__attribute__((constructor(101))) static void start_with_the_program(void)
{
    if (!hook_enter())
        return;
    Dl_info first;
    Dl_info ours;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &first, (void **)&symbol, RTLD_DL_SYMENT) &&
        dladdr(early, &ours) && first.dli_fbase != ours.dli_fbase && symbol &&
        symbol->st_shndx != SHN_UNDEF)
        heap_report(MISHAP_OWN_MALLOC);
    hook_leave();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED void *malloc(size_t size)
{
    return hook_enter() ? hook_allocated(BY_MALLOC, next.malloc(size), size, FRAME)
                        : next.malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return hook_enter() ? hook_allocated(BY_CALLOC, next.calloc(count, size), count * size, FRAME)
                        : next.calloc(count, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return hook_enter()
               ? hook_allocated(BY_ALIGNED_ALLOC, next.aligned_alloc(alignment, size), size, FRAME)
               : next.aligned_alloc(alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return hook_enter() ? hook_allocated(BY_MEMALIGN, next.memalign(alignment, size), size, FRAME)
                        : next.memalign(alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return hook_enter() ? hook_allocated(BY_VALLOC, next.valloc(size), size, FRAME)
                        : next.valloc(size);
}

EXPORTED void *pvalloc(size_t size)
{
    return hook_enter() ? hook_allocated(BY_PVALLOC, next.pvalloc(size), size, FRAME)
                        : next.pvalloc(size);
}

EXPORTED int posix_memalign(void **block_out, size_t alignment, size_t size)
{
    if (!hook_enter())
        return next.posix_memalign(block_out, alignment, size);
    int failure = next.posix_memalign(block_out, alignment, size);
    hook_allocated(BY_POSIX_MEMALIGN, failure ? NULL : *block_out, size, FRAME);
    return failure;
}

EXPORTED void free(void *block)
{
    if (!block || is_early(block))
        return;
    if (!hook_enter()) {
        if (next.free)
            next.free(block);
        return;
    }
    heap_freeing(block);
    next.free(block);
    hook_leave();
}

EXPORTED void *realloc(void *old, size_t size)
{
    bool recorded = hook_enter();
    if (is_early(old) || !next.realloc) {
        void *block = next.malloc(size);
        size_t left = old ? (size_t)(early + EARLY_BYTES - (char *)old) : 0;
        if (block && old)
            memmove(block, old, size < left ? size : left);
        return recorded ? hook_allocated(BY_REALLOC, block, size, FRAME) : block;
    }
    if (!recorded)
        return next.realloc(old, size);
    struct heap_change change = heap_changing(BY_REALLOC, old, FRAME);
    void *block = next.realloc(old, size);
    heap_changed(change, block || !size ? old : NULL, 0, block, size);
    hook_leave();
    return block;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int descriptor,
                    off_t offset)
{
    if (!hook_enter())
        return next.mmap(address, size, protection, flags, descriptor, offset);
    void *range = next.mmap(address, size, protection, flags, descriptor, offset);
    if (range != MAP_FAILED && (flags & MAP_FIXED)) // It replaces what was there.
        heap_changed(heap_changing(BY_MMAP, range, FRAME), range, size, range, size);
    else if (range != MAP_FAILED)
        heap_allocated(BY_MMAP, range, size, FRAME);
    hook_leave();
    return range;
}

EXPORTED typeof(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!hook_enter())
        return next.munmap(address, size);
    struct heap_change change = heap_changing(NO_ALLOCATOR, address, NULL);
    int failure = next.munmap(address, size);
    heap_changed(change, failure ? NULL : address, size, NULL, 0);
    hook_leave();
    return failure;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!hook_enter())
        return next.mremap(old, old_size, size, flags, target);
    struct heap_change change = heap_changing(BY_MREMAP, old, FRAME);
    void *range = next.mremap(old, old_size, size, flags, target);
    bool done = range != MAP_FAILED, replaced = done && (flags & MREMAP_FIXED);
    heap_changed(change, done && !(flags & MREMAP_DONTUNMAP) ? old : NULL, old_size,
                 done && !replaced ? range : NULL, size);
    if (replaced)
        heap_changed(heap_changing(BY_MREMAP, range, FRAME), range, size, range, size);
    hook_leave();
    return range;
}

// dlopen needs no stand-in, and one would change where it searches.
EXPORTED int dlclose(void *handle)
{
    if (hook_enter())
        hook_leave();
    int failure = next.dlclose(handle);
    if (heap_phase == PHASE_RECORDING)
        heap_forget_code();
    return failure;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
