/* Keeps names from a model inert in a terminal, a TSV file or JSON. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends `bytes`, with control characters, what is not UTF-8, and each of `also` written %XX. */
void mfs_escape_append(GString *out, const char *bytes, size_t size, const char *also);
/* Undoes %XX. A '%' that two hex digits do not follow stays. */
void mfs_unescape_append(GString *out, const char *text, size_t size);
/* `text` as one safe line. The caller frees it. */
char *mfs_printable(const char *text);
/* `word` as it must be typed to a shell: quoted only if it needs to be. The caller frees it. */
char *mfs_shell_word(const char *word);
