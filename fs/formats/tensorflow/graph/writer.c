#include "writer.h"

#include "modelfs/base/text.h"
#include "modelfs/containers/protobuf/reader.h"

enum { LONGEST_VERSION = 64 };

static GBytes *load_version(MfsFile *file, bool is_saved_model)
{
    /* SavedModel.meta_graphs, MetaGraphDef.meta_info_def, MetaInfoDef.tensorflow_version */
    static const uint32_t route[] = {2, 1, 5};
    MfsProtoField fields[G_N_ELEMENTS(route)];
    const MfsProtoField *found = NULL;
    g_autoptr(MfsProtoReader) reader =
        mfs_proto_reader_new(mfs_data_of_file(file), mfs_file_name(file), NULL);
    if (!reader)
        return NULL;
    for (size_t i = is_saved_model ? 0 : 1; i < G_N_ELEMENTS(route); i++) {
        MfsProtoWalk walk = mfs_proto_walk(reader, found, NULL);
        if (!mfs_proto_next_numbered(&walk, route[i], &fields[i]))
            return NULL;
        found = &fields[i];
    }
    return mfs_proto_content_size(found) <= LONGEST_VERSION ? mfs_proto_content(reader, found, NULL)
                                                            : NULL;
}

char *mfs_tf_describe_writer(MfsFile *file, bool is_saved_model)
{
    g_autoptr(GBytes) bytes = file ? load_version(file, is_saved_model) : NULL;
    g_autofree char *version = bytes ? mfs_text_of_bytes(bytes) : NULL;
    return g_strjoin(" ", "TensorFlow", version, NULL);
}
