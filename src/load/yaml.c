#include "load/yaml.h"

// libyaml would speak of a character that starts no token.
static bool is_tab_indent(struct slice text, yaml_mark_t place)
{
    struct slice line = {0};
    for (size_t i = 0; i <= place.line; i++)
        if (!slice_split(&text, '\n', &line))
            return false;
    return place.column < line.size && line.data[place.column] == '\t' &&
           !slice_trim((struct slice){line.data, place.column}).size;
}

const yaml_node_t *yaml_init(struct yaml *yaml, const char *name, struct slice text)
{
    *yaml = (struct yaml){.name = name};
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    yaml->loaded = yaml_parser_load(&parser, &yaml->document);
    const yaml_node_t *root = yaml->loaded ? yaml_document_get_root_node(&yaml->document) : NULL;
    if (parser.error == YAML_READER_ERROR)
        yaml->error = error_new("%s, byte %zu: %s", name, parser.problem_offset, parser.problem);
    else if (!yaml->loaded)
        yaml->error = error_new("%s, line %zu: %s", name, parser.problem_mark.line + 1,
                                is_tab_indent(text, parser.problem_mark) ? "YAML is indented with spaces, and here is a tab" : parser.problem ?: "not valid YAML");
    else if (!root)
        yaml->error = error_new("%s is empty", name);
    yaml_parser_delete(&parser);
    return root;
}

void yaml_deinit(struct yaml *yaml)
{
    if (yaml->loaded)
        yaml_document_delete(&yaml->document);
    error_destroy(yaml->error);
}

void yaml_mistake(struct yaml *yaml, const yaml_node_t *node, const char *format, ...)
{
    if (yaml->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED(free_pointer) char *mistake = xvasprintf(format, arguments);
    va_end(arguments);
    yaml->error = error_new("%s, line %zu: %s", yaml->name, node->start_mark.line + 1, mistake);
}

static bool is_listed(const char *list, struct slice word)
{
    for (struct slice rest = slice_of(list), item; slice_split(&rest, ',', &item);)
        if (atom_of(slice_trim(item)) == atom_of(word))
            return true;
    return false;
}

bool yaml_check_mapping(struct yaml *yaml, const yaml_node_t *node, const char *keys)
{
    if (!node)
        return false;
    if (node->type != YAML_MAPPING_NODE)
        yaml_mistake(yaml, node, "expected keys and values here%s%s", keys ? ": " : "", keys ?: "");
    const yaml_node_t *key, *value;
    for (size_t i = 0; yaml_entry(yaml, node, i, &key, &value); i++) {
        struct slice name = atom_slice(yaml_text(yaml, key));
        if (keys && !is_listed(keys, name))
            yaml_mistake(yaml, key, "unknown key \"%s\"; expected one of %s", name.data, keys);
        if (yaml_get(yaml, node, name.data) != value)
            yaml_mistake(yaml, key, "\"%s\" is given twice", name.data);
    }
    return !yaml->error;
}

bool yaml_entry(struct yaml *yaml, const yaml_node_t *mapping, size_t index,
                const yaml_node_t **key_out, const yaml_node_t **value_out)
{
    if (yaml->error || !mapping || mapping->type != YAML_MAPPING_NODE ||
        index >= (size_t)(mapping->data.mapping.pairs.top - mapping->data.mapping.pairs.start))
        return false;
    const yaml_node_pair_t *pair = &mapping->data.mapping.pairs.start[index];
    *key_out = yaml_document_get_node(&yaml->document, pair->key);
    *value_out = yaml_document_get_node(&yaml->document, pair->value);
    return true;
}

const yaml_node_t *yaml_get(struct yaml *yaml, const yaml_node_t *mapping, const char *key)
{
    const yaml_node_t *name, *value;
    for (size_t i = 0; yaml_entry(yaml, mapping, i, &name, &value); i++)
        if (slice_is(atom_slice(yaml_text(yaml, name)), key))
            return value;
    return NULL;
}

const yaml_node_t *yaml_item(struct yaml *yaml, const yaml_node_t *list, size_t index)
{
    if (yaml->error || !list)
        return NULL;
    if (list->type != YAML_SEQUENCE_NODE)
        return index == 0 ? list : NULL;
    if (index >= (size_t)(list->data.sequence.items.top - list->data.sequence.items.start))
        return NULL;
    return yaml_document_get_node(&yaml->document, list->data.sequence.items.start[index]);
}

atom yaml_text(struct yaml *yaml, const yaml_node_t *node)
{
    if (!node)
        return 0;
    if (node->type != YAML_SCALAR_NODE || !node->data.scalar.length) {
        yaml_mistake(yaml, node, "expected a single value here");
        return 0;
    }
    return atom_of((struct slice){(const char *)node->data.scalar.value, node->data.scalar.length});
}
