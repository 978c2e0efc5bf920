/*
 * A fuzzer cannot forge checksums, so in these programs every checksum is 0, and the seeds say so.
 * An input that stores any other number still reaches the code for a mismatch.
 */
#include <glib.h>
#include <stdint.h>

/* The linker's --wrap sends our own calls to these. */
uint32_t table_checksum(uint32_t crc) __asm__("__wrap_mfs_crc32c_mask");
uint32_t zip_checksum(void) __asm__("__wrap_crc32_gzip_refl");

uint32_t table_checksum(G_GNUC_UNUSED uint32_t crc)
{
    return 0;
}

uint32_t zip_checksum(void)
{
    return 0;
}
