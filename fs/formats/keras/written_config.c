#include "written_config.h"

#include "graph.h"

static bool has_weights(const MfsKerasLayer *layer)
{
    return layer->has_weights || mfs_keras_layer_must_have_weights(layer);
}

static bool values_equal(const MfsJsonValue *a, const MfsJsonValue *b)
{
    if (mfs_json_is(a, MFS_JSON_ARRAY) && mfs_json_is(b, MFS_JSON_ARRAY)) {
        for (a = mfs_json_first(a), b = mfs_json_first(b); a && b;
             a = mfs_json_next(a), b = mfs_json_next(b))
            if (!values_equal(a, b))
                return false;
        return !a && !b;
    }
    return mfs_json_same_text(a, b);
}

/* The settings that shape a layer's weights, each with what Keras assumes if it is left out. */
static const struct {
    const char *key;
    const char *assumed; /* "*" where that varies */
} shaping[] = {
    {"name", "*"},         {"units", NULL},           {"filters", NULL},
    {"kernel_size", NULL}, {"depth_multiplier", "1"}, {"groups", "1"},
    {"use_bias", "true"},  {"center", "true"},        {"scale", "true"},
    {"input_dim", "*"},    {"output_dim", "*"},       {"num_heads", NULL},
    {"key_dim", NULL},     {"value_dim", "*"},        {"reset_after", "*"},
    {"nb_filter", "*"},    {"nb_row", "*"},           {"nb_col", "*"},
    {"bias", "*"},
};

static bool is_assumed(const MfsJsonValue *value, const char *assumed)
{
    return assumed && (*assumed == '*' || mfs_json_text_is(value, assumed));
}

/* Such a setting may be dropped or added for another Keras, but only with its assumed value. */
static bool check_settings(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                           GError **error)
{
    bool same_class = g_str_equal(written->class_name, stored->class_name);
    for (size_t i = 0; i < G_N_ELEMENTS(shaping); i++) {
        const MfsJsonValue *was = mfs_json_get(stored->config, shaping[i].key);
        const MfsJsonValue *is = mfs_json_get(written->config, shaping[i].key);
        if (!was && !is)
            continue;
        if (was && is ? !values_equal(was, is)
                      : same_class && !is_assumed(was ? was : is, shaping[i].assumed))
            return mfs_refuse(error,
                              "the stored weights of the layer '%s' depend on its \"%s\"; leave "
                              "that as it was",
                              stored->name, shaping[i].key);
    }
    return true;
}

static bool check_layer(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                        MfsKerasBinding binding, GError **error);

static bool check_new_layer(const MfsKerasLayer *layer, MfsKerasBinding binding, GError **error)
{
    if (binding == MFS_KERAS_BOUND_BY_NAME || mfs_keras_layer_must_have_weights(layer))
        return mfs_refuse(error,
                          "the model stores nothing for the layer '%s'; rename a layer with mv, "
                          "and add one in Keras",
                          layer->name);
    for (guint i = 0; layer->layers && i < layer->layers->len; i++)
        if (!check_new_layer(layer->layers->pdata[i], binding, error))
            return false;
    return !layer->wrapped || check_new_layer(layer->wrapped, binding, error);
}

static bool check_counterpart(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                              MfsKerasBinding binding, GError **error)
{
    if (written)
        return check_layer(written, stored, binding, error);
    if (!has_weights(stored) && binding != MFS_KERAS_BOUND_BY_NAME)
        return true;
    return mfs_refuse(error,
                      "the config lacks the layer '%s', which the model stores; keep it, and "
                      "rename a layer with mv",
                      stored->name);
}

/* The names of those `layers` for which `stored` has weights, one a line. */
static char *list_weighted(const GPtrArray *layers, const MfsKerasLayer *stored)
{
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < layers->len; i++) {
        const MfsKerasLayer *layer = layers->pdata[i];
        const MfsKerasLayer *counterpart = mfs_keras_layer_find(stored, layer->name);
        if (counterpart && counterpart->has_weights)
            g_string_append_printf(names, "%s\n", layer->name);
    }
    return g_string_free(names, false);
}

static char *list_weighted_as_loaded(const MfsKerasLayer *model, const MfsKerasLayer *stored)
{
    g_autoptr(MfsKerasGraph) graph = mfs_keras_graph_new(model, NULL);
    g_autoptr(GPtrArray) order = graph ? mfs_keras_graph_order(graph) : NULL;
    return order ? list_weighted(order, stored) : NULL;
}

/* Keras derives the order from the wiring, and with another would silently swap weights. */
static bool check_order(const MfsKerasLayer *written, const MfsKerasLayer *stored, GError **error)
{
    g_autofree char *is = list_weighted_as_loaded(written, stored);
    g_autofree char *was = list_weighted_as_loaded(stored, stored);
    g_autofree char *saved = list_weighted(stored->layers, stored);
    if (g_strcmp0(is, saved) == 0 || g_strcmp0(is, was) == 0)
        return true;
    return mfs_refuse(error,
                      "Keras would pair the layers of '%s' with the wrong weights, since it goes "
                      "by their order; keep the wiring and the order of the outputs",
                      stored->name);
}

static bool check_members(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                          MfsKerasBinding binding, GError **error)
{
    for (guint i = 0; i < stored->layers->len; i++) {
        const MfsKerasLayer *member = stored->layers->pdata[i];
        const MfsKerasLayer *counterpart = mfs_keras_layer_find(written, member->name);
        /* Old Sequentials have no name, so only their place tells them apart. */
        if (!*member->name && written->layers && i < written->layers->len)
            counterpart = written->layers->pdata[i];
        if (!check_counterpart(counterpart, member, binding, error))
            return false;
    }
    if (!written->layers)
        return mfs_refuse(error, "the config gives the model '%s' no layers; keep them",
                          stored->name);
    for (guint i = 0; i < written->layers->len; i++) {
        const MfsKerasLayer *member = written->layers->pdata[i];
        if (*member->name && !mfs_keras_layer_find(stored, member->name) &&
            !check_new_layer(member, binding, error))
            return false;
    }
    return check_order(written, stored, error);
}

static bool check_class(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                        MfsKerasBinding binding, GError **error)
{
    if (!stored->parent || g_str_equal(written->class_name, stored->class_name))
        return true;
    if (!has_weights(stored))
        return !mfs_keras_layer_must_have_weights(written) ||
               check_new_layer(written, binding, error);
    if (binding != MFS_KERAS_BOUND_BY_CLASS)
        return true;
    return mfs_refuse(error,
                      "the weights of the layer '%s' are stored under its class, %s; keep that "
                      "class_name",
                      stored->name, stored->class_name);
}

/*
 * An .h5 file lists a layer's trainable weights first. Only for a built-in layer of the top model
 * is that order the same whether or not the layer is frozen.
 */
static bool check_frozen(const MfsKerasLayer *written, const MfsKerasLayer *stored, GError **error)
{
    bool is_plain =
        stored->parent && !stored->parent->parent && mfs_keras_layer_must_have_weights(stored);
    if (is_plain || !has_weights(stored) ||
        mfs_keras_layer_is_frozen(written) == mfs_keras_layer_is_frozen(stored))
        return true;
    return mfs_refuse(error,
                      "the order of the stored weights depends on whether '%s' is \"trainable\"; "
                      "change that in Keras, after loading",
                      stored->name);
}

static bool check_layer(const MfsKerasLayer *written, const MfsKerasLayer *stored,
                        MfsKerasBinding binding, GError **error)
{
    if (binding == MFS_KERAS_BOUND_BY_ORDER && !check_frozen(written, stored, error))
        return false;
    if (!check_class(written, stored, binding, error))
        return false;
    if (stored->layers)
        return check_members(written, stored, binding, error);
    if (has_weights(stored) && !check_settings(written, stored, error))
        return false;
    /* A wrapper's weights are those of what it wraps. */
    if (stored->wrapped && !written->wrapped && has_weights(stored))
        return mfs_refuse(error, "the layer '%s' no longer wraps a layer; keep its \"layer\"",
                          stored->name);
    return !stored->wrapped || !written->wrapped ||
           check_layer(written->wrapped, stored->wrapped, binding, error);
}

bool mfs_keras_check_references(const MfsKerasConfig *config, GError **error)
{
    for (guint i = 0; i < config->all->len; i++) {
        const MfsKerasLayer *layer = config->all->pdata[i];
        g_autoptr(MfsKerasGraph) graph = layer->layers ? mfs_keras_graph_new(layer, error) : NULL;
        if (layer->layers && !graph)
            return false;
    }
    return true;
}

bool mfs_keras_check_fit(const MfsKerasConfig *written, const MfsKerasConfig *stored,
                         MfsKerasBinding binding, GError **error)
{
    if (*stored->model->class_name && !*written->model->class_name)
        return mfs_refuse(error, "the config names no class for the model; keep its class_name");
    if (!g_str_equal(written->model->name, stored->model->name))
        return mfs_refuse(error, "the config changes the model's name; write that to meta/name");
    return mfs_keras_check_references(written, error) &&
           check_layer(written->model, stored->model, binding, error);
}
