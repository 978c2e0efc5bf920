/* The formats. A new one is a folder, a line in meson.build and a row here. */
#include "modelfs/formats/table.h"
#include "modelfs/base/text.h"

/* In a Hugging Face folder that has several, transformers prefers them in this order. */
#define FORMATS(ROW)                                                                               \
    ROW(safetensors)                                                                               \
    ROW(hdf5)                                                                                      \
    ROW(keras)                                                                                     \
    ROW(tensorflow)                                                                                \
    ROW(gguf)                                                                                      \
    ROW(pytorch)                                                                                   \
    ROW(npz)                                                                                       \
    ROW(onnx)                                                                                      \
    ROW(tflite)

#define DECLARE(name) extern const MfsFormat mfs_format_##name;
#define POINT_TO(name) &mfs_format_##name,

FORMATS(DECLARE)

const MfsFormat *const mfs_formats[] = {FORMATS(POINT_TO) NULL};

bool mfs_formats_have_suffix(const char *suffix)
{
    for (const MfsFormat *const *format = mfs_formats; *format; format++)
        if (mfs_text_is_one_of(suffix, (*format)->suffixes))
            return true;
    return false;
}

char *mfs_formats_describe(void)
{
    GString *names = g_string_new(mfs_formats[0]->name);
    for (const MfsFormat *const *format = mfs_formats + 1; *format; format++)
        g_string_append_printf(names, "%s%s", format[1] ? ", " : " and ", (*format)->name);
    return g_string_free(names, false);
}
