#include "record/preloading.h"

#include "record/registers.h"
#include "symbols/elf_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// Beside the program in a build, and under lib/ once installed.
atom preloaded_library(void)
{
    static const char *const places[] = {"", "/../lib/sonde"};
    SCOPED(free_pointer) char *program = realpath("/proc/self/exe", NULL);
    char *slash = program ? strrchr(program, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        SCOPED(free_pointer)
        char *path = realpath(atom_text(atom_printf("%.*s%s/" PRELOADED_LIBRARY,
                                                    (int)(slash - program), program, places[i])),
                              NULL);
        if (path && access(path, R_OK) == 0)
            return atom_of_string(path);
    }
    return 0;
}

// To see the calls of a preloaded allocator, the library must come before it.
static struct error *preload(struct session *session)
{
    const char *library = atom_text(preloaded_library()), *others = getenv("LD_PRELOAD") ?: "";
    if (!library)
        return error_new(PRELOADED_LIBRARY " is neither beside sonde nor in ../lib/sonde");
    if (strpbrk(library, " :"))
        return error_new("LD_PRELOAD cannot name %s, whose path has a space or a colon", library);
    bool first = session->options->jobs[JOB_HEAP];
    text_printf(&session->environment, "LD_PRELOAD=%s%s%s", first ? library : others,
                *others ? ":" : "", first ? others : library);
    text_add_char(&session->environment, '\0');
    return NULL;
}

struct error *preload_with_memory(struct session *session, const char *variable, size_t size,
                                  struct shared_memory *memory_out)
{
    TRY(preload(session));
    int descriptor = memfd_create("sonde", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *bytes = MAP_FAILED;
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)size) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        struct error *error = error_errno("cannot share memory with the program");
        if (descriptor >= 0)
            close(descriptor);
        return error;
    }
    text_printf(&session->environment, "%s=/proc/%d/fd/%d", variable, (int)getpid(), descriptor);
    text_add_char(&session->environment, '\0');
    *memory_out = (struct shared_memory){bytes, size, descriptor};
    return NULL;
}

void shared_memory_deinit(struct shared_memory *memory)
{
    munmap(memory->bytes, memory->size);
    close(memory->descriptor);
}

// The loader, which can be run as a program, has no interpreter either; but it has a library's
// name.
static bool is_static(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return false;
    Elf_Data *entries = elf_file_section(file, ".dynamic", &(GElf_Shdr){0});
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return false;
    return true;
}

struct error *check_preloadable(const char *path)
{
    SCOPED(elf_file_close) struct elf_file file = {0};
    if (!elf_file_peek(&file, path))
        return NULL; // A script.
    if (file.machine != THIS_MACHINE)
        return error_new("%s is for another kind of processor than sonde is", path);
    if (is_static(&file))
        return error_new("%s is statically linked; link it dynamically", path);
    const struct stat *status = &file.status;
    if (((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
        ((status->st_mode & S_ISGID) && status->st_gid != getgid()))
        return error_new("%s is setuid or setgid; record a copy of it", path);
    return NULL;
}
