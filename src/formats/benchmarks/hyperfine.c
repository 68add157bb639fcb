// What `hyperfine --export-json` writes. Its times are in seconds.
#include "formats/benchmarks/results.h"

static bool decode_result(const struct source *source, struct result_list *list,
                          const struct json *result)
{
    atom name = json_name(json_get(result, "command"));
    struct measure wall = measure_named(name, "wall", "ns");
    struct measure user = measure_named(name, "user", "ns");
    struct measure system = measure_named(name, "system", "ns");
    struct measure rss = measure_named(name, "peak_rss", "bytes");
    wall.command = user.command = system.command = rss.command = name;

    const struct json *times = json_get(result, "times");
    bool whole = result_add(&list->summaries, &wall,
                            json_real(json_get(result, "median") ?: json_get(result, "mean"), 9),
                            json_real(json_get(result, "stddev"), 9)) ||
                 json_first(times);
    JSON_EACH(time, times)
        whole &= result_add(&list->raw, &wall, json_real(time, 9), NAN);
    result_add(&list->raw, &user, json_real(json_get(result, "user"), 9), NAN);
    result_add(&list->raw, &system, json_real(json_get(result, "system"), 9), NAN);
    const struct json *sizes = json_get(result, "memory_usage_byte");
    JSON_EACH(size, sizes)
        result_add(&list->raw, &rss, json_real(size, 0), NAN);
    const struct json *statuses = json_get(result, "exit_codes");
    JSON_EACH(status, statuses)
        if (json_amount(status) != 0)
            result_failed(source, name, "has times of runs that failed");
    return whole;
}

static void decode(const struct source *source, void *list, const struct json_batch *batch,
                   const struct json *root)
{
    const struct json *results = json_get(root, "results");
    JSON_EACH(result, results)
        if (result->type != JSON_NULL && !decode_result(source, list, result))
            result_skipped(source, batch);
}

static struct error *hyperfine_read(struct source *source)
{
    return read_results(source, "results", decode);
}

static bool hyperfine_sniff(struct slice head)
{
    struct slice results;
    return json_head_has(head, "results", &results) &&
           (slice_contains(results, "\"times\"") || slice_contains(results, "\"exit_codes\"") ||
            (slice_contains(results, "\"command\"") && slice_contains(results, "\"mean\"")));
}

const struct format hyperfine_format = {"hyperfine", "hyperfine JSON", NULL, hyperfine_sniff,
                                        hyperfine_read};
