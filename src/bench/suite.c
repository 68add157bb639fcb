#include "bench/suite.h"

#include "base/number.h"
#include "base/units.h"
#include "bench/history.h"
#include "bench/pattern.h"

#include <ctype.h>
#include <math.h>

void suite_init(struct suite *suite)
{
    *suite = (struct suite){
        .settings = {.warmup = 1, .budget_ns = 3 * SECOND, .timeout_ns = 600 * SECOND},
        .kept_profiles = 10,
    };
}

static void settings_deinit(struct settings *settings)
{
    array_deinit(&settings->environment);
    array_deinit(&settings->thresholds);
}

struct benchmark *suite_add_benchmark(struct suite *suite)
{
    const struct settings *shared = &suite->settings;
    struct settings own = {shared->warmup, shared->runs, shared->budget_ns, shared->timeout_ns};
    ARRAY_EACH(setting, &shared->environment)
        ARRAY_PUSH(&own.environment, *setting);
    ARRAY_EACH(threshold, &shared->thresholds)
        ARRAY_PUSH(&own.thresholds, *threshold);
    ARRAY_PUSH(&suite->benchmarks, (struct benchmark){.settings = own});
    return ARRAY_LAST(&suite->benchmarks);
}

static void benchmark_deinit(struct benchmark *benchmark)
{
    array_deinit(&benchmark->words);
    array_deinit(&benchmark->tags);
    array_deinit(&benchmark->setup);
    array_deinit(&benchmark->prepare);
    array_deinit(&benchmark->cleanup);
    array_deinit(&benchmark->metrics);
    settings_deinit(&benchmark->settings);
}

void suite_deinit(struct suite *suite)
{
    array_deinit(&suite->build);
    array_deinit(&suite->setup);
    array_deinit(&suite->cleanup);
    array_deinit(&suite->inputs);
    settings_deinit(&suite->settings);
    ARRAY_EACH(benchmark, &suite->benchmarks)
        benchmark_deinit(benchmark);
    array_deinit(&suite->benchmarks);
    array_deinit(&suite->profilers);
    ARRAY_EACH(preset, &suite->presets)
        array_deinit(&preset->tags);
    array_deinit(&suite->presets);
}

void add_quoted(struct text *out, const char *word)
{
    bool plain = *word;
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("_-+=.,/:@%", *at);
    if (plain)
        return text_add(out, slice_of(word));
    text_add_char(out, '\'');
    for (const char *at = word; *at; at++)
        text_add(out, *at == '\'' ? slice_of("'\\''") : (struct slice){at, 1});
    text_add_char(out, '\'');
}

void suite_use_command(struct suite *suite, const char *const *words, size_t count)
{
    ARRAY_EACH(benchmark, &suite->benchmarks)
        benchmark_deinit(benchmark);
    suite->benchmarks.count = 0;
    struct benchmark *benchmark = suite_add_benchmark(suite);
    SCOPED(text_deinit) struct text command = {0};
    for (size_t i = 0; count > 1 && i < count; i++) {
        ARRAY_PUSH(&benchmark->words, atom_of_string(words[i]));
        text_printf(&command, "%s", i ? " " : "");
        add_quoted(&command, words[i]);
    }
    benchmark->name = benchmark->command = atom_of_string(count > 1 ? command.items : words[0]);
}

static bool shares_a_tag(const struct benchmark *benchmark, const atom_list *tags)
{
    ARRAY_EACH(own, &benchmark->tags)
        ARRAY_EACH(tag, tags)
            if (*own == *tag)
                return true;
    return false;
}

static bool matches(const struct benchmark *benchmark, const struct pattern *pattern)
{
    bool found = pattern_last_match(pattern, atom_slice(benchmark->name)).data;
    ARRAY_EACH(tag, &benchmark->tags)
        found |= pattern_last_match(pattern, atom_slice(*tag)).data != NULL;
    return found;
}

struct error *suite_select(struct suite *suite, const struct pattern *filter, const char *preset)
{

    atom name = atom_of_string(preset);
    atom_list tags = {&name, 1, 1};
    ARRAY_EACH(known, &suite->presets)
        tags = known->name == name ? known->tags : tags;

    SCOPED(text_deinit) struct text names = {0};
    size_t kept = 0;
    ARRAY_EACH(benchmark, &suite->benchmarks) {
        text_add_item(&names, atom_text(benchmark->name));
        if (matches(benchmark, filter) && (!preset || shares_a_tag(benchmark, &tags)))
            suite->benchmarks.items[kept++] = *benchmark;
        else
            benchmark_deinit(benchmark);
    }
    suite->benchmarks.count = kept;
    return kept ? NULL
                : error_usage("no benchmark fits %s; there are %.400s",
                              preset ? "that selection" : "--filter", text_string(&names));
}

bool parse_threshold(const char *text, double *percent_out)
{
    struct slice number = slice_trim(slice_of(text));
    *percent_out = INFINITY;
    number.size -= number.size && number.data[number.size - 1] == '%';
    return strcmp(text, "off") == 0 ||
           (parse_real(slice_trim(number), percent_out) && *percent_out >= 0);
}

double threshold_for(const threshold_list *thresholds, atom metric)
{
    double percent = DEFAULT_THRESHOLD_PCT;
    ARRAY_EACH(threshold, thresholds)
        percent = !threshold->metric || threshold->metric == metric ? threshold->percent : percent;
    return percent;
}

bool metric_is_built_in(struct slice name)
{
    return slice_is(name, "wall") || slice_is(name, "user") || slice_is(name, "system") ||
           slice_is(name, "peak_rss");
}

atom fill_in(atom text, const char *name, const char *value)
{
    SCOPED(text_deinit) struct text filled = {0};
    const char *start = atom_slice(text).data, *slot = atom_text(atom_printf("{%s}", name));
    for (const char *at = start; *at;) {
        bool found = strncmp(at, slot, strlen(slot)) == 0 && (at == start || at[-1] != '$');
        text_add(&filled, found ? slice_of(value) : (struct slice){at, 1});
        at += found ? strlen(slot) : 1;
    }
    return text ? atom_of(text_slice(&filled)) : 0;
}
