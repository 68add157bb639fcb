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

// Only now is it known how many lines come before each chunk. Gives the first refusal.
static struct error *report_losses(struct chunked_text *text)
{
    struct error *refusal = NULL;
    uint64_t lines = 0;
    ARRAY_EACH(found, &text->found) {
        ARRAY_EACH(loss, &found->losses) {
            loss->place = (struct place){.file = text->source->order,
                                         .position = lines + loss->place.position};
            loss->path = atom_of_string(text->source->path);
            sink_loss(source_sink(text->source), loss);
        }
        array_deinit(&found->losses);
        lines += found->line;
        if (found->refusal && !refusal)
            refusal = error_new("line %" PRIu64 ": %s", lines, found->refusal);
    }
    array_deinit(&text->found);
    return refusal;
}

struct error *chunked_text_read(struct chunked_text *text, chunk_splitter *split,
                                work_function *work, void *argument)
{
    TRY(refuse_bare_returns(text->source));
    chunks_init(&text->chunks, text->source->stream, split);
    pthread_mutex_init(&text->lock, NULL);
    workers_share(work, argument);
    return error_first(report_losses(text), chunks_finish(&text->chunks));
}

void line_losses_add(struct line_losses *found, enum loss_id loss)
{
    ARRAY_EACH(known, &found->losses) {
        if (known->id == loss) {
            known->count++;
            return;
        }
    }
    ARRAY_PUSH(&found->losses, (struct loss){
                                   .id = loss,
                                   .count = 1,
                                   .place = {.file = 0, .position = found->line},
                                   .unit = atom_of_string("line"),
                               });
}

void line_losses_settle(struct line_losses *found, struct chunked_text *text,
                        const struct chunk *chunk)
{
    if (found->refusal)
        chunks_stop(&text->chunks);
    records_found(text->source, (int64_t)(found->line - found->blank));
    pthread_mutex_lock(&text->lock);
    while (text->found.count <= chunk->index)
        ARRAY_PUSH(&text->found, (struct line_losses){0});
    text->found.items[chunk->index] = *found;
    pthread_mutex_unlock(&text->lock);
    *found = (struct line_losses){0};
}
