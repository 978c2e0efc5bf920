/* Casts between real types, by way of float32, which holds every value of all but float64. */
#include "modelfs/values/cast.h"

#include "kernels.h"
#include "number.h"

#include <math.h>
#include <string.h>

enum { PIECE = 32 << 10 }; /* elements: whole blocks of every type, and within the cache */

/*
 * Rounds towards zero, and sets the last bit if anything was lost. A second rounding, to fewer
 * bits, then gives what rounding the double directly would.
 */
static float round_to_odd(double value)
{
    float result = (float)value;
    if (result == value || isnan(value))
        return result;
    uint32_t bits;
    memcpy(&bits, &result, sizeof bits);
    bits = (bits - (fabsf(result) > fabs(value))) | 1;
    memcpy(&result, &bits, sizeof bits);
    return result;
}

/* Gives the elements as floats: in place, or else in `buffer`. */
static const float *as_floats(const MfsDtypeInfo *from, const void *elements, size_t count,
                              float *buffer)
{
    if (from->scalar == MFS_SCALAR_F32)
        return elements;
    if (from->decode)
        from->decode(elements, count, buffer);
    for (size_t i = 0; !from->decode && i < count; i++)
        buffer[i] = round_to_odd(((const double *)elements)[i]);
    return buffer;
}

/* Like the two below, gives the number of values before the first that does not fit. */
static size_t count_in_range(const MfsDtypeInfo *to, const float *values, size_t count)
{
    bool is_positive_only = to->dtype == MFS_DTYPE_FLOAT8_E8M0FNU;
    if (!is_positive_only && !mfs_kernels()->reaches(values, count, to->overflow))
        return count;
    for (size_t i = 0; i < count; i++) {
        bool is_outside = fabsf(values[i]) >= to->overflow || (is_positive_only && values[i] <= 0);
        if (is_outside && isfinite(values[i]))
            return i;
    }
    return count;
}

static size_t narrow_doubles(const double *values, size_t count, float *out)
{
    for (size_t i = 0; i < count; i++) {
        out[i] = (float)values[i];
        if (isinf(out[i]) && isfinite(values[i]))
            return i;
    }
    return count;
}

static size_t cast_block(const MfsDtypeInfo *from, const void *elements, size_t count,
                         const MfsDtypeInfo *to, void *out)
{
    if (to->encode) {
        _Alignas(64) float buffer[MFS_BLOCK];
        const float *values = as_floats(from, elements, count, buffer);
        return to->encode(values, count_in_range(to, values, count), out);
    }
    if (to->scalar == MFS_SCALAR_F64)
        mfs_number_widen(from, elements, count, out);
    else if (from->decode)
        from->decode(elements, count, out);
    else
        return narrow_doubles(elements, count, out);
    return count;
}

bool mfs_number_cast(MfsDtype from, const void *elements, size_t count, MfsDtype to, void *out,
                     GError **error)
{
    if (!mfs_number_check_decoded(from, error))
        return false;
    if (from == to) {
        memcpy(out, elements, mfs_dtype_size(from, count));
        return true;
    }
    for (size_t at = 0; at < count; at += MFS_BLOCK) {
        size_t size = MIN(count - at, MFS_BLOCK);
        const char *block = (const char *)elements + mfs_dtype_size(from, at);
        size_t done = cast_block(mfs_dtype_info(from), block, size, mfs_dtype_info(to),
                                 (char *)out + mfs_dtype_size(to, at));
        if (done < size) {
            double values[MFS_BLOCK];
            mfs_number_widen(mfs_dtype_info(from), block, size, values);
            return mfs_refuse(error, "%s cannot hold its value %.9g; choose a wider dtype",
                              mfs_dtype_name(to), values[done]);
        }
    }
    return true;
}

bool mfs_cast_is_target(MfsDtype dtype)
{
    const MfsDtypeInfo *type = mfs_dtype_info(dtype);
    return type->kind == MFS_KIND_FLOAT && type->block_elements == 1 &&
           (type->encode || type->scalar != MFS_SCALAR_NONE);
}

static bool read_cast(void *source, uint64_t offset, void *buffer, size_t size, GError **error)
{
    const MfsCast *cast = source;
    const MfsDtypeInfo *from = mfs_dtype_info(cast->from.dtype);
    size_t width = mfs_dtype_width(cast->to);
    uint64_t block = from->block_elements;
    uint64_t first = offset / width / block * block;
    uint64_t end =
        MIN(((offset + size - 1) / width / block + 1) * block, mfs_shape_count(cast->from.shape));
    size_t most = MIN(end - first, PIECE);
    g_autofree void *stored = g_malloc(mfs_dtype_size(from->dtype, most));
    g_autofree char *result = g_malloc(most * width);
    for (uint64_t at = first; at < end; at += PIECE) {
        size_t count = MIN(end - at, PIECE);
        if (!mfs_number_read(from, &cast->from.data, at, count, stored, error) ||
            !mfs_number_cast(from->dtype, stored, count, cast->to, result, error))
            return mfs_fail_within(error, "%s: ", cast->name);
        uint64_t start = MAX(at * width, offset);
        uint64_t stop = MIN((at + count) * width, offset + size);
        memcpy((char *)buffer + (start - offset), result + (start - at * width), stop - start);
    }
    return true;
}

bool mfs_cast_data(const MfsCast *cast, MfsData *data, GError **error)
{
    static const MfsDecoder decoder = {.read = read_cast};
    *data = (MfsData){.decoder = &decoder, .source = (void *)cast};
    return mfs_number_check_decoded(cast->from.dtype, error) &&
           mfs_tensor_size(cast->to, cast->from.shape, &data->size, error);
}
