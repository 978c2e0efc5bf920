#include "modelfs/containers/zip/checksum.h"

#include "compression.h"
#include "records.h"

#include "modelfs/base/overlay.h"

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

/* The register of a CRC is a polynomial, with x^0 in its top bit. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = b >> 1 ^ (b & 1) * POLYNOMIAL)
        product ^= (a >> 31) * b;
    return product;
}

/*
 * What zeros from offset `from` up to `to` make of a register. The powers of x repeat after
 * 2^32 - 1, so this also works backwards.
 */
static uint32_t carry(uint32_t state, uint64_t from, uint64_t to)
{
    uint64_t bytes = to % UINT32_MAX + UINT32_MAX - from % UINT32_MAX;
    for (uint32_t power = 1U << (31 - 8); bytes; bytes >>= 1, power = multiply(power, power))
        if (bytes & 1)
            state = multiply(state, power);
    return state;
}

/* Puts some bytes of `data` into the register of a content of `size` bytes, or takes them out. */
static bool toggle(uint32_t *state, uint64_t size, const MfsData *data, uint64_t begin,
                   uint64_t end, GError **error)
{
    end = MIN(end, data->size);
    if (begin >= end)
        return true;
    MfsData part = mfs_data_of_range(data->file, data->offset + begin, end - begin);
    uint32_t inverted = UINT32_MAX;
    if (!mfs_data_stream(&part, add_to_crc, &inverted, error))
        return false;
    *state ^= carry(~inverted, end, size);
    return true;
}

bool mfs_zip_derive_crc(const MfsZipMember *old, const MfsData *content, uint32_t *crc,
                        GError **error)
{
    g_auto(MfsFileLayers) layers = mfs_file_hold_layers(content->file);
    uint64_t size = content->size;
    uint64_t shared = MIN(size, old->content.size);
    uint32_t state = carry(~old->crc, old->content.size, size);
    MfsMapPiece piece;
    for (uint64_t at = 0; at < shared; at += piece.size) {
        piece =
            mfs_range_map_piece(layers.borrowed, content->offset + at, content->offset + shared);
        bool is_same = piece.is_mapped && piece.base_offset == old->content.offset + at;
        if (!is_same && !(toggle(&state, size, &old->content, at, at + piece.size, error) &&
                          toggle(&state, size, content, at, at + piece.size, error)))
            return false;
    }
    bool read = toggle(&state, size, &old->content, shared, UINT64_MAX, error) &&
                toggle(&state, size, content, shared, UINT64_MAX, error);
    *crc = ~state;
    return read;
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

bool mfs_zip_verify_all(const MfsZip *zip, const MfsCatalogue *catalogue, MfsZipDamageTest suffers,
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
        bool is_placed = false;
        for (guint k = 0; k < catalogue->entries->len; k++) {
            if (!suffers(catalogue->entries->pdata[k], &zip->members[i], flipped))
                continue;
            visit(context, catalogue->entries->pdata[k], damage->message);
            is_placed = true;
        }
        if (!is_placed)
            visit(context, NULL, damage->message);
    }
    return true;
}
