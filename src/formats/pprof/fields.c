#include "formats/pprof/fields.h"

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    FIELD_SAMPLE_TYPE = 1,
    FIELD_TEXT = 6,
    FIELD_PERIOD_TYPE = 11,
    FIELD_COMMENT = 13, // Packed or not.
    LAST_KNOWN_FIELD = 15,
};

static bool take_varint(struct slice *bytes, uint64_t *value_out)
{
    *value_out = 0;
    for (int shift = 0; shift < 64 && bytes->size; shift += 7) {
        unsigned char byte = (unsigned char)bytes->data[0];
        *bytes = slice_from(*bytes, 1);
        *value_out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool fits(uint64_t field, uint64_t wire)
{
    if (field == FIELD_COMMENT || field > LAST_KNOWN_FIELD)
        return wire == WIRE_VARINT || wire == WIRE_BYTES;
    return field &&
           wire == (field <= FIELD_TEXT || field == FIELD_PERIOD_TYPE ? WIRE_BYTES : WIRE_VARINT);
}

struct field_survey survey_fields(struct slice bytes)
{
    struct field_survey survey = {0};
    struct slice rest = bytes;
    for (uint64_t tag, value;
         take_varint(&rest, &tag) && fits(tag >> 3, tag & 7) && take_varint(&rest, &value);) {
        uint64_t field = tag >> 3, size = (tag & 7) == WIRE_BYTES ? value : 0;
        if (size > rest.size)
            break;
        bool is_type = (field == FIELD_SAMPLE_TYPE || field == FIELD_PERIOD_TYPE) && size >= 2 &&
                       size <= 12 && rest.data[0] == 1 << 3;
        survey.has_landmark |= is_type || (field == FIELD_TEXT && !size);
        rest = slice_from(rest, size);
        survey.fields++;
        survey.whole_bytes = bytes.size - rest.size;
    }
    return survey;
}
