// call_records.h: how calls and aggregates are written to a journal.
#pragma once

#include "base/varint.h"
#include "model/events.h"

enum record_form {
    RECORD_PLAIN_CALL, // It has only a duration.
    RECORD_CALL,
    RECORD_AGGREGATE,
};

struct call_record {
    uint32_t site;
    bool aggregate, estimated;
    int32_t epoch;
    struct tally tally;
};

ALWAYS_INLINE uint8_t *put_amount(uint8_t *at, int64_t amount)
{
    return varint_put(at, (uint64_t)amount + 1); // UNKNOWN is 0.
}

ALWAYS_INLINE int64_t get_amount(const uint8_t **at)
{
    return (int64_t)(varint_get(at) - 1);
}

ALWAYS_INLINE uint8_t *put_call(uint8_t *at, uint32_t site, const struct cost *cost)
{
    bool plain = cost->bytes == UNKNOWN && cost->offset == UNKNOWN && !cost->failed;
    at = varint_put(at, (uint64_t)site << 2 | (plain ? RECORD_PLAIN_CALL : RECORD_CALL));
    at = put_amount(at, cost->duration_ns);
    if (plain)
        return at;
    *at = cost->failed;
    return put_amount(put_amount(at + 1, cost->bytes), cost->offset);
}

static inline uint8_t *put_aggregate(uint8_t *at, uint32_t site, const struct aggregate *aggregate)
{
    at = varint_put(at, (uint64_t)site << 2 | RECORD_AGGREGATE);
    at = varint_put(at, (uint64_t)aggregate->epoch << 1 | aggregate->estimated);
    int64_t amounts[sizeof(struct tally) / sizeof(int64_t)];
    memcpy(amounts, &aggregate->tally, sizeof amounts);
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        at = put_amount(at, amounts[i]);
    return at;
}

ALWAYS_INLINE struct call_record get_call_record(const uint8_t *at)
{
    uint64_t head = varint_get(&at);
    struct call_record record = {.site = (uint32_t)(head >> 2)};
    if (head % 4 == RECORD_AGGREGATE) {
        uint64_t epoch = varint_get(&at);
        record.aggregate = true;
        record.estimated = epoch & 1;
        record.epoch = (int32_t)(epoch >> 1);
        int64_t amounts[sizeof(struct tally) / sizeof(int64_t)];
        for (size_t i = 0; i < COUNT_OF(amounts); i++)
            amounts[i] = get_amount(&at);
        memcpy(&record.tally, amounts, sizeof amounts);
        return record;
    }
    struct cost cost = {get_amount(&at), UNKNOWN, UNKNOWN, false};
    if (head % 4 == RECORD_CALL) {
        cost.failed = *at++;
        cost.bytes = get_amount(&at);
        cost.offset = get_amount(&at);
    }
    record.tally = tally_of(&cost);
    return record;
}
