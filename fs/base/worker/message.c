#include "modelfs/base/message.h"

#include <string.h>

void mfs_message_add_number(GByteArray *message, uint64_t number)
{
    uint8_t bytes[10];
    guint size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    g_byte_array_append(message, bytes, size);
}

void mfs_message_add_bytes(GByteArray *message, const void *bytes, size_t size)
{
    mfs_message_add_number(message, size);
    g_byte_array_append(message, bytes, (guint)size);
    g_byte_array_append(message, (const uint8_t *)"", 1);
}

void mfs_message_add_text(GByteArray *message, const char *text)
{
    mfs_message_add_bytes(message, text, strlen(text));
}

const char *mfs_message_bytes(MfsCursor *message, size_t *size)
{
    uint64_t length = mfs_cursor_varint(message);
    const uint8_t *bytes = mfs_cursor_take(message, length);
    if (mfs_cursor_uint(message, 1) != 0)
        message->failed = true;
    *size = message->failed ? 0 : length;
    return message->failed ? "" : (const char *)bytes;
}

const char *mfs_message_text(MfsCursor *message)
{
    size_t size;
    return mfs_message_bytes(message, &size);
}

uint64_t mfs_message_choice(MfsCursor *message, uint64_t bound)
{
    uint64_t number = mfs_cursor_varint(message);
    if (number >= bound)
        message->failed = true;
    return message->failed ? 0 : number;
}
