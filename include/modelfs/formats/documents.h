/* The files under meta/ that several formats have, and what the edits make of a document. */
#pragma once

#include "modelfs/formats/format.h"

/* What a graph puts into its lookup tables: a number for the table, a key and a value a line. */
#define MFS_VOCABULARIES "vocabularies"

/* Adds meta/name. */
void mfs_documents_add_name(MfsCatalogue *catalogue, const char *name);
/* Adds a file that is served unparsed, at its raw `path`. */
void mfs_documents_add_asset(MfsCatalogue *catalogue, const char *path, MfsData data);
/* The same for each file below the model's assets/. One that does not open is unreadable. */
void mfs_documents_add_asset_folder(MfsModel *model);

/* A string at the top of the stored JSON document `name`, or NULL. The caller frees it. */
char *mfs_documents_json_string(const MfsCatalogue *catalogue, const char *name, const char *key);

/* What `edits` holds for the document `name`; NULL if it was not written, or there is none. */
GBytes *mfs_documents_written(const MfsCatalogue *catalogue, const MfsEdits *edits,
                              const char *name);
/* The same for meta/name, as a string. The caller frees it. */
char *mfs_documents_written_name(const MfsCatalogue *catalogue, const MfsEdits *edits);
/* The text of `document` as it was last written, or else as it is stored. The caller frees it. */
GBytes *mfs_documents_load(const MfsEdits *edits, const MfsDocument *document, GError **error);
/* Whether the folder is a pretrained model's, as Hugging Face and KerasHub save one. */
bool mfs_documents_folder_has_config(MfsFolder *folder);
