#include "formats/format.h"

extern const struct format rocprof_format, rocprof_code_format, rocprof_csv_format, capture_format,
    perf_data_format, pprof_format, otlp_protobuf_format, jaeger_format, otlp_json_format,
    renacer_format, dftracer_format, chrome_format, strace_format, perf_script_format,
    folded_format, memray_format, hyperfine_format, google_benchmark_format,
    pytest_benchmark_format, intel_llvm_format;

// Tried in order against the first bytes: magic numbers first, loose text formats last.
static const struct format *const formats[] = {
    &capture_format,   &memray_format,           &perf_data_format,        &otlp_protobuf_format,
    &pprof_format,     &rocprof_format,          &rocprof_code_format,     &rocprof_csv_format,
    &hyperfine_format, &google_benchmark_format, &pytest_benchmark_format, &intel_llvm_format,
    &jaeger_format,    &otlp_json_format,        &renacer_format,          &dftracer_format,
    &chrome_format,    &strace_format,           &perf_script_format,      &folded_format,
};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
    const struct format *format;
    for (size_t i = 0; (format = format_at(i)) && strcmp(format->name, name) != 0; i++)
        continue;
    return format;
}

const struct format *format_sniff(struct slice head)
{
    const struct format *format;
    for (size_t i = 0; (format = format_at(i)) && !format->sniff(head); i++)
        continue;
    return format;
}

void source_loss(const struct source *source, enum severity severity, const char *reason,
                 const char *unit, uint64_t position)
{
    struct sink *sink = source_sink(source);
    sink->loss(sink,
               &(struct loss){severity, reason, 1, {source->order, position}, source->path, unit});
}
