#include "record/commit.h"

#include "symbols/elf_file.h"

#include <unistd.h>

// The trimmed text of FOLDER/NAME, or "".
static struct slice read_file(const char *folder, const char *name)
{
    SCOPED(free_pointer) char *path = xasprintf("%s/%s", folder, name);
    SCOPED(text_deinit) struct text text = {0};
    read_regular_file(path, &text);
    return atom_slice(atom_of(slice_trim(text_slice(&text))));
}

static const char *path_from(const char *folder, struct slice path)
{
    return slice_starts_with(path, "/") ? path.data
                                        : atom_text(atom_printf("%s/%s", folder, path.data));
}

// In a worktree or a submodule, .git is a file that names the folder.
static const char *find_git_folder(void)
{
    SCOPED(free_pointer) char *folder = realpath(".", NULL);
    for (char *slash; folder && (slash = strrchr(folder, '/')); *slash = '\0') {
        struct slice link = read_file(folder, ".git");
        if (slice_starts_with(link, "gitdir: "))
            return path_from(folder, slice_from(link, strlen("gitdir: ")));
        if (read_file(folder, ".git/HEAD").size)
            return path_from(folder, slice_of(".git"));
    }
    return NULL;
}

static struct slice resolve(const char *git, struct slice reference)
{
    const char *common = path_from(git, read_file(git, "commondir"));
    struct slice commit = read_file(common, reference.data);
    struct slice packed = commit.size ? slice_of("") : read_file(common, "packed-refs"), line, id;
    while (slice_split(&packed, '\n', &line))
        if (slice_split(&line, ' ', &id) && slice_is(line, reference.data))
            commit = id;
    return commit;
}

void find_commit(struct run *run)
{
    const char *git = find_git_folder();
    struct slice head = git ? read_file(git, "HEAD") : slice_of(""), commit = head;
    if (slice_starts_with(head, "ref: "))
        commit = resolve(git, slice_from(head, strlen("ref: ")));
    if (!commit.size)
        return;
    run->commit = atom_of(commit);
    if (slice_starts_with(head, "ref: refs/heads/"))
        run->branch = atom_of(slice_from(head, strlen("ref: refs/heads/")));
}
