#include "render/chrome.h"

#include "base/number.h"
#include "base/units.h"
#include "model/builder.h"
#include "render/escape.h"

#include <inttypes.h>

#define MONTH (SECOND * 3600 * 24 * 30)
#define FIRST_MADE_UP_ID 5000000 // Linux has no pid this large.

ALWAYS_INLINE void put(struct chrome_writer *writer, const char *text)
{
    if (*text)
        text_add(&writer->text, slice_of(text));
}

static void put_digits(struct chrome_writer *writer, uint64_t value, size_t least)
{
    char digits[20];
    size_t count = 0;
    for (; value || count < least; value /= 10)
        digits[sizeof digits - ++count] = (char)('0' + value % 10);
    text_add(&writer->text, (struct slice){digits + sizeof digits - count, count});
}

// Each member ends in a comma, which `close_object` takes back.
static void put_key(struct chrome_writer *writer, const char *key)
{
    put(writer, "\"");
    put(writer, key);
    put(writer, "\":");
}

static void close_object(struct chrome_writer *writer)
{
    writer->text.count -= *ARRAY_LAST(&writer->text) == ',';
    put(writer, "}");
}

// Names repeat, so each is escaped once.
static void put_atom(struct chrome_writer *writer, const char *key, atom name)
{
    if (!name)
        return;
    put_key(writer, key);
    struct chrome_name *known = MAP_GET(&writer->names, &name);
    if (!known->size) {
        known->start = writer->escaped.count;
        escape_json(&writer->escaped, slice_of(atom_text(name)));
        text_add_char(&writer->escaped, ',');
        known->size = writer->escaped.count - known->start;
    }
    text_add(&writer->text, (struct slice){writer->escaped.items + known->start, known->size});
}

static void put_amount(struct chrome_writer *writer, const char *key, int64_t amount)
{
    if (amount == UNKNOWN)
        return;
    put_key(writer, key);
    put_digits(writer, (uint64_t)amount, 1);
    put(writer, ",");
}

static void put_microseconds(struct chrome_writer *writer, const char *key, int64_t ns)
{
    put_key(writer, key);
    put(writer, ns < 0 ? "-" : "");
    uint64_t size = (uint64_t)llabs(ns);
    put_digits(writer, size / 1000, 1);
    if (size % 1000) {
        put(writer, ".");
        put_digits(writer, size % 1000, 3);
    }
    put(writer, ",");
}

static int64_t shown_pid(struct chrome_writer *writer, struct chrome_process_key key)
{
    bool added, free = false;
    struct chrome_process *process = MAP_PUT(&writer->processes, &key, &added);
    for (int64_t pid = key.pid, next = FIRST_MADE_UP_ID + (int64_t)writer->processes.count;
         added && !free; pid = next++) {
        process->shown_pid = pid;
        if (pid != UNKNOWN)
            (void)MAP_PUT(&writer->shown_pids, &pid, &free);
    }
    return process->shown_pid;
}

// Viewers read times as doubles, which lose nanoseconds since 1970, and drop negative ones. So the
// base lies some weeks before the first event.
static void begin_event(struct chrome_writer *writer, const char *phase, atom name, int64_t at_ns)
{
    if (!writer->events++) {
        writer->base_ns = at_ns == NO_TIME ? 0 : max_i64(floor_to(at_ns, MONTH, 0) - MONTH, 0);
        text_printf(&writer->text,
                    "{\"otherData\":{\"writer\":\"sonde\"},\"displayTimeUnit\":\"ns\","
                    "\"baseTimeNanoseconds\":%" PRId64 ",\"traceEvents\":[\n{",
                    writer->base_ns);
    } else {
        put(writer, ",\n{");
    }
    put(writer, "\"ph\":\"");
    put(writer, phase);
    put(writer, "\",");
    put_atom(writer, "name", name);
    put_microseconds(writer, "ts", at_ns == NO_TIME ? 0 : at_ns - writer->base_ns);
}

// Says where the event is shown and, if that is not so, where it happened.
static void begin_args(struct chrome_writer *writer, const struct site *site, int64_t lane)
{
    int64_t pid =
        shown_pid(writer, (struct chrome_process_key){site->host, site->service, site->pid});
    put_amount(writer, "pid", pid);
    put_amount(writer, "tid", site->tid == UNKNOWN ? FIRST_MADE_UP_ID + lane : site->tid);
    put(writer, "\"args\":{");
    put(writer, site->pid == UNKNOWN ? "\"pid\":null," : "");
    put(writer, site->tid == UNKNOWN ? "\"tid\":null," : "");
    put_amount(writer, "pid", pid == site->pid ? UNKNOWN : site->pid);
    put_atom(writer, "host", site->host);
    put_atom(writer, "service", site->service);
}

static void flush(struct chrome_writer *writer)
{
    fwrite(writer->text.items, 1, writer->text.count, writer->out);
    text_clear(&writer->text);
}

static void end_event(struct chrome_writer *writer)
{
    close_object(writer);
    close_object(writer);
    if (writer->text.count > 64 << 10)
        flush(writer);
}

static void begin_call(struct chrome_writer *writer, const struct call *call, int64_t lane)
{
    const struct site *site = &call->site;
    begin_event(writer, "X", site->name, call->start_ns);
    put_microseconds(writer, "dur", max_i64(call->cost.duration_ns, 0));
    put_atom(writer, "cat", site->category);
    begin_args(writer, site, lane);
    put(writer, call->start_ns == NO_TIME ? "\"start\":null," : "");
    put(writer, call->cost.duration_ns == UNKNOWN ? "\"duration\":null," : "");
    put_atom(writer, "kind", site->kind == KIND_OTHER ? 0 : atom_of_string(kind_name(site->kind)));
    put_atom(writer, "file", site->file);
    put_amount(writer, "bytes", call->cost.bytes);
    put_amount(writer, "offset", call->cost.offset);
    put(writer, call->cost.failed ? "\"failed\":true," : "");
    put_atom(writer, "error", site->error);
}

void chrome_write_call(struct chrome_writer *writer, const struct call *call)
{
    if (call->site.tid == UNKNOWN && call->start_ns != NO_TIME &&
        (call->site.service || !slice_is(atom_slice(call->site.category), "syscall"))) {
        ARRAY_PUSH(&writer->threadless, *call);
        return;
    }
    begin_call(writer, call, 0);
    end_event(writer);
}

void chrome_write_aggregate(struct chrome_writer *writer, const struct aggregate *aggregate)
{
    const struct tally *tally = &aggregate->tally;
    struct call call = {
        aggregate->site, aggregate->start_ns, {tally_time(tally), tally_bytes(tally), UNKNOWN}};
    begin_call(writer, &call, 0);
    put_amount(writer, "count", tally->count);
    put_amount(writer, "errors", tally->errors);
    put_amount(writer, "min_ns", tally->duration.min);
    put_amount(writer, "max_ns", tally->duration.max);
    put_amount(writer, "min_bytes", tally->size.min);
    put_amount(writer, "max_bytes", tally->size.max);
    end_event(writer);
}

void chrome_write_sample(struct chrome_writer *writer, const struct sample *sample)
{
    const struct sample_key *key = &sample->key;
    SCOPED(array_deinit) ARRAY(const char *) names = {0};
    for (stack_id stack = key->stack; stack; stack = stack_caller(stack))
        ARRAY_PUSH(&names, atom_text(frame_get(stack_leaf(stack))->function) ?: "[unknown]");
    begin_event(writer, "i", atom_of_string(names.count ? names.items[0] : "[unknown]"),
                sample->at_ns);
    put(writer, "\"s\":\"t\",");
    begin_args(writer, &(struct site){key->host, .pid = key->pid, .tid = key->tid}, 0);
    put(writer, sample->at_ns == NO_TIME ? "\"start\":null," : "");
    put_atom(writer, "metric", key->metric);
    put_atom(writer, "unit", key->unit);
    put_atom(writer, "thread", key->thread);
    put_amount(writer, "count", sample->count);
    put_amount(writer, "value", sample->value);
    put(writer, "\"stack\":[");
    while (names.count) {
        escape_json(&writer->text, slice_of(names.items[--names.count]));
        put(writer, names.count ? "," : "");
    }
    put(writer, "]");
    end_event(writer);
}

// Every member of a counter's `args` is a series, so its host goes in `id`.
void chrome_write_counter(struct chrome_writer *writer, const struct counter *counter)
{
    begin_event(writer, "C", counter->name, counter->at_ns);
    put_atom(writer, "id", counter->source.host);
    put_amount(writer, "pid",
               shown_pid(writer, (struct chrome_process_key){counter->source.host, 0,
                                                             counter->source.pid}));
    text_printf(&writer->text, "\"args\":{\"value\":%.17g", counter->value);
    end_event(writer);
}

void chrome_write_process(struct chrome_writer *writer, const struct process_facts *facts)
{
    bool added;
    struct chrome_facts *known = MAP_PUT(&writer->facts, &facts->key, &added);
    if (added)
        known->facts = process_facts_of(facts->key);
    process_facts_join(&known->facts, facts);
}

void chrome_write_thread(struct chrome_writer *writer, const struct thread_name *thread)
{
    ARRAY_PUSH(&writer->threads, *thread);
}

static int owner_order(const struct site *a, const struct site *b)
{
    return atom_compare(a->host, b->host) ?: atom_compare(a->service, b->service) ?: COMPARE(a->pid, b->pid);
}

static int outermost_first(const void *first, const void *second)
{
    const struct call *a = first, *b = second;
    return owner_order(&a->site, &b->site) ?: COMPARE(a->start_ns, b->start_ns) ?:
           COMPARE(b->cost.duration_ns, a->cost.duration_ns) ?: atom_compare(a->site.name, b->site.name);
}

// The ends of the spans that are open in a lane, innermost last.
typedef ARRAY(int64_t) lane;

static bool lane_takes(lane *ends, const struct call *call)
{
    int64_t end_ns = call->start_ns + max_i64(call->cost.duration_ns, 0);
    while (ends->count && *ARRAY_LAST(ends) <= call->start_ns)
        ends->count--;
    if (ends->count && *ARRAY_LAST(ends) < end_ns)
        return false;
    ARRAY_PUSH(ends, end_ns);
    return true;
}

// Viewers drop spans of one thread that overlap without nesting, so each goes in the first lane
// where it nests.
static void write_threadless(struct chrome_writer *writer)
{
    enum {
        MOST_LANES = 4096,
    };
    ARRAY_SORT(&writer->threadless, outermost_first);
    SCOPED(free_pointer) lane *lanes = xcalloc(MOST_LANES, sizeof *lanes);
    int64_t used = 0;
    ARRAY_EACH(call, &writer->threadless) {
        if (call > writer->threadless.items && owner_order(&call[-1].site, &call->site))
            while (used)
                array_deinit(&lanes[--used]);
        int64_t number = 0;
        while (number < MOST_LANES - 1 && !lane_takes(&lanes[number], call))
            number++;
        used = max_i64(used, number + 1);
        begin_call(writer, call, number);
        end_event(writer);
    }
    while (used)
        array_deinit(&lanes[--used]);
}

static void write_process_name(struct chrome_writer *writer, struct chrome_process_key key)
{
    struct process_key process = {key.host, 0, key.pid};
    const struct chrome_facts *known = MAP_FIND(&writer->facts, &process);
    struct process_facts facts = known ? known->facts : process_facts_of(process);
    const char *name = atom_text(key.service ?: facts.executable), *host = atom_text(key.host);
    if (!name && !host)
        return;
    begin_event(writer, "M", atom_of_string("process_name"), NO_TIME);
    begin_args(writer, &(struct site){key.host, key.service, .pid = key.pid}, 0);
    put_atom(writer, "name",
             name && host ? atom_printf("%s on %s", name, host) : atom_of_string(name ?: host));
    put_atom(writer, "executable", facts.executable);
    put_atom(writer, "command", facts.command);
    put_amount(writer, "rank", facts.rank);
    end_event(writer);
}

void chrome_writer_finish(struct chrome_writer *writer)
{
    write_threadless(writer);
    if (!writer->events)
        return;
    for (size_t i = 0; i < writer->processes.count; i++)
        write_process_name(writer, writer->processes.items[i].key);
    ARRAY_EACH(thread, &writer->threads) {
        struct chrome_process_key key = {thread->process.host, 0, thread->process.pid};
        if (!MAP_FIND(&writer->processes, &key))
            continue;
        begin_event(writer, "M", atom_of_string("thread_name"), NO_TIME);
        begin_args(writer, &(struct site){key.host, .pid = key.pid, .tid = thread->tid}, 0);
        put_atom(writer, "name", thread->name);
        end_event(writer);
    }
    put(writer, "\n]}\n");
    flush(writer);
}

void chrome_writer_deinit(struct chrome_writer *writer)
{
    text_deinit(&writer->text);
    text_deinit(&writer->escaped);
    map_deinit(&writer->names);
    map_deinit(&writer->processes);
    map_deinit(&writer->shown_pids);
    map_deinit(&writer->facts);
    array_deinit(&writer->threads);
    array_deinit(&writer->threadless);
}
