#include "symbols/optimisation.h"

#include "base/text/pattern.h"
#include "symbols/disassemble.h"

#define STACK_SLOT "\\(%r[bs]p[,)]|\\[(sp|x29)"
#define LAST_USED_REGISTER "%r1[2-5]|\\b[xw]2[0-2]\\b"
#define STORED_ARGUMENT "^mov\\w* +%[er]di, ?[^,]*\\(%r[bs]p\\)|^stu?r +[xw]0, \\[(sp|x29)"

enum {
    INSTRUCTIONS_A_PLACE = 16,
    MAX_LAST_USED_PCT = 2,
    CERTAIN_STACK_PCT = 40,
    // Optimised loops reach this too, with arrays on the stack or with doubles across calls.
    LIKELY_STACK_PCT = 15,
    MIN_STORING_PCT = 25,
};

static void decode(struct module *module, uint64_t offset, decoded_list *instructions)
{
    struct machine_code code = module_code(module, offset);
    if (code.bytes.size && !disassembler_problem())
        disassemble(code.machine, code.bytes, code.address, INSTRUCTIONS_A_PLACE, instructions);
}

static size_t count_matches(const decoded_list *instructions, const char *expression)
{
    SCOPED(pattern_destroy) struct pattern *pattern = NULL;
    error_destroy(pattern_create(expression, &pattern));
    assert(pattern);
    size_t count = 0;
    ARRAY_EACH(instruction, instructions)
        count += pattern_last_match(pattern, atom_slice(instruction->text)).data != NULL;
    return count;
}

// Whether the function at `offset` begins by putting its first argument on the stack.
static bool stores_argument(struct module *module, uint64_t offset)
{
    SCOPED(array_deinit) source_chain sources = {0};
    SCOPED(array_deinit) decoded_list start = {0};
    decode(module, module_locate(module, offset, &sources).start, &start);
    return count_matches(&start, STORED_ARGUMENT);
}

// Such code keeps every variable on the stack. An optimiser puts one there only when it has used up
// the registers, and takes last those that a function must save.
bool code_is_unoptimised(struct module *module, const uint64_t *offsets, size_t count)
{
    SCOPED(array_deinit) decoded_list sampled = {0};
    for (size_t i = 0; i < count; i++)
        decode(module, offsets[i], &sampled);
    size_t on_stack = count_matches(&sampled, STACK_SLOT);
    if (100 * on_stack <= LIKELY_STACK_PCT * sampled.count ||
        100 * count_matches(&sampled, LAST_USED_REGISTER) > MAX_LAST_USED_PCT * sampled.count)
        return false;
    size_t storing = 0;
    for (size_t i = 0; i < count; i++)
        storing += stores_argument(module, offsets[i]);
    return 100 * on_stack > CERTAIN_STACK_PCT * sampled.count ||
           100 * storing >= MIN_STORING_PCT * count;
}
