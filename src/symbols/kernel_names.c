#include "symbols/kernel_names.h"

#include "symbols/table.h"

#include <linux/bpf.h>
#include <linux/version.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TEXT_BYTES = 1024,
    SNPRINTF_HELPER = 165,
};

struct kernel_names {
    int format, text; // Maps of one value each.
    int program;
};

void kernel_names_destroy(struct kernel_names *names)
{
    if (!names)
        return;
    const int descriptors[] = {names->format, names->text, names->program};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(names);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 2, 0) // Older headers lack some of the names below.

// The kernel wants every unused byte of the request to be 0, which only memset promises.
#define BPF(command, ...)                                         \
    ({                                                            \
        union bpf_attr request;                                   \
        memset(&request, 0, sizeof request);                      \
        (void)(__VA_ARGS__);                                      \
        (int)syscall(SYS_bpf, command, &request, sizeof request); \
    })

static int create_map(uint32_t flags)
{
    return BPF(BPF_MAP_CREATE, request.map_type = BPF_MAP_TYPE_ARRAY,
               request.key_size = sizeof(uint32_t), request.value_size = TEXT_BYTES,
               request.max_entries = 1, request.map_flags = flags);
}

static bool access_value(enum bpf_cmd command, int map, char (*value)[TEXT_BYTES])
{
    uint32_t key = 0;
    return BPF(command, request.map_fd = (uint32_t)map, request.key = (uintptr_t)&key,
               request.value = (uintptr_t)value) == 0;
}

// bpf_snprintf(text, TEXT_BYTES, format, &first_argument, 8)
static int load_program(const struct kernel_names *names)
{
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, -8},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, names->text},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = TEXT_BYTES},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, names->format},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, BPF_REG_4, .imm = -8},
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, .imm = 8},
        {BPF_JMP | BPF_CALL, .imm = SNPRINTF_HELPER},
        {BPF_JMP | BPF_EXIT},
    };
    return BPF(BPF_PROG_LOAD, request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
               request.insns = (uintptr_t)code, request.insn_cnt = COUNT_OF(code),
               request.license = (uintptr_t)"Dual MIT/GPL");
}

struct kernel_names *kernel_names_create(void)
{
    struct kernel_names *names = xmalloc(sizeof *names);
    *names = (struct kernel_names){create_map(BPF_F_RDONLY_PROG), create_map(0), -1};
    char format[TEXT_BYTES] = "%pS";
    if (access_value(BPF_MAP_UPDATE_ELEM, names->format, &format) &&
        BPF(BPF_MAP_FREEZE, request.map_fd = (uint32_t)names->format) == 0)
        names->program = load_program(names);
    if (names->program >= 0)
        return names;
    kernel_names_destroy(names);
    return NULL;
}

// The text is "name+0x12/0x80", and then perhaps a module.
struct kernel_function kernel_names_find(const struct kernel_names *names, uint64_t address)
{
    char text[TEXT_BYTES] = "", *plus, *slash;
    if (BPF(BPF_PROG_TEST_RUN, request.test.prog_fd = (uint32_t)names->program,
            request.test.ctx_in = (uintptr_t)&address, request.test.ctx_size_in = sizeof address) ||
        !access_value(BPF_MAP_LOOKUP_ELEM, names->text, &text) || !(plus = strstr(text, "+0x")))
        return (struct kernel_function){0, address};
    *plus = '\0';
    uint64_t start = address - strtoull(plus + 1, &slash, 16);
    return (struct kernel_function){shown_name(text), start,
                                    start + strtoull(slash + (*slash == '/'), NULL, 16)};
}

#else

struct kernel_names *kernel_names_create(void)
{
    return NULL;
}

struct kernel_function kernel_names_find(UNUSED const struct kernel_names *names, uint64_t address)
{
    return (struct kernel_function){0, address};
}

#endif
