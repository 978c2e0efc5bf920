/* None of these has a repair. Some raise no error in Keras 3, but give other outputs. */
#include "parts.h"

#include "../record.h"
#include "rules.h"

#include "modelfs/base/text.h"

#define SAVE_AS(suffix) "load the model with tf_keras, and save it as " suffix

static bool holds_trainable_weights(const MfsKerasLayer *model)
{
    for (guint i = 0; i < model->layers->len; i++) {
        const MfsKerasLayer *layer = model->layers->pdata[i];
        if (layer->has_weights && !mfs_keras_layer_is_frozen(layer))
            return true;
    }
    return false;
}

static void review_in_h5(const MfsKeras3Review *review)
{
    const MfsKerasLayer *layer = review->layer;
    const MfsJsonValue *mean = mfs_json_get(layer->config, "mean");
    if (g_str_equal(layer->class_name, "Normalization") && layer->parent && layer->parent->parent &&
        (!mean || mfs_json_is(mean, MFS_JSON_NULL)))
        mfs_keras3_report(review,
                          "Keras 3 loads the statistics of a nested Normalization, but does "
                          "not use them; call its finalize_state() after load_model");
    if (layer->has_weights &&
        mfs_text_is_one_of(layer->class_name, "IntegerLookup StringLookup TextVectorization"))
        mfs_keras3_report(review,
                          "Keras 3 reads no vocabulary from an .h5 file; " SAVE_AS(".keras"));
    if (layer->parent && mfs_keras_layer_is_functional(layer) && mfs_keras_layer_is_frozen(layer) &&
        holds_trainable_weights(layer))
        mfs_keras3_report(review, "this frozen model has trainable layers, whose weights Keras 3 "
                                  "expects in another order; " SAVE_AS(".keras"));
}

/* Keras 2.12 and 2.13 number the groups of one class 0, 2, 4. */
static bool repeats_a_class(const MfsKerasLayer *model)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; model->layers && i < model->layers->len; i++) {
        const MfsKerasLayer *layer = model->layers->pdata[i];
        if (layer->has_weights && !g_hash_table_add(seen, layer->class_name))
            return true;
    }
    return false;
}

static void review_in_archive(const MfsKeras3Review *review, GHashTable *shared)
{
    char *id = mfs_keras_record_shared_id(review->layer->record);
    if (id && !g_hash_table_add(shared, id))
        mfs_keras3_report(review, "several models share this layer, and Keras 3 would confuse its "
                                  "calls; " MFS_KERAS3_REBUILD);
    if (mfs_keras_version_is_before(review->source.version, 2, 14) &&
        repeats_a_class(review->layer))
        mfs_keras3_report(review, "before Keras 2.14, the weights of this model's layers were "
                                  "numbered otherwise; " SAVE_AS(".h5"));
}

void mfs_keras3_review_weights(const MfsKeras3Review *review)
{
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const GPtrArray *layers = review->source.config->all;
    for (guint i = 0; i < layers->len; i++) {
        MfsKeras3Review of_layer = mfs_keras3_review_of(review, layers->pdata[i]);
        if (review->source.is_h5)
            review_in_h5(&of_layer);
        else
            review_in_archive(&of_layer, shared);
    }
}
