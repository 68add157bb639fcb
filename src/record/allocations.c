// Digests the heap: names the stacks that allocate, and writes the rest as it comes.
#include "record/digest.h"
#include "record/python_stacks.h"

static struct space *heap_space(struct digest *digest, pid_t pid)
{
    return &digest_process(digest, pid)->heap_space;
}

static void digest_mapping(struct digest *digest, const struct event *event)
{
    int64_t mapped_ns;
    EVENT_DETAIL(event, &mapped_ns);
    struct slice line = event->parts[PART_TEXT];
    struct perf_record record;
    if (!proc_next_mapping(&line, event->pid, &record))
        return;
    digest_check_mapping(digest, mapped_ns, &record.mapping);
    tasks_map(&digest->tasks, event->pid, &record.mapping, heap_space(digest, event->pid));
}

// The frames that lie beyond the innermost that is not code were guessed wrongly. Those of the
// preloaded library are not the program's.
static stack_id native_stack(struct digest *digest, const struct event *event)
{
    const struct space *space = heap_space(digest, event->pid);
    struct slice returns = event->parts[PART_STACK];
    code_list *frames = &digest->chains.unwound;
    frames->count = 0;
    for (size_t left = returns.size; left > 0; left -= sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, returns.data + left - sizeof address, sizeof address);
        struct code code = space_find(space, address - 1);
        if (!code.module && frames->count)
            break;
        if (!code.module || code.module->key.path != digest->library)
            ARRAY_PUSH(frames, code);
    }
    return chains_unwound_stack(&digest->chains);
}

static bool is_operator_new(frame_id frame)
{
    return slice_starts_with(atom_slice(frame_get(frame)->function), "operator new");
}

// One form of new may call another, and have helpers inlined in it.
static struct heap_origin without_new(struct heap_origin origin)
{
    for (stack_id at = origin.stack; at; at = stack_caller(at)) {
        if (is_operator_new(stack_leaf(at)))
            origin = (struct heap_origin){stack_caller(at), HEAP_NEW};
        else if (!(frame_get(stack_leaf(at))->flags & FRAME_INLINED) || origin.action == HEAP_NEW)
            break;
    }
    return origin;
}

static void digest_origin(struct digest *digest, const struct event *event)
{
    struct origin_event sent;
    EVENT_DETAIL(event, &sent);
    struct heap_origin origin = {native_stack(digest, event), sent.action};
    if (origin.action != HEAP_MMAP && origin.action != HEAP_MREMAP)
        origin = without_new(origin);
    origin.stack = python_merge(&digest->python, origin.stack, sent.cut, event->parts[PART_PYTHON]);
    capture_heap_origin(&digest->writer, event->pid, origin);
}

void digest_heap(struct digest *digest, const struct event *event)
{
    struct capture_writer *writer = &digest->writer;
    struct heap_facts facts;
    struct heap_total total;
    struct heap_size_event size;
    switch (event->type) {
    case EVENT_HEAP:
        EVENT_DETAIL(event, &facts);
        capture_heap(writer, event->pid, facts.detail, facts.start_ns + digest->epoch_ns);
        break;
    case EVENT_HEAP_MAPPING:
        digest_mapping(digest, event);
        break;
    case EVENT_HEAP_ORIGIN:
        digest_origin(digest, event);
        break;
    case EVENT_HEAP_CODE:
        capture_heap_code(writer, event->pid, event->parts[PART_DETAIL]);
        break;
    case EVENT_HEAP_TOTAL:
        EVENT_DETAIL(event, &total);
        capture_heap_total(writer, event->pid, &total);
        break;
    case EVENT_HEAP_SIZE:
        EVENT_DETAIL(event, &size);
        capture_heap_size(writer, event->pid, size.at_ns + digest->epoch_ns, size.bytes);
        break;
    default:
        space_deinit(heap_space(digest, event->pid));
        capture_heap_end(writer, event->pid);
        break;
    }
}
