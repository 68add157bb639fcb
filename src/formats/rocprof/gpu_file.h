// gpu_file.h: what one of rocprofiler's files says, until all are joined. Private to this folder.
#pragma once

#include "base/map.h"
#include "formats/format.h"
#include "formats/rocprof/workloads.h"
#include "model/journal.h"

#define DISASSEMBLY_SUFFIX "_code_obj_info.json"

enum gpu_role {
    GPU_RESULTS,
    GPU_DISASSEMBLY,
    GPU_SAMPLE_CSV,
    GPU_DISPATCH_CSV,
    GPU_SETTINGS, // The hardware, or the interval.
};

// Numbers are UNKNOWN, and atoms 0, where the file does not say.
struct gpu_agent {
    int64_t id, wave_size, most_waves;
};

struct gpu_object {
    int64_t key, load_base, load_size;
};

struct gpu_kernel {
    int64_t key, object;
    atom symbol, name;
};

struct gpu_dispatch {
    int64_t key, kernel_id, agent, tid, start_ns, end_ns;
    atom kernel; // Where there is no id to look up.
};

// What samples have in common, apart from their dispatch.
struct gpu_site {
    struct gpu_site_key {
        int64_t object; // 0 for unknown code, and UNKNOWN in a CSV file.
        int64_t offset;
        int64_t text_index;
        atom text, source; // Where there is no index.
        atom stall, type;
        uint64_t issue; // enum issue
    } key;
};

struct gpu_sample {
    struct gpu_site_key site;
    int64_t at_ns, dispatch;
    int64_t lanes, waves;
};

struct gpu_instruction {
    int64_t address, size;
    atom text, source;
};

struct gpu_symbol {
    int64_t object;
    atom name;
    size_t count; // Its instructions follow those of the symbol before it.
};

struct gpu_file {
    enum gpu_role role;
    atom path;
    uint64_t order;
    atom host, executable, command;
    int64_t pid, interval;
    ARRAY(struct gpu_agent) agents;
    MAP(struct gpu_object) objects;
    MAP(struct gpu_kernel) kernels;
    MAP(struct gpu_dispatch) dispatches;
    atom_list texts, sources;
    MAP(struct gpu_site) sites;
    struct journal samples;
    ARRAY(struct gpu_symbol) symbols;
    ARRAY(struct gpu_instruction) instructions;
};

// A new file among the source's workloads, which own it.
struct gpu_file *gpu_file_create(const struct source *source, enum gpu_role role);

// The fields of a sample as they are written; `data` is NULL for an absent one.
struct gpu_sample_text {
    struct slice timestamp, mask, dispatch;
    struct slice issued, type, stall, waves; // Stochastic samples have these.
};

// Fills all of `*sample` but its instruction. False if a field is missing or impossible.
bool gpu_sample_parse(const struct gpu_sample_text *text, struct gpu_sample *sample);
void gpu_file_add_sample(struct gpu_file *file, const struct gpu_sample *sample);

// A whole number from 0, or UNKNOWN.
int64_t gpu_amount(struct slice text);

void gpu_file_loss(const struct gpu_file *file, struct sink *sink, enum severity severity,
                   const char *reason, int64_t count);

// The path up to and with its last slash.
struct slice folder_of(atom path);

// samples.c: pushes the samples of `file`. `dispatches` is the file that has those, or NULL.
MUST_CHECK struct error *push_gpu_samples(struct gpu_file *file, const struct gpu_file *dispatches,
                                          struct gpu_agent agent, struct sink *sink,
                                          unsigned needs);

// disassembly.c: pushes the instructions of `file`, at the offsets that `results` gives them.
void push_disassembly(const struct gpu_file *file, const struct gpu_file *results,
                      struct sink *sink);

// settings.c: profiling_config.yaml.
bool gpu_settings_sniff(struct slice head);
MUST_CHECK struct error *gpu_settings_read(struct source *source);
