#include "model/model.h"

void model_deinit(struct model *model)
{
    ARRAY_EACH(process, &model->processes) {
        array_deinit(&process->cells);
        array_deinit(&process->epochs);
        free(process->coverage);
    }
    array_deinit(&model->processes);
    array_deinit(&model->threads);
    array_deinit(&model->operations);
    map_deinit(&model->bins);
    array_deinit(&model->layers.list);
    array_deinit(&model->layers.metrics);
    map_deinit(&model->layers.classes);
    map_deinit(&model->epoch_totals);
    free(model->run_coverage);
    map_deinit(&model->samples);
    heap_tables_deinit(&model->heap);
    array_deinit(&model->code);
    array_deinit(&model->hits);
    array_deinit(&model->samplings);
    array_deinit(&model->counters);
    array_deinit(&model->measurements);
    array_deinit(&model->judgements);
    array_deinit(&model->causes);
    map_deinit(&model->losses);
    array_deinit(&model->cautions);
    *model = (struct model){0};
}

int process_key_compare(struct process_key a, struct process_key b)
{
    return atom_compare(a.host, b.host) ?: COMPARE(a.pid, b.pid);
}

static int is_process(const void *key, const void *process)
{
    return process_key_compare(*(const struct process_key *)key,
                               ((const struct process *)process)->facts.key);
}

struct process *model_process(const struct model *model, atom host, int64_t pid)
{
    if (!model->processes.count)
        return NULL;
    return bsearch(&(struct process_key){host, 0, pid}, model->processes.items,
                   model->processes.count, sizeof(struct process), is_process);
}

static int is_thread(const void *first, const void *second)
{
    const struct thread_name *a = first, *b = second;
    return process_key_compare(a->process, b->process) ?: COMPARE(a->tid, b->tid);
}

atom model_thread_name(const struct model *model, atom host, int64_t pid, int64_t tid)
{
    if (!model->threads.count)
        return 0;
    const struct thread_name *thread =
        bsearch(&(struct thread_name){{host, 0, pid}, tid, 0}, model->threads.items,
                model->threads.count, sizeof *thread, is_thread);
    return thread ? thread->name : 0;
}

int model_layer(const struct model *model, atom name)
{
    for (size_t i = 0; i < model->layers.list.count; i++)
        if (model->layers.list.items[i].name == name)
            return (int)i;
    return NO_LAYER;
}

uint64_t model_layers_below(const struct model *model, int layer)
{
    uint64_t below = 0;
    for (size_t i = 0; i < model->layers.list.count; i++) {
        int parent = model->layers.list.items[i].parent;
        if (parent != NO_LAYER && (parent == layer || (below & BIT(parent))))
            below |= BIT(i);
    }
    return below;
}
