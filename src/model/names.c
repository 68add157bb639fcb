// Gives hashes that a reader could not resolve the names that other files define for them.
#include "model/finishing.h"

void finish_aliases(struct finishing *state)
{
    ARRAY_EACH(share, &state->shares) {
        ARRAY_EACH(alias, &share->builder->aliases)
            aliases_add(&state->aliases, alias);
        map_deinit(&share->builder->aliases);
    }
    int64_t ambiguous = 0;
    ARRAY_EACH(alias, &state->aliases)
        ambiguous += alias->ambiguous;
    losses_note(&state->model->losses, LOSS_WARNING,
                "a hash names more than one path; each call has the path last defined in its file",
                ambiguous, NULL);
}

atom resolve_alias(const struct finishing *state, enum alias_space space, unsigned aliased,
                   atom name)
{
    if (!(aliased & space))
        return name;
    const struct alias_row *alias = MAP_FIND(&state->aliases, (&(struct alias_key){space, name}));
    return alias ? alias->name : name;
}

struct process_key resolve_process(const struct finishing *state, struct process_key key)
{
    return (struct process_key){resolve_alias(state, ALIAS_HOST, key.aliased, key.host), 0,
                                key.pid};
}
