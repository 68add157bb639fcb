// The only C++ file: simdjson behind json.h.
#include "input/json.h"

#include <simdjson.h>

#include <string>
#include <vector>

namespace od = simdjson::ondemand;

struct json_parser {
    od::parser parser;
    std::string padded;
    std::vector<json> values;
};

namespace
{

json_status add_value(std::vector<json> &values, od::value value, std::string_view key, int depth);

json_status add_members(std::vector<json> &values, od::value value, int depth)
{
    od::object object;
    if (value.get_object().get(object))
        return JSON_INVALID;
    for (auto member : object) {
        std::string_view key;
        od::value child;
        if (member.unescaped_key().get(key) || member.value().get(child))
            return JSON_INVALID;
        if (json_status status = add_value(values, child, key, depth))
            return status;
    }
    return JSON_OK;
}

json_status add_elements(std::vector<json> &values, od::value value, int depth)
{
    od::array array;
    if (value.get_array().get(array))
        return JSON_INVALID;
    for (auto element : array) {
        od::value child;
        if (element.get(child))
            return JSON_INVALID;
        if (json_status status = add_value(values, child, {}, depth))
            return status;
    }
    return JSON_OK;
}

// A number, true, false or null. simdjson checks these only when it converts them.
bool read_word(od::value value, json_type *type_out, std::string_view *text_out)
{
    std::string_view word = value.raw_json_token();
    word = word.substr(0, word.find_last_not_of(" \t\r\n") + 1);
    *text_out = word;
    if (word == "null")
        *type_out = JSON_NULL;
    else if (word == "true" || word == "false")
        *type_out = JSON_BOOLEAN;
    else if (json_number_end(word.begin()) == word.end())
        *type_out = JSON_NUMBER;
    else
        return false;
    return true;
}

json_status add_value(std::vector<json> &values, od::value value, std::string_view key, int depth)
{
    od::json_type found;
    if (value.type().get(found))
        return JSON_INVALID;
    size_t at = values.size();
    values.emplace_back();
    json_type type = JSON_STRING;
    std::string_view text;
    if (found == od::json_type::object || found == od::json_type::array) {
        if (depth == JSON_MAX_DEPTH)
            return JSON_TOO_DEEP;
        type = found == od::json_type::object ? JSON_OBJECT : JSON_ARRAY;
        auto add_children = type == JSON_OBJECT ? add_members : add_elements;
        if (json_status status = add_children(values, value, depth + 1))
            return status;
    } else if (found == od::json_type::string ? value.get_string().get(text) != simdjson::SUCCESS
                                              : !read_word(value, &type, &text)) {
        return JSON_INVALID;
    }
    values[at] = {key.data(),
                  text.data(),
                  static_cast<uint32_t>(key.size()),
                  static_cast<uint32_t>(text.size()),
                  static_cast<uint32_t>(values.size() - at),
                  type};
    return JSON_OK;
}

const char *digits_end(const char *at)
{
    const char *start = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at == start ? nullptr : at;
}

} // namespace

const char *json_number_end(const char *text)
{
    const char *at = text + (*text == '-');
    at = *at == '0' ? at + 1 : digits_end(at);
    if (at && *at == '.')
        at = digits_end(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = digits_end(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

json_parser *json_parser_create()
{
    return new json_parser;
}

void json_parser_destroy(json_parser *parser)
{
    delete parser;
}

json_status json_parse(json_parser *parser, const char *text, size_t size, const json **root_out)
{
    parser->padded.assign(text, size).append(simdjson::SIMDJSON_PADDING, ' ');
    parser->values.clear();
    od::document document;
    od::value root;
    if (parser->parser.iterate(parser->padded.data(), size, parser->padded.size()).get(document) ||
        document.get_value().get(root))
        return JSON_INVALID;
    if (json_status status = add_value(parser->values, root, {}, 0))
        return status;
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
        return JSON_INVALID; // Something follows the value.
    *root_out = parser->values.data();
    return JSON_OK;
}
