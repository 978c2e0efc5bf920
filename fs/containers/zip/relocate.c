#include "modelfs/containers/zip/relocate.h"

#include "records.h"

bool mfs_zip_relocate(const MfsZip *zip, MfsFile *to, uint64_t offset, GError **error)
{
    uint64_t end = mfs_file_size(zip->file);
    if (zip->base > 0 || offset == zip->first_header)
        return mfs_file_copy(to, offset, zip->file, zip->first_header, end - zip->first_header,
                             error);
    g_autoptr(GString) directory = g_string_new(NULL);
    for (size_t i = 0; i < zip->count; i++)
        mfs_zip_append_central_header(
            directory, &zip->members[i],
            offset + (zip->members[i].record.header_offset - zip->first_header));
    uint64_t members_size = zip->directory_offset - zip->first_header;
    mfs_zip_append_end(directory, zip->count, offset + members_size);
    return mfs_file_copy(to, offset, zip->file, zip->first_header, members_size, error) &&
           mfs_file_write(to, offset + members_size, directory->str, directory->len, error) &&
           mfs_file_copy(to, offset + members_size + directory->len, zip->file, zip->comment_offset,
                         end - zip->comment_offset, error);
}
