#include "runtimes/v8/functions.h"

// Fields of a Script and a SharedFunctionInfo.
enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
    SHARED_DATA = 8,
    SHARED_WORDS = 8,
};

// Slots of a ScopeInfo, which follow its map.
enum {
    SCOPE_LOCAL_COUNT = 2,
    SCOPE_START = 3,        // From V8 13, where the variables start later.
    MAX_LISTED_LOCALS = 75, // More have their names in a hash table.
};

enum {
    MAX_KNOWN_FUNCTIONS = 1 << 20,
};

void js_functions_deinit(struct js_functions *functions)
{
    ARRAY_EACH(script, &functions->scripts) {
        array_deinit(&script->line_starts);
        source_map_deinit(&script->map);
        map_deinit(&script->compiled_async);
    }
    map_deinit(&functions->scripts);
    map_deinit(&functions->known);
    text_deinit(&functions->scratch);
    v8_heap_deinit(&functions->heap);
}

// Its comment is on one of the last lines.
static void find_source_map(struct js_script *script, const utf16_text *source)
{
    enum {
        LAST_LINES = 4
    };
    static const char mark[] = "//# sourceMappingURL=";
    size_t count = script->line_starts.count, end = source->count;
    for (size_t line = count; line > count - min_size(count, LAST_LINES); line--) {
        size_t start = script->line_starts.items[line - 1];
        SCOPED(text_deinit) struct text text = {0};
        if (end > start)
            utf16_to_utf8(source->items + start, end - start, &text);
        struct slice url = slice_after_last(text_slice(&text), mark);
        if (url.size) {
            source_map_load(&script->map, atom_slice(script->path), slice_trim(url));
            return;
        }
        end = start;
    }
}

// The source is taken from memory: a loader may have changed it, and the file may change.
static void read_source(struct v8_heap *heap, uint64_t string, struct js_script *script)
{
    enum {
        LINE_SEPARATOR = 0x2028,
        PARAGRAPH_SEPARATOR
    };
    SCOPED(array_deinit) utf16_text source = {0};
    if (!v8_string(heap, string, &source))
        return;
    ARRAY_PUSH(&script->line_starts, 0);
    for (size_t i = 0; i < source.count; i++) {
        uint16_t unit = source.items[i];
        bool is_lone_return =
            unit == '\r' && (i + 1 == source.count || source.items[i + 1] != '\n');
        if (unit == '\n' || is_lone_return || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            ARRAY_PUSH(&script->line_starts, (uint32_t)i + 1);
    }
    find_source_map(script, &source);
    find_compiled_async(&source, &script->compiled_async);
}

static uint32_t find_script(struct js_functions *functions, uint64_t object)
{
    enum {
        STRING_LENGTH = 12
    };
    struct v8_heap *heap = &functions->heap;
    if (v8_type(heap, object) != heap->layout.type_script)
        return 0;
    uint64_t source = v8_field(heap, object, SCRIPT_SOURCE);
    struct script_key key = {.name = v8_atom(heap, v8_field(heap, object, SCRIPT_NAME)),
                             .id = (uint32_t)v8_integer(v8_field(heap, object, SCRIPT_ID)),
                             .length = (uint32_t)v8_field(heap, source, STRING_LENGTH)};
    bool added;
    struct js_script *script = MAP_PUT(&functions->scripts, &key, &added);
    if (added) {
        script->path = key.name ? path_of_url(atom_slice(key.name)) : 0;
        script->first_line = v8_integer(v8_field(heap, object, SCRIPT_FIRST_LINE));
        read_source(heap, source, script);
    }
    return (uint32_t)(script - functions->scripts.items) + 1;
}

struct js_place {
    atom file;
    int64_t line; // From 1, or 0.
    const struct source_mapping *mapping;
    uint32_t column;
};

static struct js_place place_of(const struct js_script *script, int32_t position)
{
    struct js_place place = {.file = script->path};
    if (position < 0 || !script->line_starts.count)
        return place;
    size_t line = 0;
    for (size_t high = script->line_starts.count; high - line > 1;) {
        size_t middle = (line + high) / 2;
        if (script->line_starts.items[middle] <= (uint32_t)position)
            line = middle;
        else
            high = middle;
    }
    place.column = (uint32_t)position - script->line_starts.items[line];
    place.line = max_i64((int64_t)line + script->first_line + 1, 0);
    place.mapping = source_map_find(&script->map, (uint32_t)line, place.column);
    if (place.mapping && place.mapping->source) {
        place.file = script->map.sources.items[place.mapping->source - 1];
        place.line = (int64_t)place.mapping->source_line + 1;
    }
    return place;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_field(heap, scope, (index + 1) * WORD);
}

// After a function's variables come its name, a number, the name that was inferred from an
// assignment, and before V8 13 its start.
static void read_scope(struct v8_heap *heap, uint64_t scope, struct js_function *function)
{
    int64_t locals = v8_integer(scope_slot(heap, scope, SCOPE_LOCAL_COUNT));
    int64_t at = heap->layout.scope_variables + locals + (locals < MAX_LISTED_LOCALS ? locals : 1);
    uint64_t inferred = scope_slot(heap, scope, at + 2);
    int32_t type = v8_type(heap, scope_slot(heap, scope, at));
    // The scope of a script or a module has no name, or no place for an inferred one.
    if (type < 0 || type >= V8_FIRST_NONSTRING_TYPE || v8_is_integer(inferred))
        return;
    function->name = v8_atom(heap, scope_slot(heap, scope, at)) ?: v8_atom(heap, inferred);
    bool has_early_start = heap->layout.scope_variables > SCOPE_START;
    function->start = v8_integer(scope_slot(heap, scope, has_early_start ? SCOPE_START : at + 3));
}

// A function starts at its parameters. If a mapping with a name ends there, that is the function's
// name before it was minified.
static atom original_name(const struct js_script *script, const struct js_function *function)
{
    int32_t length = (int32_t)atom_slice(function->name).size;
    struct js_place place = place_of(script, function->start - length);
    if (!length || !place.mapping || !place.mapping->name || place.mapping->column != place.column)
        return 0;
    return script->map.names.items[place.mapping->name - 1];
}

static struct js_function read_function(struct js_functions *functions, uint64_t name,
                                        uint64_t script)
{
    struct v8_heap *heap = &functions->heap;
    struct js_function function = {.script = find_script(functions, script)};
    if (v8_type(heap, name) == heap->layout.type_scope)
        read_scope(heap, name, &function);
    else
        function.name = v8_atom(heap, name);
    struct js_place place = {0};
    if (function.script) {
        const struct js_script *found = &functions->scripts.items[function.script - 1];
        place = place_of(found, function.start);
        function.file = place.file;
        function.name = original_name(found, &function) ?: function.name;
        const struct compiled_async *async = MAP_FIND(&found->compiled_async, &function.start);
        function.name = async ? async->name : function.name;
        if (async && !place.mapping) // TypeScript maps only the line before, with the header.
            function.file = place_of(found, function.start - (int32_t)place.column - 1).file;
    }
    if (!function.name && !function.start)
        function.name = atom_of_string("(top level)");
    else if (!function.name)
        function.name = atom_printf("(anonymous:%lld)", (long long)place.line);
    return function;
}

struct js_function js_function_of(struct js_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = &functions->heap;
    if (v8_type(heap, shared) == heap->layout.type_wrapper && heap->layout.type_wrapper >= 0)
        shared = v8_field(heap, shared, WORD);
    uint64_t fields[SHARED_WORDS];
    if (!v8_is_object(shared) || !remote_read(heap->pid, shared - 1, sizeof fields, fields) ||
        v8_type_of_map(heap, fields[0]) != heap->layout.type_shared)
        return (struct js_function){0};
    if (functions->known.count > MAX_KNOWN_FUNCTIONS)
        map_deinit(&functions->known);
    uint64_t name = fields[heap->layout.shared_name / WORD];
    uint64_t script = fields[heap->layout.shared_script / WORD];
    uint64_t number = v8_field(heap, script, SCRIPT_ID);
    struct known_function *known = MAP_GET(&functions->known, &shared);
    if (known->name_field != name || known->script_field != script || known->number != number ||
        !known->function.name)
        *known = (struct known_function){.key = shared,
                                         .name_field = name,
                                         .script_field = script,
                                         .number = number,
                                         .function = read_function(functions, name, script)};
    return known->function;
}

uint64_t js_bytecode_of(struct js_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = &functions->heap;
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    if (v8_type(heap, data) == heap->layout.type_code) // From the baseline compiler.
        data = v8_field(heap, data, heap->layout.code_data);
    if (v8_type(heap, data) !=
        heap->layout.type_bytecode) // With --interpreted-frames-native-stack.
        data = v8_field(heap, data, WORD);
    return v8_type(heap, data) == heap->layout.type_bytecode ? data : 0;
}

// The bits are those of V8's SourcePosition, where each number is one too large.
struct js_position js_position_of(uint64_t packed)
{
    if (packed & 1) // It is in V8's own source.
        return (struct js_position){.offset = -1, .inlining = -1};
    return (struct js_position){.offset = (int32_t)(packed >> 1 & 0x3fffffff) - 1,
                                .inlining = (int32_t)(packed >> 31 & 0xffff) - 1};
}

static uint64_t take_unsigned(struct slice *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; bytes->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)bytes->data[0];
        *bytes = slice_from(*bytes, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

// An entry is the changes of both. That of the code offset has flags in its lowest bits; and that
// starts at -1, which stands for the function's entry. That of the position has its sign there.
struct js_position js_position_at(const struct v8_heap *heap, struct slice table,
                                  int64_t code_offset)
{
    uint64_t position = 0;
    for (int64_t at = -1; table.size;) {
        at += (uint32_t)take_unsigned(&table) >> heap->layout.position_flags;
        if (at > code_offset)
            break;
        uint64_t change = take_unsigned(&table);
        position += change >> 1 ^ -(change & 1);
    }
    return js_position_of(position);
}

stack_id js_push(stack_id caller, const struct js_functions *functions,
                 const struct js_function *function, int32_t position, bool is_inlined)
{
    struct frame frame = {.function = function->name ?: atom_of_string("[JavaScript]"),
                          .file = function->file,
                          .flags = FRAME_VERBATIM | (is_inlined ? FRAME_INLINED : 0)};
    if (function->script && position >= 0) {
        struct js_place place = place_of(&functions->scripts.items[function->script - 1], position);
        frame.file = place.file;
        frame.defined_in = place.file == function->file ? 0 : function->file;
        frame.line = place.line;
    }
    return stack_push(caller, frame_of(&frame));
}
