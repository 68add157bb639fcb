// rows.h: the keys that both exchanges between ranks carry. Each follows its row's `WIRE_ROW`.
#pragma once

#include "model/events.h"
#include "model/ranks/wire.h"

static inline void wire_sample_key(struct wire *wire, struct sample_key *key)
{
    WIRE_ATOMS(wire, &key->metric, &key->unit, &key->host, &key->thread);
    wire_stack(wire, &key->stack);
}
