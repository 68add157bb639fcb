#include "bench/git.h"

#include "base/child.h"
#include "base/instant.h"
#include "base/interrupt.h"
#include "bench/transcript.h"

#include <unistd.h>

typedef ARRAY(const char *) word_list;

// Under a git hook these name the user's index and tree, which a command in a worktree must not
// get.
static word_list neutral_environment(void)
{
    word_list settings = {0};
    for (char **setting = environ; *setting; setting++) {
        struct slice text = slice_of(*setting);
        if (!slice_starts_with(text, "GIT_INDEX_FILE=") && !slice_starts_with(text, "GIT_DIR=") &&
            !slice_starts_with(text, "GIT_WORK_TREE="))
            ARRAY_PUSH(&settings, *setting);
    }
    ARRAY_PUSH(&settings, NULL);
    return settings;
}

struct error *git_run(const char *folder, const char *const *words, struct text *output)
{
    static const char *const start[] = {"git",
                                        "--no-optional-locks",
                                        "--literal-pathspecs",
                                        "-c",
                                        "diff.autoRefreshIndex=false",
                                        "-c",
                                        "core.hooksPath=/dev/null",
                                        "-c",
                                        "core.quotePath=off",
                                        "-c",
                                        "log.showSignature=false"};
    SCOPED(free_pointer) char *path = NULL;
    struct error *missing = find_program("git", &path);
    if (missing) {
        missing->status = EXIT_FAILED;
        return missing;
    }
    SCOPED(array_deinit) word_list argv = {0}, environment = neutral_environment();
    for (size_t i = 0; i < COUNT_OF(start); i++)
        ARRAY_PUSH(&argv, start[i]);
    for (const char *const *word = words; *word; word++)
        ARRAY_PUSH(&argv, *word);
    ARRAY_PUSH(&argv, NULL);

    SCOPED(transcript_deinit) struct transcript said = {0}, complaint = {0};
    TRY(transcript_init(&said));
    TRY(transcript_init(&complaint));
    struct execution execution = child_run(&(struct launch){
        path, (char **)argv.items, (char **)environment.items, folder, said.descriptor,
        complaint.descriptor, .uninterruptible = interrupt_pending()});
    if (!execution_succeeded(&execution))
        return error_new("git %s failed: %s", words[0], transcript_ending(&complaint));
    if (output)
        transcript_read(&said, SIZE_MAX, output);
    return NULL;
}

atom git_answer(const char *folder, const char *const *words)
{
    SCOPED(text_deinit) struct text output = {0};
    error_destroy(git_run(folder, words, &output));
    struct slice answer = slice_trim(text_slice(&output));
    return answer.size ? atom_of(answer) : 0;
}

// "main" for refs/heads/main and refs/remotes/origin/main; else 0.
static atom branch_of(struct slice reference)
{
    bool remote = slice_starts_with(reference, "refs/remotes/");
    if (!remote && !slice_starts_with(reference, "refs/heads/"))
        return 0;
    struct slice skipped;
    for (int parts = remote ? 3 : 2; parts > 0; parts--)
        slice_split(&reference, '/', &skipped);
    return atom_of(reference);
}

bool git_describe(const char *folder, const char *revision, struct run *run)
{
    if (*revision == '-')
        return false;
    const char *peeled = atom_text(atom_printf("%s^{commit}", revision));
    struct slice time =
        atom_slice(GIT_ANSWER(folder, "show", "-s", "--format=%H %ct", peeled, "--"));
    struct slice id;
    if (!slice_split(&time, ' ', &id))
        return false;
    run->commit = atom_of(id);
    if (!parse_instant(time.data, &run->commit_time_ns))
        run->commit_time_ns = UNKNOWN;
    run->branch =
        branch_of(atom_slice(GIT_ANSWER(folder, "rev-parse", "--symbolic-full-name", revision)));
    run->dirty = false;
    return true;
}

void git_describe_tree(const char *folder, struct run *run)
{
    if (git_describe(folder, "HEAD", run))
        run->dirty = GIT_ANSWER(folder, "status", "--porcelain", "--untracked-files=no") != 0;
}
