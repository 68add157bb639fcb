#include "record/commit.h"

#include "base/child.h"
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

// The start of what git writes. False if it is missing, fails or is slow.
static bool ask_git(char *const *words, struct text *answer)
{
    SCOPED(free_pointer) char *git = NULL;
    error_destroy(find_program("git", &git));
    int output = memfd_create("git", MFD_CLOEXEC), errors = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool answered = git && output >= 0 && errors >= 0;
    if (answered) {
        struct execution execution = child_run(&(struct launch){
            git, words, .output = output, .errors = errors, .timeout_ns = GIT_TIMEOUT_NS});
        answered = execution_succeeded(&execution);
    }
    char start[32];
    text_clear(answer);
    text_add(answer,
             (struct slice){start, (size_t)max_i64(pread(output, start, sizeof start, 0), 0)});
    close(output);
    close(errors);
    return answered;
}

// A checkout's settings can name programs for git to run; these two would run at every recording.
#define GIT(...)                                                              \
    (char *[])                                                                \
    {                                                                         \
        "git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", \
            "--no-optional-locks", __VA_ARGS__, NULL                          \
    }

static void describe_checkout(struct run *run)
{
    SCOPED(text_deinit) struct text answer = {0};
    int64_t seconds;
    if (!ask_git(GIT("log", "-1", "--format=%ct"), &answer))
        return;
    if (parse_digits(slice_trim(text_slice(&answer)), &seconds) && seconds <= MAX_TIME_NS / SECOND)
        run->commit_time_ns = seconds * SECOND;
    if (ask_git(GIT("status", "--porcelain", "--untracked-files=no"), &answer))
        run->dirty = answer.count > 0;
}

static void *inquire(void *run)
{
    describe_checkout(run);
    return NULL;
}

// The thread waits for SIGCHLD, which no other may take meanwhile. It also resets that signal's
// action, which a repeated program must inherit.
void inquiry_start(struct inquiry *inquiry, struct run *run)
{
    if (!run->commit)
        return;
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigaction(SIGCHLD, NULL, &inquiry->on_child);
    pthread_sigmask(SIG_BLOCK, &ended, &inquiry->mask);
    inquiry->started = pthread_create(&inquiry->thread, NULL, inquire, run) == 0;
    if (!inquiry->started)
        pthread_sigmask(SIG_SETMASK, &inquiry->mask, NULL);
}

void inquiry_finish(struct inquiry *inquiry)
{
    if (!inquiry->started)
        return;
    pthread_join(inquiry->thread, NULL);
    sigaction(SIGCHLD, &inquiry->on_child, NULL);
    pthread_sigmask(SIG_SETMASK, &inquiry->mask, NULL);
}
