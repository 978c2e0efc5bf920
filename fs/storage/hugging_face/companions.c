/* The files that go along when a Hugging Face folder is converted. */
#include "config.h"

#include "modelfs/base/progress.h"
#include "modelfs/base/text.h"
#include "modelfs/formats/table.h"

#include <string.h>

/* Of weights that no format of the table lists. */
#define OTHER_SUFFIXES ".msgpack .ot .onnx_data"

typedef struct {
    const MfsModel *model;
    const char *rewritten; /* the config, if its copy differs */
    GPtrArray *left_behind;
} Filter;

const char *mfs_hugging_face_name_prefix(const MfsModel *model)
{
    static const char *const prefixes[] = {"adapter_", "diffusion_pytorch_"};
    for (size_t i = 0; model->hugging_face && i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(model->anchor, prefixes[i]))
            return prefixes[i];
    return "";
}

static bool holds_weights(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *leaf = g_path_get_basename(lower);
    g_autofree char *suffix = mfs_text_suffix(name);
    if (mfs_text_is_one_of(leaf, "training_args.bin tokenizer.bin"))
        return false;
    return mfs_formats_have_suffix(suffix) || mfs_text_is_one_of(suffix, OTHER_SUFFIXES) ||
           (g_str_equal(suffix, ".json") && strstr(leaf, ".index."));
}

static bool is_companion(const char *name, void *context)
{
    const Filter *filter = context;
    if (mfs_folder_is_member(filter->model->folder, name) ||
        g_strcmp0(name, filter->rewritten) == 0)
        return false;
    if (!holds_weights(name))
        return true;
    g_ptr_array_add(filter->left_behind, g_strdup(name));
    return false;
}

/* transformers 5 writes "dtype", and older releases "torch_dtype". A sub-model has its own. */
static void splice_dtype(MfsJsonSplice *splice, const MfsJsonValue *config, MfsDtype dtype)
{
    MFS_JSON_FOREACH (key, config) {
        const MfsJsonValue *value = mfs_json_value_of(key);
        g_autofree char *name = mfs_json_string(key, NULL);
        if (mfs_text_is_one_of(name, "dtype torch_dtype") && mfs_json_is(value, MFS_JSON_STRING))
            mfs_json_splice_string(splice, value, mfs_dtype_name(dtype));
        else if (g_str_has_suffix(name, "_config") && !g_str_equal(name, "quantization_config") &&
                 mfs_json_is(value, MFS_JSON_OBJECT))
            splice_dtype(splice, value, dtype);
    }
}

static bool write_config(const MfsModel *model, MfsDtype dtype, MfsPublication *to, GError **error)
{
    g_autoptr(MfsJson) config = mfs_hugging_face_parse(model, NULL, error);
    if (!config)
        return false;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(config);
    if (mfs_json_is(mfs_json_root(config), MFS_JSON_OBJECT))
        splice_dtype(splice, mfs_json_root(config), dtype);
    g_autoptr(GBytes) text = mfs_json_splice_apply(splice);
    MfsFile *file = mfs_publication_create(to, model->hugging_face->file_name, error);
    return file &&
           mfs_file_write(file, 0, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
}

bool mfs_hugging_face_copy_companions(const MfsModel *model, MfsDtype dtype, MfsPublication *to,
                                      GError **error)
{
    if (!model->format->hugging_face_names || !model->is_whole_folder)
        return true;
    bool rewrites = model->hugging_face && dtype != MFS_DTYPE_OPAQUE;
    g_autoptr(GPtrArray) left = g_ptr_array_new_with_free_func(g_free);
    Filter filter = {model, rewrites ? model->hugging_face->file_name : NULL, left};
    if ((rewrites && !write_config(model, dtype, to, error)) ||
        !mfs_publication_copy_folder(to, model->folder, is_companion, &filter, error))
        return false;
    g_ptr_array_sort(left, mfs_text_compare);
    if (left->len == 1)
        mfs_task_note("%s holds other weights, and is not copied", (char *)left->pdata[0]);
    else if (left->len > 1)
        mfs_task_note("%s and %u more files hold other weights, and are not copied",
                      (char *)left->pdata[0], left->len - 1);
    return true;
}
