#include "analysis/gpu/replay.h"

#include "base/text/number.h"
#include "model/tables/grid.h"

#include <ctype.h>
#include <fnmatch.h>

#define PYTORCH_STEPS "ProfilerStep#*"
#define USUAL_STEPS "?(train_|training_)@(step|iter|iteration)*([ _#:=])*([0-9])"

struct launch {
    int64_t key; // Its correlation.
    size_t index;
};

typedef MAP(struct launch) launch_map;

struct known_name {
    atom key;
    bool matches;
};

typedef MAP(struct known_name) name_map;

void replay_deinit(struct replay *replay)
{
    array_deinit(&replay->work);
    array_deinit(&replay->host);
    array_deinit(&replay->steps);
}

// Whether the call returns only once the GPU has done what came before.
static bool is_synchronising(name_map *known, atom name)
{
    bool added;
    struct known_name *call = MAP_PUT(known, &name, &added);
    if (added)
        call->matches = slice_contains(atom_slice(name), "Synchronize") ||
                        call_is_listed("cudaMemcpy cudaMemcpy2D cudaFree hipMemcpy hipMemcpy2D "
                                       "hipMemcpyWithStream hipMemcpyDtoH hipMemcpyHtoD hipFree",
                                       atom_slice(name));
    return call->matches;
}

static struct error *read_events(const struct model_recording *recording, bool context,
                                 struct replay *replay, launch_map *launches)
{
    SCOPED(array_deinit) block_list blocks = {0};
    ARRAY_EACH(block, &recording->blocks)
        if (context || !gpu_block_is_context(block))
            ARRAY_PUSH(&blocks, *block);
    SCOPED(map_deinit) name_map synchronising = {0};
    struct journal_reader reader;
    journal_reader_init(&reader, &blocks);
    for (struct journal_record record; journal_read(&reader, &record);) {
        struct gpu_event event = gpu_event_decode(&record);
        event.start_ns = min_i64(event.start_ns + recording->facts.base_ns, MAX_TIME_NS);
        struct span span = {event.start_ns, event.start_ns + event.duration_ns};
        if (event.activity < DEVICE_ACTIVITIES) {
            ARRAY_PUSH(&replay->work, (struct work){.span = span, .event = event});
            continue;
        }
        if (event.activity == HOST_API && event.correlation > 0) {
            // A call and those that it makes may share an id. The outermost is the program's.
            bool added;
            struct launch *launch = MAP_PUT(launches, &event.correlation, &added);
            const struct host_event *known = added ? NULL : &replay->host.items[launch->index];
            if (!known ||
                (known->span.start_ns == span.start_ns && known->span.end_ns < span.end_ns))
                launch->index = replay->host.count;
        }
        ARRAY_PUSH(
            &replay->host,
            (struct host_event){.span = span,
                                .tid = event.thread,
                                .bytes = event.bytes,
                                .name = event.name,
                                .activity = event.activity,
                                .synchronises = event.activity == HOST_API &&
                                                is_synchronising(&synchronising, event.name)});
    }
    return journal_reader_finish(&reader);
}

// UNKNOWN if the name does not end in one.
static int64_t number_in(struct slice name)
{
    size_t start = name.size;
    while (start && isdigit((unsigned char)name.data[start - 1]))
        start--;
    int64_t number;
    return parse_digits(slice_from(name, start), &number) ? number : UNKNOWN;
}

static int step_order(const void *first, const void *second)
{
    const struct step *a = first, *b = second;
    ORDER_BY(COMPARE(a->span.start_ns, b->span.start_ns));
    ORDER_BY(COMPARE(b->span.end_ns, a->span.end_ns));
    ORDER_BY(COMPARE(a->number, b->number));
    return COMPARE(a->tid, b->tid);
}

// Steps are numbered by their names if those give growing numbers, and else from 0.
static void find_steps(struct replay *replay, const char *pattern, enum gpu_activity activity)
{
    SCOPED(map_deinit) name_map names = {0};
    ARRAY_EACH(event, &replay->host) {
        if (event->activity != activity)
            continue;
        bool added;
        struct known_name *name = MAP_PUT(&names, &event->name, &added);
        if (added)
            name->matches = !fnmatch(pattern, atom_text(event->name), FNM_EXTMATCH | FNM_CASEFOLD);
        if (name->matches)
            ARRAY_PUSH(&replay->steps, (struct step){.span = event->span,
                                                     .number = number_in(atom_slice(event->name)),
                                                     .tid = event->tid});
    }
    ARRAY_SORT(&replay->steps, step_order);
    size_t kept = 0;
    bool numbered = true;
    ARRAY_EACH(step, &replay->steps) {
        struct step *last = kept ? &replay->steps.items[kept - 1] : NULL;
        if (last && span_holds(last->span, step->span))
            continue;
        if (last)
            last->span.end_ns = min_i64(last->span.end_ns, step->span.start_ns);
        numbered &= step->number > (last ? last->number : UNKNOWN);
        replay->steps.items[kept++] = *step;
    }
    replay->steps.count = kept;
    for (size_t i = 0; !numbered && i < kept; i++)
        replay->steps.items[i].number = (int64_t)i;
}

// The user's pattern may also name an operator, as older versions of PyTorch call their ranges, or
// a Python function.
static void find_any_steps(struct replay *replay, const char *pattern)
{
    static const enum gpu_activity layers[] = {HOST_RANGE, HOST_OPERATOR, HOST_PYTHON};
    for (size_t i = 0; pattern && i < COUNT_OF(layers) && !replay->steps.count; i++)
        find_steps(replay, pattern, layers[i]);
    if (!pattern)
        find_steps(replay, PYTORCH_STEPS, HOST_RANGE);
    if (!pattern && !replay->steps.count)
        find_steps(replay, USUAL_STEPS, HOST_RANGE);
}

size_t step_from(const struct replay *replay, int64_t at_ns)
{
    size_t low = 0;
    for (size_t high = replay->steps.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (replay->steps.items[middle].span.end_ns <= at_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Drops the steps that were not asked for, and gives the stretch whose launches count.
static struct span choose_steps(struct replay *replay, const struct step_choice *choice)
{
    struct span launched = {INT64_MIN, INT64_MAX};
    if (choice->first != UNKNOWN || (choice->last != UNKNOWN && !replay->steps.count))
        launched.start_ns = INT64_MAX;
    size_t kept = 0;
    ARRAY_EACH(step, &replay->steps) {
        if (choice->last != UNKNOWN && step->number > choice->last) {
            launched.end_ns = step->span.start_ns;
            break;
        }
        if (step->number < choice->first)
            continue;
        launched.start_ns = min_i64(launched.start_ns, step->span.start_ns);
        if (step->span.start_ns >= replay->range.start_ns &&
            step->span.end_ns <= replay->range.end_ns)
            replay->steps.items[kept++] = *step;
    }
    replay->steps.count = kept;
    return launched;
}

static int64_t launch_instant(const struct work *work)
{
    return work->launch ? work->launch->span.start_ns : work->span.start_ns;
}

// Or NULL.
static struct step *step_at(const struct replay *replay, int64_t at_ns)
{
    size_t index = step_from(replay, at_ns);
    if (index < replay->steps.count && replay->steps.items[index].span.start_ns <= at_ns)
        return &replay->steps.items[index];
    return NULL;
}

static void link_work(struct replay *replay, const launch_map *launches)
{
    ARRAY_EACH(work, &replay->work) {
        const struct launch *launch = MAP_FIND(launches, &work->event.correlation);
        work->launch = launch ? &replay->host.items[launch->index] : NULL;
        const struct step *step = step_at(replay, launch_instant(work));
        work->step_number = step ? step->number : UNKNOWN;
        if (!work->launch)
            continue;
        work->launch->has_work = true;
        // A copy to pageable memory blocks its caller, even if that asked for an asynchronous one.
        if (work->event.activity == GPU_COPY &&
            slice_ends_with(atom_slice(work->event.name), "-> Pageable)"))
            work->launch->synchronises = true;
    }
}

static void choose_work(struct replay *replay, struct span launched)
{
    ARRAY_EACH(work, &replay->work) {
        int64_t at_ns = launch_instant(work);
        work->chosen = at_ns >= launched.start_ns && at_ns < launched.end_ns;
        work->step = step_at(replay, at_ns);
        if (work->step)
            work->step->launches = true;
    }
}

// The second witness: each launch should have its kernel. Those at either end of the recording may
// have run outside it.
static void count_launches_without_work(struct replay *replay, const launch_map *launches)
{
    int64_t pending = 0;
    bool begun = false;
    ARRAY_EACH(launch, launches) {
        const struct host_event *call = &replay->host.items[launch->index];
        if (call->has_work) {
            replay->launches_without_work += pending;
            pending = 0;
            begun = true;
        } else if (begun &&
                   call_is_listed("cudaLaunchKernel hipLaunchKernel", atom_slice(call->name))) {
            pending++;
        }
    }
}

// A host that runs ahead has work queued when the profiler starts, and the oldest of that is not
// traced. So if the first work lacks its launch, the GPU was probably busy before it too.
static int64_t find_traced_from(const struct replay *replay)
{
    bool has_launches = false;
    ARRAY_EACH(work, &replay->work)
        has_launches |= work->launch != NULL;
    const struct work *first = replay->work.items;
    if (!has_launches || first->launch || work_moves_unified_memory(first))
        return INT64_MIN;
    return first->span.start_ns;
}

static void count_steps(struct replay *replay)
{
    const struct step *first = NULL, *last = NULL;
    ARRAY_EACH(step, &replay->steps) {
        if (step->launches && step->span.start_ns >= replay->traced_from_ns) {
            first = first ?: step;
            last = step;
        }
    }
    if (!first)
        return;
    double inside_ns = 0, all_ns = 0;
    ARRAY_EACH(work, &replay->work) {
        if (!work->chosen)
            continue;
        all_ns += (double)overlap_ns(work->span, replay->range);
        inside_ns +=
            (double)overlap_ns(work->span, (struct span){first->span.start_ns, last->span.end_ns});
    }
    if (2 * inside_ns >= all_ns) {
        replay->counted = first;
        replay->counted_end = last + 1;
    }
}

static int work_order(const void *first, const void *second)
{
    const struct gpu_event *a = &((const struct work *)first)->event;
    const struct gpu_event *b = &((const struct work *)second)->event;
    ORDER_BY(COMPARE(a->device, b->device));
    ORDER_BY(COMPARE(a->start_ns, b->start_ns));
    ORDER_BY(COMPARE(a->correlation, b->correlation));
    ORDER_BY(COMPARE(a->thread, b->thread));
    ORDER_BY(COMPARE(a->duration_ns, b->duration_ns));
    return atom_compare(a->name, b->name);
}

struct error *replay_load(const struct model *model, struct model_recording *recording,
                          const struct step_choice *choice, bool context, struct replay *replay_out)
{
    *replay_out =
        (struct replay){.facts = &recording->facts,
                        .range = {model_grid(model)->since_ns, model_grid(model)->until_ns}};
    SCOPED(map_deinit) launch_map launches = {0};
    TRY(read_events(recording, context || choice->pattern, replay_out, &launches));
    find_any_steps(replay_out, choice->pattern);
    link_work(replay_out, &launches);
    choose_work(replay_out, choose_steps(replay_out, choice));
    count_launches_without_work(replay_out, &launches);
    replay_out->traced_from_ns = find_traced_from(replay_out);
    count_steps(replay_out);
    ARRAY_SORT(&replay_out->work, work_order);
    return NULL;
}

const struct work *device_end(const struct replay *replay, const struct work *first)
{
    const struct work *end = first;
    while (end <= ARRAY_LAST(&replay->work) && end->event.device == first->event.device)
        end++;
    return end;
}
