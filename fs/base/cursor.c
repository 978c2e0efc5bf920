#include "modelfs/base/cursor.h"

MfsCursor mfs_cursor(const void *bytes, size_t size)
{
    return (MfsCursor){.at = bytes ? bytes : (const void *)"", .left = size};
}

const uint8_t *mfs_cursor_take(MfsCursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *taken = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return taken;
}

uint64_t mfs_cursor_uint(MfsCursor *cursor, size_t width)
{
    const uint8_t *bytes = mfs_cursor_take(cursor, width);
    uint64_t value = 0;
    for (size_t i = width; bytes && i > 0; i--)
        value = value << 8 | bytes[i - 1];
    return value;
}

uint64_t mfs_cursor_varint(MfsCursor *cursor)
{
    uint64_t value = 0;
    for (size_t i = 0; !cursor->failed && i < cursor->left; i++) {
        uint64_t byte = cursor->at[i];
        if (7 * i == 63 && byte > 1)
            break;
        value |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            cursor->at += i + 1;
            cursor->left -= i + 1;
            return value;
        }
    }
    cursor->failed = true;
    return 0;
}
