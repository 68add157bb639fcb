#include "symbols/debug_sections.h"

#include <isa-l/igzip_lib.h>

enum {
    MAX_DEFLATE_RATIO = 1032,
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

// False leaves the section as it was, for libdw to try.
static bool inflate_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    size_t skipped =
        gelf_getclass(file->elf) == ELFCLASS32 ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
    Elf_Data *data = gelf_getchdr(section, &compression) ? elf_getdata(section, NULL) : NULL;
    if (!data || compression.ch_type != ELFCOMPRESS_ZLIB || data->d_size > UINT32_MAX ||
        compression.ch_size > min_size(data->d_size * MAX_DEFLATE_RATIO, UINT32_MAX))
        return false;
    SCOPED(free_pointer) struct inflate_state *state = xmalloc(sizeof *state);
    uint8_t *bytes = xcalloc_dense(compression.ch_size, 1);
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    state->next_in = (uint8_t *)data->d_buf + skipped;
    state->avail_in = (uint32_t)(data->d_size - skipped);
    state->next_out = bytes;
    state->avail_out = (uint32_t)compression.ch_size;
    if (isal_inflate_stateless(state) != ISAL_DECOMP_OK || state->avail_out) {
        free(bytes);
        return false;
    }
    ARRAY_PUSH(&file->buffers, bytes);
    data->d_buf = bytes;
    data->d_size = header->sh_size = compression.ch_size;
    data->d_type = ELF_T_BYTE;
    return true;
}

Dwarf *debug_sections_open(struct elf_file *file)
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
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}
