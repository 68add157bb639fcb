// functions.h: the names, files and lines of JavaScript functions in a running V8.
#pragma once

#include "runtimes/v8/compiled_async.h"
#include "runtimes/v8/source_map.h"

struct js_script {
    struct script_key {
        atom name;
        uint32_t id, length;
    } key;
    atom path;
    int32_t first_line;
    ARRAY(uint32_t) line_starts; // Empty if its source could not be read.
    struct source_map map;
    compiled_async_map compiled_async;
};

struct js_function {
    atom name;       // 0 if it could not be read.
    uint32_t script; // An index + 1, or 0.
    int32_t start;   // A position in the script, in UTF-16 units.
    atom file;       // That it was written in.
};

struct known_function {
    uint64_t key;                              // The address of its SharedFunctionInfo.
    uint64_t name_field, script_field, number; // Which tell it from a later one at that address.
    struct js_function function;
};

struct js_functions {
    struct v8_heap heap;
    MAP(struct js_script) scripts;
    MAP(struct known_function) known;
    struct text scratch;
};

void js_functions_deinit(struct js_functions *functions);

// From its SharedFunctionInfo.
struct js_function js_function_of(struct js_functions *functions, uint64_t shared);
// The function's BytecodeArray, or 0.
uint64_t js_bytecode_of(struct js_functions *functions, uint64_t shared);

// A position in a script, with the inlined call that it belongs to. Both are -1 for none.
struct js_position {
    int32_t offset, inlining;
};

struct js_position js_position_of(uint64_t packed);
// From a table of source positions: that of the last entry at or before `code_offset`.
struct js_position js_position_at(const struct v8_heap *heap, struct slice table,
                                  int64_t code_offset);

// The stack in which `caller` calls the function. A `position` of -1 gives no line.
stack_id js_push(stack_id caller, const struct js_functions *functions,
                 const struct js_function *function, int32_t position, bool is_inlined);
