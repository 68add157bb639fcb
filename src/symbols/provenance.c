#include "symbols/provenance.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

static bool is_this_host(const struct provenance *provenance)
{
    struct utsname system;
    return !provenance->host ||
           (uname(&system) == 0 && provenance->host == atom_of_string(system.nodename));
}

static struct build_id running_kernel_id(void)
{
    SCOPED(text_deinit) struct text notes = {0};
    read_regular_file("/sys/kernel/notes", &notes);
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= notes.count;) {
        memcpy(&note, notes.items + at, sizeof note);
        size_t name = at + sizeof note, content = name + ((size_t)note.n_namesz + 3) / 4 * 4;
        at = content + ((size_t)note.n_descsz + 3) / 4 * 4;
        if (at <= notes.count && note.n_type == NT_GNU_BUILD_ID &&
            strcmp(notes.items + name, "GNU") == 0)
            return build_id_of((struct slice){notes.items + content, note.n_descsz});
    }
    return (struct build_id){0};
}

static bool is_this_kernel(const struct provenance *provenance)
{
    struct build_id running = running_kernel_id();
    if (build_id_is_known(&provenance->kernel_id) && build_id_is_known(&running))
        return build_id_equals(&provenance->kernel_id, &running);
    struct utsname system;
    return !provenance->kernel_release ||
           (uname(&system) == 0 && provenance->kernel_release == atom_of_string(system.release));
}

void load_recorded_kernel(const struct provenance *provenance, struct kernel_symbols *kernel)
{
    bool running = is_this_kernel(provenance);
    bool live = !provenance->host && !provenance->kernel_anchor_address && !provenance->ended_s;
    kernel->running = live ? kernel_names_create() : NULL;
    bool found =
        kernel->running || (running && table_load_kallsyms(&kernel->table, "/proc/kallsyms"));
    if (!found && build_id_is_known(&provenance->kernel_id)) {
        table_deinit(&kernel->table);
        SCOPED(free_pointer) char *path = perf_cache_path(&provenance->kernel_id, "kallsyms");
        found = table_load_kallsyms(&kernel->table, path);
    }
    if (!found)
        kernel->problem = running ? MODULE_HIDDEN_KERNEL : MODULE_OTHER_KERNEL;
    kernel->loaded = true;
}

enum module_problem place_in_kernel(const struct provenance *provenance,
                                    const struct kernel_symbols *kernel, atom path,
                                    uint64_t *shift_out)
{
    uint64_t then = provenance->kernel_anchor_address;
    uint64_t now = then ? table_address(&kernel->table, atom_text(provenance->kernel_anchor)) : 0;
    *shift_out = now ? now - then : 0;
    // After a reboot the kernel has moved as a whole, but its modules each in their own way.
    bool identified = build_id_is_known(&provenance->kernel_id) || provenance->kernel_release;
    bool follows = identified && slice_starts_with(atom_slice(path), "[kernel.");
    return *shift_out && !follows ? MODULE_OTHER_KERNEL : kernel->problem;
}

// perf leaves build ids out with -z, in a pipe, and when it is killed. The inode is then the clue.
static enum module_problem check_without_id(const struct provenance *provenance,
                                            const struct module_key *key,
                                            const struct elf_file *file)
{
    if (!is_this_host(provenance))
        return MODULE_UNCHECKED;
    if (provenance->ended_s && file->status.st_mtime > provenance->ended_s)
        return MODULE_CHANGED;
    if (!key->inode)
        return MODULE_UNCHECKED;
    if (key->inode != file->status.st_ino) // An overlay file system shows numbers of its own.
        return key->device == file->status.st_dev ? MODULE_CHANGED : MODULE_UNCHECKED;
    long generation = 0;
    bool reused = key->generation && ioctl(file->descriptor, FS_IOC_GETVERSION, &generation) == 0 &&
                  (uint32_t)generation != key->generation;
    return reused ? MODULE_CHANGED : MODULE_FINE;
}

static enum module_problem open_in_place(const struct provenance *provenance,
                                         const struct module_key *key, struct elf_file *file)
{
    bool vdso = key->kind == MODULE_VDSO;
    if (vdso ? !elf_file_open_vdso(file) : !elf_file_open(file, atom_text(key->path)))
        return MODULE_MISSING;
    if (build_id_is_known(&key->id))
        return build_id_equals(&key->id, &file->id) ? MODULE_FINE : MODULE_CHANGED;
    if (vdso)
        return is_this_kernel(provenance) ? MODULE_FINE : MODULE_CHANGED;
    return check_without_id(provenance, key, file);
}

enum module_problem open_recorded_binary(const struct provenance *provenance,
                                         const struct module_key *key, struct elf_file *file_out)
{
    enum module_problem problem = open_in_place(provenance, key, file_out);
    if (problem == MODULE_FINE || problem == MODULE_UNCHECKED)
        return problem;
    elf_file_close(file_out);
    if (key->kind == MODULE_VDSO)
        return elf_file_open_cached(file_out, &key->id, "vdso") ? MODULE_FINE : MODULE_OTHER_KERNEL;
    return elf_file_open_cached(file_out, &key->id, "elf") ? MODULE_CACHED : problem;
}
