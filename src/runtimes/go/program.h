// program.h: the goroutines of a running Go program, stripped or not. x86-64 only.
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/stack_reader.h"
#include "symbols/go/tables.h"

// The first words of the runtime's struct g.
struct goroutine {
    uint64_t stack_start, stack_end, guards[2], panic, deferred, thread;
    uint64_t sp, pc; // Where it stopped. `sp` is 0 while it runs.
    uint64_t self;
};

struct go_program {
    pid_t pid;
    struct elf_file file;
    struct go_tables tables;
    uint64_t shift; // From the tables' addresses to the process's.
    atom module;
    struct text stack; // Scratch, as are the next two.
    source_chain sources;
    ARRAY(uint64_t) calls;
};

// False unless the mapping is of a Go program. Either way, `go_program_deinit` follows.
bool go_program_init(struct go_program *program, const struct attach_request *request);
void go_program_deinit(struct go_program *program);

// False unless a goroutine lies at `address`.
bool go_read_goroutine(const struct go_program *program, uint64_t address, struct goroutine *out);

// The stack of a goroutine that left its code at the return address `pc`. 0 unless it leads to
// where goroutines start, as it may not if this one has run since.
stack_id go_stopped_stack(struct go_program *program, const struct goroutine *goroutine,
                          uint64_t pc, uint64_t sp);

// Of the stack that was last found: whether a function that never returns has called time.Sleep.
bool go_sleeps_in_endless_loop(struct go_program *program);

extern const struct stack_reader cgo_stack_reader; // cgo.c
extern const struct live_reader go_live_reader;    // tasks.c
