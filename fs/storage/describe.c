#include "modelfs/storage/model.h"

#include "hugging_face/config.h"
#include "modelfs/base/limits.h"
#include "modelfs/base/text.h"

static void replace_if_given(char **field, char *text)
{
    if (!text)
        return;
    g_free(*field);
    *field = text;
}

/* The library that saved a Hugging Face folder tells more than the one that wrote its tensors. */
static void describe_by_config(const MfsModel *model, MfsDescription *description)
{
    g_autoptr(MfsJson) json = mfs_hugging_face_parse(model, NULL, NULL);
    const MfsJsonValue *config = json ? mfs_json_root(json) : NULL;
    static const char *const libraries[][2] = {{"transformers", "transformers_version"},
                                               {"diffusers", "_diffusers_version"},
                                               {"peft", "peft_version"}};
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autofree char *version = mfs_json_string(mfs_json_get(config, libraries[i][1]), NULL);
        if (version)
            replace_if_given(&description->writer,
                             g_strconcat(libraries[i][0], " ", version, NULL));
    }
    const MfsJsonValue *types[] = {
        mfs_json_get(config, "model_type"), mfs_json_get(config, "peft_type"),
        mfs_json_get(config, "_class_name"), mfs_json_first(mfs_json_get(config, "architectures"))};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        replace_if_given(&description->architecture, mfs_json_string(types[i], NULL));
}

static char *load_name(const MfsCatalogue *catalogue)
{
    const MfsDocument *document = mfs_catalogue_document(catalogue, "name");
    g_autoptr(GBytes) name =
        document ? mfs_data_load(&document->data, MFS_MAX_JSON_BYTES, NULL) : NULL;
    return name ? mfs_text_of_bytes(name) : NULL;
}

MfsDescription mfs_model_describe(const MfsModel *model)
{
    MfsDescription description = {0};
    if (model->backend->describe)
        model->backend->describe(model, &description);
    if (!description.name)
        description.name = load_name(model->catalogue);
    if (model->hugging_face)
        describe_by_config(model, &description);
    return description;
}

void mfs_description_clear(MfsDescription *description)
{
    g_free(description->writer);
    g_free(description->name);
    g_free(description->architecture);
}
