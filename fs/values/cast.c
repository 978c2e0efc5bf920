/* Casts between real types, by way of float32, which holds every value of all but float64. */
#include "kernels.h"
#include "number.h"

#include <math.h>
#include <string.h>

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
