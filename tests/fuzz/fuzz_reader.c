// The libFuzzer target. $SONDE_FUZZ names what reads the bytes: a row of the table of formats,
// "detected" for whatever they look like, packed or not, or "preset". Without it, it lists those.
#include "formats/capture/layout.h"
#include "load/load.h"
#include "load/preset_file.h"

#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

static const char *target;
static int descriptor;

int LLVMFuzzerInitialize(UNUSED int *count, UNUSED char ***words)
{
    target = getenv("SONDE_FUZZ");
    descriptor = memfd_create("input", 0);
    if (target)
        return 0;
    for (size_t i = 0; format_at(i); i++)
        puts(format_at(i)->name);
    puts("detected\npreset");
    exit(0);
}

// No mutation survives a checksum, so bytes without a capture's header become its one chunk.
static void wrap_records(struct text *file, struct slice records)
{
    size_t room = ZSTD_compressBound(records.size);
    SCOPED(free_pointer) char *frame = xmalloc(room);
    size_t size = ZSTD_compress(frame, room, records.data, records.size, -100);
    const uint32_t numbers[] = {htole32(CAPTURE_VERSION), htole32((uint32_t)size)};
    text_add(file, slice_of(CAPTURE_MAGIC));
    text_add(file, (struct slice){(const char *)numbers, sizeof numbers});
    text_add(file, (struct slice){frame, size});
}

static void load_bytes(struct slice bytes)
{
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data, bytes.size, 0) < 0)
        abort();
    const char *path = atom_text(atom_printf("/proc/self/fd/%d", descriptor));
    struct load_options options = {{NEED_EVERYTHING & ~NEED_LAYERS, 1}, format_named(target)};
    SCOPED(model_deinit) struct model model;
    error_destroy(load(&(string_list){&path, 1}, &options, &model));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = {(const char *)data, size};
    SCOPED(presets_deinit) preset_list presets = {0};
    SCOPED(text_deinit) struct text wrapped = {0};
    if (strcmp(target, "capture") == 0 && !slice_starts_with(bytes, CAPTURE_MAGIC)) {
        wrap_records(&wrapped, bytes);
        bytes = text_slice(&wrapped);
    }
    if (strcmp(target, "preset") == 0)
        error_destroy(presets_add_text(&presets, "preset", bytes));
    else
        load_bytes(bytes);
    return 0;
}
