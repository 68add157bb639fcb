#include "symbols/module.h"

#include "base/system/workers.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/go/tables.h"
#include "symbols/provenance.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

struct cached_rule {
    uint64_t key; // An offset.
    const struct unwind_rule *rule;
};

struct binary {
    struct elf_file file, debug;
    ARRAY(GElf_Phdr) segments;
    bool stripped;
    Dwarf *dwarf;
    struct dwp dwp;
    struct sources sources;
    struct go_tables go;
    struct cfi cfi;
    MAP(struct cached_rule) rules;
};

static bool open_debug_file(struct elf_file *debug, const struct elf_file *binary, const char *path)
{
    return elf_file_open_debug(debug, binary, path) || debuginfod_open(debug, &binary->id) ||
           open_embedded_symbols(debug, binary);
}

static struct binary *binary_create(struct elf_file file, const char *path,
                                    struct symbol_table *symbols, bool with_dwarf)
{
    struct binary *binary = xcalloc(1, sizeof *binary);
    binary->file = file;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            ARRAY_PUSH(&binary->segments, segment);

    if (!elf_file_section(&file, ".debug_info", &(GElf_Shdr){0}))
        open_debug_file(&binary->debug, &file, path);
    binary->stripped = !table_load_elf(symbols, &file, &binary->debug);
    struct elf_file *described = binary->debug.elf ? &binary->debug : &binary->file;
    if (with_dwarf)
        binary->dwarf = debug_sections_open(described);
    if (binary->dwarf)
        dwp_init(&binary->dwp, path, described);
    sources_init(&binary->sources, binary->dwarf, &binary->dwp);
    cfi_init(&binary->cfi, &binary->file, binary->dwarf);
    go_tables_init(&binary->go, &binary->file);
    elf_file_detach(&binary->file);
    elf_file_detach(&binary->debug);
    return binary;
}

static void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    map_deinit(&binary->rules);
    cfi_deinit(&binary->cfi);
    sources_deinit(&binary->sources);
    dwp_deinit(&binary->dwp);
    dwarf_end(binary->dwarf);
    array_deinit(&binary->segments);
    elf_file_close(&binary->debug);
    elf_file_close(&binary->file);
    free(binary);
}

// The address that the binary's own tables use for a place in its file.
static bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *address_out)
{
    ARRAY_EACH(segment, &binary->segments) {
        *address_out = offset - segment->p_offset + segment->p_vaddr;
        if (offset - segment->p_offset < segment->p_filesz)
            return true;
    }
    return false;
}

// A declared build id says all that the inode could.
static struct module_key with_declared_id(const struct modules *modules, struct module_key key)
{
    const struct declared_id *declared = MAP_FIND(&modules->declared, &key.path);
    if (!declared || !build_id_is_known(&declared->id) || build_id_is_known(&key.id))
        return key;
    return (struct module_key){.path = key.path, .kind = key.kind, .id = declared->id};
}

struct module *modules_get(struct modules *modules, const struct module_key *key)
{
    struct module_key full = with_declared_id(modules, *key);
    struct known_module *known = MAP_GET(&modules->all, &full);
    if (!known->module) {
        known->module = xmalloc(sizeof *known->module);
        *known->module = (struct module){.key = full, .set = modules, .descriptor = -1};
    }
    return known->module;
}

void modules_deinit(struct modules *modules)
{
    ARRAY_EACH(known, &modules->all) {
        table_deinit(&known->module->symbols);
        binary_destroy(known->module->binary);
        if (known->module->descriptor >= 0)
            close(known->module->descriptor);
        free(known->module);
    }
    map_deinit(&modules->all);
    map_deinit(&modules->declared);
    table_deinit(&modules->kernel.table);
    kernel_names_destroy(modules->kernel.running);
}

void modules_refresh_jit_maps(struct modules *modules)
{
    ARRAY_EACH(known, &modules->all) {
        struct module *module = known->module;
        struct stat status;
        if (module->key.kind != MODULE_JIT || !module->loaded ||
            stat(atom_text(module->key.path), &status) != 0 ||
            (size_t)status.st_size == module->symbols.text.count)
            continue;
        table_deinit(&module->symbols);
        *module = (struct module){.key = module->key, .set = modules, .descriptor = -1};
    }
}

void modules_declare(struct modules *modules, atom path, const struct build_id *id)
{
    MAP_GET(&modules->declared, &path)->id = *id;
}

void module_give_file(struct module *module, int descriptor)
{
    if (module->descriptor < 0 && !module->loaded)
        module->descriptor = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
}

// Closes the descriptor, which may be -1.
static bool open_by_descriptor(const struct module *module, int descriptor, struct elf_file *file)
{
    if (descriptor < 0)
        return false;
    SCOPED(free_pointer) char *path = xasprintf("/proc/self/fd/%d", descriptor);
    const struct build_id *id = &module->key.id;
    bool found =
        elf_file_open(file, path) && (!build_id_is_known(id) || build_id_equals(id, &file->id));
    close(descriptor);
    if (!found)
        elf_file_close(file);
    return found;
}

static enum module_problem open_binary(struct module *module, struct elf_file *file)
{
    int given = module->descriptor;
    module->descriptor = -1;
    if (open_by_descriptor(module, given, file))
        return MODULE_FINE;
    enum module_problem problem =
        open_recorded_binary(&module->set->provenance, &module->key, file);
    if (file->elf || !open_by_descriptor(module, open_mapped_file(&module->mapped), file))
        return problem;
    if (!module->key.inode || module->key.inode == file->status.st_ino)
        return MODULE_FINE;
    elf_file_close(file);
    return problem;
}

static void load_binary(struct module *module)
{
    module->key = with_declared_id(module->set, module->key); // A pipe may declare it late.
    struct elf_file file = {0};
    module->problem = open_binary(module, &file);
    if (file.elf)
        module->binary = binary_create(file, atom_text(module->key.path), &module->symbols,
                                       !module->set->names_only || module->wants_sources);
}

static void load_kernel(struct module *module)
{
    struct kernel_symbols *kernel = &module->set->kernel;
    if (!kernel->loaded)
        load_recorded_kernel(&module->set->provenance, kernel);
    module->problem =
        place_in_kernel(&module->set->provenance, kernel, module->key.path, &module->kernel_shift);
}

static void load(struct module *module)
{
    enum module_kind kind = module->key.kind;
    if (kind == MODULE_FILE || kind == MODULE_VDSO)
        load_binary(module);
    else if (kind == MODULE_KERNEL)
        load_kernel(module);
    else if (kind == MODULE_JIT &&
             !table_load_jit_map(&module->symbols, atom_text(module->key.path)))
        module->problem = MODULE_NO_JIT_MAP;
    module->loaded = true;
}

static void use(struct module *module)
{
    if (!module->loaded)
        load(module);
    module->used = true;
}

void module_want_sources(struct module *module)
{
    if (module->wants_sources || !module->set->names_only || !module->binary)
        return;
    // libdw finds split and shared DWARF through the file's descriptor, which has been given up.
    table_deinit(&module->symbols);
    binary_destroy(module->binary);
    *module = (struct module){
        .key = module->key, .set = module->set, .wants_sources = true, .descriptor = -1};
    use(module);
}

struct preparation {
    struct modules *modules;
    atomic_size_t taken;
};

// The kernel comes first, because it takes the longest.
static void prepare_some(void *argument)
{
    struct preparation *preparation = argument;
    struct modules *modules = preparation->modules;
    for (size_t task; (task = preparation->taken++) <= modules->all.count;) {
        if (task)
            load(modules->all.items[task - 1].module);
        else if (build_id_is_known(&modules->provenance.kernel_id))
            load_recorded_kernel(&modules->provenance, &modules->kernel);
    }
}

void modules_prepare(struct modules *modules)
{
    ARRAY_EACH(declared, &modules->declared)
        if (slice_starts_with(atom_slice(declared->key), "/"))
            modules_get(modules, &(struct module_key){.path = declared->key, .kind = MODULE_FILE});
    workers_share(prepare_some, &(struct preparation){.modules = modules});
}

// On x86-64, a Go function's first push is that of the frame pointer. Elsewhere, frame pointers
// serve where there is no DWARF.
static const struct unwind_rule *find_rule(struct binary *binary, uint64_t address)
{
    struct go_function function;
    if (binary->file.machine != EM_X86_64 || !go_function_at(&binary->go, address, &function))
        return cfi_rule(&binary->cfi, address);
    struct unwind_rule *rule =
        cfi_rule_of_size(&binary->cfi, go_frame_bytes(&binary->go, &function, address));
    rule->outermost = function.is_outermost;
    rule->switches_stack = function.switches_stack;
    return rule;
}

const struct unwind_rule *module_rule(struct module *module, uint64_t offset, uint16_t machine)
{
    use(module);
    struct binary *binary = module->binary;
    if (!binary || binary->file.machine != machine)
        return NULL;
    bool added;
    struct cached_rule *cached = MAP_PUT(&binary->rules, &offset, &added);
    uint64_t address;
    if (added && binary_address(binary, offset, &address))
        cached->rule = find_rule(binary, address);
    return cached->rule;
}

uint64_t module_segment_ends(struct module *module)
{
    use(module);
    uint64_t sum = 0;
    if (module->binary)
        ARRAY_EACH(segment, &module->binary->segments)
            sum += segment->p_vaddr + segment->p_memsz;
    return sum;
}

bool module_offset(struct module *module, uint64_t address, uint64_t *offset_out)
{
    use(module);
    if (!module->binary)
        return false;
    ARRAY_EACH(segment, &module->binary->segments) {
        *offset_out = address - segment->p_vaddr + segment->p_offset;
        if (address - segment->p_vaddr < segment->p_filesz)
            return true;
    }
    return false;
}

struct machine_code module_code(struct module *module, uint64_t offset)
{
    if (module->key.kind == MODULE_JIT) // Its map has no code, and so is not missed here.
        return (struct machine_code){0};
    use(module);
    const struct binary *binary = module->binary;
    size_t size = 0;
    const char *image = binary ? elf_rawfile(binary->file.elf, &size) : NULL;
    if (!image || offset >= size)
        return (struct machine_code){0};
    ARRAY_EACH(segment, &binary->segments) {
        uint64_t into = offset - segment->p_offset;
        if (into < segment->p_filesz)
            return (struct machine_code){
                .bytes = {image + offset, min_size(size - offset, segment->p_filesz - into)},
                .address = segment->p_vaddr + into,
                .machine = binary->file.machine};
    }
    return (struct machine_code){0};
}

atom module_identity(struct module *module)
{
    use(module);
    if (module->identity || !module->binary)
        return module->identity;
    const struct elf_file *file = &module->binary->file;
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; build_id_is_known(&file->id) && i < sizeof file->id.bytes; i++)
        text_printf(&text, "%02x", file->id.bytes[i]);
    if (!text.count)
        text_printf(&text, "%" PRId64 " %" PRId64 ".%09ld", (int64_t)file->status.st_size,
                    (int64_t)file->status.st_mtim.tv_sec, file->status.st_mtim.tv_nsec);
    return module->identity = atom_of(text_slice(&text));
}

static struct location locate_in_table(struct symbol_table *table, uint64_t offset, uint64_t shift)
{
    const struct range *range = ranges_find(&table->ranges, offset + shift);
    if (!range)
        return (struct location){.symbol = 0, .start = offset, .bounded = false};
    return (struct location){.symbol = table_name(table, range),
                             .file = atom_of_string(table->symbols.items[range->item].file),
                             .start = range->start - shift,
                             .bounded = !table->symbols.items[range->item].label,
                             .end = range->end - shift};
}

static struct location locate_in_kernel(struct kernel_symbols *kernel, uint64_t address,
                                        uint64_t shift)
{
    if (!kernel->running)
        return locate_in_table(&kernel->table, address, shift);
    struct kernel_function function = kernel_names_find(kernel->running, address);
    return (struct location){.symbol = function.name,
                             .start = function.start,
                             .bounded = function.name != 0,
                             .end = function.end};
}

static struct location locate_in_binary(struct module *module, uint64_t offset, uint64_t address)
{
    struct binary *binary = module->binary;
    struct symbol_table *table = &module->symbols;
    uint64_t shift = address - offset;
    const struct range *symbol = ranges_find(&table->ranges, address);
    if (symbol && !(binary->stripped && table->symbols.items[symbol->item].label))
        return locate_in_table(table, offset, shift);

    // A symbol without a size must not lend its name to the stripped functions after it.
    const struct range *function = cfi_function(&binary->cfi, address);
    if (symbol && (!function || function->start <= symbol->start))
        return locate_in_table(table, offset, shift);

    // A signal handler returns to the very start of its trampoline, which made no call.
    const struct unwind_rule *rule = module_rule(module, offset, binary->file.machine);
    if (rule && rule->signal && ranges_find(&table->ranges, address + 1))
        return locate_in_table(table, offset + 1, shift);

    // Go names its own functions, and those of C have unwind tables.
    bool lacks_name = binary->stripped && (function || !is_go_binary(&binary->file));
    if (module->key.kind == MODULE_FILE && !module->problem && lacks_name)
        module->problem = MODULE_STRIPPED;
    return (struct location){.symbol = 0,
                             .start = function ? function->start - shift : offset,
                             .bounded = function != NULL,
                             .end = function ? function->end - shift : 0};
}

struct location module_locate(struct module *module, uint64_t offset, source_chain *chain)
{
    use(module);
    chain->count = 0;
    struct location location = {.symbol = 0, .start = offset};
    uint64_t address = 0;
    struct go_function function;
    bool is_in_binary = module->binary && binary_address(module->binary, offset, &address);
    if (is_in_binary && go_function_at(&module->binary->go, address, &function)) {
        go_sources_find(&module->binary->go, &function, address, chain);
        location = (struct location){.symbol = ARRAY_LAST(chain)->function,
                                     .start = function.start - (address - offset),
                                     .bounded = true,
                                     .end = function.end - (address - offset)};
    } else if (is_in_binary) {
        location = locate_in_binary(module, offset, address);
        sources_find(&module->binary->sources, address, chain);
        if (module->binary->sources.lacks_split_unit && !module->problem)
            module->problem = MODULE_NO_SPLIT_DEBUG;
    } else {
        if (module->key.kind == MODULE_KERNEL && !module->problem)
            location = locate_in_kernel(&module->set->kernel, offset, module->kernel_shift);
        else if (module->key.kind == MODULE_JIT)
            location = locate_in_table(&module->symbols, offset, 0);
        else if (module->key.kind == MODULE_BPF)
            location.symbol = module->key.path;
        ARRAY_PUSH(chain, (struct source_frame){0});
    }
    struct source_frame *emitted = ARRAY_LAST(chain);
    emitted->function = emitted->function ?: location.symbol;
    // What rustc gives as a file there is only its name for a unit of code generation.
    if (!emitted->defined_in && !emitted->file &&
        !slice_contains(atom_slice(location.file), "-cgu."))
        emitted->defined_in = location.file;
    return location;
}

enum loss_id module_problem_loss(enum module_problem problem)
{
    static const enum loss_id losses[MODULE_PROBLEM_COUNT] = {
        [MODULE_MISSING] = LOSS_BINARY_MISSING,
        [MODULE_CHANGED] = LOSS_BINARY_CHANGED,
        [MODULE_CACHED] = LOSS_BINARY_CACHED,
        [MODULE_UNCHECKED] = LOSS_BINARY_UNCHECKED,
        [MODULE_STRIPPED] = LOSS_BINARY_STRIPPED,
        [MODULE_NO_SPLIT_DEBUG] = LOSS_SPLIT_DEBUG_MISSING,
        [MODULE_NO_JIT_MAP] = LOSS_JIT_MAP_MISSING,
        [MODULE_OTHER_KERNEL] = LOSS_KERNEL_DIFFERS,
        [MODULE_HIDDEN_KERNEL] = LOSS_KERNEL_HIDDEN,
    };
    return losses[problem];
}
