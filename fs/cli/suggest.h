/* The word that a user most likely meant. */
#pragma once

typedef struct {
    const char *typed;
    const char *best; /* NULL while none is close enough */
    unsigned distance;
} MfsSuggestion;

/* `word` may be NULL. */
void mfs_suggestion_consider(MfsSuggestion *suggestion, const char *word);
