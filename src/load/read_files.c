#include "load/read_files.h"

#include "formats/rocprof/workloads.h"
#include "input/decompress.h"
#include "input/encoding.h"
#include "input/tar.h"

#include <ctype.h>

struct task {
    const struct file *file;
    uint64_t order;
    struct error *error;
};

struct reading {
    const struct read_options *options;
    ARRAY(struct task) tasks;
    atomic_size_t taken;
    atomic_uint_least64_t first_failure; // The least `order` that has failed.
    struct workloads workloads;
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
        {"\177ELF", "an ELF program or library"},
        {"PK\x03\x04", "a zip archive, which must first be unpacked"},
        {"BZh", "compressed with bzip2, where sonde undoes only gzip, zstd and LZ4"},
        {"\3757zXZ", "compressed with xz, where sonde undoes only gzip, zstd and LZ4"},
        {"SQLite format 3", "an SQLite database, which must be named on the command line"},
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

static const struct damage *first_damage(const struct stream *stream)
{
    while (stream && !stream->damage.reason)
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
            source_loss(source, suspect ? LOSS_DAMAGE : LOSS_REPAIRED, "the file is empty", NULL,
                        0);
        return NULL;
    }
    format = format ?: format_sniff(head);
    if (format)
        return format->read(source);
    if (first_damage(source->stream))
        return NULL; // Too little came through to tell; the damage is reported.
    if (named)
        return error_new("it is %s; sonde reads %s", describe_content(head), known_formats());
    source_loss(source, suspect ? LOSS_DAMAGE : LOSS_WARNING,
                suspect ? "a file that is named as a trace, but is none, was skipped"
                        : "a file in no known format was skipped",
                NULL, 0);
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
        if (stream->damage.reason)
            sink->loss(sink, &(struct loss){LOSS_DAMAGE,
                                            stream->damage.reason,
                                            stream->damage.count,
                                            {source->order, stream->damage.at_byte},
                                            source->path,
                                            "byte"});
    return NULL;
}

static struct error *read_file(struct reading *reading, const struct task *task)
{
    const struct read_options *options = reading->options;
    const char *path = atom_text(task->file->path);
    struct source source = {NULL,
                            strcmp(path, "-") == 0 ? "standard input" : path,
                            task->order,
                            options->sinks,
                            options->needs,
                            options->signed_times,
                            options->listed_symbol,
                            &reading->workloads};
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
        if (task->order < failure)
            task->error = read_file(reading, task);
        while (task->error && task->order < failure &&
               !atomic_compare_exchange_weak(&reading->first_failure, &failure, task->order))
            continue;
    }
}

static int by_path(const void *first, const void *second)
{
    const struct file *a = first, *b = second;
    return atom_compare(a->path, b->path) ?: COMPARE(b->named, a->named);
}

static int largest_first(const void *first, const void *second)
{
    const struct task *a = first, *b = second;
    return COMPARE((uint64_t)b->file->size_bytes, (uint64_t)a->file->size_bytes)
               ?: COMPARE(a->order, b->order);
}

// Each file, largest first, goes to the rank that has the least so far.
static void keep_part(struct reading *reading, const struct read_part *part)
{
    enum {
        OPENING_BYTES = 4096, // About what any file costs.
    };
    SCOPED(free_pointer) int64_t *bytes = xcalloc((size_t)part->count, sizeof *bytes);
    size_t kept = 0;
    ARRAY_EACH(task, &reading->tasks) {
        int least = 0;
        for (int rank = 1; rank < part->count; rank++)
            least = bytes[rank] < bytes[least] ? rank : least;
        bytes[least] += task->file->size_bytes + OPENING_BYTES;
        if (least == part->rank)
            reading->tasks.items[kept++] = *task;
    }
    reading->tasks.count = kept;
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

struct error *read_files(file_list *files, const struct read_options *options)
{
    struct reading reading = {
        .options = options, .first_failure = UINT64_MAX, .workloads = WORKLOADS_INIT};
    workloads_drop_companions(files);
    ARRAY_SORT(files, by_path);
    ARRAY_EACH(file, files) {
        if (file > files->items && file[-1].path == file->path)
            continue;
        // The low half of an order numbers the members of an archive.
        ARRAY_PUSH(&reading.tasks, (struct task){file, (uint64_t)reading.tasks.count << 32, NULL});
    }
    ARRAY_SORT(&reading.tasks, largest_first);
    if (options->part)
        keep_part(&reading, options->part);
    if (options->progress)
        options->progress->total_bytes = total_bytes(&reading);
    if (reading.tasks.count)
        workers_run(options->threads, read_tasks, &reading);

    struct error *error = NULL;
    ARRAY_EACH(task, &reading.tasks) {
        if (task->order == reading.first_failure)
            error = task->error;
        else
            error_destroy(task->error);
    }
    if (options->part) {
        options->part->failure = reading.first_failure;
        options->part->has_workloads = reading.workloads.files.count;
    }
    if (!reading.workloads.files.count || !options->part)
        error = error ?: workloads_join(&reading.workloads, options->sinks[0], options->needs);
    workloads_deinit(&reading.workloads);
    array_deinit(&reading.tasks);
    return error;
}
