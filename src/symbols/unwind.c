#include "symbols/unwind.h"

enum {
    MAX_FRAMES = 8192, // As many as fit the largest copy that the kernel makes.
};

struct architecture {
    unsigned frame_pointer, stack_pointer;
    uint64_t code_mask; // AArch64 may sign a return address in its top bits.
};

static const struct architecture x86_64 = {6, X86_64_STACK_POINTER, UINT64_MAX};
static const struct architecture aarch64 = {29, AARCH64_STACK_POINTER, (UINT64_C(1) << 48) - 1};

struct walk {
    const struct architecture *architecture;
    struct stack_copy stack;
    struct registers registers;
    uint64_t pc;
};

enum step {
    STEP_TAKEN,
    STEP_END,
    STEP_OUT_OF_STACK,
};

ALWAYS_INLINE void restore(struct walk *walk, const struct unwind_rule *rule, unsigned number,
                           uint64_t address)
{
    uint64_t value;
    if (stack_read(&walk->stack, address, &value))
        register_set(&walk->registers, number, value);
    // In an epilogue the rules still point at registers that have been popped.
    else if (address >= walk->stack.address || number == rule->return_register)
        walk->registers.known &= ~(1U << number);
}

// Each of these two is false if the CFA cannot be found.
static bool apply_offsets(struct walk *walk, const struct unwind_rule *rule)
{
    uint64_t frame_address;
    if (!register_get(&walk->registers, rule->base_register, &frame_address))
        return false;
    frame_address += (uint64_t)rule->base_offset;
    register_set(&walk->registers, walk->architecture->stack_pointer, frame_address);
    for (size_t i = 0; i < rule->saved_count; i++)
        restore(walk, rule, rule->saved[i].number, frame_address + (uint64_t)rule->saved[i].offset);
    return true;
}

static bool apply_expressions(struct walk *walk, const struct unwind_rule *rule)
{
    const struct registers callee = walk->registers;
    uint64_t frame_address, value;
    if (!expression_evaluate(rule->frame_address, &callee, &walk->stack, 0, &frame_address))
        return false;
    register_set(&walk->registers, walk->architecture->stack_pointer, frame_address);
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct saved_register *saved = &rule->saved[i];
        enum outcome outcome =
            expression_evaluate(saved->place, &callee, &walk->stack, frame_address, &value);
        if (outcome == OUTCOME_ADDRESS)
            restore(walk, rule, saved->number, value);
        else if (outcome == OUTCOME_VALUE)
            register_set(&walk->registers, saved->number, value);
        else
            walk->registers.known &= ~(1U << saved->number);
    }
    return true;
}

static enum step follow_rule(struct walk *walk, const struct unwind_rule *rule)
{
    if (rule->outermost ||
        !(rule->plain ? apply_offsets(walk, rule) : apply_expressions(walk, rule)))
        return STEP_END;
    return register_get(&walk->registers, rule->return_register, &walk->pc) ? STEP_TAKEN
                                                                            : STEP_OUT_OF_STACK;
}

static enum step follow_frame_pointer(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t frame, outer;
    if (!register_get(&walk->registers, architecture->frame_pointer, &frame) ||
        !stack_read(&walk->stack, frame, &outer) || !stack_read(&walk->stack, frame + 8, &walk->pc))
        return STEP_END;
    register_set(&walk->registers, architecture->frame_pointer, outer);
    register_set(&walk->registers, architecture->stack_pointer, frame + 16);
    return STEP_TAKEN;
}

bool unwind(const struct space *space, const struct snapshot *snapshot, code_list *frames)
{
    struct code code = space_find(space, snapshot->pc);
    ARRAY_PUSH(frames, code);
    if (snapshot->machine != EM_X86_64 && snapshot->machine != EM_AARCH64)
        return true;
    const struct architecture *architecture = snapshot->machine == EM_X86_64 ? &x86_64 : &aarch64;
    struct walk walk = {architecture, {0, snapshot->stack}, snapshot->registers, snapshot->pc};
    if (!register_get(&walk.registers, architecture->stack_pointer, &walk.stack.address))
        return true;

    const uint64_t *stack_pointer = &walk.registers.values[architecture->stack_pointer];
    bool interrupted = true;
    for (int depth = 1; depth < MAX_FRAMES; depth++) {
        const struct unwind_rule *rule =
            code.module ? module_rule(code.module, code.offset, snapshot->machine) : NULL;
        uint64_t before = *stack_pointer;
        enum step step = rule ? follow_rule(&walk, rule) : follow_frame_pointer(&walk);
        if (step != STEP_TAKEN)
            return step == STEP_END;
        // Only a function that has called nothing can do without a frame.
        bool signal = rule && rule->signal;
        if (!signal && (*stack_pointer < before || (*stack_pointer == before && !interrupted)))
            return true;
        interrupted = signal;
        code = space_find(space, (walk.pc & architecture->code_mask) - !interrupted);
        if (!code.module || code.module->key.kind == MODULE_DATA)
            return true;
        ARRAY_PUSH(frames, code);
    }
    return false;
}
