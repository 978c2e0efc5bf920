/* What GLib's string functions leave out. The caller frees the strings that these return. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `bytes` as a string, which ends at any NUL within. */
char *mfs_text_of_bytes(GBytes *bytes);
/* The last component of a path that was written on Unix or on Windows. */
char *mfs_text_base_name(const char *path);
/* Whether `word` is among `words`, which single spaces part. */
bool mfs_text_is_one_of(const char *word, const char *words);
/* Sorts an array of strings bytewise. */
int mfs_text_compare(const void *a, const void *b);
