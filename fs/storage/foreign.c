#include "foreign.h"

#include "modelfs/base/head.h"

#include <string.h>

#define UNPACK "; unpack it first"
#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1

typedef struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *description; /* NULL ends a table */
} Magic;

static const Magic archives[] = {
    {MAGIC(0, "\x1f\x8b"), "a gzip archive" UNPACK},
    {MAGIC(0, "\x1f\x9d"), "a compress archive" UNPACK},
    {MAGIC(0, "BZh"), "a bzip2 archive" UNPACK},
    {MAGIC(1, "7zXZ"), "an xz archive" UNPACK},
    {MAGIC(0, "\x28\xb5\x2f\xfd"), "a zstd archive" UNPACK},
    {MAGIC(0, "\x04\x22\x4d\x18"), "an LZ4 archive" UNPACK},
    {MAGIC(0, "LZIP"), "an lzip archive" UNPACK},
    {MAGIC(0, "7z\xbc\xaf"), "a 7-Zip archive" UNPACK},
    {MAGIC(0, "Rar!"), "a RAR archive" UNPACK},
    {MAGIC(0, "!<arch>\n"), "an ar archive" UNPACK},
    {MAGIC(0, "07070"), "a cpio archive" UNPACK},
    {MAGIC(0, "\xc7\x71"), "a cpio archive" UNPACK},
    {MAGIC(0, "hsqs"), "a SquashFS image" UNPACK},
    {MAGIC(32769, "CD001"), "an ISO image" UNPACK},
    {0},
};

static const Magic other_formats[] = {
    {MAGIC(4, "ORTM"),
     "in onnxruntime's own .ort format; name the .onnx file that it was made from"},
    {MAGIC(0, "\x93NUMPY"), "a single NumPy array, not a model"},
    {0},
};

static const char *describe_by_magic(const Magic *table, MfsFile *file)
{
    char found[8];
    for (const Magic *magic = table; magic->description; magic++)
        if (mfs_file_size(file) >= magic->offset + magic->size &&
            mfs_file_read(file, magic->offset, found, magic->size, NULL) &&
            memcmp(found, magic->bytes, magic->size) == 0)
            return magic->description;
    return NULL;
}

static bool holds(const char *head, size_t size, const char *text)
{
    return memmem(head, size, text, strlen(text)) != NULL;
}

static bool has_zip_directory(MfsFile *file)
{
    /* The record that ends a zip has 22 bytes and a comment of up to 64 KiB. */
    uint64_t size = mfs_file_size_up_to(file, 22 + 0xffff);
    g_autoptr(GBytes) tail = mfs_file_load(file, mfs_file_size(file) - size, size, NULL);
    return tail && holds(g_bytes_get_data(tail, NULL), size, "PK\x05\x06");
}

static const char *describe_zip(MfsFile *file)
{
    return has_zip_directory(file) ? "a zip archive" UNPACK
                                   : "a zip archive that is cut off; download it again";
}

static const char *describe_failed_download(const char *head, size_t size)
{
    g_autofree char *text = g_ascii_strdown(head, (gssize)size);
    const char *start = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
    start += strspn(start, " \t\r\n");
    if (g_str_has_prefix(text, "version https://git-lfs"))
        return "a Git LFS pointer, not the model itself; fetch that with: git lfs pull";
    if (g_str_has_prefix(text, "/annex/objects/"))
        return "a git-annex pointer, not the model itself; fetch that with: git annex get";
    if (*start == '<' && (strstr(start, "<!doctype html") || strstr(start, "<html")))
        return "an HTML page, not a model; the download fetched a web page instead of the file";
    if (g_str_has_prefix(start, "<?xml"))
        return "an XML page, not a model; the download may have fetched an error message";
    return NULL;
}

static const char *describe_json(const char *head, size_t size)
{
    if (*head == '{' && holds(head, size, "\"weightsManifest\""))
        return "a TensorFlow.js model, a format that modelfs does not read yet";
    if (*head == '{' && holds(head, size, "\"class_name\""))
        return "a Keras config, which holds no weights; name the weights' file";
    return NULL;
}

/* Old tars have no magic number. In every kind, a header holds the sum of its bytes in octal. */
const char *mfs_foreign_tar(GBytes *head)
{
    enum { HEADER_SIZE = 512, SUM_OFFSET = 148, SUM_SIZE = 8 };
    size_t size;
    const guchar *header = g_bytes_get_data(head, &size);
    if (size < HEADER_SIZE)
        return NULL;
    uint64_t sum = 0;
    for (size_t i = 0; i < HEADER_SIZE; i++)
        sum += i >= SUM_OFFSET && i < SUM_OFFSET + SUM_SIZE ? ' ' : header[i];
    g_autofree char *stored = g_strndup((const char *)header + SUM_OFFSET, SUM_SIZE);
    char *end;
    bool is_tar = g_ascii_strtoull(stored, &end, 8) == sum && !end[strspn(end, " ")];
    return is_tar ? "a tar archive" UNPACK : NULL;
}

const char *mfs_foreign_archive(MfsFile *file, GBytes *head)
{
    const char *tar = mfs_foreign_tar(head);
    if (tar)
        return tar;
    if (mfs_head_has_at(head, 0, "PK\x03\x04"))
        return describe_zip(file);
    return describe_by_magic(archives, file);
}

const char *mfs_foreign_describe(MfsFile *file, GBytes *head)
{
    size_t size;
    const char *bytes = g_bytes_get_data(head, &size);
    if (size == 0)
        return "an empty file; the download or the save wrote nothing";
    const char *known = mfs_foreign_archive(file, head);
    if (known || (known = describe_by_magic(other_formats, file)))
        return known;
    if (size >= 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
        return "a Python pickle, which modelfs never loads";
    const char *failure = describe_failed_download(bytes, size);
    return failure ? failure : describe_json(bytes, size);
}

const char *mfs_foreign_failed_download(MfsFile *file)
{
    g_autoptr(GBytes) head = mfs_head_load(file, NULL);
    size_t size = head ? g_bytes_get_size(head) : 0;
    return size > 0 ? describe_failed_download(g_bytes_get_data(head, NULL), size) : NULL;
}
