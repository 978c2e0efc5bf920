/* CRC-32C, as tables and bundles store it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Continues `crc`, which starts at 0. */
uint32_t mfs_crc32c(uint32_t crc, const void *bytes, size_t size);
/* The stored form, which lets a checksum cover bytes that hold checksums. */
uint32_t mfs_crc32c_mask(uint32_t crc);
