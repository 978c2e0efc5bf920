#include "keras3.h"

#include "../documents.h"
#include "parts.h"
#include "records.h"

#include "modelfs/model/name.h"

/* Makes `text` the new content of the document under review, if it differs. */
static bool store(const MfsKeras3Review *review, GBytes *text, GError **error)
{
    const MfsDocument *document =
        mfs_catalogue_document(review->source.catalogue, review->document);
    g_autoptr(GBytes) stored = mfs_data_load(&document->data, UINT64_MAX, error);
    if (stored && !g_bytes_equal(stored, text))
        mfs_edits_set_document(review->upgrade->edits, document, text);
    return stored != NULL;
}

static bool review_layer(const MfsKeras3Review *review, GError **error)
{
    const MfsKerasLayer *layer = review->layer;
    mfs_keras3_review_layer(review);
    mfs_keras3_review_compile(review, mfs_json_get(layer->record, "compile_config"));
    if (layer->layers && g_str_equal(layer->class_name, "Sequential"))
        mfs_keras3_review_sequential(review);
    return !mfs_keras_layer_is_functional(layer) || mfs_keras3_review_calls(review, error);
}

static bool upgrade_config(MfsKeras3Source source, MfsUpgrade *upgrade, GError **error)
{
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(source.config->json);
    MfsKeras3Review review = {source, upgrade, splice, MFS_KERAS_CONFIG};
    for (guint i = 0; i < source.config->all->len; i++) {
        MfsKeras3Review of_layer = mfs_keras3_review_of(&review, source.config->all->pdata[i]);
        if (!review_layer(&of_layer, error))
            return false;
    }
    mfs_keras3_review_weights(&review);
    g_autoptr(GBytes) spliced = mfs_json_splice_apply(splice);
    g_autoptr(GBytes) renamed = mfs_keras3_review_names(&review, spliced, error);
    return renamed && store(&review, renamed, error);
}

static bool upgrade_training_config(MfsKeras3Source source, MfsUpgrade *upgrade, GError **error)
{
    const MfsDocument *document =
        mfs_catalogue_document(source.catalogue, MFS_KERAS_TRAINING_CONFIG);
    if (!document || document->kind != MFS_DOCUMENT_JSON)
        return true;
    g_autoptr(GBytes) text = mfs_data_load(&document->data, UINT64_MAX, error);
    g_autoptr(MfsJson) json = text ? mfs_json_parse(text, error) : NULL;
    if (!json)
        return false;
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    MfsKeras3Review review = {source, upgrade, splice, MFS_KERAS_TRAINING_CONFIG};
    mfs_keras3_review_compile(&review, mfs_json_root(json));
    g_autoptr(GBytes) spliced = mfs_json_splice_apply(splice);
    return store(&review, spliced, error);
}

static bool lacks_a_slot(const MfsCatalogue *catalogue)
{
    for (guint i = 0; i < catalogue->findings->len; i++) {
        const MfsFinding *finding = catalogue->findings->pdata[i];
        if (finding->kind == MFS_FINDING_MISSING && mfs_name_below(finding->name, "optimizer"))
            return true;
    }
    return false;
}

static void upgrade_optimizer_state(const MfsCatalogue *catalogue, MfsUpgrade *upgrade)
{
    if (!lacks_a_slot(catalogue) ||
        !mfs_upgrade_add(upgrade,
                         (MfsObstacle){g_strdup("optimizer"),
                                       g_strdup("Keras 3 fails on a missing slot"),
                                       .repairable = true, "the optimizer's state is lost"}))
        return;
    for (guint i = 0; i < catalogue->entries->len; i++) {
        const MfsEntry *entry = catalogue->entries->pdata[i];
        if (entry->role == MFS_ROLE_OPTIMIZER)
            mfs_edits_set(upgrade->edits, (MfsEntryEdit){entry, .removed = true});
    }
}

/* Why no rule can apply, with the remedy; or NULL. The caller frees it. */
static char *why_hopeless(MfsKeras3Source source)
{
    if (!source.config)
        return g_strdup("load_model needs a config, and the file has none that can be read; build "
                        "the model in Keras 3, and call load_weights");
    if (mfs_keras_version_is_before(source.version, 2, 0))
        return g_strdup("Keras 1 wrote this file, with other layers and weights; load it with "
                        "Keras 2.2, and save it again");
    g_autoptr(GError) fault = NULL;
    return mfs_keras_check_references(source.config, &fault) ? NULL : g_strdup(fault->message);
}

bool mfs_keras3_upgrade(MfsKeras3Source source, MfsUpgrade *upgrade, GError **error)
{
    char *problem = why_hopeless(source);
    if (problem) {
        mfs_upgrade_add(upgrade, (MfsObstacle){.problem = problem});
        return true;
    }
    if (source.version.major < 3 && !upgrade_config(source, upgrade, error))
        return false;
    upgrade_optimizer_state(source.catalogue, upgrade);
    return upgrade_training_config(source, upgrade, error);
}
