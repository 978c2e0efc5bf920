/* Only what fails within load_model counts here. Keras 3 looks up the rest when it first trains. */
#include "parts.h"

#include "../record.h"
#include "records.h"

#include "modelfs/base/text.h"

/* A loss or a metric, or lists and dictionaries of them. The JSON's limit bounds the recursion. */
static void review_each(const MfsKeras3Review *review, MfsKeras3Kind kind,
                        const MfsJsonValue *value)
{
    bool is_name = mfs_json_is(value, MFS_JSON_STRING);
    if (!is_name && !mfs_keras_is_record(value)) {
        bool is_dictionary = mfs_json_is(value, MFS_JSON_OBJECT);
        MFS_JSON_FOREACH (item, value)
            review_each(review, kind, is_dictionary ? mfs_json_value_of(item) : item);
    } else if (review->source.version.major >= 3) {
        mfs_keras3_review_function_name(review, value); /* it fails on "mse" in its own .h5 too */
    } else if (review->source.is_h5 || !is_name) {
        mfs_keras3_review_object(review, kind, value);
    }
}

/* For a class that it lacks in an .h5 file, Keras 3 takes the optimizer that has the same name. */
static bool has_stand_in(const MfsJsonValue *optimizer)
{
    g_autofree char *name = mfs_json_string(mfs_keras_record_name(optimizer), NULL);
    g_autofree char *lower_name = g_ascii_strdown(name ? name : "?", -1);
    g_autofree char *known = g_ascii_strdown(mfs_keras3_builtins[MFS_KERAS3_OPTIMIZER].classes, -1);
    return mfs_text_is_one_of(lower_name, known);
}

static void review_optimizer(const MfsKeras3Review *review, const MfsJsonValue *optimizer)
{
    bool is_builtin = mfs_keras3_is_builtin(MFS_KERAS3_OPTIMIZER, optimizer);
    if (!mfs_keras_is_record(optimizer) ||
        (review->source.is_h5 && !is_builtin && has_stand_in(optimizer)))
        return;
    mfs_keras3_review_object(review, MFS_KERAS3_OPTIMIZER, optimizer);
    const MfsJsonValue *rate = mfs_json_get(mfs_json_get(optimizer, "config"), "learning_rate");
    if (is_builtin)
        mfs_keras3_review_object(review, MFS_KERAS3_SCHEDULE, rate);
}

void mfs_keras3_review_compile(const MfsKeras3Review *review, const MfsJsonValue *settings)
{
    bool is_h5 = review->source.is_h5;
    review_each(review, MFS_KERAS3_LOSS, mfs_json_get(settings, "loss"));
    if (review->source.version.major < 3)
        review_optimizer(review, mfs_json_get(settings, is_h5 ? "optimizer_config" : "optimizer"));
    if (!is_h5) {
        review_each(review, MFS_KERAS3_METRIC, mfs_json_get(settings, "metrics"));
        review_each(review, MFS_KERAS3_METRIC, mfs_json_get(settings, "weighted_metrics"));
    }
}
