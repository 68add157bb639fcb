#include "bench/checkout.h"

#include "bench/command.h"
#include "bench/git.h"
#include "input/files.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MOST_COPIED_BYTES (INT64_C(1) << 30)

enum {
    OPEN_FOLDERS = 32,
};

struct error *tree_find(const char *folder, struct tree *tree_out)
{
    SCOPED(free_pointer) char *path = realpath(folder, NULL);
    if (!path)
        return error_errno("%s", folder);
    atom root = GIT_ANSWER(path, "rev-parse", "--show-toplevel"), here = atom_of_string(path);
    *tree_out = (struct tree){root ?: here, here, .in_git = root, .run = UNKNOWN_RUN};
    if (root) {
        tree_out->prefix = GIT_ANSWER(path, "rev-parse", "--show-prefix");
        git_describe_tree(path, &tree_out->run);
    }
    struct utsname system;
    tree_out->run.host = uname(&system) == 0 ? atom_of_string(system.nodename) : 0;
    return NULL;
}

struct error *scratch_init(struct scratch *scratch, const char *parent)
{
    SCOPED(free_pointer) char *pattern = xasprintf("%s/sonde-XXXXXX", parent);
    SCOPED(free_pointer) char *path = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    scratch->path = atom_of_string(path);
    return path ? NULL : error_errno("cannot create a folder in %s", parent);
}

// Some build tools leave folders that their owner may not write to.
static int unlock(const char *path, UNUSED const struct stat *status, int type,
                  UNUSED struct FTW *walk)
{
    if (type == FTW_D || type == FTW_DNR)
        chmod(path, S_IRWXU);
    return 0;
}

static int delete(const char *path, UNUSED const struct stat *status, UNUSED int type,
                  UNUSED struct FTW *walk)
{
    remove(path);
    return 0;
}

void scratch_deinit(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    nftw(atom_text(scratch->path), unlock, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
    nftw(atom_text(scratch->path), delete, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT | FTW_DEPTH);
    scratch->path = 0;
}

static bool on_one_file_system(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev;
}

// A base in a /tmp that lives in memory would win every benchmark that touches a file.
static const char *choose_parent(const struct tree *home)
{
    const char *root = atom_text(home->root);
    if (on_one_file_system(root, temporary_folder()))
        return temporary_folder();
    const char *git = atom_text(GIT_ANSWER(root, "rev-parse", "--absolute-git-dir"));
    return on_one_file_system(root, git) ? git : temporary_folder();
}

// Submodules come from the user's own copies of them, so that nothing is fetched.
static struct error *add_worktree(struct checkout *checkout, struct worktree worktree,
                                  const char *commit)
{
    const char *repository = atom_text(worktree.repository), *path = atom_text(worktree.path);
    ARRAY_PUSH(&checkout->worktrees, worktree);
    TRY(GIT(repository, NULL, "worktree", "add", "--quiet", "--detach", path, commit));
    if (access(atom_text(atom_printf("%s/.gitmodules", path)), F_OK) != 0)
        return NULL;
    SCOPED(text_deinit) struct text listing = {0};
    TRY(GIT(path, &listing, "ls-files", "--stage", "-z"));
    for (struct slice rest = text_slice(&listing), line, mode, id, stage;
         slice_split(&rest, '\0', &line);) {
        if (!slice_split(&line, ' ', &mode) || !slice_is(mode, "160000") ||
            !slice_split(&line, ' ', &id) || !slice_split(&line, '\t', &stage))
            continue;
        struct worktree inner = {atom_printf("%s/%s", repository, line.data),
                                 atom_printf("%s/%s", path, line.data)};
        if (access(atom_text(atom_printf("%s/.git", atom_text(inner.repository))), F_OK) == 0)
            TRY(error_wrap(add_worktree(checkout, inner, atom_text(atom_of(id))), "submodule %s",
                           line.data));
    }
    return NULL;
}

static int64_t size_of(const char *path)
{
    SCOPED(array_deinit) file_list files = {0};
    error_destroy(files_add(&files, path));
    int64_t size_bytes = 0;
    ARRAY_EACH(file, &files)
        size_bytes += max_i64(file->size_bytes, 0);
    return size_bytes;
}

// A copy keeps the base's build and runs from writing to the user's files.
static struct error *give_input(const struct tree *home, const struct tree *base, const char *name)
{
    atom from = atom_printf("%s/%s", atom_text(home->folder), name);
    atom to = atom_printf("%s/%s", atom_text(base->folder), name);
    bool link = size_of(atom_text(from)) > MOST_COPIED_BYTES && access(atom_text(to), F_OK) != 0;
    atom words[] = {atom_of_string("/bin/sh"),
                    atom_of_string("-c"),
                    atom_printf("mkdir -p \"$(dirname \"$2\")\" && %s \"$1\" \"${2%%/}\"",
                                link ? "ln -sT" : "cp -aHT"),
                    atom_of_string("sh"),
                    from,
                    to};
    SCOPED(command_deinit) struct command command;
    command_init_words(&command, &(atom_list){words, COUNT_OF(words), 0}, &(struct settings){0},
                       home->folder);
    return command_run(&command);
}

static bool leaves_repository(const struct tree *home, struct slice path)
{
    int depth = 0;
    for (const char *at = atom_slice(home->prefix).data; *at; at++)
        depth += *at == '/';
    for (struct slice part; depth >= 0 && slice_split(&path, '/', &part);)
        depth += slice_is(part, "..") ? -1 : part.size && !slice_is(part, ".");
    return depth <= 0;
}

static struct error *give_inputs(const struct tree *home, const struct tree *base,
                                 const char *pattern)
{
    if (*pattern == '/' || leaves_repository(home, slice_of(pattern)))
        return error_new(
            "it is not inside the repository; both sides can reach it by an absolute path");
    SCOPED(text_deinit) struct text whole = {0};
    for (const char *at = atom_text(home->folder); *at; at++)
        text_printf(&whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    text_printf(&whole, "/%s", pattern);
    SCOPED(globfree) glob_t found = {0};
    if (glob(whole.items, 0, NULL, &found) != 0)
        return error_new("no such file");
    for (size_t i = 0; i < found.gl_pathc; i++)
        TRY(give_input(home, base, found.gl_pathv[i] + atom_slice(home->folder).size + 1));
    return NULL;
}

struct error *checkout_init(struct checkout *checkout, const struct tree *home,
                            const struct run *commit, const atom_list *inputs)
{
    TRY(scratch_init(&checkout->scratch, choose_parent(home)));
    // It has the same name as the user's, which some builds depend on.
    const char *name = strrchr(atom_text(home->root), '/') + 1;
    struct tree *tree = &checkout->tree;
    *tree = *home;
    tree->run = *commit;
    tree->run.host = home->run.host;
    tree->root = atom_printf("%s/%s", atom_text(checkout->scratch.path), *name ? name : "base");
    tree->folder = atom_printf("%s%s", atom_text(tree->root),
                               atom_text(home->folder) + atom_slice(home->root).size);
    TRY(add_worktree(checkout, (struct worktree){home->root, tree->root},
                     atom_text(commit->commit)));
    if (access(atom_text(tree->folder), F_OK) != 0)
        return error_new("it has no folder %s", atom_text(home->prefix));
    ARRAY_EACH(input, inputs)
        TRY(error_wrap(give_inputs(home, tree, atom_text(*input)), "input %s", atom_text(*input)));
    return NULL;
}

void checkout_deinit(struct checkout *checkout)
{
    scratch_deinit(&checkout->scratch);
    ARRAY_EACH(worktree, &checkout->worktrees)
        error_destroy(GIT(atom_text(worktree->repository), NULL, "worktree", "remove", "--force",
                          "--force", atom_text(worktree->path)));
    array_deinit(&checkout->worktrees);
    *checkout = (struct checkout){0};
}
