/* A description has five words: "raw" or "npy", the dtype, the bytes, the scales or "-", the shape.
 */
#include "source.h"

#include "../edits/agreement.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>

enum { VIEW, DTYPE, SIZE, SCALES, SHAPE, WORD_COUNT };
enum { LONGEST_DESCRIPTION = 1024, PIECE_SIZE = 256 << 10 };

/* Needs `lock`. Hard links go on sharing the first one's st_ino after that link is removed. */
static bool find_tensor(const MfsSession *session, uint64_t number, MfsNodeView *item)
{
    const MfsNode *root = session->tree.root;
    mfs_node_view_find(session, number, item, NULL);
    uint64_t id = (number - session->inode_base - MFS_ROOT_INODE) / MFS_VIEW_COUNT;
    for (MfsNode *node = session->tree.root; node && !item->node; node = mfs_node_walk(root, node))
        if (node->extra && node->extra->first_link == id)
            item->node = node;
    return item->node && item->node->kind == MFS_NODE_TENSOR && item->node->entry &&
           item->view <= MFS_VIEW_NPY;
}

char *mfs_source_describe(MfsSession *session, uint64_t number)
{
    g_autoptr(MfsModel) model = NULL;
    g_autoptr(GString) shape = g_string_new(NULL);
    MfsNodeView item;
    MfsEntry entry;
    const MfsEntry *stored;
    {
        MFS_LOCK_SCOPE(&session->lock);
        if (!find_tensor(session, number, &item))
            return NULL;
        model = mfs_model_ref(session->model);
        stored = item.node->entry; /* unless it is added, it lives as long as `model` */
        entry = *stored;
        mfs_shape_append(shape, entry.tensor.shape);
    }
    g_autofree char *scales = entry.added ? NULL : mfs_agreement_scales(model, stored);
    return g_strdup_printf("%s %s %" PRIu64 " %s %s", item.view == MFS_VIEW_NPY ? "npy" : "raw",
                           mfs_dtype_name(entry.tensor.dtype), entry.tensor.data.size,
                           scales ? scales : "-", shape->str);
}

static bool parse_shape(const char *text, MfsSource *source)
{
    g_autofree char *inner = g_strndup(text + 1, MAX(strlen(text), 2) - 2);
    g_auto(GStrv) numbers = g_strsplit(inner, ",", MFS_MAX_RANK);
    bool is_null = *text != '[';
    int rank = 0;
    for (; !is_null && numbers[rank]; rank++)
        if (!g_ascii_string_to_unsigned(numbers[rank], 10, 0, UINT64_MAX, &source->dims[rank],
                                        NULL))
            return false;
    source->tensor.shape = (MfsShape){is_null ? MFS_RANK_NULL : rank, source->dims};
    return true;
}

/* A packed type and an unpacked one can share a name, and then the size tells them apart. */
static MfsDtype find_dtype(const char *name, const MfsTensor *tensor)
{
    MfsDtype found = MFS_DTYPE_OPAQUE;
    for (MfsDtype each = MFS_DTYPE_COUNT; each-- > 0;) {
        uint64_t size;
        if (g_str_equal(name, mfs_dtype_name(each)) &&
            (found == MFS_DTYPE_OPAQUE ||
             (mfs_tensor_size(each, tensor->shape, &size, NULL) && size == tensor->data.size)))
            found = each;
    }
    return found;
}

static MfsSource *parse(const char *description)
{
    g_autoptr(MfsSource) source = g_new(MfsSource, 1);
    *source = (MfsSource){.fd = -1};
    g_auto(GStrv) words = g_strsplit(description, " ", WORD_COUNT);
    if (g_strv_length(words) != WORD_COUNT || !*words[SHAPE] || !parse_shape(words[SHAPE], source))
        return NULL;
    source->view = g_str_equal(words[VIEW], "npy") ? MFS_VIEW_NPY : MFS_VIEW_RAW;
    source->tensor.data.size = g_ascii_strtoull(words[SIZE], NULL, 10);
    source->tensor.dtype = find_dtype(words[DTYPE], &source->tensor);
    source->scales = g_str_equal(words[SCALES], "-") ? NULL : g_strdup(words[SCALES]);
    return g_steal_pointer(&source);
}

MfsSource *mfs_source_of_inode(MfsSession *session, uint64_t number)
{
    g_autofree char *description = mfs_source_describe(session, number);
    g_autoptr(MfsSource) source = description ? parse(description) : NULL;
    if (!source)
        return NULL;
    {
        MFS_LOCK_SCOPE(&session->lock);
        MfsNodeView item;
        if (find_tensor(session, number, &item))
            mfs_node_view_prepare(session, item); /* which may release the lock for a while */
        if (find_tensor(session, number, &item))
            source->snapshot = mfs_snapshot_take(session, item, NULL);
    }
    if (!source->snapshot)
        return NULL;
    source->file = *mfs_snapshot_data(source->snapshot);
    return g_steal_pointer(&source);
}

static bool read_descriptor(void *source, uint64_t offset, void *buffer, size_t size,
                            GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(((const MfsSource *)source)->fd, (char *)buffer + done, size - done,
                            (off_t)(offset + done));
        if (got <= 0)
            return mfs_fail_errno(error, got < 0 ? errno : ESTALE, "cannot read the source");
        done += (size_t)got;
    }
    return true;
}

MfsSource *mfs_source_of_path(const char *path)
{
    static const MfsDecoder decoder = {.read = read_descriptor};
    char description[LONGEST_DESCRIPTION] = {0};
    MFS_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat state;
    if (fd < 0 || fgetxattr(fd, MFS_SOURCE_ATTRIBUTE, description, sizeof description - 1) < 0 ||
        fstat(fd, &state) != 0)
        return NULL;
    MfsSource *source = parse(description);
    if (source) {
        source->fd = mfs_steal_fd(&fd);
        source->file = (MfsData){(uint64_t)state.st_size, .decoder = &decoder, .source = source};
    }
    return source;
}

void mfs_source_free(MfsSource *source)
{
    if (!source)
        return;
    mfs_snapshot_unref(source->snapshot);
    mfs_close_fd(&source->fd);
    g_free(source->scales);
    g_free(source);
}

bool mfs_source_compare(const MfsSource *source, MfsFile *content, bool *is_copy, GError **error)
{
    uint64_t total = mfs_data_size(&source->file);
    *is_copy = source->written_end == total && mfs_file_size(content) >= total;
    g_autofree char *pieces = *is_copy ? g_malloc_n(2, PIECE_SIZE) : NULL;
    for (uint64_t at = 0; *is_copy && at < total; at += PIECE_SIZE) {
        size_t size = MIN(total - at, PIECE_SIZE);
        if (!mfs_data_read(&source->file, at, pieces, size, error) ||
            !mfs_file_read(content, at, pieces + PIECE_SIZE, size, error))
            return false;
        *is_copy = memcmp(pieces, pieces + PIECE_SIZE, size) == 0;
    }
    return true;
}

bool mfs_source_check_agrees(const MfsSource *source, const MfsModel *model, const MfsEntry *target,
                             GError **error)
{
    return source->view != MFS_VIEW_RAW ||
           (mfs_agreement_check(&source->tensor, &target->tensor,
                                "use modelfs cp, with --dtype, --transpose or --replace", error) &&
            mfs_agreement_check_scales(source->scales, model, target, error));
}

bool mfs_source_check_overwrite(const MfsSource *source, const MfsModel *model,
                                const MfsEntry *target, MfsFile *content, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    bool is_copy;
    if (!source || mfs_source_check_agrees(source, model, target, &refusal))
        return true;
    if (!mfs_source_compare(source, content, &is_copy, error))
        return false;
    if (is_copy)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return !is_copy;
}
