#include "documents.h"

#include "layer_edit.h"
#include "rename_json.h"
#include "training.h"

#include "modelfs/base/escape.h"
#include "modelfs/formats/documents.h"

void mfs_keras_documents_clear(MfsKerasDocuments *documents)
{
    g_clear_pointer(&documents->renames, mfs_keras_renames_free);
}

void mfs_keras_new_documents_clear(MfsKerasNewDocuments *new)
{
    g_clear_pointer(&new->config_text, g_bytes_unref);
    g_clear_pointer(&new->config, mfs_keras_config_free);
    g_clear_pointer(&new->training_config_text, g_bytes_unref);
}

static GBytes *written_text(const MfsKerasDocuments *documents, const char *name)
{
    return mfs_documents_written(documents->catalogue, documents->edits, name);
}

/* The config as last written, before any renames. If that is parsed anew, `*parsed` owns it. */
static const MfsKerasConfig *held_config(const MfsKerasDocuments *documents,
                                         MfsKerasConfig **parsed, GError **error)
{
    GBytes *text = written_text(documents, MFS_KERAS_CONFIG);
    *parsed = text ? mfs_keras_config_parse(text, error) : NULL;
    return text ? *parsed : documents->stored;
}

/* Takes over `text`, which is NULL after a failure. */
static MfsJson *parse_and_free(GBytes *text, GError **error)
{
    g_autoptr(GBytes) owned = text;
    return owned ? mfs_json_parse(owned, error) : NULL;
}

static MfsJson *parse_stored(const MfsDocument *document, GError **error)
{
    return parse_and_free(mfs_data_load(&document->data, UINT64_MAX, error), error);
}

static MfsKerasCompiled compiled(const MfsKerasDocuments *documents, const MfsJsonValue *settings,
                                 const MfsKerasLayer *model)
{
    return (MfsKerasCompiled){settings, model->record, documents->version};
}

static MfsKerasCompiled compiled_in_record(const MfsKerasDocuments *documents,
                                           const MfsKerasLayer *model)
{
    const MfsJsonValue *settings = mfs_json_get(model->record, "compile_config");
    return compiled(documents, mfs_json_is(settings, MFS_JSON_NULL) ? NULL : settings, model);
}

/* A written config may have other outputs. Stored settings that never fitted block no edit. */
static bool check_still_fits(MfsKerasCompiled stored, MfsKerasCompiled new, GError **error)
{
    bool never_fitted = stored.settings && !mfs_keras_check_compile(stored, NULL);
    return !new.settings || never_fitted || mfs_keras_check_compile(new, error);
}

/* A rename tells namesakes apart by their order, which a written config need not keep. */
static bool check_no_namesake_renamed(const MfsKerasDocuments *documents, GError **error)
{
    return !mfs_keras_renames_touch_namesakes(documents->renames) ||
           mfs_refuse(error, "one commit cannot both write the config and rename one of two "
                             "layers with one name; run sync between the two");
}

/* Showing */

GBytes *mfs_keras_documents_render(const MfsKerasDocuments *documents, const MfsDocument *document,
                                   GError **error)
{
    g_autoptr(GBytes) text = mfs_documents_load(documents->edits, document, error);
    if (!text || document->kind != MFS_DOCUMENT_JSON ||
        mfs_keras_renames_is_empty(documents->renames))
        return g_steal_pointer(&text);
    if (g_str_equal(document->name, MFS_KERAS_CONFIG))
        return mfs_keras_rename_record(text, documents->renames, documents->version, error);
    if (!g_str_equal(document->name, MFS_KERAS_TRAINING_CONFIG))
        return g_steal_pointer(&text);
    g_autoptr(MfsKerasConfig) parsed = NULL;
    const MfsKerasConfig *config = held_config(documents, &parsed, error);
    return config ? mfs_keras_rename_compile(text, config->model, documents->renames,
                                             documents->version, error)
                  : NULL;
}

/* Accepting */

static GBytes *accept_name(const MfsKerasDocuments *documents, GBytes *text, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    mfs_escape_append(name, bytes ? bytes : "", size, ""); /* so that a NUL does not end it */
    return mfs_keras_check_name(name->str, documents->version.major < 3, error) ? g_bytes_ref(text)
                                                                                : NULL;
}

static GBytes *accept_config(const MfsKerasDocuments *documents, GBytes *text, GError **error)
{
    if (!check_no_namesake_renamed(documents, error))
        return NULL;
    g_autoptr(GBytes) held =
        mfs_keras_unrename_record(text, documents->renames, documents->version, error);
    g_autoptr(MfsKerasConfig) written = held ? mfs_keras_config_parse(held, error) : NULL;
    if (!written || !mfs_keras_check_fit(written, documents->stored, documents->binding, error) ||
        !check_still_fits(compiled_in_record(documents, documents->stored->model),
                          compiled_in_record(documents, written->model), error))
        return NULL;
    return g_steal_pointer(&held);
}

static GBytes *accept_training_config(const MfsKerasDocuments *documents,
                                      const MfsDocument *document, GBytes *text, GError **error)
{
    g_autoptr(MfsKerasConfig) parsed = NULL;
    const MfsKerasConfig *config = held_config(documents, &parsed, error);
    g_autoptr(GBytes) held =
        config ? mfs_keras_unrename_compile(text, config->model, documents->renames,
                                            documents->version, error)
               : NULL;
    g_autoptr(MfsJson) json = held ? mfs_json_parse(held, error) : NULL;
    g_autoptr(MfsJson) stored = json ? parse_stored(document, error) : NULL;
    if (!stored)
        return NULL;
    MfsKerasCompiled written = compiled(documents, mfs_json_root(json), config->model);
    if (!mfs_keras_check_compile(written, error) ||
        !mfs_keras_check_training_config(written, mfs_json_root(stored), error))
        return NULL;
    return g_steal_pointer(&held);
}

GBytes *mfs_keras_documents_accept(const MfsKerasDocuments *documents, const MfsDocument *document,
                                   GBytes *text, GError **error)
{
    if (document->kind == MFS_DOCUMENT_MODEL_NAME)
        return accept_name(documents, text, error);
    return g_str_equal(document->name, MFS_KERAS_CONFIG)
               ? accept_config(documents, text, error)
               : accept_training_config(documents, document, text, error);
}

/* Staging */

/* The compile settings of one model: as stored, as last written, and that with the renames. */
typedef struct {
    MfsKerasCompiled stored;
    MfsKerasCompiled held;
    MfsKerasCompiled renamed;
} Settings;

static bool keep_training(const MfsKerasDocuments *documents, Settings settings,
                          MfsJsonSplice *splice, GError **error)
{
    if (!settings.renamed.settings || mfs_keras_renames_is_empty(documents->renames))
        return true;
    MfsKerasVariables variables = {documents->stored, documents->catalogue, documents->renames};
    return mfs_keras_keep_losses(splice, settings.held, settings.renamed, error) &&
           mfs_keras_keep_optimizer_patterns(splice, settings.stored.settings,
                                             settings.renamed.settings, variables, error);
}

/* Sets `*changed` to the spliced text, unless `document` stores just that. */
static bool note_change(const MfsDocument *document, MfsJsonSplice *splice, GBytes **changed,
                        GError **error)
{
    g_autoptr(GBytes) text = mfs_json_splice_apply(splice);
    g_autoptr(GBytes) stored = mfs_data_load(&document->data, UINT64_MAX, error);
    if (stored && !g_bytes_equal(stored, text))
        *changed = g_steal_pointer(&text);
    return stored != NULL;
}

/* The layer of the stored config that a layer of the held one stands for, or NULL. */
static const MfsKerasLayer *stored_layer(const MfsKerasDocuments *documents,
                                         const MfsKerasLayer *held)
{
    if (!held->parent)
        return documents->stored->model;
    const MfsKerasLayer *parent = stored_layer(documents, held->parent);
    if (parent && held == held->parent->wrapped)
        return parent->wrapped;
    return mfs_keras_layer_find(parent, held->name);
}

/* In a .keras file, each nested model may have compile settings of its own. */
static bool stage_settings_in_records(const MfsKerasDocuments *documents,
                                      const MfsKerasConfig *held, const MfsKerasConfig *renamed,
                                      MfsJsonSplice *splice, GError **error)
{
    for (guint i = 0; i < MIN(held->all->len, renamed->all->len); i++) {
        Settings settings = {.held = compiled_in_record(documents, held->all->pdata[i]),
                             .renamed = compiled_in_record(documents, renamed->all->pdata[i])};
        const MfsKerasLayer *stored =
            settings.held.settings ? stored_layer(documents, held->all->pdata[i]) : NULL;
        if (stored)
            settings.stored = compiled_in_record(documents, stored);
        if (!keep_training(documents, settings, splice, error) ||
            (held != documents->stored &&
             !check_still_fits(settings.stored, settings.renamed, error)))
            return false;
    }
    return true;
}

static bool stage_config(const MfsKerasDocuments *documents, const MfsKerasConfig *held,
                         MfsKerasNewDocuments *new, GError **error)
{
    const MfsDocument *document = mfs_catalogue_document(documents->catalogue, MFS_KERAS_CONFIG);
    bool is_written = held != documents->stored;
    if (!document || (!is_written && mfs_keras_renames_is_empty(documents->renames)))
        return true;
    g_autoptr(GBytes) text = mfs_keras_documents_render(documents, document, error);
    g_autoptr(MfsKerasConfig) renamed = text ? mfs_keras_config_parse(text, error) : NULL;
    /* A later rename may have taken the name of a layer that the written config adds. */
    if (!renamed || (is_written && !(check_no_namesake_renamed(documents, error) &&
                                     mfs_keras_check_references(renamed, error))))
        return false;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(renamed->json);
    if (!stage_settings_in_records(documents, held, renamed, splice, error) ||
        !note_change(document, splice, &new->config_text, error))
        return false;
    if (new->config_text)
        new->config = g_steal_pointer(&renamed);
    return true;
}

static bool stage_training_config(const MfsKerasDocuments *documents,
                                  const MfsKerasConfig *held_layers, MfsKerasNewDocuments *new,
                                  GError **error)
{
    const MfsDocument *document =
        mfs_catalogue_document(documents->catalogue, MFS_KERAS_TRAINING_CONFIG);
    if (!document || document->kind != MFS_DOCUMENT_JSON)
        return true;
    g_autoptr(MfsJson) stored = parse_stored(document, error);
    g_autoptr(MfsJson) held =
        stored ? parse_and_free(mfs_documents_load(documents->edits, document, error), error)
               : NULL;
    g_autoptr(MfsJson) renamed =
        held ? parse_and_free(mfs_keras_documents_render(documents, document, error), error) : NULL;
    if (!renamed)
        return false;
    const MfsKerasConfig *new_layers = new->config ? new->config : documents->stored;
    Settings settings = {compiled(documents, mfs_json_root(stored), documents->stored->model),
                         compiled(documents, mfs_json_root(held), held_layers->model),
                         compiled(documents, mfs_json_root(renamed), new_layers->model)};
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(renamed);
    return keep_training(documents, settings, splice, error) &&
           (held_layers == documents->stored ||
            check_still_fits(settings.stored, settings.renamed, error)) &&
           note_change(document, splice, &new->training_config_text, error);
}

bool mfs_keras_documents_stage(const MfsKerasDocuments *documents, MfsKerasNewDocuments *new,
                               GError **error)
{
    if (!documents->stored)
        return true;
    g_autoptr(MfsKerasConfig) parsed = NULL;
    const MfsKerasConfig *held = held_config(documents, &parsed, error);
    return held && stage_config(documents, held, new, error) &&
           stage_training_config(documents, held, new, error);
}
