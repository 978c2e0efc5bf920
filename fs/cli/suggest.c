#include "suggest.h"

#include <glib.h>
#include <string.h>

/* The insertions, deletions, changes and swaps that turn `a` into `b`; above `limit`, just more. */
static unsigned distance(const char *a, const char *b, unsigned limit)
{
    while (*a && g_ascii_tolower(*a) == *b) {
        a++;
        b++;
    }
    if (!*a || !*b)
        return (unsigned)(strlen(a) + strlen(b));
    if (limit == 0)
        return 1;
    unsigned rest[] = {
        distance(a + 1, b, limit - 1),
        distance(a, b + 1, limit - 1),
        distance(a + 1, b + 1, limit - 1),
        a[0] == b[1] && a[1] == b[0] ? distance(a + 2, b + 2, limit - 1) : limit,
    };
    return 1 + MIN(MIN(rest[0], rest[1]), MIN(rest[2], rest[3]));
}

void mfs_suggestion_consider(MfsSuggestion *suggestion, const char *word)
{
    if (!word)
        return;
    unsigned limit = strlen(word) > 4 ? 2 : 1;
    unsigned found = distance(suggestion->typed, word, limit);
    if (found <= limit && (!suggestion->best || found < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = found;
    }
}
