/* The `decode` and `encode` functions of the table of dtypes. */
#pragma once

#include "modelfs/model/dtype.h"

/* small_floats.c */
MfsDtypeDecode mfs_decode_bfloat16, mfs_decode_float16, mfs_decode_complex32, mfs_decode_e2m1fn,
    mfs_decode_e4m3fn, mfs_decode_e4m3fnuz, mfs_decode_e5m2, mfs_decode_e5m2fnuz,
    mfs_decode_e8m0fnu;
MfsDtypeEncode mfs_encode_bfloat16, mfs_encode_float16, mfs_encode_complex32, mfs_encode_e2m1fn,
    mfs_encode_e4m3fn, mfs_encode_e4m3fnuz, mfs_encode_e5m2, mfs_encode_e5m2fnuz,
    mfs_encode_e8m0fnu;

/* small_integers.c */
MfsDtypeDecode mfs_decode_int4, mfs_decode_uint4, mfs_decode_int2_packed, mfs_decode_int4_packed,
    mfs_decode_uint2_packed, mfs_decode_uint4_packed;
MfsDtypeEncode mfs_encode_int4, mfs_encode_uint4, mfs_encode_int2_packed, mfs_encode_int4_packed,
    mfs_encode_uint2_packed, mfs_encode_uint4_packed;

/* blocks.c */
MfsDtypeDecode mfs_decode_q1_0, mfs_decode_q2_0, mfs_decode_q4_0, mfs_decode_q4_1, mfs_decode_q5_0,
    mfs_decode_q5_1, mfs_decode_q8_0, mfs_decode_q8_1, mfs_decode_iq4_nl, mfs_decode_mxfp4,
    mfs_decode_nvfp4;

/* super_blocks.c */
MfsDtypeDecode mfs_decode_q2_k, mfs_decode_q3_k, mfs_decode_q4_k, mfs_decode_q5_k, mfs_decode_q6_k,
    mfs_decode_q8_k, mfs_decode_iq4_xs, mfs_decode_tq1_0, mfs_decode_tq2_0;
