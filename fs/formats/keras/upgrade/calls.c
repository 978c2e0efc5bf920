/*
 * Keras 2 writes a call as [["layer", call, tensor, {keywords}], ...]. Keras 3 reads that only if
 * the list is flat and no keyword holds a tensor, and it numbers the calls of a nested model from
 * 0, not 1. A call that it would misread is rewritten in its own form, {"args", "kwargs"}.
 */
#include "parts.h"

#include "../graph.h"
#include "../record.h"
#include "rules.h"

#include "modelfs/base/text.h"

typedef struct {
    const MfsKeras3Review *review;
    guint *numbers;         /* Keras 3's number for each call, by its index */
    GHashTable *targets;    /* the name in each reference -> the MfsKerasCall that it means */
    GHashTable *renumbered; /* the nested models that have been reported */
    bool repairs;
} Wiring;

static const MfsKerasCall *target_of(const Wiring *wiring, const MfsJsonValue *value)
{
    return g_hash_table_lookup(wiring->targets, mfs_json_first(value));
}

static void append_tensor(GString *out, const Wiring *wiring, const MfsJsonValue *reference)
{
    g_autofree char *name = mfs_json_text(mfs_json_first(reference));
    g_autofree char *tensor = mfs_json_text(mfs_json_at(reference, 2));
    /* The loader needs a shape and a dtype, but then goes by the history alone. */
    g_string_append_printf(out,
                           "{\"class_name\": \"__keras_tensor__\", \"config\": {\"shape\": [], "
                           "\"dtype\": \"float32\", \"keras_history\": [%s, %u, %s]}}",
                           name, wiring->numbers[target_of(wiring, reference)->index], tensor);
}

static void append_value(GString *out, const Wiring *wiring, const MfsJsonValue *value);

/* An array's item, or an object's key with its value. `out` ends within the container. */
static void append_item(GString *out, const Wiring *wiring, const MfsJsonValue *item, bool is_key)
{
    if (!strchr("[{", out->str[out->len - 1]))
        g_string_append(out, ", ");
    append_value(out, wiring, item);
    if (is_key)
        append_value(g_string_append(out, ": "), wiring, mfs_json_value_of(item));
}

/* The JSON's limit on nesting bounds the recursion. */
static void append_value(GString *out, const Wiring *wiring, const MfsJsonValue *value)
{
    bool is_object = mfs_json_is(value, MFS_JSON_OBJECT);
    if (target_of(wiring, value)) {
        append_tensor(out, wiring, value);
    } else if (is_object || mfs_json_is(value, MFS_JSON_ARRAY)) {
        g_string_append_c(out, is_object ? '{' : '[');
        MFS_JSON_FOREACH (item, value)
            append_item(out, wiring, item, is_object);
        g_string_append_c(out, is_object ? '}' : ']');
    } else {
        g_autofree char *text = mfs_json_text(value);
        g_string_append(out, text);
    }
}

/* Every positional tensor of a call carries the same keywords. */
static const MfsJsonValue *keywords_of(const Wiring *wiring, const MfsJsonValue *value)
{
    if (target_of(wiring, value))
        return mfs_json_at(value, 3);
    const MfsJsonValue *first = mfs_json_first(value);
    if (first && mfs_json_is(value, MFS_JSON_OBJECT))
        first = mfs_json_value_of(first);
    return first ? keywords_of(wiring, first) : NULL;
}

/* Keras 2 lists a recurrent layer's initial state after its input. */
static bool has_state_among_inputs(const MfsKerasCall *call)
{
    return mfs_text_is_one_of(call->layer->class_name, MFS_KERAS3_RECURRENT_LAYERS) &&
           mfs_json_is(call->node, MFS_JSON_ARRAY) && mfs_json_count(call->node) > 1;
}

static bool is_unset_state(const MfsJsonValue *keyword)
{
    return (mfs_json_equals(keyword, "constants") || mfs_json_equals(keyword, "initial_state")) &&
           mfs_json_is(mfs_json_value_of(keyword), MFS_JSON_NULL);
}

static void rewrite_call(const Wiring *wiring, const MfsKerasCall *call)
{
    const MfsJsonValue *first = mfs_json_first(call->node);
    bool has_state = has_state_among_inputs(call);
    bool is_single = has_state || (mfs_json_count(call->node) == 1 && target_of(wiring, first));
    g_autoptr(GString) out = g_string_new("{\"args\": [");
    append_value(out, wiring, is_single ? first : call->node);
    g_string_append(out, "], \"kwargs\": {");
    if (has_state) {
        g_string_append(out, "\"initial_state\": [");
        for (const MfsJsonValue *state = mfs_json_next(first); state; state = mfs_json_next(state))
            append_item(out, wiring, state, false);
        g_string_append_c(out, ']');
    }
    const MfsJsonValue *keywords = keywords_of(wiring, call->node);
    MFS_JSON_FOREACH (keyword, mfs_json_is(keywords, MFS_JSON_OBJECT) ? keywords : NULL)
        if (!is_unset_state(keyword))
            append_item(out, wiring, keyword, true);
    mfs_json_splice_raw(wiring->review->splice, call->node, g_string_append(out, "}}")->str);
}

static bool is_flat(const Wiring *wiring, const MfsJsonValue *node)
{
    MFS_JSON_FOREACH (input, node)
        if (!target_of(wiring, input))
            return false;
    return true;
}

/* What Keras 3 cannot read in the call's arguments, or NULL. */
static const char *unreadable_part(const Wiring *wiring, const MfsKerasCall *call)
{
    if (!is_flat(wiring, call->node))
        return "a dictionary or a nested list of inputs";
    if (has_state_among_inputs(call) || mfs_json_get(keywords_of(wiring, call->node), "constants"))
        return "an initial state";
    return call->inputs->len > mfs_json_count(call->node) ? "a tensor as a keyword argument" : NULL;
}

/* Whether Keras 3 would take the reference for another call. Each such model is reported once. */
static bool is_misnumbered(Wiring *wiring, MfsKerasReference reference)
{
    const MfsKerasCall *target = g_hash_table_lookup(wiring->targets, reference.name);
    if (reference.node == wiring->numbers[target->index])
        return false;
    MfsKeras3Review nested = mfs_keras3_review_of(wiring->review, target->layer);
    if (g_hash_table_add(wiring->renumbered, (void *)target->layer))
        wiring->repairs |= mfs_keras3_offer_repair(
            &nested, MFS_KERAS3_BREAKS_KERAS2,
            "Keras 3 numbers the calls of this nested model from 0, and Keras 2 from 1");
    return true;
}

static void renumber(const Wiring *wiring, MfsKerasReference reference)
{
    const MfsKerasCall *target = g_hash_table_lookup(wiring->targets, reference.name);
    g_autofree char *number = g_strdup_printf("%u", wiring->numbers[target->index]);
    if (wiring->repairs)
        mfs_json_splice_raw(wiring->review->splice, mfs_json_next(reference.name), number);
}

static GArray *note_targets(Wiring *wiring, const MfsJsonValue *value, const GPtrArray *targets)
{
    GArray *references = mfs_keras_references(value);
    for (guint i = 0; i < references->len; i++)
        g_hash_table_insert(wiring->targets,
                            (void *)g_array_index(references, MfsKerasReference, i).name,
                            targets->pdata[i]);
    return references;
}

/* Keras 3 has no form for these calls. A TensorFlow operation is reported by its layer's class. */
static bool is_beyond_repair(const Wiring *wiring, const MfsKerasCall *call)
{
    if (mfs_json_is(mfs_json_at(call->node, 0), MFS_JSON_STRING))
        return true;
    g_autofree char *text = mfs_json_text(call->node);
    bool has_constant = strstr(text, "\"_CONSTANT_VALUE\"") != NULL;
    MfsKeras3Review called = mfs_keras3_review_of(wiring->review, call->layer);
    if (has_constant)
        mfs_keras3_report(&called, "Keras 3 cannot read a constant among a layer's inputs; %s",
                          MFS_KERAS3_REBUILD);
    return has_constant;
}

static void review_call(Wiring *wiring, const MfsKerasCall *call)
{
    g_autoptr(GArray) references = note_targets(wiring, call->node, call->inputs);
    bool keeps_its_form = is_beyond_repair(wiring, call);
    bool needs_rewrite = false;
    for (guint i = 0; i < references->len; i++) {
        MfsKerasReference reference = g_array_index(references, MfsKerasReference, i);
        needs_rewrite |= is_misnumbered(wiring, reference);
        if (keeps_its_form)
            renumber(wiring, reference);
    }
    const char *part = keeps_its_form ? NULL : unreadable_part(wiring, call);
    MfsKeras3Review called = mfs_keras3_review_of(wiring->review, call->layer);
    if (part)
        wiring->repairs |= mfs_keras3_offer_repair(&called, MFS_KERAS3_BREAKS_KERAS2,
                                                   "Keras 3 cannot read this call with %s", part);
    if (!wiring->repairs || keeps_its_form || !(part || needs_rewrite))
        return;
    rewrite_call(wiring, call);
    /* The stored shapes are those of Keras 2's arguments. The call builds the layer anyway. */
    if (part)
        mfs_json_splice_remove(called.splice, mfs_json_key(call->layer->record, "build_config"));
}

/* Among a model's outputs, Keras 3 still counts the calls of a functional model from 1. */
static void review_outputs(Wiring *wiring, const MfsKerasGraph *graph)
{
    const MfsJsonValue *outputs = mfs_json_get(wiring->review->layer->config, "output_layers");
    g_autoptr(GArray) references = note_targets(wiring, outputs, graph->outputs);
    for (guint i = 0; i < references->len; i++) {
        MfsKerasReference reference = g_array_index(references, MfsKerasReference, i);
        const MfsKerasCall *call = graph->outputs->pdata[i];
        if (!mfs_keras_layer_is_functional(call->layer) && is_misnumbered(wiring, reference))
            renumber(wiring, reference);
    }
}

/* A wrapper gives its model one shape, where Keras 3 takes a list of one input to want a list. */
static void review_wrapped_ends(const MfsKeras3Review *review, const char *setting)
{
    const MfsJsonValue *list = mfs_json_get(review->layer->config, setting);
    const MfsJsonValue *only = mfs_json_count(list) == 1 ? mfs_json_at(list, 0) : NULL;
    if (!mfs_json_is(only, MFS_JSON_ARRAY) ||
        !mfs_keras3_offer_repair(review, MFS_KERAS3_BREAKS_KERAS2,
                                 "Keras 3 cannot wrap a model whose %s is a list of one", setting))
        return;
    mfs_json_splice_unwrap(review->splice, list);
}

bool mfs_keras3_review_calls(const MfsKeras3Review *review, GError **error)
{
    g_autoptr(MfsKerasGraph) graph = mfs_keras_graph_new(review->layer, error);
    if (!graph)
        return false;
    MfsKerasCall **calls = (MfsKerasCall **)graph->calls->pdata;
    g_autofree guint *numbers = g_new0(guint, graph->calls->len + 1);
    for (guint i = 1; i < graph->calls->len; i++)
        numbers[i] = calls[i]->layer == calls[i - 1]->layer ? numbers[i - 1] + 1 : 0;

    g_autoptr(GHashTable) targets = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) renumbered = g_hash_table_new(NULL, NULL);
    Wiring wiring = {review, numbers, targets, renumbered};
    for (guint i = 0; i < graph->calls->len; i++)
        if (calls[i]->node && !mfs_keras_is_keras3_call(calls[i]->node))
            review_call(&wiring, calls[i]);
    review_outputs(&wiring, graph);
    if (review->layer->parent && review->layer == review->layer->parent->wrapped) {
        review_wrapped_ends(review, "input_layers");
        review_wrapped_ends(review, "output_layers");
    }
    return true;
}
