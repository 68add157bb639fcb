#include "symbols/disassemble.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <pthread.h>

static bool is_in_group(const cs_insn *instruction, cs_group_type group)
{
    return memchr(instruction->detail->groups, (int)group, instruction->detail->groups_count);
}

// A direct branch's last operand is its target.
static bool find_target(uint16_t machine, const cs_insn *instruction, uint64_t *target_out)
{
    if (machine == EM_X86_64) {
        const cs_x86 *x86 = &instruction->detail->x86;
        *target_out = (uint64_t)x86->operands[0].imm;
        return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
    }
    const cs_arm64 *arm = &instruction->detail->arm64;
    const cs_arm64_op *last = &arm->operands[arm->op_count ? arm->op_count - 1 : 0];
    *target_out = (uint64_t)last->imm;
    return arm->op_count && last->type == ARM64_OP_IMM;
}

static struct decoded decoded_of(uint16_t machine, const cs_insn *instruction)
{
    struct decoded decoded = {instruction->address, .size = instruction->size};
    decoded.text = atom_printf("%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "",
                               instruction->op_str);
    decoded.calls = is_in_group(instruction, CS_GRP_CALL) ||
                    (machine == EM_AARCH64 && instruction->id == ARM64_INS_BL);
    decoded.branches = (decoded.calls || is_in_group(instruction, CS_GRP_JUMP) ||
                        is_in_group(instruction, CS_GRP_BRANCH_RELATIVE)) &&
                       find_target(machine, instruction, &decoded.target);
    return decoded;
}

static void decode_all(csh handle, uint16_t machine, struct slice code, uint64_t address,
                       size_t limit, decoded_list *instructions)
{
    cs_insn *instruction = cs_malloc(handle);
    if (!instruction)
        out_of_memory();
    const uint8_t *at = (const uint8_t *)code.data;
    for (size_t left = code.size; limit && left; limit--) {
        if (cs_disasm_iter(handle, &at, &left, &address, instruction)) {
            ARRAY_PUSH(instructions, decoded_of(machine, instruction));
            continue;
        }
        if (machine != EM_AARCH64 || left < 4)
            break;
        atom word = atom_printf(".inst 0x%02x%02x%02x%02x", at[3], at[2], at[1], at[0]);
        ARRAY_PUSH(instructions, (struct decoded){address, .size = 4, .text = word});
        at += 4;
        address += 4;
        left -= 4;
    }
    cs_free(instruction, 1);
}

void disassemble(uint16_t machine, struct slice code, uint64_t address, size_t limit,
                 decoded_list *instructions)
{
    // Capstone fills tables of its own on first use, without a lock.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static csh handles[2];
    bool x86 = machine == EM_X86_64;
    if (!x86 && machine != EM_AARCH64)
        return;
    pthread_mutex_lock(&lock);
    csh *handle = &handles[x86];
    if (!*handle && cs_open(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, x86 ? CS_MODE_64 : CS_MODE_ARM,
                            handle) == CS_ERR_OK) {
        cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
        if (x86)
            cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    }
    if (*handle)
        decode_all(*handle, machine, code, address, limit, instructions);
    pthread_mutex_unlock(&lock);
}
