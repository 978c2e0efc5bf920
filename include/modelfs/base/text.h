/* What GLib's string functions leave out. The caller frees what these return. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `bytes` as a string, which ends at any NUL within. */
char *mfs_text_of_bytes(GBytes *bytes);
/* The last component of a path that was written on Unix or on Windows. */
char *mfs_text_base_name(const char *path);
/* The suffix of a path's last component, in lower case and with its dot; empty if it has none. */
char *mfs_text_suffix(const char *path);
/* The size of `text` less a number such as TensorFlow and Keras add: that of "dense" for "dense_3".
 */
size_t mfs_text_size_without_number(const char *text, size_t size);
/* Some editors begin a UTF-8 file with a byte order mark, which is no part of its text. */
GBytes *mfs_text_without_byte_order_mark(GBytes *text);
/* Appends a double, or a float, with the fewest digits that give it back. */
void mfs_text_append_real(GString *out, double value, bool is_float);
/* Whether `word` is among `words`, which single spaces part. */
bool mfs_text_is_one_of(const char *word, const char *words);
/* Sorts an array of strings bytewise. */
int mfs_text_compare(const void *a, const void *b);
