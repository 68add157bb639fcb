#include "record/commit.h"

#include "base/number.h"
#include "base/units.h"
#include "symbols/elf_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define GIT_TIMEOUT_NS (500 * MILLISECOND)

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

static struct question ask(const char *git, char *const *words)
{
    int output = memfd_create("git", MFD_CLOEXEC), errors = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct spawned spawned = child_spawn(&(struct launch){
        git, words, .output = output, .errors = errors, .timeout_ns = GIT_TIMEOUT_NS});
    close(errors);
    return (struct question){spawned, output};
}

// The start of what git wrote. False if it failed or was slow.
static bool take_answer(struct question question, struct text *answer)
{
    struct execution execution = child_await(question.git);
    char start[32];
    ssize_t size = pread(question.output, start, sizeof start, 0);
    close(question.output);
    text_clear(answer);
    text_add(answer, (struct slice){start, (size_t)max_i64(size, 0)});
    return execution_succeeded(&execution);
}

// A checkout's settings can name programs for git to run; these two would run at every recording.
#define GIT(...)                                                              \
    (char *[])                                                                \
    {                                                                         \
        "git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", \
            "--no-optional-locks", __VA_ARGS__, NULL                          \
    }

void inquiry_start(struct inquiry *inquiry, struct run *run)
{
    SCOPED(free_pointer) char *git = NULL;
    if (run->commit)
        error_destroy(find_program("git", &git));
    if (!git)
        return;
    inquiry->run = run;
    sigaction(SIGCHLD, NULL, &inquiry->on_child);
    inquiry->changes = ask(git, GIT("status", "--porcelain", "--untracked-files=no"));
    inquiry->time = ask(git, GIT("log", "-1", "--format=%ct"));
}

void inquiry_finish(struct inquiry *inquiry)
{
    if (!inquiry->run)
        return;
    SCOPED(text_deinit) struct text answer = {0};
    int64_t seconds;
    if (take_answer(inquiry->time, &answer) &&
        parse_digits(slice_trim(text_slice(&answer)), &seconds) && seconds <= MAX_TIME_NS / SECOND)
        inquiry->run->commit_time_ns = seconds * SECOND;
    if (take_answer(inquiry->changes, &answer))
        inquiry->run->dirty = answer.count > 0;
    sigaction(SIGCHLD, &inquiry->on_child, NULL);
}
