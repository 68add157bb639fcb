#include "formats/rocprof/gpu_file.h"

#include <inttypes.h>

struct gpu_file *gpu_file_create(const struct source *source, enum gpu_role role)
{
    struct gpu_file *file = xmalloc(sizeof *file);
    *file = (struct gpu_file){role, atom_of_string(source->path), source->order, .pid = UNKNOWN,
                              .interval = UNKNOWN};
    pthread_mutex_lock(&source->workloads->lock);
    ARRAY_PUSH(&source->workloads->files, file);
    pthread_mutex_unlock(&source->workloads->lock);
    return file;
}

void workloads_deinit(struct workloads *workloads)
{
    ARRAY_EACH(each, &workloads->files) {
        struct gpu_file *file = *each;
        array_deinit(&file->agents);
        map_deinit(&file->objects);
        map_deinit(&file->kernels);
        map_deinit(&file->dispatches);
        array_deinit(&file->texts);
        array_deinit(&file->sources);
        map_deinit(&file->sites);
        journal_deinit(&file->samples);
        array_deinit(&file->symbols);
        array_deinit(&file->instructions);
        free(file);
    }
    array_deinit(&workloads->files);
}

void gpu_file_loss(const struct gpu_file *file, struct sink *sink, enum severity severity,
                   const char *reason, int64_t count)
{
    if (count)
        sink->loss(sink,
                   &(struct loss){severity, reason, count, {file->order}, atom_text(file->path)});
}

struct slice folder_of(atom path)
{
    struct slice text = atom_slice(path);
    const char *slash = memrchr(text.data, '/', text.size);
    return (struct slice){text.data, slash ? (size_t)(slash + 1 - text.data) : 0};
}

static const char *name_of(atom path)
{
    return atom_slice(path).data + folder_of(path).size;
}

// The files that one process wrote differ only in how their names end.
static atom prefix_of(const struct gpu_file *file)
{
    const char *ending = file->role == GPU_RESULTS      ? "results.json"
                         : file->role == GPU_SAMPLE_CSV ? "pc_sampling_"
                                                        : "kernel_trace";
    const char *path = atom_text(file->path), *name = name_of(file->path);
    return atom_of((struct slice){path, (size_t)((strcasestr(name, ending) ?: name) - path)});
}

static const struct gpu_file *sibling(const struct workloads *workloads,
                                      const struct gpu_file *file, enum gpu_role role)
{
    atom prefix = prefix_of(file);
    ARRAY_EACH(other, &workloads->files)
        if ((*other)->role == role && prefix_of(*other) == prefix)
            return *other;
    return NULL;
}

// Of the results with a disassembly's pid, those nearest to it in the tree of folders.
static const struct gpu_file *results_of(const struct workloads *workloads,
                                         const struct gpu_file *file)
{
    const struct gpu_file *nearest = NULL;
    size_t longest = 0;
    struct slice own = folder_of(file->path);
    ARRAY_EACH(other, &workloads->files) {
        if ((*other)->role != GPU_RESULTS || (*other)->pid != file->pid)
            continue;
        struct slice folder = folder_of((*other)->path);
        size_t shared = 0;
        while (shared < min_size(own.size, folder.size) && own.data[shared] == folder.data[shared])
            shared++;
        if (!nearest || shared > longest) {
            nearest = *other;
            longest = shared;
        }
    }
    return nearest;
}

static void push_dispatches(const struct gpu_file *file, struct sink *sink)
{
    atom category = atom_of_string("gpu"), unknown = atom_of_string("[unknown kernel]");
    int64_t untimed = 0;
    ARRAY_EACH(dispatch, &file->dispatches) {
        int64_t start_ns = dispatch->start_ns;
        bool timed = start_ns != UNKNOWN && dispatch->end_ns != UNKNOWN &&
                     time_is_valid(start_ns, dispatch->end_ns - start_ns);
        struct call call = {{.host = file->host,
                             .category = category,
                             .name = dispatch->kernel ?: unknown,
                             .kind = KIND_OTHER,
                             .pid = file->pid,
                             .tid = dispatch->tid},
                            timed ? start_ns : NO_TIME,
                            {timed ? dispatch->end_ns - start_ns : UNKNOWN, UNKNOWN, UNKNOWN}};
        sink->calls(sink, &call, 1);
        untimed += !timed;
    }
    gpu_file_loss(file, sink, LOSS_DAMAGE, "a dispatch has no valid times, so it is only counted",
                  untimed);
}

static void push_sampling(const struct gpu_file *file, int64_t interval, struct sink *sink)
{
    SCOPED(free_pointer) char *beside = xasprintf("%s.", atom_text(atom_of(folder_of(file->path))));
    SCOPED(free_pointer) char *folder = realpath(beside, NULL);
    const char *method = file->sites.items[0].key.issue ? "stochastic" : "host_trap";
    if (sink->sampling)
        sink->sampling(sink, &(struct sampling){file->host, atom_of_string(method), file->pid,
                                                interval, atom_of_string(folder)});
}

static struct error *push_samples(const struct workloads *workloads, struct gpu_file *file,
                                  struct sink *sink, unsigned needs)
{
    if (!file->sites.count) {
        gpu_file_loss(file, sink, LOSS_WARNING,
                      "the file has no PC samples; turn PC sampling on, or shorten its interval",
                      1);
        return NULL;
    }
    const struct gpu_agent *agent = file->agents.items;
    int64_t interval = UNKNOWN;
    atom folder = atom_of(folder_of(file->path));
    ARRAY_EACH(other, &workloads->files) {
        if ((*other)->role == GPU_SETTINGS && atom_of(folder_of((*other)->path)) == folder) {
            agent = agent ?: (*other)->agents.items;
            interval = max_i64(interval, (*other)->interval);
        }
    }
    gpu_file_loss(file, sink, LOSS_WARNING,
                  "nothing describes the GPU, so lanes and occupancy assume waves of 64 lanes and "
                  "32 waves a compute unit",
                  !agent && (needs & NEED_CODE));
    push_sampling(file, interval, sink);
    return push_gpu_samples(
        file, file->role == GPU_RESULTS ? file : sibling(workloads, file, GPU_DISPATCH_CSV),
        agent ? *agent : (struct gpu_agent){UNKNOWN, 64, 32}, sink, needs);
}

static void check_results(const struct workloads *workloads, const struct gpu_file *file,
                          struct sink *sink, unsigned needs)
{
    bool disassembled = false, repeated = false;
    ARRAY_EACH(each, &workloads->files) {
        const struct gpu_file *other = *each;
        if (other->pid != file->pid)
            continue;
        disassembled |= other->role == GPU_DISASSEMBLY && results_of(workloads, other) == file;
        repeated |=
            other->role == GPU_RESULTS && other->order < file->order && other->host == file->host;
    }
    if (!(needs & NEED_CODE) || !file->sites.count)
        return;
    gpu_file_loss(file, sink, LOSS_DAMAGE,
                  "an earlier results file has the same host and pid, so their instructions are "
                  "mixed up; read each workload on its own",
                  repeated);
    if (file->pid == UNKNOWN) {
        gpu_file_loss(file, sink, LOSS_DAMAGE,
                      "the results have no pid, so no disassembly can be joined to them", 1);
    } else if (!disassembled) {
        struct gpu_file missing = {.path = atom_printf("%s%" PRId64 DISASSEMBLY_SUFFIX,
                                                       atom_text(atom_of(folder_of(file->path))),
                                                       file->pid),
                                   .order = file->order};
        gpu_file_loss(&missing, sink, LOSS_WARNING,
                      "the disassembly is missing from the input, so only sampled instructions "
                      "are listed",
                      1);
    }
}

static struct error *push_file(const struct workloads *workloads, struct gpu_file *file,
                               struct sink *sink, unsigned needs)
{
    if (file->role == GPU_SETTINGS)
        return NULL;
    if (file->role == GPU_DISASSEMBLY) {
        const struct gpu_file *results = results_of(workloads, file);
        if (results)
            push_disassembly(file, results, sink);
        else if (file->pid != UNKNOWN)
            gpu_file_loss(file, sink, LOSS_WARNING,
                          "a disassembly was skipped, because no results have its pid; another "
                          "process may have overwritten them",
                          1);
        return NULL;
    }
    if (file->role == GPU_RESULTS) {
        struct process_facts facts =
            process_facts_of((struct process_key){file->host, 0, file->pid});
        facts.executable = file->executable;
        facts.command = file->command;
        sink->process(sink, &facts);
        check_results(workloads, file, sink, needs);
    } else {
        // The JSON has the same records, and more of each, unless it was cut before them.
        const struct gpu_file *results = sibling(workloads, file, GPU_RESULTS);
        if (results && (results->sites.count || results->dispatches.count))
            return NULL;
    }
    push_dispatches(file, sink);
    return file->role == GPU_DISPATCH_CSV ? NULL : push_samples(workloads, file, sink, needs);
}

static int in_order(const void *a, const void *b)
{
    return COMPARE((*(struct gpu_file *const *)a)->order, (*(struct gpu_file *const *)b)->order);
}

struct error *workloads_join(struct workloads *workloads, struct sink *sink, unsigned needs)
{
    ARRAY_SORT(&workloads->files, in_order);
    bool only_settings = true;
    ARRAY_EACH(file, &workloads->files) {
        TRY(push_file(workloads, *file, sink, needs));
        only_settings &= (*file)->role == GPU_SETTINGS;
    }
    if (only_settings && workloads->files.count)
        gpu_file_loss(workloads->files.items[0], sink, LOSS_WARNING,
                      "the workload has no PC samples, for no results file lies beside this", 1);
    return NULL;
}

struct workload_folder {
    atom key;
};

void workloads_drop_companions(file_list *files)
{
    SCOPED(map_deinit) MAP(struct workload_folder) folders = {0};
    ARRAY_EACH(file, files)
        if (strstr(name_of(file->path), "ps_file_results.json") ||
            strcmp(name_of(file->path), "profiling_config.yaml") == 0)
            (void)MAP_GET(&folders, &(atom){atom_of(folder_of(file->path))});
    size_t kept = 0;
    ARRAY_EACH(file, files) {
        struct slice path = atom_slice(file->path);
        bool companion = false;
        ARRAY_EACH(folder, &folders) {
            if (!slice_starts_with(path, atom_text(folder->key)))
                continue;
            struct slice rest = slice_from(path, atom_slice(folder->key).size);
            companion |= slice_is(rest, "log.txt") || slice_starts_with(rest, "src/") ||
                         slice_starts_with(rest, "perfmon/");
        }
        if (file->named || !companion || slice_contains(path, DISASSEMBLY_SUFFIX))
            files->items[kept++] = *file;
    }
    files->count = kept;
}
