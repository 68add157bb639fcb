#include "symbols/elf/debug_sections.h"

#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

enum {
    MAX_RATIO = 1032,       // That of deflate.
    COMPRESSED_BY_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack.
    MAX_SYMBOLS_BYTES = 1 << 30,
};

static bool is_unused(const char *name)
{
    static const char *const unused[] = {".debug_loc", ".debug_mac", ".debug_pub",
                                         ".debug_aranges"};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        if (slice_starts_with(slice_of(name), unused[i]))
            return true;
    return false;
}

static bool inflate_all(struct slice packed, uint8_t *bytes, size_t size)
{
    SCOPED(free_pointer) struct inflate_state *state = xmalloc(sizeof *state);
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    state->next_in = (uint8_t *)packed.data;
    state->avail_in = (uint32_t)packed.size;
    state->next_out = bytes;
    state->avail_out = (uint32_t)size;
    return isal_inflate_stateless(state) == ISAL_DECOMP_OK && !state->avail_out;
}

static bool decompress(uint32_t type, struct slice packed, uint8_t *bytes, size_t size)
{
    if (type == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(bytes, size, packed.data, packed.size) == size;
    return type == ELFCOMPRESS_ZLIB && inflate_all(packed, bytes, size);
}

// libdw asks for a section's data until elfutils 0.188, and for its raw data from then on.
void debug_section_replace(Elf_Scn *section, struct slice content)
{
    Elf_Data *forms[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        forms[i]->d_buf = (void *)content.data;
        forms[i]->d_size = content.size;
        forms[i]->d_type = ELF_T_BYTE;
    }
}

// False leaves the section as it was, for libdw to try.
static bool inflate_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    size_t skipped =
        gelf_getclass(file->elf) == ELFCLASS32 ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
    Elf_Data *data = gelf_getchdr(section, &compression) ? elf_getdata(section, NULL) : NULL;
    if (!data || data->d_size > UINT32_MAX ||
        compression.ch_size > min_size(data->d_size * MAX_RATIO, UINT32_MAX))
        return false;
    uint8_t *bytes = xrealloc(NULL, compression.ch_size, 1);
    struct slice packed = {(const char *)data->d_buf + skipped, data->d_size - skipped};
    if (!decompress(compression.ch_type, packed, bytes, compression.ch_size)) {
        free(bytes);
        return false;
    }
    ARRAY_PUSH(&file->buffers, bytes);
    debug_section_replace(section, (struct slice){(const char *)bytes, compression.ch_size});
    header->sh_size = compression.ch_size;
    return true;
}

void debug_sections_inflate(struct elf_file *file)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
        if (is_unused(name))
            header.sh_type = SHT_NOBITS;
        else if (!slice_starts_with(slice_of(name), ".debug_") ||
                 !inflate_section(file, section, &header))
            continue;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
}

Dwarf *debug_sections_open(struct elf_file *file)
{
    debug_sections_inflate(file);
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

bool open_embedded_symbols(struct elf_file *file, const struct elf_file *binary)
{
    Elf_Data *packed = elf_file_section(binary, ".gnu_debugdata", &(GElf_Shdr){0});
    lzma_ret status = packed ? LZMA_BUF_ERROR : LZMA_DATA_ERROR;
    for (size_t room = packed ? 8 * packed->d_size : 0;
         status == LZMA_BUF_ERROR && room && room <= MAX_SYMBOLS_BYTES; room *= 4) {
        char *image = xmalloc(room);
        size_t size = 0;
        status =
            lzma_stream_buffer_decode(&(uint64_t){MAX_SYMBOLS_BYTES}, 0, NULL, packed->d_buf,
                                      &(size_t){0}, packed->d_size, (uint8_t *)image, &size, room);
        if (status == LZMA_OK)
            return elf_file_open_image(file, image, size);
        free(image);
    }
    return false;
}
