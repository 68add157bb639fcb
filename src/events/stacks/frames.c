#include "events/stacks/frames.h"

#include "base/containers/intern.h"

static struct intern_table frames = INTERN_TABLE_INIT;
static _Thread_local struct intern_cache recent_frames;

frame_id frame_of(const struct frame *frame)
{
    return intern(&frames, &recent_frames, frame, sizeof *frame);
}

const struct frame *frame_get(frame_id id)
{
    return (const struct frame *)intern_get(&frames, id)->bytes;
}

bool any_frame(bool (*test)(const struct frame *frame))
{
    for (frame_id id = 1; id < frames.id_limit; id++)
        if (intern_get(&frames, id) && test(frame_get(id)))
            return true;
    return false;
}

int frame_compare(const struct frame *a, const struct frame *b)
{
    ORDER_BY(atom_compare(a->function, b->function));
    ORDER_BY(atom_compare(a->module, b->module));
    ORDER_BY(atom_compare(a->file, b->file));
    ORDER_BY(atom_compare(a->defined_in, b->defined_in));
    ORDER_BY(COMPARE(a->line, b->line));
    ORDER_BY(COMPARE(a->address, b->address));
    return COMPARE(a->flags, b->flags);
}
