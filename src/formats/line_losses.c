#include "formats/line_losses.h"

#include <inttypes.h>

struct error *refuse_bare_returns(const struct source *source)
{
    struct slice head;
    TRY(stream_peek(source->stream, SNIFF_BYTES, &head));
    head = slice_trim(head);
    if (slice_contains(head, "\r") && !slice_contains(head, "\n"))
        return error_new("its lines end in a bare carriage return; convert them: tr '\\r' '\\n'");
    return NULL;
}

struct error *chunked_text_read(struct chunked_text *text, chunk_splitter *split,
                                work_function *work, void *argument)
{
    TRY(refuse_bare_returns(text->source));
    chunks_init(&text->chunks, text->source->stream, split);
    workers_share(work, argument);
    return chunks_finish(&text->chunks);
}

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
