/* NumPy's arrays and scalars, whose values lie in the pickle itself. */
#include "pytorch.h"

enum { MAX_SCALAR_BYTES = 16 }; /* eight, at up to two bytes of UTF-8 each */

/* The module is numpy.core, or since NumPy 2 numpy._core. */
static bool is_made_by(const MfsPickleValue *value, const char *function)
{
    const char *callee = mfs_pickle_callee(value);
    return g_str_has_prefix(callee, "numpy.") && g_str_has_suffix(callee, function);
}

bool mfs_torch_is_array(const MfsPickleValue *value)
{
    return is_made_by(value, ".multiarray._reconstruct") || is_made_by(value, "._frombuffer");
}

/* dtype(code), with the state (version, byte order, subarray, field names, fields, width, ...). */
static void parse_dtype(const MfsPickleValue *dtype, MfsNpyHeader *header)
{
    const MfsPickleValue *code = mfs_pickle_argument(dtype, 0);
    const MfsPickleValue *state = mfs_pickle_state(dtype);
    bool is_record = mfs_pickle_is(mfs_pickle_at(state, 3), MFS_PICKLE_TUPLE);
    char descr[sizeof header->descr] = "O";
    if (mfs_pickle_is(code, MFS_PICKLE_STRING))
        g_snprintf(descr, sizeof descr, "%c%.*s",
                   mfs_pickle_equals(mfs_pickle_at(state, 1), ">") ? '>' : '<', (int)code->count,
                   code->bytes);
    mfs_npy_header_set_descr(header, is_record ? "" : descr);
}

static void parse_shape(const MfsPickleValue *shape, MfsNpyHeader *header)
{
    while (header->rank < MFS_MAX_RANK &&
           mfs_pickle_size(mfs_pickle_at(shape, header->rank), &header->dims[header->rank]))
        header->rank++;
}

GBytes *mfs_torch_parse_array(const MfsPickleValue *value, MfsNpyHeader *header)
{
    *header = (MfsNpyHeader){0};
    if (is_made_by(value, ".multiarray.scalar")) {
        parse_dtype(mfs_pickle_argument(value, 0), header);
        return mfs_pickle_bytes(mfs_pickle_argument(value, 1), MAX_SCALAR_BYTES);
    }
    if (is_made_by(value, "._frombuffer")) {
        parse_dtype(mfs_pickle_argument(value, 1), header);
        parse_shape(mfs_pickle_argument(value, 2), header);
        header->is_fortran = mfs_pickle_equals(mfs_pickle_argument(value, 3), "F");
        /* The order "K" comes with a permutation of the axes, which is not read. */
        bool is_permuted = mfs_pickle_equals(mfs_pickle_argument(value, 3), "K");
        return is_permuted ? NULL : mfs_pickle_bytes(mfs_pickle_argument(value, 0), UINT32_MAX);
    }
    /* (version, shape, dtype, is in Fortran order, bytes or a list of objects) */
    const MfsPickleValue *state = mfs_torch_is_array(value) ? mfs_pickle_state(value) : NULL;
    parse_shape(mfs_pickle_at(state, 1), header);
    parse_dtype(mfs_pickle_at(state, 2), header);
    header->is_fortran = mfs_pickle_is_true(mfs_pickle_at(state, 3));
    return mfs_pickle_bytes(mfs_pickle_at(state, 4), UINT32_MAX);
}
