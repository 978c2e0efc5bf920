#include "modelfs/base/encode.h"

void mfs_encode_fixed(GString *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++, value >>= 8)
        g_string_append_c(out, (char)value);
}

void mfs_encode_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}
