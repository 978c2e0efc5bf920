/* Writes a new file for `modelfs convert`. */
#include "safetensors.h"

#include "modelfs/base/limits.h"
#include "modelfs/model/name.h"

#include <string.h>

static bool check(const MfsNewTensor *new, GError **error)
{
    return mfs_safetensors_check_tensor(new->key, &new->tensor, error);
}

/*
 * transformers reads the metadata's "format" to know which framework's conventions the tensors
 * follow, and its older releases refuse a file without one.
 */
static GBytes *choose_metadata(const MfsNewFile *file)
{
    bool is_same_format = file->source->format->create == &mfs_safetensors_creator;
    const MfsDocument *document =
        is_same_format ? mfs_catalogue_document(file->source->catalogue, "metadata.json") : NULL;
    g_autoptr(GBytes) text =
        document ? mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, NULL) : NULL;
    g_autoptr(MfsJson) json = text ? mfs_json_parse(text, NULL) : NULL;
    g_autofree char *format =
        json ? mfs_json_text(mfs_json_get(mfs_json_root(json), "format")) : NULL;
    if (!format && !file->is_for_hugging_face)
        return NULL;
    char *metadata = g_strdup_printf("{\"format\":%s}", format ? format : "\"pt\"");
    return g_bytes_new_take(metadata, strlen(metadata));
}

static bool write_file(const MfsNewFile *file, GError **error)
{
    g_autoptr(GStringChunk) names = g_string_chunk_new(1 << 12);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autofree MfsSafetensorsSlot *slots = g_new(MfsSafetensorsSlot, file->count);
    for (size_t i = 0; i < file->count; i++) {
        const MfsNewTensor *new = &file->tensors[i];
        mfs_name_append_key(g_string_truncate(name, 0), new->key, strlen(new->key), '.');
        slots[i] = (MfsSafetensorsSlot){g_string_chunk_insert(names, name->str), new->tensor,
                                        .old_offset = UINT64_MAX};
    }
    g_autoptr(GBytes) metadata = choose_metadata(file);
    MfsSafetensorsContents contents = {slots, file->count, '.', metadata, .may_reorder = true};
    return mfs_safetensors_write(&contents, file->out, error);
}

const MfsCreator mfs_safetensors_creator = {
    .name = "safetensors",
    .suffixes = ".safetensors",
    .separator = '.',
    .folder_file = "model.safetensors",
    .check = check,
    .write = write_file,
};
