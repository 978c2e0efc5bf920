/* Small Keras configs, written with ' for " so that they can be read. */
#pragma once

#include "formats/keras/layer_edit.h"
#include "formats/keras/rename_json.h"
#include "formats/keras/written_config.h"

#include <criterion/criterion.h>

#define LAYER(class, name, settings, nodes)                                                        \
    "{'class_name':'" class "','name':'" name "','config':{'name':'" name "'" settings "},"        \
                            "'inbound_nodes':[" nodes "]}"
#define USE(name) "['" name "',0,0]"
#define FROM(name) "[['" name "',0,0,{}]]"
#define INPUT(name) LAYER("InputLayer", name, ",'batch_input_shape':[null,3],'dtype':'int32'", "")
#define DENSE(name, input) LAYER("Dense", name, ",'units':2", FROM(input))
#define WIRING(layers, input, outputs)                                                             \
    ",'layers':[" layers "],'input_layers':[" USE(input) "],'output_layers':" outputs
#define MODEL(layers, outputs)                                                                     \
    "{'class_name':'Model','config':{'name':'net'" WIRING(INPUT("x") "," layers, "x", outputs) "}" \
                                                                                               "}"

#define KERAS_2_15 ((MfsKerasVersion){2, 15})

static inline GBytes *json_text(const char *text)
{
    return g_bytes_new_take(g_strdelimit(g_strdup(text), "'", '"'), strlen(text));
}

static inline MfsKerasConfig *parse_config(const char *text)
{
    g_autoptr(GBytes) bytes = json_text(text);
    g_autoptr(GError) error = NULL;
    MfsKerasConfig *config = mfs_keras_config_parse(bytes, &error);
    cr_assert(config, "%s", error->message);
    return config;
}

/* `path` is names joined by spaces. */
static inline MfsKerasLayer *layer_at(const MfsKerasConfig *config, const char *path)
{
    MfsKerasLayer *layer = config->model;
    g_auto(GStrv) names = g_strsplit(path, " ", -1);
    for (char **name = names; *name; name++)
        layer = layer->wrapped ? layer->wrapped : mfs_keras_layer_find(layer, *name);
    cr_assert(layer, "no layer %s", path);
    return layer;
}

/* Takes over `found`. */
static inline void expect_json(GBytes *found, const char *expected)
{
    cr_assert(found);
    g_autofree char *text = g_strndup(g_bytes_get_data(found, NULL), g_bytes_get_size(found));
    cr_expect_str_eq(g_strdelimit(text, "\"", '\''), expected);
    g_bytes_unref(found);
}

/* `words` is NULL if there must be no error. Takes over `error`. */
static inline void expect_refusal(GError *error, const char *words)
{
    if (words)
        cr_expect(error && error->code == MFS_ERROR_REFUSED && strstr(error->message, words),
                  "'%s' is not in: %s", words, error ? error->message : "(accepted)");
    else
        cr_expect(!error, "%s", error ? error->message : "");
    g_clear_error(&error);
}
