#include "modelfs/formats/dotted_keys.h"

#include "modelfs/model/name.h"

char mfs_dotted_keys_separator(const MfsModel *model)
{
    return model->layout == MFS_LAYOUT_STORED ? '/' : '.';
}

bool mfs_dotted_keys_check_name(const MfsModel *model, const char *name, GError **error)
{
    if (!g_utf8_validate(name, -1, NULL))
        return mfs_refuse(error, "%s: a %s key must be UTF-8; choose another name", name,
                          model->format->name);
    if (!mfs_name_component_has(name, mfs_dotted_keys_separator(model)))
        return true;
    if (model->layout == MFS_LAYOUT_STORED)
        return mfs_refuse(error, "%s: a slash in a key starts a new folder; use a folder", name);
    return mfs_refuse(error,
                      "%s: a dot in a %s key starts a new folder; use a folder (a/b is the key "
                      "a.b), or -o layout=stored to give whole keys",
                      name, model->format->name);
}
