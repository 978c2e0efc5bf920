#include "modelfs/formats/documents.h"

#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"
#include "modelfs/model/name.h"

#include <string.h>

#define NAME_DOCUMENT "name"

void mfs_documents_add_name(MfsCatalogue *catalogue, const char *name)
{
    g_autoptr(GBytes) text = g_bytes_new(name, strlen(name));
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_MODEL_NAME, NAME_DOCUMENT, text);
}

void mfs_documents_add_asset(MfsCatalogue *catalogue, const char *path, MfsData data)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, path, strlen(path), '/');
    mfs_catalogue_add_document(catalogue, MFS_DOCUMENT_PLAIN, name->str, data);
}

void mfs_documents_add_asset_folder(MfsModel *model)
{
    g_autoptr(GPtrArray) names = mfs_folder_list(model->folder, "assets", true);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = g_strconcat("assets/", names->pdata[i], NULL);
        g_autoptr(GError) cause = NULL;
        MfsFile *file = mfs_folder_open_asset(model->folder, path, &cause);
        MfsData data = {0};
        if (file)
            data = mfs_data_of_file(file);
        else
            data.unreadable = mfs_catalogue_printf(model->catalogue, "%s", cause->message);
        mfs_documents_add_asset(model->catalogue, path, data);
    }
}

char *mfs_documents_json_string(const MfsCatalogue *catalogue, const char *name, const char *key)
{
    const MfsDocument *document = mfs_catalogue_document(catalogue, name);
    g_autoptr(GBytes) text =
        document ? mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, NULL) : NULL;
    g_autoptr(MfsJson) json = text ? mfs_json_parse(text, NULL) : NULL;
    return json ? mfs_json_string(mfs_json_get(mfs_json_root(json), key), NULL) : NULL;
}

GBytes *mfs_documents_written(const MfsCatalogue *catalogue, const MfsEdits *edits,
                              const char *name)
{
    const MfsDocument *document = mfs_catalogue_document(catalogue, name);
    return document ? mfs_edits_document(edits, document) : NULL;
}

char *mfs_documents_written_name(const MfsCatalogue *catalogue, const MfsEdits *edits)
{
    GBytes *text = mfs_documents_written(catalogue, edits, NAME_DOCUMENT);
    return text ? mfs_text_of_bytes(text) : NULL;
}

GBytes *mfs_documents_load(const MfsEdits *edits, const MfsDocument *document, GError **error)
{
    GBytes *written = mfs_edits_document(edits, document);
    return written ? g_bytes_ref(written) : mfs_data_load(&document->data, UINT64_MAX, error);
}

bool mfs_documents_folder_has_config(MfsFolder *folder)
{
    return mfs_folder_has(folder, "config.json") || mfs_folder_has(folder, "adapter_config.json");
}
