/* meta/imports: each global that a load would import, and whether weights_only=True takes it. */
#include "pytorch.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/text.h"

#include <string.h>

#define ELEMENT "(BFloat16|Byte|Char|Double|Float|Half|Int|Long|Short)"

/* What PyTorch 2.10 allows by default, apart from the dtypes that modelfs knows. */
static const char allowed[] =
    "^(?:_codecs\\.encode|(builtins|__builtin__)\\.(bytearray|complex|set)"
    "|collections\\.(Counter|OrderedDict)"
    "|torch\\.(?:Size|Tensor|device|u?int[1-7]|nn\\.parameter\\.Parameter"
    "|serialization\\._get_layout|storage\\.(Typed|Untyped)Storage"
    "|per_(tensor|channel)_(affine|symmetric)|per_channel_affine_float_qparams"
    "|(cuda\\.)?(" ELEMENT "(Storage|Tensor)|Bool(Storage|Tensor)|sparse\\." ELEMENT "Tensor"
    "|Complex(Double|Float)Storage)"
    "|Q(Int32|Int8|UInt8|UInt4x2|UInt2x4)Storage"
    "|_tensor\\._rebuild_from_type_v2"
    "|_utils\\._rebuild_(tensor(_v2|_v3)?|parameter(_with_state)?|qtensor|sparse_tensor"
    "|nested_tensor|meta_tensor_no_storage|wrapper_subclass"
    "|device_tensor_from_(numpy|cpu_tensor))))\\z";

static bool is_allowed(const GRegex *pattern, const char *name)
{
    const MfsDtypeInfo *type =
        g_str_has_prefix(name, "torch.") ? mfs_dtype_find(name + strlen("torch.")) : NULL;
    return (type && mfs_torch_has_dtype(type->dtype)) || g_regex_match(pattern, name, 0, NULL);
}

static void collect(GPtrArray *names, const MfsPickle *pickle)
{
    for (guint i = 0; pickle && i < pickle->globals->len; i++)
        g_ptr_array_add(names, (void *)mfs_pickle_global(pickle->globals->pdata[i]));
}

GBytes *mfs_torch_render_imports(const void *shards, G_GNUC_UNUSED GError **error)
{
    const GPtrArray *all = ((const MfsShards *)shards)->shards;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const MfsTorchFile *file = ((const MfsShard *)all->pdata[i])->state;
        if (!file)
            continue;
        collect(names, file->main.pickle);
        collect(names, file->constants.pickle);
        for (guint k = 0; file->other_pickles && k < file->other_pickles->len; k++)
            collect(names, file->other_pickles->pdata[k]);
    }
    g_ptr_array_sort(names, mfs_text_compare);
    g_autoptr(GRegex) pattern = g_regex_new(allowed, G_REGEX_RAW, 0, NULL);
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (i > 0 && g_str_equal(name, names->pdata[i - 1]))
            continue;
        mfs_escape_append(out, name, strlen(name), "%");
        g_string_append(out, is_allowed(pattern, name) ? "\tyes\n" : "\tno\n");
    }
    return g_string_free_to_bytes(out);
}
