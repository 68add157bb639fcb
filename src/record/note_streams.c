#include "record/note_streams.h"

static struct note_block *block_numbered(struct shared_notes *shared, unsigned number)
{
    return number && number <= BLOCK_COUNT ? &shared->blocks[number - 1] : NULL;
}

static void enter_block(struct stream_reader *reader, struct note_block *block)
{
    reader->block = block;
    reader->at = reader->end = block ? block->notes : NULL;
}

static void leave_block(struct stream_reader *reader)
{
    struct shared_notes *shared = reader->shared;
    struct note_block *block = reader->block;
    enter_block(reader, block_numbered(shared, block->next));
    block->used = block->next = 0;
    shared->block_taken[block - shared->blocks] = false;
    shared->freed_blocks++;
}

struct stream_reader *stream_reader_create(struct shared_notes *shared, struct note_stream *stream)
{
    struct note_block *first = block_numbered(shared, stream->first_block);
    if (!first)
        return NULL;
    struct stream_reader *reader = xcalloc(1, sizeof *reader);
    reader->shared = shared;
    reader->stream = stream;
    reader->image = stream->image;
    enter_block(reader, first);
    return reader;
}

void stream_reader_destroy(struct stream_reader *reader)
{
    while (reader->block)
        leave_block(reader);
    reader->stream->first_block = 0;
    reader->stream->held_at = 0;
    reader->shared->stream_taken[reader->stream - reader->shared->streams] = false;
    array_deinit(&reader->returns);
    array_deinit(&reader->python);
    free(reader);
}

// Whether it has a note.
static bool refill(struct stream_reader *reader)
{
    while (reader->at >= reader->end) {
        bool finished = block_numbered(reader->shared, reader->block->next) != NULL;
        reader->end = reader->block->notes + min_size(reader->block->used, BLOCK_NOTES);
        if (reader->at < reader->end)
            break;
        if (!finished)
            return false;
        leave_block(reader);
        if (!reader->block) // The program has overwritten the link just now.
            enter_block(reader, reader->shared->blocks);
    }
    return true;
}

static void sift_down(struct note_merge *merge, size_t at)
{
    struct queued_reader *queue = merge->queue.items, sinking = queue[at];
    for (size_t child; (child = 2 * at + 1) < merge->queue.count; at = child) {
        child += child + 1 < merge->queue.count && queue[child + 1].stamp < queue[child].stamp;
        if (queue[child].stamp >= sinking.stamp)
            break;
        queue[at] = queue[child];
    }
    queue[at] = sinking;
}

void note_merge_start(struct note_merge *merge, const reader_list *readers, uint64_t limit)
{
    merge->queue.count = 0;
    merge->limit = limit;
    merge->running = false;
    ARRAY_EACH(reader, readers)
        if (refill(*reader) && (*reader)->at->stamp < limit)
            ARRAY_PUSH(&merge->queue, (struct queued_reader){(*reader)->at->stamp, *reader});
    for (size_t at = merge->queue.count / 2; at > 0; at--)
        sift_down(merge, at - 1);
}

struct stream_reader *note_merge_next(struct note_merge *merge, uint64_t *until_out)
{
    struct queued_reader *queue = merge->queue.items;
    if (merge->running) {
        struct stream_reader *reader = queue->reader;
        if (!refill(reader) || (queue->stamp = reader->at->stamp) >= merge->limit)
            *queue = queue[--merge->queue.count];
        sift_down(merge, 0);
    }
    merge->running = merge->queue.count > 0;
    *until_out = merge->limit - 1;
    for (size_t child = 1; child <= 2 && child < merge->queue.count; child++)
        *until_out = queue[child].stamp < *until_out ? queue[child].stamp : *until_out;
    return merge->running ? queue->reader : NULL;
}
