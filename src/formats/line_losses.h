// line_losses.h: gives losses their line numbers when threads read a text in chunks.
#pragma once

#include "formats/account.h"
#include "formats/format.h"
#include "input/chunks.h"

// A file whose lines end in nothing else would pass for one line.
MUST_CHECK struct error *refuse_bare_returns(const struct source *source);

// What one thread found in its chunk. Zeroed, it is ready.
struct line_losses {
    uint64_t line; // The reader counts each line here, before it looks at it.
    ARRAY(struct loss) losses;
    uint64_t blank;      // It counts the empty ones here too. All the others are records.
    const char *refusal; // Why the whole file is refused at this line, or NULL.
};

// A file that is being read. All its threads share it.
struct chunked_text {
    const struct source *source;
    struct chunks chunks;
    pthread_mutex_t lock;
    ARRAY(struct line_losses) found; // By chunk. They wait for the end, so that no thread must.
};

// Runs `work`, which takes the chunks, on this thread and any idle ones. Set `source` first.
MUST_CHECK struct error *chunked_text_read(struct chunked_text *text, chunk_splitter *split,
                                           work_function *work, void *argument);

// Notes a loss at the current line.
void line_losses_add(struct line_losses *found, enum loss_id loss);

// Hands over what was found, and makes ready for the next chunk. Call it for every chunk.
void line_losses_settle(struct line_losses *found, struct chunked_text *text,
                        const struct chunk *chunk);
