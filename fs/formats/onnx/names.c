/*
 * Turns ONNX's keys into names, and new names into keys. Exporters write `head.weight`,
 * `mlp/kernel:0` and `/head/Constant_output_0`. A name does not say which of these styles its key
 * has, so a new key takes the style of the old one.
 */
#include "onnx.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/name.h"

#include <string.h>

void mfs_onnx_choose_separator(MfsOnnx *onnx)
{
    long lead_of_slashes = 0;
    for (guint i = 0; i < onnx->symbols->len; i++) {
        const MfsOnnxSymbol *symbol = onnx->symbols->pdata[i];
        if (symbol->first[MFS_ONNX_STORED] && *symbol->name != '/')
            lead_of_slashes += strchr(symbol->name, '/') ? 1 : -(strchr(symbol->name, '.') != NULL);
    }
    onnx->usual_separator = lead_of_slashes > 0 ? '/' : '.';
}

GString *mfs_onnx_raw_key(const char *key)
{
    GString *raw = g_string_new(NULL);
    mfs_unescape_append(raw, key, strlen(key));
    return raw;
}

char *mfs_onnx_tensor_name(const MfsModel *model, const char *key)
{
    g_autoptr(GString) raw = mfs_onnx_raw_key(key);
    bool is_stored = model->layout == MFS_LAYOUT_STORED;
    size_t skipped = !is_stored && *key == '/';
    GString *name = g_string_new(NULL);
    mfs_name_append_key(name, raw->str + skipped, raw->len - skipped,
                        is_stored || strchr(key, '/') ? '/' : '.');
    return g_string_free(name, false);
}

static const char *top_folder(const MfsOnnxMention *mention)
{
    if (mention->kind == MFS_ONNX_NODE)
        return "nodes";
    return mention->kind == MFS_ONNX_INPUT ? "inputs" : "outputs";
}

char *mfs_onnx_folder_name(const MfsOnnxMention *mention)
{
    g_autoptr(GString) raw = mfs_onnx_raw_key(mention->name);
    GString *name = g_string_new(top_folder(mention));
    mfs_name_append(name, raw->str, raw->len);
    return g_string_free(name, false);
}

/* The components of `name`, joined after `start`, in the form of MfsEntry.key. */
static char *join(const char *start, const char *name, char separator)
{
    g_autoptr(GString) raw = mfs_name_to_key(name, separator);
    GString *key = g_string_new(start);
    g_string_append_len(key, raw->str, (gssize)raw->len);
    g_string_replace(key, "%", "%25", 0);
    return g_string_free(key, false);
}

static char separator_for(const MfsModel *model, const char *old_key, const char *name)
{
    if (model->layout == MFS_LAYOUT_STORED || strchr(old_key, '/'))
        return '/';
    if (strchr(old_key, '.'))
        return '.';
    if (mfs_name_component_has(name, '.'))
        return '/';
    return ((const MfsOnnx *)model->state)->usual_separator;
}

static char *key_of_tensor(const MfsModel *model, const char *old_key, const char *name,
                           GError **error)
{
    bool has_leading_slash = model->layout != MFS_LAYOUT_STORED && *old_key == '/';
    g_autofree char *key =
        join(has_leading_slash ? "/" : "", name, separator_for(model, old_key, name));
    g_autofree char *shown = mfs_onnx_tensor_name(model, key);
    if (g_str_equal(shown, name))
        return g_steal_pointer(&key);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "the ONNX name %s would show as %s; use that path, or give whole names with -o "
                "layout=stored",
                key, shown);
    return NULL;
}

static char *key_of_folder(const MfsOnnxMention *mention, const char *name, GError **error)
{
    const char *leaf = mfs_name_below(name, top_folder(mention));
    if (leaf && !strchr(leaf, '/'))
        return join("", leaf, '/');
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "it must stay directly in %s/; write a slash in a name as %%2F",
                top_folder(mention));
    return NULL;
}

static bool check_text(const char *name, GError **error)
{
    g_autoptr(GString) raw = mfs_name_to_key(name, '/');
    return g_utf8_validate(raw->str, (gssize)raw->len, NULL) ||
           mfs_refuse(error, "an ONNX name must be UTF-8, without NUL; choose another name");
}

char *mfs_onnx_new_key(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error)
{
    const char *name = mfs_edits_get(edits, entry).name;
    if (!name)
        return g_strdup(entry->key);
    if (!check_text(name, error))
        return NULL;
    g_autofree char *key = entry->kind == MFS_ENTRY_TENSOR
                               ? key_of_tensor(model, entry->key, name, error)
                               : key_of_folder(entry->origin, name, error);
    if (!key || *key)
        return g_steal_pointer(&key);
    g_set_error(error, MFS_ERROR, MFS_ERROR_REFUSED,
                "to ONNX an empty name means that something is left out; choose another name");
    return NULL;
}
