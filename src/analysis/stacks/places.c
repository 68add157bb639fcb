#include "analysis/stacks/places.h"

#include "model/tables/processes.h"
#include "runtimes/runtime.h"

atom relative_path(atom file, atom root)
{
    struct slice path = atom_slice(file), inside = path_below(path, root);
    atom in_package = runtimes_package_path(path);
    if (in_package)
        return in_package;
    return inside.data ? atom_of(inside) : file;
}

// The main process is the first that was given a command, or else the first.
struct own_code model_own_code(const struct model *model)
{
    const struct process_facts *first = NULL;
    ARRAY_EACH(process, model_processes(model)) {
        const struct process_facts *facts = &process->facts;
        if (process_is_wrapper(facts))
            continue;
        int order = first ? COMPARE(facts->command != 0, first->command != 0) : 1;
        if (order > 0 || (order == 0 && facts->extent.start_ns < first->extent.start_ns))
            first = facts;
    }
    return own_code_of(model->run.root, first);
}
