/* The fields of what passes between a worker and its parent. mfs_cursor_varint() reads a number. */
#pragma once

#include "modelfs/base/cursor.h"

#include <glib.h>

void mfs_message_add_number(GByteArray *message, uint64_t number);
void mfs_message_add_bytes(GByteArray *message, const void *bytes, size_t size);
void mfs_message_add_text(GByteArray *message, const char *text);

/* These point into the message, at bytes that a NUL follows. A failed cursor gives "". */
const char *mfs_message_bytes(MfsCursor *message, size_t *size);
const char *mfs_message_text(MfsCursor *message);
/* A number below `bound`. Any other fails the cursor, and gives 0. */
uint64_t mfs_message_choice(MfsCursor *message, uint64_t bound);
