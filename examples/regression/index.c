// Loads an index of words, and looks a number of words up in it.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_BYTES = 1 << 22,
    WORD_BYTES = 8,
    BLOCK_BYTES = 1 << 16,
};

static char words[MOST_BYTES];
static size_t word_count;

static int compare_words(const void *a, const void *b)
{
    return memcmp(a, b, WORD_BYTES);
}

static void load_index(const char *path)
{
    int file = open(path, O_RDONLY);
    size_t size = 0;
    for (ssize_t got; file >= 0 && (got = read(file, words + size, BLOCK_BYTES)) > 0;)
        size += (size_t)got;
    close(file);
    word_count = size / WORD_BYTES;
    qsort(words, word_count, WORD_BYTES, compare_words);
}

static long search(long queries)
{
    long found = 0;
    for (long query = 0; query < queries; query++) {
        char word[32];
        snprintf(word, sizeof word, "%07ld\n", query * 7919 % 1000000);
        found += bsearch(word, words, word_count, WORD_BYTES, compare_words) != NULL;
    }
    return found;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    load_index(arguments[1]);
    printf("%ld found\n", search(strtol(arguments[2], NULL, 10)));
    return 0;
}
