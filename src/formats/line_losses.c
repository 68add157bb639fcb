#include "formats/line_losses.h"

#include <inttypes.h>

void line_losses_add(struct line_losses *found, enum severity severity, const char *reason)
{
    ARRAY_EACH(loss, &found->losses) {
        if (loss->reason == reason) {
            loss->count++;
            return;
        }
    }
    ARRAY_PUSH(&found->losses, (struct loss){severity, reason, 1, {0, found->line}, NULL, "line"});
}

void line_losses_settle(struct line_losses *found, struct chunked_text *text,
                        const struct chunk *chunk)
{
    chunks_enter(&text->chunks, chunk);
    uint64_t before = text->lines;
    text->lines += found->line;
    if (found->refusal)
        chunks_fail(&text->chunks, error_new("line %" PRIu64 ": %s", text->lines, found->refusal));
    chunks_leave(&text->chunks);

    struct sink *sink = source_sink(text->source);
    ARRAY_EACH(loss, &found->losses) {
        loss->place = (struct place){text->source->order, before + loss->place.position};
        loss->path = text->source->path;
        sink->loss(sink, loss);
    }
    found->losses.count = found->line = 0;
    found->refusal = NULL;
}

void line_losses_deinit(struct line_losses *found)
{
    array_deinit(&found->losses);
}
