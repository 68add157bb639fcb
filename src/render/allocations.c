#include "render/allocations.h"

#include "base/units.h"
#include "render/escape.h"

#define COLUMNS "timestamp_us,host,pid,tid,allocator,address,size_bytes,function,file,line,stack"

void allocation_writer_deinit(struct allocation_writer *writer)
{
    map_deinit(&writer->stacks);
    text_deinit(&writer->line);
}

// `key` is the column's name as JSON has it, with what comes before.
static void put_null(const struct allocation_writer *writer, struct text *line, const char *key,
                     bool is_null)
{
    text_add(line, slice_of(writer->json ? key : *key == ',' ? "," : ""));
    if (is_null && writer->json)
        text_add(line, slice_of("null"));
}

// printf would take most of the time.
static void put_number(const struct allocation_writer *writer, struct text *line, const char *key,
                       uint64_t number, bool known)
{
    put_null(writer, line, key, !known);
    char digits[20], *first = digits + sizeof digits;
    for (; known && (number || first == digits + sizeof digits); number /= 10)
        *--first = (char)('0' + number % 10);
    text_add(line, (struct slice){first, (size_t)(digits + sizeof digits - first)});
}

static void put_text(const struct allocation_writer *writer, struct text *line, const char *key,
                     struct slice text)
{
    put_null(writer, line, key, !text.size);
    if (text.size)
        (writer->json ? escape_json : escape_csv)(line, text);
}

static atom stack_columns(const struct allocation_writer *writer, stack_id stack)
{
    const struct frame *frame = stack ? frame_get(stack_leaf(stack)) : &(struct frame){0};
    SCOPED(text_deinit) struct text whole = {0}, columns = {0};
    stack_describe(stack, &whole);
    put_text(writer, &columns, ",\"function\":", atom_slice(frame->function));
    put_text(writer, &columns, ",\"file\":", atom_slice(frame->file));
    put_number(writer, &columns, ",\"line\":", (uint64_t)frame->line, frame->line > 0);
    put_text(writer, &columns, ",\"stack\":", text_slice(&whole));
    text_add(&columns, slice_of(writer->json ? "}\n" : "\n"));
    return atom_of(text_slice(&columns));
}

void allocation_write(struct allocation_writer *writer, const struct heap_facts *facts,
                      const struct heap_event *event)
{
    if (!writer->rows++ && !writer->json)
        fputs(COLUMNS "\n", writer->out);
    struct text *line = &writer->line;
    bool allocates = heap_action_allocates(event->action);
    text_clear(line);
    put_number(writer, line, "{\"timestamp_us\":",
               (uint64_t)(max_i64(event->at_ns - facts->start_ns, 0) / MICROSECOND),
               facts->detail == HEAP_TIMESTAMPS);
    put_text(writer, line, ",\"host\":", atom_slice(facts->process.host));
    put_number(writer, line, ",\"pid\":", (uint64_t)facts->process.pid, facts->process.pid >= 0);
    put_number(writer, line, ",\"tid\":", (uint64_t)event->tid, event->tid >= 0);
    put_text(writer, line, ",\"allocator\":", slice_of(heap_action_name(event->action)));
    put_number(writer, line, ",\"address\":", event->address, event->action != HEAP_EXEC);
    put_number(writer, line, ",\"size_bytes\":", (uint64_t)event->size_bytes,
               allocates || event->action == HEAP_MUNMAP);

    stack_id stack = allocates ? event->stack : 0;
    struct written_stack *written = MAP_GET(&writer->stacks, &stack);
    written->columns = written->columns ?: stack_columns(writer, stack);
    text_add(line, atom_slice(written->columns));
    fwrite(line->items, 1, line->count, writer->out);
}
