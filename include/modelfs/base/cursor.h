/*
 * Reads untrusted bytes. A read past the end gives zeros (or NULL) and sets `failed` for good,
 * so a parser reads a whole record and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} MfsCursor;

MfsCursor mfs_cursor(const void *bytes, size_t size);
const uint8_t *mfs_cursor_take(MfsCursor *cursor, uint64_t size);
/* An unsigned little-endian integer of `width` bytes, at most 8. */
uint64_t mfs_cursor_uint(MfsCursor *cursor, size_t width);
/* A base-128 varint, as in protobuf and LevelDB. */
uint64_t mfs_cursor_varint(MfsCursor *cursor);
