/* Headers that NumPy would not write. tests/loaders/test_views.py has those that it would. */
#include "modelfs/base/limits.h"
#include "modelfs/values/view.h"

#include <criterion/criterion.h>

#define DICT(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"
#define MALFORMED "its .npy header is malformed; write it with numpy.save"

static MfsFile *file_of(const void *bytes, size_t size)
{
    MfsFile *file = mfs_file_new_scratch(NULL);
    cr_assert(file && mfs_file_write(file, 0, bytes, size, NULL));
    return file;
}

static MfsFile *npy_of(const char *dict, const void *values, size_t size)
{
    g_autoptr(GString) text = g_string_new_len("\x93NUMPY\1", 8);
    g_string_append_c(text, (char)(strlen(dict) & 0xFF));
    g_string_append_c(text, (char)(strlen(dict) >> 8));
    g_string_append_len(g_string_append(text, dict), values, (gssize)size);
    return file_of(text->str, text->len);
}

static void expect_refusal(MfsFile *taken, const MfsTensor *like, const char *message)
{
    g_autoptr(MfsFile) npy = taken;
    g_autoptr(MfsFile) out = file_of("", 0);
    g_autoptr(GError) error = NULL;
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    cr_assert_not(mfs_npy_import(npy, like, out, &tensor, dims, &error), "%s", message);
    cr_expect(g_error_matches(error, MFS_ERROR, MFS_ERROR_REFUSED));
    cr_expect_str_eq(error->message, message);
}

Test(npy, takes_any_spelling_of_the_dict)
{
    g_autoptr(MfsFile) npy =
        npy_of("{\"shape\":( 2L,1L ),\"fortran_order\":True,\"descr\":\">u2\"}", "\1\2\3\4", 4);
    g_autoptr(MfsFile) out = file_of("", 0);
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    char bytes[4];
    cr_assert(mfs_npy_import(npy, NULL, out, &tensor, dims, NULL));
    cr_expect_eq(tensor.dtype, MFS_DTYPE_UINT16);
    cr_expect(mfs_shape_equal(tensor.shape, (MfsShape){2, (uint64_t[]){2, 1}}));
    cr_assert(mfs_data_read(&tensor.data, 0, bytes, 4, NULL));
    cr_expect_arr_eq(bytes, "\2\1\4\3", 4);
}

Test(npy, refuses_malformed_headers)
{
    static const char *const dicts[] = {
        "",
        "{'descr': '<f4', 'shape': ()}",
        "{'descr': '<f4' 'fortran_order': False, 'shape': ()}",
        "{'descr': '<f4', 'fortran_order': 0, 'shape': ()}",
        "{'descr': '<f4', 'fortran_order': False, 'shape",
        DICT("'<f4'", "(), 'more': 1"),
        DICT("'<f4'", "()") "x",
        DICT("'<f4'", "(-1,)"),
        DICT("'<f4'", "(1 1)"),
        DICT("'<f4'", "(99999999999999999999999,)"),
        DICT("'<f4'", "__import__('os')"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(dicts); i++)
        expect_refusal(npy_of(dicts[i], "1234", 4), NULL, MALFORMED);
    expect_refusal(file_of("\x93NUMPY\2\0\xff\xff\xff\xff", 12), NULL, MALFORMED);
    expect_refusal(file_of("\x93NUMPY\4\0\0\0\0\0", 12), NULL,
                   "its .npy version 4.0 is unknown; write it with numpy.save");
    expect_refusal(file_of("PK", 2), NULL, "it is not a .npy file; write it with numpy.save");
}

Test(npy, refuses_what_is_no_tensor)
{
    expect_refusal(npy_of(DICT("[('a', '<f4')]", "()"), "1234", 4), NULL,
                   "it holds records; save a plain array of numbers");
    expect_refusal(npy_of(DICT("'|O'", "()"), "", 0), NULL,
                   "its dtype '|O' is not one of NumPy's own numbers; convert it with astype (to "
                   "float32, for bfloat16 and float8)");
    expect_refusal(npy_of(DICT("'<f4'", "(4294967296, 4294967296)"), "", 0), NULL,
                   "its shape is too large for any file; write it with numpy.save");
    expect_refusal(npy_of(DICT("'|u1'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,"
                                        "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"),
                          "x", 1),
                   NULL, "its rank is past the limit of 32; reshape it");
    expect_refusal(npy_of(DICT("'<f4'", "(2,)"), "1234", 4), NULL,
                   "it has 4 bytes of values, but its header calls for 8; write the whole file");
    expect_refusal(file_of("\x93NUM", 4), NULL,
                   "it ends within its .npy header; write the whole file");
}

Test(npy, must_be_like_the_tensor_it_replaces)
{
    MfsTensor like = {MFS_DTYPE_INT4, {1, (uint64_t[]){1}}, {.size = 1}};
    expect_refusal(npy_of(DICT("'<i4'", "(1,)"), "1234", 4), &like,
                   "its dtype is int32, not float32; convert it with astype");
    expect_refusal(npy_of(DICT("'<f4'", "()"), "1234", 4), &like,
                   "its shape is [], not [1]; a tensor keeps its shape, so reshape the array, or "
                   "save it under a free name and then use rm and mv");
    expect_refusal(npy_of(DICT("'<f4'", "(1,)"), &(float){8}, 4), &like,
                   "int4 cannot hold 8; clip the values first");
}

Test(npy, int4_goes_out_as_float32_and_back)
{
    g_autoptr(GBytes) codes = g_bytes_new("\x08\x0f\x00\x07", 4);
    MfsTensor tensor = {MFS_DTYPE_INT4, {1, (uint64_t[]){4}}, mfs_data_of_bytes(codes)};
    char view[128 + 4 * sizeof(float)];
    cr_assert_eq(mfs_view_npy.size(&tensor), sizeof view);
    cr_assert(mfs_view_npy.read(&tensor, 0, view, sizeof view, NULL));
    cr_expect_arr_eq(view + 128, ((float[]){-8, -1, 0, 7}), 4 * sizeof(float));

    g_autoptr(MfsFile) npy = file_of(view, sizeof view);
    g_autoptr(MfsFile) out = file_of("", 0);
    MfsTensor back;
    uint64_t dims[MFS_MAX_RANK];
    cr_assert(mfs_npy_import(npy, &tensor, out, &back, dims, NULL));
    g_autoptr(GBytes) written = mfs_data_load(&back.data, 4, NULL);
    cr_expect(g_bytes_equal(written, codes));
}

Test(npy, refuses_a_header_that_is_cut_off_anywhere)
{
    static const char dict[] = DICT("'<f8'", "(3,)");
    g_autoptr(MfsFile) npy = npy_of(dict, "", 0);
    g_autoptr(MfsFile) out = file_of("", 0);
    MfsTensor tensor;
    uint64_t dims[MFS_MAX_RANK];
    for (uint64_t cut = 10 + strlen(dict); cut-- > 0;) {
        g_autoptr(GError) error = NULL;
        cr_assert(mfs_file_truncate(npy, cut, NULL));
        cr_assert_not(mfs_npy_import(npy, NULL, out, &tensor, dims, &error));
        cr_expect_str_eq(error->message, "it ends within its .npy header; write the whole file");
    }
}
