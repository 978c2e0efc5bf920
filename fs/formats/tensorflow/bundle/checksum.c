#include "checksum.h"

#include <glib.h>
#include <isa-l/crc.h>

uint32_t mfs_crc32c(uint32_t crc, const void *bytes, size_t size)
{
    unsigned char *at = (unsigned char *)bytes;
    while (size > 0) {
        size_t step = MIN(size, (size_t)1 << 30); /* ISA-L takes an int */
        crc = ~crc32_iscsi(at, (int)step, ~crc);
        at += step;
        size -= step;
    }
    return crc;
}

uint32_t mfs_crc32c_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}
