/*
 * Keras 3 reads a layer of a model in one of two ways. A record with no "module" goes through code
 * for old files, which knows a few old settings. A record with one does not, and nor does a layer
 * within another layer, which must therefore have a "module".
 */
#include "records.h"

#include "../record.h"
#include "settings.h"

#include "modelfs/base/text.h"

static void review_layer_record(const MfsKeras3Review *review, const MfsJsonValue *record,
                                bool is_within_layer);

static char *class_of(const MfsJsonValue *record)
{
    char *name = mfs_json_string(mfs_json_get(record, "class_name"), NULL);
    return name ? name : g_strdup("");
}

bool mfs_keras3_is_builtin(MfsKeras3Kind kind, const MfsJsonValue *record)
{
    g_autofree char *class_name = class_of(record);
    return *class_name && !mfs_keras_record_is_custom(record) &&
           mfs_text_is_one_of(class_name, mfs_keras3_builtins[kind].classes);
}

static void report_unknown(const MfsKeras3Review *review, MfsKeras3Kind kind, const char *name)
{
    for (const MfsKeras3LostLayer *lost = mfs_keras3_lost_layers; lost->classes; lost++)
        if (kind == MFS_KERAS3_LAYER && mfs_text_is_one_of(name, lost->classes)) {
            mfs_keras3_report(review, "%s: %s", name, lost->problem);
            return;
        }
    const MfsKeras3Builtins *builtins = &mfs_keras3_builtins[kind];
    mfs_keras3_report(review, "the %s '%s' is not one of Keras 3's; %s", builtins->noun, name,
                      builtins->remedy);
}

static const char *module_of(MfsKeras3Kind kind, const char *class_name)
{
    if (g_str_equal(class_name, "Functional"))
        return "keras.src.models.functional";
    return mfs_text_is_one_of(class_name, "Model Sequential") ? "keras"
                                                              : mfs_keras3_builtins[kind].module;
}

static void review_module(const MfsKeras3Review *review, MfsKeras3Kind kind,
                          const MfsJsonValue *record, const char *class_name)
{
    const char *wanted = module_of(kind, class_name);
    const MfsJsonValue *module = mfs_json_get(record, "module");
    if (!wanted || mfs_json_equals(module, wanted))
        return;
    bool keras2_lacks_it =
        g_str_equal(class_name, "Functional") || mfs_json_equals(module, "keras.optimizers.legacy");
    if (!mfs_keras3_offer_repair(review, keras2_lacks_it ? MFS_KERAS3_BREAKS_KERAS2 : NULL,
                                 "Keras 3 reads this %s only if its module is given as %s",
                                 class_name, wanted))
        return;
    g_autofree char *member = g_strdup_printf("\"module\": \"%s\"", wanted);
    if (module)
        mfs_json_splice_string(review->splice, module, wanted);
    else
        mfs_keras3_add_member(review, record, member);
}

bool mfs_keras3_review_function_name(const MfsKeras3Review *review, const MfsJsonValue *name)
{
    g_autofree char *text = mfs_json_string(name, NULL);
    for (const MfsKeras3FunctionRule *rule = mfs_keras3_function_rules; text && rule->name; rule++)
        if (mfs_text_is_one_of(text, rule->old_names)) {
            if (mfs_keras3_offer_repair(review, NULL, "Keras 3 loads '%s' only as '%s'", text,
                                        rule->name))
                mfs_json_splice_string(review->splice, name, rule->name);
            return true;
        }
    return false;
}

static void review_function(const MfsKeras3Review *review, MfsKeras3Kind kind,
                            const MfsJsonValue *name)
{
    const MfsKeras3Builtins *builtins = &mfs_keras3_builtins[kind];
    g_autofree char *text = mfs_json_string(name, NULL);
    if (text && !mfs_keras3_review_function_name(review, name) &&
        !mfs_text_is_one_of(text, builtins->functions) &&
        !mfs_text_is_one_of(text, builtins->classes))
        report_unknown(review, kind, text);
}

void mfs_keras3_review_object(const MfsKeras3Review *review, MfsKeras3Kind kind,
                              const MfsJsonValue *value)
{
    g_autofree char *class_name = class_of(value);
    const MfsJsonValue *config = mfs_json_get(value, "config");
    if (!mfs_keras_is_record(value)) {
        review_function(review, kind, value);
    } else if (g_str_equal(class_name, "function")) {
        review_function(review, kind, config);
    } else if (!mfs_keras3_is_builtin(kind, value)) {
        report_unknown(review, kind, class_name);
    } else {
        if (!review->source.is_h5 || kind == MFS_KERAS3_SCHEDULE)
            review_module(review, kind, value, class_name);
        mfs_keras3_review_settings(review, kind, class_name, config);
    }
}

/* Keras 2's is clip(0.2 x + 0.5, 0, 1), and Keras 3's has the slope 1/6. Two layers give the old.
 */
static void review_hard_sigmoid(const MfsKeras3Review *review, const MfsJsonValue *activation,
                                const MfsJsonValue *dtype)
{
    static const char problem[] = "Keras 3's hard_sigmoid has another slope, so the outputs would "
                                  "differ";
    static const char pipeline[] =
        "{\"module\": \"keras.layers\", \"class_name\": \"Pipeline\", \"config\": {\"layers\": ["
        "{\"module\": \"keras.layers\", \"class_name\": \"Rescaling\", "
        "\"config\": {\"scale\": 0.2, \"offset\": 0.5}}, "
        "{\"module\": \"keras.layers\", \"class_name\": \"ReLU\", "
        "\"config\": {\"max_value\": 1.0}}]}}";
    if (dtype && !mfs_json_is(dtype, MFS_JSON_NULL) && !mfs_json_equals(dtype, "float32"))
        mfs_keras3_report(review, "%s; write it as clip(0.2 * x + 0.5, 0, 1), " MFS_KERAS3_REBUILD,
                          problem);
    else if (mfs_keras3_offer_repair(review, MFS_KERAS3_BREAKS_KERAS2, "%s", problem))
        mfs_json_splice_raw(review->splice, activation, pipeline);
}

static void review_activation(const MfsKeras3Review *review, const MfsJsonValue *activation,
                              const MfsJsonValue *config)
{
    if (mfs_json_equals(activation, "hard_sigmoid"))
        review_hard_sigmoid(review, activation, mfs_json_get(config, "dtype"));
    else if (mfs_json_is(mfs_json_get(activation, "config"), MFS_JSON_OBJECT))
        review_layer_record(review, activation, true);
    else
        mfs_keras3_review_object(review, MFS_KERAS3_ACTIVATION, activation);
}

static void review_policy(const MfsKeras3Review *review, const MfsJsonValue *dtype)
{
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(dtype), NULL);
    if (name &&
        mfs_keras3_offer_repair(review, NULL, "Keras 3 takes the policy %s only by its name", name))
        mfs_json_splice_string(review->splice, dtype, name);
}

/* The JSON's limit on nesting bounds the recursion. */
static void review_argument(const MfsKeras3Review *review, const MfsJsonValue *config,
                            const char *name, const MfsJsonValue *value)
{
    if (mfs_text_is_one_of(name, "activation recurrent_activation"))
        review_activation(review, value, config);
    if (g_str_equal(name, "cells"))
        MFS_JSON_FOREACH (cell, value)
            review_layer_record(review, cell, true);
    if (!mfs_keras_is_record(value))
        return;
    if (g_str_equal(name, "cell"))
        review_layer_record(review, value, true);
    else if (g_str_equal(name, "dtype"))
        review_policy(review, value);
    else if (g_str_has_suffix(name, "_initializer"))
        mfs_keras3_review_object(review, MFS_KERAS3_INITIALIZER, value);
    else if (g_str_has_suffix(name, "_regularizer"))
        mfs_keras3_review_object(review, MFS_KERAS3_REGULARIZER, value);
    else if (g_str_has_suffix(name, "_constraint"))
        mfs_keras3_review_object(review, MFS_KERAS3_CONSTRAINT, value);
}

/* The code for old files discards a list of several axes, or none, and takes "dot" for a function.
 */
static bool is_mistranslated(const MfsJsonValue *config)
{
    const MfsJsonValue *axes = mfs_json_get(config, "axis");
    return (mfs_json_is(axes, MFS_JSON_ARRAY) && mfs_json_count(axes) != 1) ||
           mfs_json_equals(mfs_json_get(config, "score_mode"), "dot");
}

/* The two settings that only the code for old files translates. */
static void review_untranslated(const MfsKeras3Review *review, const char *class_name,
                                const MfsJsonValue *config)
{
    const MfsJsonValue *shape = mfs_json_key(config, "batch_input_shape");
    if (shape && !g_str_equal(class_name, "InputLayer") &&
        mfs_keras3_offer_repair(review, NULL, "Keras 3's %s has no setting 'batch_input_shape'",
                                class_name))
        mfs_json_splice_remove(review->splice, shape);

    const MfsJsonValue *axes = mfs_json_get(config, "axis");
    if (!g_str_equal(class_name, "BatchNormalization") || !mfs_json_is(axes, MFS_JSON_ARRAY))
        return;
    g_autofree char *axis = mfs_json_text(mfs_json_first(axes));
    if (mfs_json_count(axes) != 1)
        mfs_keras3_report(review, "Keras 3's BatchNormalization takes one axis only; reshape its "
                                  "input, and copy the weights over");
    else if (mfs_keras3_offer_repair(review, NULL,
                                     "Keras 3's BatchNormalization takes no list as its axis"))
        mfs_json_splice_raw(review->splice, axes, axis);
}

static void review_layer_record(const MfsKeras3Review *review, const MfsJsonValue *record,
                                bool is_within_layer)
{
    g_autofree char *class_name = class_of(record);
    const MfsJsonValue *config = mfs_json_get(record, "config");
    if (!mfs_keras3_is_builtin(MFS_KERAS3_LAYER, record)) {
        report_unknown(review, MFS_KERAS3_LAYER, class_name);
        return;
    }
    if (!mfs_json_is(config, MFS_JSON_OBJECT))
        return;
    if (is_within_layer || mfs_json_get(record, "module") || is_mistranslated(config)) {
        review_module(review, MFS_KERAS3_LAYER, record, class_name);
        review_untranslated(review, class_name, config);
    }
    mfs_keras3_review_settings(review, MFS_KERAS3_LAYER, class_name, config);
    MFS_JSON_FOREACH (key, config) {
        g_autofree char *name = mfs_json_string(key, NULL);
        if (!mfs_keras3_drops_setting(MFS_KERAS3_LAYER, class_name, name))
            review_argument(review, config, name, mfs_json_value_of(key));
    }
}

void mfs_keras3_review_layer(const MfsKeras3Review *review)
{
    const MfsKerasLayer *layer = review->layer;
    review_layer_record(review, layer->record, layer->parent && !layer->parent->layers);
}
