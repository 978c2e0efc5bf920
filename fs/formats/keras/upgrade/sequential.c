/* The forms of a Sequential's config from before TensorFlow 2.2. */
#include "parts.h"

#include "rules.h"

/* Until Keras 2.2.3, the config was the bare list of layers. */
static void review_bare_list(const MfsKeras3Review *review)
{
    static const char problem[] = "Keras 3 cannot read a Sequential that is a bare list of layers";
    const MfsKerasLayer *model = review->layer;
    if (model->parent && !*model->name) {
        mfs_keras3_report(review,
                          "%s, and this one has no name; load the model with tf_keras, "
                          "and save it again",
                          problem);
    } else if (mfs_keras3_offer_repair(review, NULL, "%s", problem)) {
        const char *name = *model->name ? model->name : "sequential";
        g_autoptr(GString) before = g_string_new("{\"name\": ");
        mfs_json_append_string(before, name, strlen(name));
        g_string_append(before, ", \"layers\": ");
        mfs_json_splice_surround(review->splice, model->config, before->str, "}");
    }
}

/* As Keras 2 names it, but with no slash. */
static char *input_name(const MfsKerasLayer *model, const MfsKerasLayer *first)
{
    GString *name = g_string_new(first->name);
    g_strdelimit(name->str, "/", '_');
    do
        g_string_append(name, "_input");
    while (mfs_keras_layer_find(model, name->str));
    return g_string_free(name, false);
}

static void review_input(const MfsKeras3Review *review, const MfsKerasLayer *first)
{
    const MfsJsonValue *shape = mfs_json_get(first->config, "batch_input_shape");
    if (first->is_input || !mfs_json_is(shape, MFS_JSON_ARRAY) ||
        !mfs_keras3_offer_repair(review, NULL,
                                 "this Sequential has no InputLayer, so Keras 3 would give its "
                                 "input one axis too many"))
        return;
    const MfsJsonValue *dtype = mfs_json_get(first->config, "dtype");
    g_autofree char *dtype_text = mfs_json_is(dtype, MFS_JSON_STRING) ? mfs_json_text(dtype) : NULL;
    g_autofree char *shape_text = mfs_json_text(shape);
    g_autofree char *name = input_name(review->layer, first);
    g_autoptr(GString) input = g_string_new(NULL);
    g_string_printf(input,
                    "{\"class_name\": \"InputLayer\", \"config\": {\"batch_input_shape\": %s, "
                    "\"dtype\": %s, \"name\": ",
                    shape_text, dtype_text ? dtype_text : "\"float32\"");
    mfs_json_append_string(input, name, strlen(name));
    g_string_append(input, "}}, ");
    mfs_json_splice_surround(review->splice, first->record, input->str, "");
}

/* TensorFlow 1 left an InputLayer out of the config, and its shape with it. */
static bool has_lost_its_input(const MfsKerasLayer *model, const MfsKerasLayer *first)
{
    return !model->parent && model->has_weights && !first->is_input && !first->layers &&
           !mfs_json_get(first->config, "batch_input_shape") &&
           !mfs_json_get(model->config, "build_input_shape") &&
           !mfs_json_get(model->record, "build_config");
}

void mfs_keras3_review_sequential(const MfsKeras3Review *review)
{
    if (mfs_json_is(review->layer->config, MFS_JSON_ARRAY))
        review_bare_list(review);
    const MfsKerasLayer *first = review->layer->layers->pdata[0];
    if (has_lost_its_input(review->layer, first))
        mfs_keras3_report(review, "the config does not give the shape of the input, so Keras 3 "
                                  "makes no weights to load into; " MFS_KERAS3_REBUILD);
    review_input(review, first);
}
