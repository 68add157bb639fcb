// Rust: the legacy mangling of its symbols, and where cargo and rustup keep sources.
#include "base/text/number.h"
#include "runtimes/runtime.h"

#include <ctype.h>

enum {
    RUST_HASH_BYTES = 19, // ::h and 16 digits.
};

static bool has_rust_hash(struct slice name)
{
    return name.size > RUST_HASH_BYTES &&
           slice_starts_with(slice_from(name, name.size - RUST_HASH_BYTES), "::h") &&
           count_hex_digits(slice_from(name, name.size - 16)) == 16;
}

// The character that the `$...$` at the start of `*rest` stands for, which it takes; or 0.
static char take_rust_escape(struct slice *rest)
{
    static const char *const escapes[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                          ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (slice_starts_with(*rest, escapes[i] + 1)) {
            *rest = slice_from(*rest, strlen(escapes[i] + 1));
            return escapes[i][0];
        }
    }
    if (!slice_starts_with(*rest, "$u") || rest->size < 5 || rest->data[4] != '$' ||
        count_hex_digits(slice_from(*rest, 2)) != 2)
        return 0;
    long point = strtol(rest->data + 2, NULL, 16);
    if (point < ' ' || point > '~')
        return 0;
    *rest = slice_from(*rest, 5);
    return (char)point;
}

static bool tidy_symbol(struct text *out, struct slice name)
{
    if (!has_rust_hash(name))
        return false;
    name.size -= RUST_HASH_BYTES;
    name = slice_from(name, slice_starts_with(name, "_$"));
    while (name.size) {
        char escaped = take_rust_escape(&name);
        if (escaped) {
            text_add_char(out, escaped);
        } else if (slice_starts_with(name, "..")) {
            text_add(out, slice_of("::"));
            name = slice_from(name, 2);
        } else {
            text_add_char(out, name.data[0]);
            name = slice_from(name, 1);
        }
    }
    return true;
}

static struct release release_of(struct slice path)
{
    struct slice rest = slice_after_last(path, "cargo/registry/src/"), index, crate;
    if (!slice_split(&rest, '/', &index) || !slice_split(&rest, '/', &crate))
        return (struct release){0};
    struct release release = split_release(crate);
    release.folder = atom_of((struct slice){path.data, path.size - rest.size});
    return release;
}

static atom package_path(struct slice path)
{
    struct slice rest = slice_after_last(path, "/rustlib/src/rust/"), skipped, crate;
    if (rest.data)
        return atom_of(rest);
    if (slice_starts_with(path, "/rustc/")) { // /rustc/COMMIT/library/...
        rest = slice_from(path, strlen("/rustc/"));
        slice_split(&rest, '/', &skipped);
        return atom_of(rest);
    }
    if (slice_starts_with(path, "/rust/deps/")) // What the standard library depends on.
        return atom_of(slice_from(path, strlen("/rust/")));
    rest = slice_after_last(path, "cargo/registry/src/"); // INDEX/CRATE-VERSION/...
    if (slice_split(&rest, '/', &skipped) && slice_split(&rest, '/', &crate)) {
        crate = atom_slice(split_release(crate).name);
        return atom_printf("%.*s/%.*s", (int)crate.size, crate.data, (int)rest.size, rest.data);
    }
    rest = slice_after_last(path, "cargo/git/checkouts/"); // REPOSITORY/COMMIT/...
    if (slice_split(&rest, '/', &crate) && slice_split(&rest, '/', &skipped))
        return atom_printf("%.*s/%.*s", (int)crate.size, crate.data, (int)rest.size, rest.data);
    return 0;
}

// A method of a trait, as in <alloc::vec::Vec<T> as core::ops::Drop>::drop, is its type's. The
// common executors count too: they run the user's code, and a release build says no more of them.
static bool is_library_function(struct slice name)
{
    static const char *const crates[] = {"std::",       "hashbrown::", "__rust",       "tokio::",
                                         "mio::",       "rayon::",     "rayon_core::", "crossbeam_",
                                         "parking_lot", NULL};
    // A C++ program may well have namespaces of these two names.
    static const char *const modules[] = {
        "alloc::",   "array::", "borrow::",      "boxed::",   "cell::",   "char::",
        "clone::",   "cmp::",   "collections::", "convert::", "fmt::",    "future::",
        "hash::",    "iter::",  "num::",         "ops::",     "option::", "ptr::",
        "raw_vec::", "rc::",    "result::",      "slice::",   "str::",    "string::",
        "sync::",    "time::",  "unicode::",     "vec::",     NULL};
    static const char *const wrappers[] = {"<", "&", "mut ", "dyn ", "[", NULL};
    for (const char *const *wrapper = wrappers; *wrapper; wrapper++)
        while (slice_starts_with(name, *wrapper))
            name = slice_from(name, strlen(*wrapper));
    // A type without a crate is a primitive or a parameter, so the trait decides.
    const char *trait = memmem(name.data, name.size, " as ", strlen(" as "));
    if (trait && !memchr(name.data, ':', (size_t)(trait - name.data)))
        name = slice_from(name, (size_t)(trait - name.data) + strlen(" as "));
    if (slice_starts_with(name, "core::"))
        return name_starts_with_any(slice_from(name, strlen("core::")), modules);
    if (slice_starts_with(name, "alloc::"))
        return name_starts_with_any(slice_from(name, strlen("alloc::")), modules);
    return name_starts_with_any(name, crates);
}

// `cargo install` builds a program in the registry, and names it after its crate.
static bool is_program_code(const struct frame *frame)
{
    if (!slice_contains(atom_slice(frame_source_file(frame)), "cargo/registry/src/"))
        return false;
    SCOPED(text_deinit) struct text name = {0}, crate = {0};
    if (!tidy_symbol(&name, atom_slice(frame->function)))
        text_add(&name, atom_slice(frame->function));
    text_add(&crate, path_base_name(atom_slice(frame->module)));
    ARRAY_EACH(character, &crate)
        if (*character == '-')
            *character = '_';
    text_printf(&crate, "::");
    struct slice path = text_slice(&name);
    return slice_starts_with(slice_from(path, slice_starts_with(path, "<")), text_string(&crate));
}

static bool is_idle(const struct frame *frame)
{
    struct slice name = atom_slice(frame->function);
    name = slice_from(name, slice_starts_with(name, "<"));
    if (slice_starts_with(name, "rayon_core::sleep::Sleep"))
        return slice_ends_with(name, "::sleep");
    return slice_starts_with(name, "tokio::runtime::scheduler::multi_thread::") &&
           slice_contains(name, "::park");
}

// One of tokio's idle workers sleeps until the next timer is due.
static bool keeps_timers(const struct frame *frame)
{
    return slice_contains(atom_slice(frame->function), "tokio::runtime::time::Driver");
}

const struct runtime rust_runtime = {
    .language = "rust",
    .source_endings = (const char *const[]){".rs", NULL},
    .tidy_symbol = tidy_symbol,
    .is_idle = is_idle,
    .keeps_timers = keeps_timers,
    .package_path = package_path,
    .release_of = release_of,
    .is_program_code = is_program_code,
    .is_library_function = is_library_function,
};
