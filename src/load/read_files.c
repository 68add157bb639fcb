#include "load/read_files.h"

#include "formats/account.h"
#include "formats/chrome/ends.h"
#include "formats/rocprof/workloads.h"
#include "formats/spans/forest.h"
#include "input/decompress.h"
#include "input/encoding.h"
#include "input/tar.h"
#include "load/duplicates.h"

#include <ctype.h>

struct task {
    const struct file *file;
    struct error *error;
};

struct reading {
    const struct read_options *options;
    ARRAY(struct task) tasks;
    atomic_size_t taken;
    atomic_uint_least64_t first_failure; // The least `order` that has failed.
    struct workloads workloads;
    struct span_forest *forest;
    struct chrome_run *chrome;
};

const char *known_formats(void)
{
    SCOPED(text_deinit) struct text list = {0};
    for (size_t i = 0; format_at(i); i++)
        text_add_item(&list, format_at(i)->description);
    return atom_text(atom_of(text_slice(&list)));
}

// Fits "it is ...".
static const char *describe_content(struct slice head)
{
    static const struct {
        const char *magic, *description;
    } signatures[] = {
        {.magic = "\177ELF", .description = "an ELF program or library"},
        {.magic = "PK\x03\x04", .description = "a zip archive, which must first be unpacked"},
        {.magic = "BZh",
         .description = "compressed with bzip2, where sonde undoes only gzip, zstd and LZ4"},
        {.magic = "\3757zXZ",
         .description = "compressed with xz, where sonde undoes only gzip, zstd and LZ4"},
        {.magic = "SQLite format 3",
         .description = "a database of sonde's, which must be named on the command line"},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (slice_starts_with(head, signatures[i].magic))
            return signatures[i].description;
    if (memchr(head.data, '\0', head.size))
        return "binary data";
    struct slice line = {"", 0};
    head = slice_trim(head);
    slice_split(&head, '\n', &line);
    line = slice_trim((struct slice){line.data, min_size(line.size, 40)});
    return atom_text(atom_printf("text that starts `%.*s`", (int)line.size, line.data));
}

static bool named_as_trace(const char *path)
{
    const char *name = strrchr(path, '/') ?: path;
    for (size_t i = 0; format_at(i); i++)
        if (format_at(i)->extension && strcasestr(name, format_at(i)->extension))
            return true;
    return false;
}

static bool holds_nothing(struct slice head)
{
    for (size_t i = 0; i < head.size; i++)
        if (!isspace((unsigned char)head.data[i]) && head.data[i] != '[' && head.data[i] != ']')
            return false;
    return head.size < SNIFF_BYTES;
}

static bool is_nsight_report(const char *path, struct slice head)
{
    return slice_starts_with(head, "NVIDIA Tegra Profiler Report") ||
           slice_ends_with(slice_of(path), ".nsys-rep") ||
           slice_ends_with(slice_of(path), ".qdrep");
}

static const struct damage *first_damage(const struct stream *stream)
{
    while (stream && !stream->damage.loss)
        stream = stream->inner;
    return stream ? &stream->damage : NULL;
}

static struct error *read_content(const struct read_options *options, struct source *source,
                                  struct slice head, bool named)
{
    const struct format *format = options->format;
    bool suspect = named || named_as_trace(source->path);
    if (holds_nothing(head)) {
        if (!first_damage(source->stream))
            source_loss(source, suspect ? LOSS_FILE_EMPTY : LOSS_FILE_EMPTY_IN_FOLDER, NULL, 0);
        return NULL;
    }
    format = format ?: format_sniff(head);
    if (format)
        return read_and_account(format, source, options->threads);
    if (is_nsight_report(source->path, head)) {
        atom path = atom_of_string(source->path);
        if (named)
            return error_new("%s", atom_text(loss_sentence(LOSS_NSIGHT_REPORT, path)));
        source_losses(source, LOSS_NSIGHT_REPORT, path, 1);
        return NULL;
    }
    if (first_damage(source->stream))
        return NULL; // Too little came through to tell; the damage is reported.
    if (named)
        return error_new("it is %s; sonde reads %s", describe_content(head), known_formats());
    source_loss(source, suspect ? LOSS_FILE_NOT_A_TRACE : LOSS_FILE_UNKNOWN_FORMAT, NULL, 0);
    return NULL;
}

static struct error *read_source(const struct read_options *options, struct source *source,
                                 bool named, bool in_archive);

static struct error *read_archive(const struct read_options *options, const struct source *archive)
{
    SCOPED(tar_destroy) struct tar *tar = tar_create(archive->stream);
    for (uint64_t order = archive->order + 1;; order++) {
        const char *name;
        struct source member = *archive;
        member.order = order;
        TRY(tar_next(tar, &name, &member.stream));
        if (!member.stream)
            return NULL;
        member.path = atom_text(atom_printf("%s/%s", archive->path, name));
        struct error *error =
            file_is_auxiliary(name) ? NULL : read_source(options, &member, false, true);
        stream_destroy(&member.stream);
        TRY(error_wrap(error, "%s", name));
    }
}

static struct error *read_source(const struct read_options *options, struct source *source,
                                 bool named, bool in_archive)
{
    TRY(decompress(&source->stream));
    TRY(decode_text(&source->stream));
    struct slice head;
    TRY(stream_peek(source->stream, SNIFF_BYTES, &head));
    head.size = min_size(head.size, SNIFF_BYTES);
    TRY(tar_sniff(head) && !in_archive ? read_archive(options, source)
                                       : read_content(options, source, head, named));

    struct sink *sink = source_sink(source);
    for (const struct stream *stream = source->stream; stream; stream = stream->inner)
        if (stream->damage.loss)
            sink_loss(sink,
                      &(struct loss){
                          .id = stream->damage.loss,
                          .count = stream->damage.count,
                          .place = {.file = source->order, .position = stream->damage.at_byte},
                          .path = atom_of_string(source->path),
                          .unit = atom_of_string("byte"),
                      });
    return NULL;
}

static struct error *read_file(struct reading *reading, const struct task *task)
{
    const struct read_options *options = reading->options;
    const char *path = atom_text(task->file->path);
    struct source source = {
        .stream = NULL,
        .path = strcmp(path, "-") == 0 ? "standard input" : path,
        .order = task->file->order,
        .sinks = options->sinks,
        .needs = options->needs,

        .listed_symbol = options->listed_symbol,
        .workloads = &reading->workloads,
        .forest = reading->forest,
        .chrome = reading->chrome,
    };
    struct error *error =
        stream_open(path, options->progress ? &options->progress->done_bytes : NULL, &source.stream)
            ?: read_source(options, &source, task->file->named, false);
    stream_destroy(&source.stream);
    return error_wrap(error, "%s", source.path);
}

// After a failure only earlier files are still read, so that the same error wins every time.
static void read_tasks(void *argument)
{
    struct reading *reading = argument;
    for (size_t taken; (taken = reading->taken++) < reading->tasks.count;) {
        struct task *task = &reading->tasks.items[taken];
        uint64_t failure = reading->first_failure;
        if (task->file->order < failure)
            task->error = read_file(reading, task);
        while (task->error && task->file->order < failure &&
               !atomic_compare_exchange_weak(&reading->first_failure, &failure, task->file->order))
            continue;
    }
}

static int by_path(const void *first, const void *second)
{
    const struct file *a = first, *b = second;
    ORDER_BY(atom_compare(a->path, b->path));
    return COMPARE(b->named, a->named);
}

static int largest_first(const void *first, const void *second)
{
    const struct task *a = first, *b = second;
    ORDER_BY(COMPARE((uint64_t)b->file->size_bytes, (uint64_t)a->file->size_bytes));
    return COMPARE(a->file->order, b->file->order);
}

static uint64_t total_bytes(const struct reading *reading)
{
    int64_t total = 0;
    ARRAY_EACH(task, &reading->tasks) {
        if (task->file->size_bytes < 0)
            return 0;
        total += task->file->size_bytes;
    }
    return (uint64_t)total;
}

void number_files(file_list *files, loss_list *skipped)
{
    workloads_drop_companions(files);
    ARRAY_SORT(files, by_path);
    drop_duplicates(files, skipped);
    // The low half numbers the members of an archive.
    ARRAY_EACH(file, files)
        file->order = (uint64_t)(file - files->items) << 32;
}

// Finishes what had to wait for the last file.
static struct error *join_files(struct reading *reading)
{
    const struct read_options *options = reading->options;
    if (options->part) {
        options->part->needs_all_files = reading->workloads.files.count ||
                                         !forest_is_empty(reading->forest) ||
                                         !chrome_run_is_empty(reading->chrome);
        if (options->part->needs_all_files)
            return NULL;
    }
    struct source run = {.order = WHOLE_RUN.file,
                         .sinks = options->sinks,
                         .needs = options->needs,
                         .forest = reading->forest};
    TRY(chrome_run_join(reading->chrome, &run));
    TRY(workloads_join(&reading->workloads, &run));
    return forest_join(reading->forest, &run, options->threads);
}

struct error *read_files(const file_list *files, const struct read_options *options)
{
    struct reading reading = {
        .options = options,
        .first_failure = UINT64_MAX,
        .workloads = WORKLOADS_INIT,
        .forest = forest_create(),
        .chrome = chrome_run_create(),
    };
    ARRAY_EACH(file, files)
        ARRAY_PUSH(&reading.tasks, (struct task){.file = file});
    ARRAY_SORT(&reading.tasks, largest_first);
    if (options->progress)
        options->progress->total_bytes = total_bytes(&reading);
    memory_expect_growth();
    if (reading.tasks.count)
        workers_run(options->threads, read_tasks, &reading);

    struct error *error = NULL;
    ARRAY_EACH(task, &reading.tasks) {
        if (task->file->order == reading.first_failure)
            error = task->error;
        else
            error_destroy(task->error);
    }
    if (options->part)
        options->part->failure = reading.first_failure;
    error = error ?: join_files(&reading);
    workloads_deinit(&reading.workloads);
    forest_destroy(reading.forest);
    chrome_run_destroy(reading.chrome);
    array_deinit(&reading.tasks);
    return error;
}
