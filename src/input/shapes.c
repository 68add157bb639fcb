#include "input/shapes.h"

#include "base/cpu.h"
#include "input/json.h"

#include <ctype.h>

#ifdef TARGET_AVX2
#include <immintrin.h>
#endif

enum {
    STEP_BYTES = 32,
    MAX_STEPS = 4096,
    MAX_ALTERNATIVES = 48, // Lines whose keys never repeat must not slow down the others.
};

enum follower {
    THEN_TEXT, // The literal text goes on in the next step.
    THEN_STRING,
    THEN_NUMBER,
    THEN_END,
};

// Literal text, and the value after it.
struct shape_step {
    char text[STEP_BYTES];
    uint32_t mask;       // A bit per byte of text.
    uint32_t value_size; // In the last line that took this step.
    uint64_t present;    // The fields of the steps up to and including this one.
    struct shape_step *next, *alternative;
    uint8_t size, follower, field;
};

// What `match` needs of the processor.
struct scanner {
    bool (*has_text)(const struct shape_step *step, const char *at);
    // The first quote, backslash, control or non-ASCII byte.
    const char *(*plain_end)(const char *at);
    // The first byte that is no digit, or any digit after the first 32.
    const char *(*digits_end)(const char *at);
};

ALWAYS_INLINE const char *number_end(const struct scanner *scanner, const char *at)
{
    const char *end = scanner->digits_end(at);
    bool simple = end > at && (*at != '0' || end == at + 1) && (*end == ',' || *end == '}');
    return simple ? end : json_number_end(at);
}

// Returns `end`. Most values are as long as they were in the last line, and as a branch that guess
// lets the processor start on the next step without waiting for this one's scan.
ALWAYS_INLINE const char *predicted_end(struct shape_step *step, const char *value, const char *end)
{
    const char *guess = value + step->value_size;
    if (__builtin_expect(end == guess, true)) {
        // Read again, or the compiler would use `end`, which it now knows to be equal.
        return value + ((volatile struct shape_step *)step)->value_size;
    }
    step->value_size = (uint32_t)(end - value);
    return end;
}

ALWAYS_INLINE const char *match(const struct scanner *scanner, struct shape_step *first,
                                const char *at, struct fields *fields)
{
    for (struct shape_step *step, *following = first; (step = following);) {
        following = step->alternative;
        if (!scanner->has_text(step, at))
            continue;
        const char *value = at + step->size, *end = value;
        if (step->follower == THEN_NUMBER) {
            end = number_end(scanner, value);
            if (!end)
                continue;
        } else if (step->follower == THEN_STRING) {
            end = scanner->plain_end(value); // The next step's text checks for the quote.
        } else if (step->follower == THEN_END) {
            fields->present = step->present;
            return end;
        }
        end = predicted_end(step, value, end);
        fields->values[step->field] = (struct slice){value, (size_t)(end - value)};
        at = end;
        following = step->next;
    }
    return NULL;
}

static bool has_text_portable(const struct shape_step *step, const char *at)
{
    return memcmp(step->text, at, step->size) == 0;
}

static const char *plain_end_portable(const char *at)
{
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static const char *digits_end_portable(const char *at)
{
    while (*at >= '0' && *at <= '9')
        at++;
    return at;
}

static const char *match_portable(struct shape_step *first, const char *line, struct fields *fields)
{
    static const struct scanner portable = {has_text_portable, plain_end_portable,
                                            digits_end_portable};
    return match(&portable, first, line, fields);
}

#ifdef TARGET_AVX2
TARGET_AVX2 static inline __m256i load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

TARGET_AVX2 static inline bool has_text_avx2(const struct shape_step *step, const char *at)
{
    uint32_t equal = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(step->text), load(at)));
    return (~equal & step->mask) == 0;
}

TARGET_AVX2 static inline const char *plain_end_avx2(const char *at)
{
    for (;; at += 32) {
        __m256i bytes = load(at);
        __m256i special = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')) |
                          _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')) |
                          _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
        uint32_t found = (uint32_t)_mm256_movemask_epi8(special);
        if (found)
            return at + _tzcnt_u32(found);
    }
}

TARGET_AVX2 static inline const char *digits_end_avx2(const char *at)
{
    __m256i bytes = load(at);
    __m256i other = _mm256_cmpgt_epi8(_mm256_set1_epi8('0'), bytes) |
                    _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8('9'));
    return at + _tzcnt_u32((uint32_t)_mm256_movemask_epi8(other));
}

TARGET_AVX2 static const char *match_avx2(struct shape_step *first, const char *line,
                                          struct fields *fields)
{
    static const struct scanner avx2 = {has_text_avx2, plain_end_avx2, digits_end_avx2};
    return match(&avx2, first, line, fields);
}
#endif

void shapes_init(struct shapes *shapes)
{
    *shapes = (struct shapes){.match = match_portable};
#ifdef TARGET_AVX2
    if (cpu_has_avx2())
        shapes->match = match_avx2;
#endif
}

void shapes_deinit(struct shapes *shapes)
{
    arena_deinit(&shapes->steps);
}

// Moves `*at`, which starts as NULL, to the step that follows it with this text, adding one if
// there is room.
static bool follow_step(struct shapes *shapes, struct shape_step **at, struct slice text,
                        enum follower follower, uint8_t field)
{
    struct shape_step **link = *at ? &(*at)->next : &shapes->first;
    for (int tried = 0; *link; link = &(*link)->alternative) {
        const struct shape_step *step = *link;
        if (step->size == text.size && step->follower == follower &&
            has_text_portable(step, text.data))
            break;
        if (++tried == MAX_ALTERNATIVES)
            return false;
    }
    if (!*link) {
        if (shapes->count == MAX_STEPS)
            return false;
        shapes->count++;
        *link = arena_alloc(&shapes->steps, sizeof **link);
        **link = (struct shape_step){
            .mask = (uint32_t)((UINT64_C(1) << text.size) - 1),
            .present = (*at ? (*at)->present : 0) | (uint64_t)(field != NO_FIELD) << field,
            .size = (uint8_t)text.size,
            .follower = (uint8_t)follower,
            .field = field,
        };
        memcpy((*link)->text, text.data, text.size);
    }
    *at = *link;
    return true;
}

static bool follow_text(struct shapes *shapes, struct shape_step **at, const char *from,
                        const char *to, enum follower follower, uint8_t field)
{
    struct slice text = {from, (size_t)(to - from)};
    for (; text.size > STEP_BYTES; text = slice_from(text, STEP_BYTES))
        if (!follow_step(shapes, at, (struct slice){text.data, STEP_BYTES}, THEN_TEXT, NO_FIELD))
            return false;
    return follow_step(shapes, at, text, follower, field);
}

void shapes_learn(struct shapes *shapes, struct slice line, const uint8_t *numbers)
{
    const char *text = line.data, *end = line.data + line.size;
    struct shape_step *step = NULL;
    for (const char *at = text; at < end;) {
        const char *value = at;
        enum follower follower = THEN_NUMBER;
        if (*at == '"') {
            for (value = ++at; *at != '"';)
                at += *at == '\\' ? 2 : 1;
            follower = at[1 + strspn(at + 1, " \t\r")] == ':' ? THEN_TEXT : THEN_STRING;
        } else if (*at == '-' || isdigit((unsigned char)*at)) {
            at = json_number_end(at);
        } else {
            follower = THEN_TEXT;
        }
        if (follower != THEN_TEXT) {
            if (!follow_text(shapes, &step, text, value, follower, *numbers++))
                return;
            text = at;
        }
        at += follower != THEN_NUMBER;
    }
    follow_text(shapes, &step, text, end, THEN_END, NO_FIELD);
}
