// compiled_async.h: the names of async functions that were compiled to anonymous generators, as in
//     function load(url) { return __awaiter(this, void 0, void 0, function* () { ... }); }
#pragma once

#include "runtimes/v8/heap.h"

struct compiled_async {
    int32_t key; // The position of the generator's parameters.
    atom name;
};

typedef MAP(struct compiled_async) compiled_async_map;

void find_compiled_async(const utf16_text *source, compiled_async_map *found);
