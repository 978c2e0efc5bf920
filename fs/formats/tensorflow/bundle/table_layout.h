/* What the reader and the writer of tables agree on. */
#pragma once

#include <stdint.h>

#define MAGIC UINT64_C(0xdb4775248b80fb57)

enum {
    MAGIC_SIZE = 8,
    FOOTER_SIZE = 48,
    TRAILER_SIZE = 5, /* a block's type and checksum */
    BLOCK_PLAIN = 0,
    BLOCK_SNAPPY = 1,
    BLOCK_TARGET_SIZE = 256 * 1024,
};
