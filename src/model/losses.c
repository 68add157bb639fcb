#include "model/losses.h"

#include "base/units.h"

#include <inttypes.h>

// Returns the total if `place` is now its first.
static struct loss_total *count_loss(loss_map *losses, atom reason, enum severity severity,
                                     int64_t count, struct place place)
{
    bool added;
    struct loss_total *total = MAP_PUT(losses, &reason, &added);
    total->severity = severity;
    total->count = add_capped(total->count, count);
    if (!added && place_compare(place, total->first) >= 0)
        return NULL;
    total->first = place;
    return total;
}

void losses_add(loss_map *losses, const struct loss *loss)
{
    struct loss_total *total =
        count_loss(losses, atom_of_string(loss->reason), loss->severity, loss->count, loss->place);
    if (total && loss->unit)
        total->place = atom_printf("%s, %s %" PRIu64, loss->path, loss->unit, loss->place.position);
    else if (total)
        total->place = atom_of_string(loss->path);
}

void losses_merge(loss_map *losses, const struct loss_total *total)
{
    struct loss_total *sum =
        count_loss(losses, total->key, total->severity, total->count, total->first);
    if (sum)
        sum->place = total->place;
}

void losses_note(loss_map *losses, enum severity severity, const char *reason, int64_t count,
                 const char *place)
{
    if (count)
        losses_add(losses, &(struct loss){severity, reason, count, {UINT64_MAX, 0}, place, NULL});
}

static int worst_first(const void *first, const void *second)
{
    const struct loss_total *a = first, *b = second;
    return COMPARE(b->severity, a->severity) ?: atom_compare(a->key, b->key);
}

void losses_sort(loss_map *losses)
{
    MAP_SORT(losses, worst_first);
}

const char *loss_describe(const struct loss_total *loss)
{
    SCOPED(text_deinit) struct text text = {0};
    if (loss->place)
        text_printf(&text, "%s: ", atom_text(loss->place));
    text_add(&text, atom_slice(loss->key));
    if (loss->count > 1)
        text_printf(&text, " (%s in all)", format_count(loss->count).text);
    return atom_text(atom_of(text_slice(&text)));
}

struct error *losses_refuse_damage(const loss_map *losses)
{
    ARRAY_EACH(loss, losses)
        if (loss->severity == LOSS_DAMAGE)
            return error_new("%s", loss_describe(loss));
    return NULL;
}
