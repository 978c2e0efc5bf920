/*
 * An HDF5 file as a tree of links, for plain HDF5 and for the formats that are stored in it.
 * libhdf5 does its part in a worker process. Any thread may call these functions, and all that
 * they return lives as long as the container, unless they say otherwise. See batch.h for edits.
 */
#pragma once

#include "modelfs/base/commit.h"
#include "modelfs/model/edits.h"

typedef struct MfsHdf5 MfsHdf5;

typedef enum {
    MFS_HDF5_GROUP,
    MFS_HDF5_DATASET, /* also an object that libhdf5 cannot open, which is then unreadable */
    MFS_HDF5_SOFT_LINK,
    MFS_HDF5_EXTERNAL_LINK, /* never followed; its tensor is unreadable */
    MFS_HDF5_NAMED_TYPE,
} MfsHdf5Kind;

/* A link, and what it leads to. */
typedef struct MfsHdf5Node MfsHdf5Node;
struct MfsHdf5Node {
    MfsHdf5Kind kind;
    uint32_t index;   /* for mfs_hdf5_node() */
    const char *path; /* raw, with no leading '/'; "" for the root */
    const char *leaf; /* the last component of `path` */
    const MfsHdf5Node *parent;
    const MfsHdf5Node *first_child; /* children are sorted bytewise */
    const MfsHdf5Node *next_sibling;
    const MfsHdf5Node *same_as; /* an earlier hard link to it; a group's children are only there */
    const char *target;         /* of a soft link, as stored; FILE/PATH for an external one */
    MfsTensor tensor;           /* of a dataset or an external link; Keras's bfloat16 is known */
    bool has_attributes;
    bool is_broken; /* libhdf5 cannot open the object */
};

typedef enum {
    MFS_HDF5_SIGNATURE_ABSENT,
    MFS_HDF5_SIGNATURE_IN_PLACE,  /* at the start, or after a user block that libhdf5 made */
    MFS_HDF5_SIGNATURE_DISPLACED, /* after bytes that were put in front later, as by h5jam or tar */
} MfsHdf5Signature;

MfsHdf5Signature mfs_hdf5_find_signature(MfsFile *file);

/* Lists the HDF5 image in a range of `file`, of which it keeps a reference. */
MfsHdf5 *mfs_hdf5_open(MfsFile *file, uint64_t offset, uint64_t size, GError **error);
void mfs_hdf5_close(MfsHdf5 *hdf5);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsHdf5, mfs_hdf5_close)

/* The nodes in depth-first order, so 0 is the root, and a group comes just before its contents. */
size_t mfs_hdf5_count(const MfsHdf5 *hdf5);
const MfsHdf5Node *mfs_hdf5_node(const MfsHdf5 *hdf5, size_t index);
/*
 * The node at `path` below `group` (NULL for the root), or NULL. As in HDF5, a leading '/' starts
 * at the root, and "" and "." components count for nothing. No soft link is followed.
 */
const MfsHdf5Node *mfs_hdf5_find(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *path);

/* If `data` is a dataset's and has filters, checks that its chunks decode. It counts progress. */
bool mfs_hdf5_verify_data(const MfsData *data, GError **error);

/* An attribute that holds one string, or a list of them. */
typedef struct {
    const char *name;
    const char *const *items; /* each without padding, and ended by a NUL */
    size_t count;             /* 1 unless it is a list. An empty array of any type is a list. */
    bool is_list;
    bool is_variable; /* of variable length, not padded to the longest */
    bool is_utf8;     /* so labelled, and otherwise ASCII; the bytes may be anything */
} MfsHdf5Text;

/*
 * Fetches the text attributes of every group in one pass, for mfs_hdf5_text(). Call it before
 * other threads have the container. A second call costs nothing.
 */
bool mfs_hdf5_load_texts(MfsHdf5 *hdf5, GError **error);
/* The same for the root alone, which is enough to tell what kind of model this is. */
bool mfs_hdf5_load_root_texts(MfsHdf5 *hdf5, GError **error);
/* The loaded text attribute `name` of `group` (NULL for the root), or NULL. */
const MfsHdf5Text *mfs_hdf5_text(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *name);

/* Visits all the attributes of `node` (NULL for the root), of any type, as text. */
bool mfs_hdf5_visit_attributes(MfsHdf5 *hdf5, const MfsHdf5Node *node, MfsAttributeVisitor visit,
                               void *context, GError **error);
/*
 * Adds meta/attributes, if there are any: a line of path, name and value for each attribute in
 * the file. The text is made when it is first asked for.
 */
void mfs_hdf5_add_attributes_document(MfsHdf5 *hdf5, MfsCatalogue *catalogue);
