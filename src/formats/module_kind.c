#include "formats/module_kind.h"

#include <fnmatch.h>

uint16_t module_kind(atom module)
{
    // The first pattern that matches the path's last part decides.
    static const struct {
        const char *pattern;
        uint16_t kind;
    } rules[] = {
        {"\\[vdso*", 0},
        {"\\[vsyscall]", 0},
        {"\\[heap]", 0},
        {"\\[stack*", 0},
        {"\\[anon*", 0},
        {"\\[uprobes]", 0},
        {"\\[sigpage]", 0},
        {"\\[JIT]*", FRAME_JIT},
        {"\\[*", FRAME_KERNEL},
        {"*vmlinux", FRAME_KERNEL},
        {"vmlinux-*", FRAME_KERNEL},
        {"*.ko", FRAME_KERNEL},
        {"*.ko.*", FRAME_KERNEL},
        {"perf-*.map", FRAME_JIT},
        {"jitted-*.so", FRAME_JIT},
    };
    static _Thread_local struct {
        atom module;
        uint16_t kind;
    } recent[64];
    typeof(&recent[0]) known = &recent[module % COUNT_OF(recent)];
    if (known->module != module) {
        const char *path = atom_slice(module).data, *slash = strrchr(path, '/');
        size_t rule = 0;
        while (rule < COUNT_OF(rules) && fnmatch(rules[rule].pattern, slash ? slash + 1 : path, 0))
            rule++;
        known->module = module;
        known->kind = rule < COUNT_OF(rules) ? rules[rule].kind : 0;
    }
    return known->kind;
}
