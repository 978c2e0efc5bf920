/* A stored Keras config is read and renamed. What follows a NUL is written over it by the user. */
#include "fuzz.h"

#include "formats/keras/documents.h"
#include "formats/keras/rename_json.h"
#include "formats/keras/upgrade/keras3.h"

static MfsKerasRenames *rename_every_layer(const MfsKerasConfig *config)
{
    MfsKerasRenames *renames = mfs_keras_renames_new();
    for (guint i = 0; i < config->all->len; i++) {
        g_autofree char *name = g_strdup_printf("renamed \"%u\"", i);
        mfs_keras_renames_set(renames, config->all->pdata[i], name);
    }
    return renames;
}

static void check_renaming(GBytes *text, const MfsKerasConfig *config,
                           const MfsKerasRenames *renames)
{
    GError *error = NULL;
    g_autoptr(GBytes) new_text =
        mfs_keras_rename_record(text, renames, (MfsKerasVersion){0}, &error);
    g_assert_no_error(error);
    g_autoptr(MfsKerasConfig) renamed = mfs_keras_config_parse(new_text, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(renamed->all->len, ==, config->all->len);
    /* A rename never leaves a reference behind. */
    if (fuzz_outcome(mfs_keras_check_references(config, &error), &error))
        mfs_keras_check_references(renamed, &error);
    g_assert_no_error(error);
}

static void write_document(const MfsKerasDocuments *documents, MfsEdits *edits, const char *name,
                           GBytes *text)
{
    GError *error = NULL;
    const MfsDocument *document = mfs_catalogue_document(documents->catalogue, name);
    g_autoptr(GBytes) held = mfs_keras_documents_accept(documents, document, text, &error);
    if (fuzz_outcome(held, &error))
        mfs_edits_set_document(edits, document, held);
}

/* `text` serves as the written config, and as the compile settings both stored and written. */
static void write_over(GBytes *stored, GBytes *text, const MfsKerasConfig *config)
{
    static const MfsKerasVersion versions[] = {{2, 2}, {2, 15}, {3, 5}, {3, 15}};
    g_autoptr(MfsCatalogue) catalogue = mfs_catalogue_new();
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_CONFIG, stored);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_TRAINING_CONFIG, text);
    g_auto(MfsKerasDocuments) documents = {
        .catalogue = catalogue,
        .edits = edits,
        .stored = config,
        .renames = rename_every_layer(config),
        .binding = g_bytes_get_size(text) % (MFS_KERAS_BOUND_BY_NAME + 1),
        .version = versions[g_bytes_get_size(stored) % G_N_ELEMENTS(versions)],
    };
    g_autoptr(GBytes) shown =
        mfs_keras_rename_record(text, documents.renames, documents.version, NULL);
    write_document(&documents, edits, MFS_KERAS_CONFIG, shown ? shown : text);
    write_document(&documents, edits, MFS_KERAS_TRAINING_CONFIG, text);
    GError *error = NULL;
    g_auto(MfsKerasNewDocuments) new = {0};
    fuzz_outcome(mfs_keras_documents_stage(&documents, &new, &error), &error);
}

/* Whatever the repairs do to a config, the result must be JSON. */
static void upgrade(GBytes *stored, GBytes *settings, const MfsKerasConfig *config)
{
    g_autoptr(MfsCatalogue) catalogue = mfs_catalogue_new();
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_CONFIG, stored);
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_TRAINING_CONFIG, settings);
    g_auto(MfsUpgrade) upgrade = mfs_upgrade_new(mfs_upgrade_find_target(MFS_KERAS3_TARGET));
    upgrade.edits = edits;
    upgrade.accepts_costs = true;
    MfsKeras3Source source = {catalogue, config, {2, 15}, .is_h5 = g_bytes_get_size(stored) % 2};
    GError *error = NULL;
    fuzz_outcome(mfs_keras3_upgrade(source, &upgrade, &error), &error);
    GBytes *text = mfs_edits_document(edits, catalogue->documents->pdata[0]);
    g_autoptr(MfsJson) json = text ? mfs_json_parse(text, &error) : NULL;
    g_assert(json || !g_error_matches(error, MFS_ERROR, MFS_ERROR_DAMAGED));
    g_clear_error(&error);
}

void fuzz_keras(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(GBytes) stored = NULL;
    g_autoptr(GBytes) written = NULL;
    fuzz_split(input, &stored, &written);
    g_autoptr(MfsKerasConfig) config = mfs_keras_config_parse(stored, &error);
    if (!fuzz_outcome(config, &error))
        return;
    for (guint i = 0; i < config->all->len; i += 2)
        mfs_keras_layer_mark_weights(config->all->pdata[i]);
    g_autoptr(GString) signatures = g_string_new(NULL);
    mfs_keras_append_signatures(config, signatures);
    g_autoptr(MfsKerasRenames) renames = rename_every_layer(config);
    check_renaming(stored, config, renames);
    write_over(stored, written, config);
    upgrade(stored, written, config);
}
