#include "events/processes.h"

#include "base/containers/intern.h"

static const struct process_key unknown = {.pid = UNKNOWN, .start_ns = NO_TIME};
static struct intern_table keys = INTERN_TABLE_INIT;

_Thread_local struct recent_process recent_processes[256];

process_id process_intern(const struct process_key *key)
{
    if (!key->host && key->pid == UNKNOWN && key->start_ns == NO_TIME)
        return 0;
    return intern_shared(&keys, (uint32_t)XXH3_64bits(key, sizeof *key), key, sizeof *key)->id;
}

int64_t id_of_name(struct slice name)
{
    return (int64_t)(XXH3_64bits(name.data, name.size) >> 34) + (INT64_C(1) << 30);
}

const struct process_key *process_get(process_id id)
{
    return id ? (const struct process_key *)intern_get(&keys, id)->bytes : &unknown;
}

int process_compare(process_id first, process_id second)
{
    if (first == second)
        return 0;
    const struct process_key *a = process_get(first), *b = process_get(second);
    ORDER_BY(atom_compare(a->host, b->host));
    ORDER_BY(COMPARE(a->pid, b->pid));
    ORDER_BY(COMPARE(a->start_ns, b->start_ns));
    return COMPARE(a->host_is_hash, b->host_is_hash);
}

struct process_facts process_facts_of(process_id id)
{
    return (struct process_facts){
        .id = id,
        .account = NO_ACCOUNT,
        .io = NO_IO_ACCOUNT,
        .joined_ranks = UNKNOWN,
        .parent_pid = UNKNOWN,
        .rank = UNKNOWN,
        .exit_status = UNKNOWN,
        .extent = NO_SPAN,
        .profile_rows = NO_SPAN,
    };
}

static atom greater_atom(atom a, atom b)
{
    return atom_compare(a, b) >= 0 ? a : b;
}

static void account_join(struct process_account *into, const struct process_account *from)
{
    into->cpu_ns = max_i64(into->cpu_ns, from->cpu_ns);
    into->sampled_ns = max_i64(into->sampled_ns, from->sampled_ns);
    into->children_ns = max_i64(into->children_ns, from->children_ns);
    into->peak_rss_bytes = max_i64(into->peak_rss_bytes, from->peak_rss_bytes);
    into->file_bytes = max_i64(into->file_bytes, from->file_bytes);
    into->stack_bytes = max_i64(into->stack_bytes, from->stack_bytes);
    into->arena_bytes = max_i64(into->arena_bytes, from->arena_bytes);
    into->recorder_bytes = max_i64(into->recorder_bytes, from->recorder_bytes);
    into->older_bytes = max_i64(into->older_bytes, from->older_bytes);
    into->missed = greater_atom(into->missed, from->missed);
}

static void io_account_join(struct io_account *into, const struct io_account *from)
{
    into->read_bytes = max_i64(into->read_bytes, from->read_bytes);
    into->written_bytes = max_i64(into->written_bytes, from->written_bytes);
    into->unseen_read_bytes = max_i64(into->unseen_read_bytes, from->unseen_read_bytes);
    into->unseen_written_bytes = max_i64(into->unseen_written_bytes, from->unseen_written_bytes);
    into->mapped_bytes = max_i64(into->mapped_bytes, from->mapped_bytes);
}

void process_facts_join(struct process_facts *into, const struct process_facts *from)
{
    into->parent_pid = max_i64(into->parent_pid, from->parent_pid);
    into->rank = max_i64(into->rank, from->rank);
    into->exit_status = max_i64(into->exit_status, from->exit_status);
    into->executable = greater_atom(into->executable, from->executable);
    into->command = greater_atom(into->command, from->command);
    span_join(&into->extent, from->extent);
    span_join(&into->profile_rows, from->profile_rows);
    account_join(&into->account, &from->account);
    io_account_join(&into->io, &from->io);
    into->job = greater_atom(into->job, from->job);
    into->joined_ranks = max_i64(into->joined_ranks, from->joined_ranks);
    into->opened |= from->opened;
    into->closed |= from->closed;
    into->ended |= from->ended;
}
