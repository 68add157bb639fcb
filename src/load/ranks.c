#include "load/ranks.h"

#include "load/preset_file.h"
#include "model/ranks/wire.h"

static struct peers *led;

// All that a rank needs to read its part.
struct request {
    struct query query; // Without its presets.
    atom format;
    atom_list presets;
    file_list files;
};

static void request_deinit(struct request *request)
{
    presets_deinit(&request->query.presets);
    array_deinit(&request->presets);
    array_deinit(&request->files);
}

static void carry(struct wire *wire, struct request *request)
{
    struct query *query = &request->query;
    const char **texts[] = {&query->process, &query->thread, &query->listed_symbol,
                            &query->code_metric};
    WIRE_ROW(wire, query);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        atom text = wire->next ? 0 : atom_of_string(*texts[i]);
        wire_atom(wire, &text);
        *texts[i] = atom_text(text);
    }
    wire_atom(wire, &request->format);
    WIRE_EACH(wire, text, &request->presets) {
        wire_atom(wire, text);
        if (wire->next)
            ARRAY_PUSH(&request->presets, *text);
    }
    WIRE_EACH(wire, file, &request->files) {
        WIRE_ROW(wire, file);
        wire_atom(wire, &file->path);
        if (wire->next)
            ARRAY_PUSH(&request->files, *file);
    }
}

void ranks_lead(struct peers *peers)
{
    if (led)
        peers_broadcast(led, &(struct text){0});
    led = peers;
}

struct peers *ranks_enlist(const file_list *files, const struct load_options *options,
                           const preset_list *presets)
{
    if (!led || led->count == 1 || files->count < 2)
        return NULL;
    ARRAY_EACH(file, files)
        if (file->size_bytes < 0 || slice_is(atom_slice(file->path), "-"))
            return NULL;
    SCOPED(request_deinit)
    struct request request = {options->query,
                              options->format ? atom_of_string(options->format->name) : 0};
    request.query.presets = (preset_list){0};
    ARRAY_EACH(preset, presets)
        ARRAY_PUSH(&request.presets, preset->text);
    ARRAY_EACH(file, files)
        ARRAY_PUSH(&request.files, *file);
    SCOPED(wire_deinit) struct wire wire = {0};
    carry(&wire, &request);
    peers_broadcast(led, &wire.message);
    return led;
}

static void serve(struct peers *peers, struct wire *wire)
{
    SCOPED(request_deinit) struct request request = {0};
    wire_rewind(wire);
    carry(wire, &request);
    ARRAY_EACH(text, &request.presets) // Rank 0 has accepted them.
        error_destroy(presets_add_text(&request.query.presets, "a preset", atom_slice(*text)));
    struct load_options options = {request.query,
                                   request.format ? format_named(atom_text(request.format)) : NULL};
    options.query.peers = peers;
    error_destroy(load_part(&request.files, &options));
}

void ranks_serve(struct peers *peers)
{
    SCOPED(wire_deinit) struct wire wire = {0};
    for (;;) {
        peers_broadcast(peers, &wire.message);
        if (!wire.message.count)
            return;
        serve(peers, &wire);
    }
}
