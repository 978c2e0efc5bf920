/* Reads an archive with libzip. (Debian 12's minizip misreads zip64.) */
#include "modelfs/containers/zip/archive.h"

#include <errno.h>
#include <string.h>
#include <zip.h>

#define PIECE_BYTES (256 * 1024)

/* An MfsFile as libzip reads it. */
typedef struct {
    MfsFile *file;
    uint64_t position;
    uint64_t last_read; /* where it began */
    zip_error_t error;
} Source;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_t, zip_discard)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)

static zip_int64_t source_read(Source *source, void *buffer, uint64_t size)
{
    uint64_t left = mfs_file_size(source->file) - source->position;
    size = MIN(size, left);
    if (!mfs_file_read(source->file, source->position, buffer, size, NULL)) {
        zip_error_set(&source->error, ZIP_ER_READ, EIO);
        return -1;
    }
    source->last_read = source->position;
    source->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t source_seek(Source *source, void *request, uint64_t size)
{
    zip_int64_t position = zip_source_seek_compute_offset(
        source->position, mfs_file_size(source->file), request, size, &source->error);
    if (position < 0)
        return -1;
    source->position = (uint64_t)position;
    return 0;
}

static zip_int64_t source_obey(void *context, void *data, zip_uint64_t size,
                               zip_source_cmd_t command)
{
    Source *source = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return source_read(source, data, size);
    case ZIP_SOURCE_SEEK:
        return source_seek(source, data, size);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)source->position;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data =
            (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = mfs_file_size(source->file)};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&source->error, data, size);
    default:
        return 0;
    }
}

static zip_t *read_directory(Source *source, GError **error)
{
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *callbacks = zip_source_function_create(source_obey, source, &cause);
    zip_t *archive = callbacks ? zip_open_from_source(callbacks, ZIP_RDONLY, &cause) : NULL;
    if (!archive) {
        zip_source_free(callbacks);
        if (zip_error_code_zip(&cause) == ZIP_ER_NOZIP)
            (void)mfs_damaged(error,
                              "the archive is cut off: no directory is at its end; fetch it again");
        else
            (void)mfs_damaged(error, "the archive's directory: %s", zip_error_strerror(&cause));
    }
    zip_error_fini(&cause);
    return archive;
}

static bool check_name(const char *name, GError **error)
{
    g_auto(GStrv) components = g_strsplit_set(name, "/\\", -1);
    bool is_absolute = name[0] == '/' || name[0] == '\\' || (name[0] && name[1] == ':');
    if (is_absolute || g_strv_contains((const char *const *)components, ".."))
        return mfs_damaged(error, "its name leads out of the archive");
    return true;
}

static bool describe(zip_t *archive, size_t index, MfsZipMember *member, GError **error)
{
    zip_stat_t facts;
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &facts) != 0)
        return mfs_damaged(error, "the archive's directory: %s", zip_strerror(archive));
    *member = (MfsZipMember){
        .name = g_strdup(facts.name),
        .stored.size = facts.comp_size,
        .content.size = facts.size,
        .crc = facts.crc,
        .method = facts.comp_method,
        .modified = facts.mtime,
    };
    zip_file_get_external_attributes(archive, index, 0, &member->system, &member->attributes);
    if (facts.encryption_method != ZIP_EM_NONE)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s is encrypted", member->name);
    return check_name(member->name, error) || mfs_fail_within(error, "%s: ", member->name);
}

/* The sum also catches members that overlap. */
static bool check_expansion(const MfsZip *zip, uint64_t archive_size, GError **error)
{
    uint64_t total = 0;
    for (size_t i = 0; i < zip->count; i++)
        if (!g_uint64_checked_add(&total, total, zip->members[i].content.size))
            total = UINT64_MAX;
    if (total <= MFS_ZIP_BOMB_BYTES || total / MFS_ZIP_BOMB_RATIO <= archive_size)
        return true;
    return mfs_fail(error, MFS_ERROR_LIMIT,
                    "it would unpack to over %d times its size, like a zip bomb; if you trust it, "
                    "unzip it and open the folder",
                    MFS_ZIP_BOMB_RATIO);
}

/* libzip does not say where a member's bytes begin, so watch it fetch the first. */
static bool locate(zip_t *archive, Source *source, size_t index, MfsData *stored, GError **error)
{
    if (stored->size == 0) {
        stored->file = source->file;
        return true;
    }
    char first;
    g_autoptr(zip_file_t) raw = zip_fopen_index(archive, index, ZIP_FL_COMPRESSED);
    if (!raw || zip_fread(raw, &first, 1) != 1)
        return mfs_damaged(error, "%s", raw ? zip_file_strerror(raw) : zip_strerror(archive));
    *stored = mfs_data_of_range(source->file, source->last_read, stored->size);
    return mfs_file_check_range(source->file, stored->offset, stored->size, error);
}

static bool unpack(zip_t *archive, size_t index, MfsFile *to, MfsData *content, GError **error)
{
    g_autoptr(zip_file_t) stream = zip_fopen_index(archive, index, 0);
    if (!stream)
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED, "%s", zip_strerror(archive));
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    *content = mfs_data_of_range(to, mfs_file_size(to), content->size);
    uint64_t done = 0;
    zip_int64_t got;
    while ((got = zip_fread(stream, piece, PIECE_BYTES)) > 0 && done + got <= content->size) {
        if (!mfs_file_write(to, content->offset + done, piece, got, error))
            return false;
        done += got;
    }
    if (got == 0 && done == content->size)
        return true;
    return mfs_fail(error, MFS_ERROR_CHECKSUM, "its compressed bytes are damaged (%s)",
                    got < 0 ? zip_file_strerror(stream) : "they unpack to another size");
}

static bool find_content(MfsZip *zip, zip_t *archive, Source *source, size_t index, GError **error)
{
    MfsZipMember *member = &zip->members[index];
    if (!locate(archive, source, index, &member->stored, error))
        return false;
    if (member->method == ZIP_CM_STORE) {
        if (member->content.size != member->stored.size)
            return mfs_damaged(error, "it is not compressed, yet has two sizes");
        member->content = member->stored;
        return true;
    }
    if (!zip->unpacked)
        zip->unpacked = mfs_file_new_scratch(error);
    return zip->unpacked && unpack(archive, index, zip->unpacked, &member->content, error);
}

static bool read_members(MfsZip *zip, zip_t *archive, Source *source, GError **error)
{
    zip_int64_t count = zip_get_num_entries(archive, 0);
    if (count > MFS_ZIP_MAX_MEMBERS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it has more members than the limit of %d",
                        MFS_ZIP_MAX_MEMBERS);
    zip->count = (size_t)count;
    zip->members = g_new0(MfsZipMember, zip->count);
    for (size_t i = 0; i < zip->count; i++)
        if (!describe(archive, i, &zip->members[i], error))
            return false;
    if (!check_expansion(zip, mfs_file_size(source->file), error))
        return false;
    for (size_t i = 0; i < zip->count; i++)
        if (!find_content(zip, archive, source, i, error))
            return mfs_fail_within(error, "%s: ", zip->members[i].name);
    return true;
}

bool mfs_zip_holds(MfsFile *file, const char *name)
{
    Source source = {.file = file};
    g_autoptr(zip_t) archive = read_directory(&source, NULL);
    return archive && zip_name_locate(archive, name, 0) >= 0;
}

MfsZip *mfs_zip_open(MfsFile *file, GError **error)
{
    Source source = {.file = file};
    g_autoptr(MfsZip) zip = g_new0(MfsZip, 1);
    g_autoptr(zip_t) archive = read_directory(&source, error);
    if (!archive || !read_members(zip, archive, &source, error))
        return NULL;
    return g_steal_pointer(&zip);
}

void mfs_zip_close(MfsZip *zip)
{
    for (size_t i = 0; i < zip->count; i++)
        g_free(zip->members[i].name);
    g_free(zip->members);
    g_clear_pointer(&zip->unpacked, mfs_file_unref);
    g_free(zip);
}

const MfsZipMember *mfs_zip_find(const MfsZip *zip, const char *name)
{
    for (size_t i = zip->count; i-- > 0;)
        if (strcmp(zip->members[i].name, name) == 0)
            return &zip->members[i];
    return NULL;
}
