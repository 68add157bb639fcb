// Reads rocprofiler's CSV files: samples, dispatches, and the two that describe the hardware.
#include "formats/line_losses.h"
#include "formats/rocprof/gpu_file.h"

typedef ARRAY(struct slice) field_list;

struct reading {
    const struct source *source;
    struct gpu_file *file;
    atom_list columns;
    field_list fields;
};

static void reading_deinit(struct reading *reading)
{
    array_deinit(&reading->columns);
    array_deinit(&reading->fields);
}

// A spreadsheet may have saved it with another than the comma. No heading contains any of them.
static char separator_of(struct slice head)
{
    for (size_t i = 0; i < head.size; i++)
        if (head.data[i] == ',' || head.data[i] == ';' || head.data[i] == '\t')
            return head.data[i];
    return ',';
}

// The writer does not escape a quote, so a quoted field ends only at one before a separator.
static bool split_fields(struct slice line, char separator, field_list *fields)
{
    const char ending[] = {'"', separator};
    fields->count = 0;
    for (const char *at = line.data, *end = at + line.size; at <= end;) {
        while (at < end && *at == ' ')
            at++;
        bool quoted = at < end && *at == '"';
        at += quoted;
        const char *stop = memmem(at, (size_t)(end - at), ending + !quoted, 1 + quoted);
        if (!stop && quoted && (at == end || end[-1] != '"'))
            return false;
        stop = stop ?: end - quoted;
        ARRAY_PUSH(fields, slice_trim((struct slice){at, (size_t)(stop - at)}));
        at = stop + quoted + 1;
    }
    return true;
}

// Tabs that separate empty fields stay.
static struct slice trim_row(struct slice line, char separator)
{
    if (separator != '\t')
        return slice_trim(line);
    line.size -= line.data[line.size - 1] == '\r';
    return line;
}

static bool is_column(struct slice heading, const char *name)
{
    return heading.size == strlen(name) && strncasecmp(heading.data, name, heading.size) == 0;
}

static struct slice field(const struct reading *reading, const char *name)
{
    for (size_t i = 0; i < min_size(reading->columns.count, reading->fields.count); i++)
        if (is_column(atom_slice(reading->columns.items[i]), name))
            return reading->fields.items[i];
    return (struct slice){0};
}

static int64_t amount(const struct reading *reading, const char *name)
{
    return gpu_amount(field(reading, name));
}

static atom name_in(const struct reading *reading, const char *name)
{
    struct slice text = field(reading, name);
    return text.size ? atom_of(text) : 0;
}

static bool read_sample(const struct reading *reading)
{
    struct gpu_sample_text text = {
        field(reading, "Sample_Timestamp"), field(reading, "Exec_Mask"),
        field(reading, "Dispatch_Id"),      field(reading, "Wave_Issued_Instruction"),
        field(reading, "Instruction_Type"), field(reading, "Stall_Reason"),
        field(reading, "Wave_Count"),
    };
    struct gpu_sample sample;
    if (!gpu_sample_parse(&text, &sample))
        return false;
    sample.site.text = name_in(reading, "Instruction");
    if (sample.site.text) { // Else the comment holds an address in unknown code.
        sample.site.source = name_in(reading, "Instruction_Comment");
        sample.site.object = sample.site.text_index = UNKNOWN;
    }
    gpu_file_add_sample(reading->file, &sample);
    return true;
}

static bool read_dispatch(const struct reading *reading)
{
    struct gpu_dispatch dispatch = {amount(reading, "Dispatch_Id"),
                                    UNKNOWN,
                                    UNKNOWN,
                                    amount(reading, "Thread_Id"),
                                    amount(reading, "Start_Timestamp"),
                                    amount(reading, "End_Timestamp"),
                                    name_in(reading, "Kernel_Name")};
    if (dispatch.key != UNKNOWN)
        *MAP_GET(&reading->file->dispatches, &dispatch.key) = dispatch;
    return dispatch.key != UNKNOWN;
}

static bool read_agent(const struct reading *reading)
{
    struct gpu_agent agent = {
        UNKNOWN, max_i64(amount(reading, "wave_size"), amount(reading, "Wave_Front_Size")),
        max_i64(amount(reading, "max_waves_per_cu"), 0)};
    if (agent.wave_size > 0)
        ARRAY_PUSH(&reading->file->agents, agent);
    return true;
}

static const struct csv_kind {
    const char *columns[2];
    enum gpu_role role;
    bool (*read_row)(const struct reading *reading);
} kinds[] = {
    {{"Sample_Timestamp", "Instruction"}, GPU_SAMPLE_CSV, read_sample},
    {{"Dispatch_Id", "Kernel_Name"}, GPU_DISPATCH_CSV, read_dispatch},
    {{"gpu_arch", "wave_size"}, GPU_SETTINGS, read_agent},
    {{"Node_Id", "Wave_Front_Size"}, GPU_SETTINGS, read_agent},
};

static const struct csv_kind *kind_of(struct slice head)
{
    SCOPED(array_deinit) field_list names = {0};
    struct slice line = {"", 0};
    head = slice_trim(head);
    slice_split(&head, '\n', &line);
    // Counter collection has a row for each counter of a dispatch.
    if (slice_contains(line, "Counter_Name") ||
        !split_fields(slice_trim(line), separator_of(line), &names))
        return NULL;
    for (const struct csv_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        size_t found = 0;
        ARRAY_EACH(name, &names)
            found += is_column(*name, kind->columns[0]) || is_column(*name, kind->columns[1]);
        if (found == 2)
            return kind;
    }
    return NULL;
}

static struct error *csv_read(struct source *source)
{
    TRY(refuse_bare_returns(source));
    struct slice head;
    TRY(stream_peek(source->stream, SNIFF_BYTES, &head));
    char separator = separator_of(slice_trim(head));
    const struct csv_kind *kind = kind_of(head);
    if (!kind)
        return error_new("it has neither the columns of PC samples nor those of a kernel trace");
    SCOPED(reading_deinit) struct reading reading = {source, gpu_file_create(source, kind->role)};
    SCOPED(chunk_deinit) struct chunk chunk = {0};
    struct chunks chunks;
    chunks_init(&chunks, source->stream, split_lines);
    for (uint64_t number = 1; chunks_next(&chunks, &chunk);) {
        for (struct slice rest = text_slice(&chunk.text), line; slice_split(&rest, '\n', &line);
             number++) {
            if (!slice_trim(line).size)
                continue;
            bool whole = split_fields(trim_row(line, separator), separator, &reading.fields);
            if (!reading.columns.count) {
                ARRAY_EACH(name, &reading.fields)
                    ARRAY_PUSH(&reading.columns, atom_of(*name));
            } else if (!whole || reading.fields.count != reading.columns.count ||
                       !kind->read_row(&reading)) {
                source_loss(source, LOSS_DAMAGE,
                            "a row with a missing or impossible field was skipped", "line", number);
            } else if (chunk.unterminated) {
                source_loss(source, LOSS_WARNING, LAST_LINE_UNENDED, "line", number);
            }
        }
    }
    return chunks_finish(&chunks);
}

static bool csv_sniff(struct slice head)
{
    return kind_of(head) != NULL;
}

const struct format rocprof_csv_format = {"rocprof-csv", "rocprofiler CSV", NULL, csv_sniff,
                                          csv_read};
