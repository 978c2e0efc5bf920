#include "modelfs/containers/zip/checksum.h"

#include "compression.h"
#include "records.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#define POLYNOMIAL 0xedb88320U
/* In more than 2^32 bits, every wrong CRC is explained by some bit. Stay well below that. */
#define MAX_SEARCHED_BYTES (UINT64_C(1) << 26)

static bool add_to_crc(void *context, const void *bytes, size_t size, G_GNUC_UNUSED GError **error)
{
    uint32_t *crc = context;
    *crc = crc32_gzip_refl(*crc, bytes, size);
    return true;
}

bool mfs_zip_crc(const MfsData *data, uint32_t *crc, GError **error)
{
    *crc = 0;
    return mfs_data_stream(data, add_to_crc, crc, error);
}

/*
 * A CRC is linear: a flipped bit changes it by a lone 1 shifted through the register once for each
 * bit from there to the end. So shift the `difference` back until a lone 1 is left.
 */
static uint64_t find_flipped_bit(uint32_t difference, uint64_t size)
{
    if (size > MAX_SEARCHED_BYTES)
        return MFS_ZIP_NOWHERE;
    for (uint64_t bit = size * 8; bit-- > 0;) {
        uint32_t carried = difference >> 31;
        difference = (difference ^ (carried * POLYNOMIAL)) << 1 | carried;
        if (difference == 1)
            return bit / 8;
    }
    return MFS_ZIP_NOWHERE;
}

bool mfs_zip_verify(const MfsZipMember *member, uint64_t *flipped, GError **error)
{
    uint32_t crc;
    *flipped = MFS_ZIP_NOWHERE;
    if (member->record.method == ZIP_DEFLATED)
        return mfs_zip_verify_deflated(member, error);
    if (member->lacks_crc)
        return true;
    if (!mfs_zip_crc(&member->content, &crc, error))
        return false;
    if (crc == member->crc)
        return true;
    *flipped = find_flipped_bit(crc ^ member->crc, member->content.size);
    g_autofree char *hint =
        *flipped == MFS_ZIP_NOWHERE
            ? g_strdup("")
            : g_strdup_printf(", as if a bit had flipped in its byte %" PRIu64, *flipped);
    return mfs_fail(error, MFS_ERROR_CHECKSUM, "%s does not match its checksum%s", member->name,
                    hint);
}

bool mfs_zip_check_undamaged(const MfsZipMember *member, GError **error)
{
    uint64_t flipped;
    g_autoptr(GError) damage = NULL;
    if (mfs_zip_verify(member, &flipped, &damage))
        return true;
    if (g_error_matches(damage, MFS_ERROR, MFS_ERROR_CHECKSUM))
        return mfs_refuse(error, "%s, and an edit would hide that; fetch the file again",
                          damage->message);
    g_propagate_error(error, g_steal_pointer(&damage));
    return false;
}

void mfs_zip_blame_checksum(const MfsZipMember *member, GError **error)
{
    uint64_t flipped;
    g_autoptr(GError) damage = NULL;
    if (!mfs_zip_verify(member, &flipped, &damage)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&damage));
    }
}

bool mfs_zip_verify_all(const MfsZip *zip, const MfsCatalogue *catalogue, MfsZipTensorFinder find,
                        MfsDamageVisitor visit, void *context, GError **error)
{
    for (size_t i = 0; i < zip->count; i++) {
        uint64_t flipped;
        g_autoptr(GError) damage = NULL;
        if (mfs_zip_verify(&zip->members[i], &flipped, &damage))
            continue;
        if (!g_error_matches(damage, MFS_ERROR, MFS_ERROR_CHECKSUM)) {
            g_propagate_error(error, g_steal_pointer(&damage));
            return false;
        }
        visit(context, find(catalogue, &zip->members[i], flipped), damage->message);
    }
    return true;
}
