/* Writes the integers that cursor.h reads. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Little-endian, in `width` bytes. */
void mfs_encode_fixed(GString *out, uint64_t value, size_t width);
void mfs_encode_varint(GString *out, uint64_t value);
