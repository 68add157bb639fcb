#include "runtimes/go/program.h"

#include "symbols/process/mapped_files.h"

enum {
    MAX_STACK_BYTES = 1 << 20,
};

bool go_program_init(struct go_program *program, const struct attach_request *request)
{
    *program = (struct go_program){.pid = request->pid};
    SCOPED(remote_binary_close) struct remote_binary binary = {0};
    if (!remote_binary_open(&binary, request->pid, &request->mapping) ||
        binary.file.machine != EM_X86_64 || !is_go_binary(&binary.file))
        return false;
    SCOPED(free_pointer) char *path = xasprintf("/proc/%d/exe", (int)request->pid);
    program->shift = binary.shift;
    program->module = atom_of(without_deleted_mark(request->mapping.path));
    return elf_file_open(&program->file, path) && go_tables_init(&program->tables, &program->file);
}

void go_program_deinit(struct go_program *program)
{
    elf_file_close(&program->file);
    text_deinit(&program->stack);
    array_deinit(&program->sources);
    array_deinit(&program->calls);
}

bool go_read_goroutine(const struct go_program *program, uint64_t address, struct goroutine *out)
{
    return address % WORD == 0 && remote_read(program->pid, address, sizeof *out, out) &&
           out->self == address;
}

static stack_id push_call(struct go_program *program, stack_id stack, uint64_t address)
{
    struct go_function function;
    program->sources.count = 0;
    if (go_function_at(&program->tables, address, &function))
        go_sources_find(&program->tables, &function, address, &program->sources);
    for (size_t i = program->sources.count; i > 0; i--) {
        const struct source_frame *source = &program->sources.items[i - 1];
        struct frame frame = {.function = source->function,
                              .module = program->module,
                              .file = source->file,
                              .line = source->line,
                              .flags = i < program->sources.count ? FRAME_INLINED : 0};
        stack = stack_push(stack, frame_of(&frame));
    }
    return stack;
}

stack_id go_stopped_stack(struct go_program *program, const struct goroutine *goroutine,
                          uint64_t pc, uint64_t sp)
{
    if (sp < goroutine->stack_start || goroutine->stack_end - sp > MAX_STACK_BYTES ||
        !remote_bytes(program->pid, sp, goroutine->stack_end - sp, &program->stack))
        return 0;
    struct stack_copy copy = {.address = sp, .bytes = text_slice(&program->stack)};
    program->calls.count = 0;
    for (struct go_function function;; sp += WORD) {
        uint64_t address = pc - 1 - program->shift;
        if (!go_function_at(&program->tables, address, &function))
            return 0;
        ARRAY_PUSH(&program->calls, address);
        if (function.is_outermost)
            break;
        sp += (uint64_t)go_frame_bytes(&program->tables, &function, address);
        if (!stack_read(&copy, sp, &pc))
            return 0;
    }
    stack_id stack = 0;
    for (size_t i = min_size(program->calls.count, MAX_STACK_FRAMES / 8); i > 0; i--)
        stack = push_call(program, stack, program->calls.items[i - 1]);
    return stack;
}

// A return is the byte 0xc3 at a place where the function has no frame. That byte in an operand
// there only makes an endless function pass for an ordinary one.
static bool can_return(const struct go_program *program, const struct go_function *function)
{
    SCOPED(text_deinit) struct text code = {0};
    if (!remote_bytes(program->pid, function->start + program->shift,
                      function->end - function->start, &code))
        return true;
    for (size_t at = 0; at < code.count; at++)
        if ((uint8_t)code.items[at] == 0xc3 &&
            go_frame_bytes(&program->tables, function, function->start + at) == 0)
            return true;
    return false;
}

bool go_sleeps_in_endless_loop(struct go_program *program)
{
    struct go_function function;
    for (size_t i = 0; i + 1 < program->calls.count; i++)
        if (go_function_at(&program->tables, program->calls.items[i], &function) &&
            slice_is(function.name, "time.Sleep"))
            return go_function_at(&program->tables, program->calls.items[i + 1], &function) &&
                   !can_return(program, &function);
    return false;
}
