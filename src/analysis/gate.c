#include "analysis/gate.h"

#include "base/number.h"
#include "base/units.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

static bool parse_least(struct slice text, struct gate_rule *rule)
{
    static const struct {
        const char *suffix;
        int64_t bytes;
    } sizes[] = {{"B", 1},           {"kB", 1000},     {"KB", 1000},     {"MB", 1000000},
                 {"GB", 1000000000}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}};
    struct slice number = {text.data, 0};
    while (number.size < text.size && !isalpha((unsigned char)text.data[number.size]))
        number.size++;
    if (number.size == text.size && parse_digits(text, &rule->least_count))
        return true;
    int64_t thousandths;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (!slice_is(slice_from(text, number.size), sizes[i].suffix))
            continue;
        if (!parse_scaled(number, 3, &thousandths) || thousandths < 0 ||
            __builtin_mul_overflow(thousandths, sizes[i].bytes, &thousandths))
            return false;
        rule->least_bytes = thousandths / 1000;
        return true;
    }
    return number.size < text.size && parse_duration(atom_text(atom_of(text)), &rule->least_ns);
}

struct error *gate_parse(const char *text, struct gate_rule *rule_out)
{
    *rule_out = (struct gate_rule){text};
    const char *equals = strrchr(text, '=');
    if (equals) {
        struct slice name = {text, (size_t)(equals - text)}, metric = {0};
        slice_split(&name, ':', &metric);
        rule_out->metric = metric.size ? atom_of(metric) : 0;
        rule_out->name = name.size ? atom_of(name) : 0;
    }
    struct slice rest = slice_of(equals ? equals + 1 : text), part = {0};
    slice_split(&rest, ',', &part);
    bool valid = part.size && part.data[part.size - 1] == '%' &&
                 parse_real((struct slice){part.data, part.size - 1}, &rule_out->percent) &&
                 rule_out->percent >= 0;
    while (valid && slice_split(&rest, ',', &part))
        valid = parse_least(part, rule_out);
    if (!valid)
        return error_usage("--fail-above cannot be \"%s\"; give [METRIC[:NAME]=]PERCENT%%[,LEAST], "
                           "such as 10%%, count=0%% or time:read=20%%,5ms",
                           text);
    return NULL;
}

static bool matches(atom pattern, atom text)
{
    return !pattern || pattern == text ||
           fnmatch(atom_text(pattern), atom_slice(text).data, 0) == 0;
}

static bool covers(const struct gate_rule *rule, const struct change *change)
{
    // An event's name can hold a colon, as cycles:u does.
    atom whole = rule->metric && rule->name
                     ? atom_printf("%s:%s", atom_text(rule->metric), atom_text(rule->name))
                     : 0;
    return (matches(rule->metric, change->key.metric) && matches(rule->name, change->key.name)) ||
           whole == change->key.metric;
}

static int specificity(const struct gate_rule *rule)
{
    return 2 * (rule->name != 0) + (rule->metric != 0);
}

static const struct gate_rule *rule_for(const gate_rules *rules, const struct change *change)
{
    const struct gate_rule *found = NULL;
    ARRAY_EACH(rule, rules)
        if (covers(rule, change) && (!found || specificity(rule) >= specificity(found)))
            found = rule;
    return found;
}

static bool breaks(const struct gate_rule *rule, const struct change *change)
{
    int64_t least = change->unit == UNIT_DURATION ? rule->least_ns
                    : change->unit == UNIT_BYTES  ? rule->least_bytes
                                                  : rule->least_count;
    return (change->verdict == VERDICT_INCREASED || change->verdict == VERDICT_NEW) &&
           change->evidence && change_percent(change) > rule->percent &&
           change->amounts[SIDE_NEW] - change->amounts[SIDE_BASE] >= least;
}

// A gate that cannot fail must not pass in silence.
static struct error *check_rule(const struct gate_rule *rule, const struct changes *changes,
                                struct results *results)
{
    bool has_metric = slice_is(atom_slice(rule->metric), "errors"), covered = false, tested = false;
    ARRAY_EACH(change, &changes->rows) {
        has_metric |= matches(rule->metric, change->key.metric);
        covered |= covers(rule, change);
        tested |= covers(rule, change) && change->evidence;
    }
    if (!has_metric && !covered) {
        SCOPED(text_deinit) struct text known = {0};
        ARRAY_EACH(total, &changes->totals)
            text_add_item(&known,
                          atom_text(atom_printf("%s (%s)", atom_slice(total->key.metric).data,
                                                atom_text(total->key.domain))));
        return error_new("--fail-above %s: these runs share no such metric; they have %s",
                         rule->text, text_string(&known));
    }
    if (covered && !tested)
        results_warn(results,
                     "--fail-above %s cannot trip: a time needs four or more runs a side to be "
                     "told from noise",
                     rule->text);
    if (!covered && rule->name)
        results_warn(results, "--fail-above %s matches no row", rule->text);
    return NULL;
}

static void put_trip(struct table *table, const struct change *change, const char *rule)
{
    put_change(table, change);
    table_put(table, "rule", "Rule", text_value(rule));
    table_end_row(table);
}

struct error *gate_check(const gate_rules *rules, const struct changes *changes,
                         struct results *results)
{
    enum {
        NAMED = 5,
    };
    ARRAY_EACH(rule, rules)
        TRY(check_rule(rule, changes, results));
    struct table *table = results_add(results, "gate", "Gate: failed");
    table->people_limit = 30;
    put_trip(table, &(struct change){0}, NULL);
    table_clear(table);
    SCOPED(text_deinit) struct text names = {0};
    ARRAY_EACH(change, &changes->rows) {
        const struct gate_rule *rule = rule_for(rules, change);
        if (!rule || !breaks(rule, change))
            continue;
        put_trip(table, change, rule->text);
        double percent = change_percent(change);
        if (table_rows(table) <= NAMED)
            text_printf(&names, "%s%.100s %s %s%s", names.count ? ", " : "",
                        atom_text(change->key.name), atom_slice(change->key.metric).data,
                        isinf(percent) ? "" : "+",
                        isinf(percent) ? "(from 0)" : format_percent(percent).text);
    }
    size_t tripped = table_rows(table);
    if (!tripped) {
        table->title = "Gate: passed";
        return NULL;
    }
    if (tripped > NAMED)
        text_printf(&names, " and %zu more", tripped - NAMED);
    return error_with_status(EXIT_GATE, "--fail-above was tripped by %s", text_string(&names));
}
