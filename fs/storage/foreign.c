/* The files that people mistake for a model that we read, each named for what it is. */
#include "location.h"

#include "modelfs/formats/head.h"

#include <string.h>

#define NOT_YET ", a format that modelfs does not read yet"
#define UNPACK "; unpack it first"
#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *description;
} magics[] = {
    {MAGIC(0, "GGUF"), "a GGUF model" NOT_YET},
    {MAGIC(4, "TFL3"), "a TensorFlow Lite model" NOT_YET},
    {MAGIC(0, "\x93NUMPY"), "a single NumPy array, not a model"},
    {MAGIC(0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), "a PyTorch model" NOT_YET},
    {MAGIC(0, "\x1f\x8b"), "a gzip archive" UNPACK},
    {MAGIC(0, "BZh"), "a bzip2 archive" UNPACK},
    {MAGIC(1, "7zXZ"), "an xz archive" UNPACK},
    {MAGIC(0, "\x28\xb5\x2f\xfd"), "a zstd archive" UNPACK},
    {MAGIC(0, "7z\xbc\xaf"), "a 7-Zip archive" UNPACK},
    {MAGIC(0, "Rar!"), "a RAR archive" UNPACK},
    {MAGIC(257, "ustar"), "a tar archive" UNPACK},
};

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

static const char *describe_zip(MfsFile *file, const char *head, size_t size)
{
    if (!has_zip_directory(file))
        return "a zip archive that is cut off; download it again";
    if (holds(head, size, "data.pkl"))
        return "a PyTorch model" NOT_YET;
    if (holds(head, MIN(size, 300), ".npy"))
        return "a NumPy .npz archive" NOT_YET;
    return "a zip archive" UNPACK;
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
        return "a TensorFlow.js model" NOT_YET;
    if (*head == '{' && holds(head, size, "\"class_name\""))
        return "a Keras config, which holds no weights; name the weights' file";
    return NULL;
}

/* An ONNX file begins with field 1, a small version; then field 2, 3, 4, 5 or 7. */
static bool is_onnx(const guchar *head, size_t size)
{
    return size > 3 && head[0] == 0x08 && head[1] >= 1 && head[1] < 32 && head[2] &&
           strchr("\x12\x1a\x22\x28\x3a", head[2]);
}

const char *mfs_foreign_describe(MfsFile *file, GBytes *head)
{
    size_t size;
    const char *bytes = g_bytes_get_data(head, &size);
    if (size == 0)
        return "an empty file; the download or the save wrote nothing";
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
        if (size >= magics[i].offset + magics[i].size &&
            memcmp(bytes + magics[i].offset, magics[i].bytes, magics[i].size) == 0)
            return magics[i].description;
    if (size >= 4 && memcmp(bytes, "PK\x03\x04", 4) == 0)
        return describe_zip(file, bytes, size);
    if (size >= 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
        return "a Python pickle, which modelfs never loads";
    if (is_onnx((const guchar *)bytes, size))
        return "an ONNX model" NOT_YET;
    const char *failure = describe_failed_download(bytes, size);
    return failure ? failure : describe_json(bytes, size);
}

const char *mfs_foreign_failed_download(MfsFile *file)
{
    g_autoptr(GBytes) head = mfs_head_load(file, NULL);
    size_t size = head ? g_bytes_get_size(head) : 0;
    return size > 0 ? describe_failed_download(g_bytes_get_data(head, NULL), size) : NULL;
}
