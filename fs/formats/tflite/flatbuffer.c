/*
 * A table begins with the distance back to its vtable, which holds its own size, the table's size,
 * and the place of each field. A pointer is added to its own position, so it leads only forward.
 */
#include "flatbuffer.h"

#include "modelfs/base/cursor.h"

#include <inttypes.h>
#include <string.h>

#define MAX_WORK 200000000
#define PAGE_COST 256 /* of the work, so that the number of reads is bounded too */

bool mfs_flat_finish(MfsFlatReader *reader, GError **error)
{
    if (!reader->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&reader->error));
    return false;
}

static bool reach_to(MfsFlatReader *reader, uint64_t start, uint64_t size)
{
    if (reader->error)
        return false;
    if (size <= reader->reach && start <= reader->reach - size)
        return true;
    if (!mfs_file_check_range(reader->file, start, size, &reader->error))
        return false;
    reader->reach = start + size;
    return true;
}

static bool count_work(MfsFlatReader *reader, uint64_t size)
{
    reader->work += size;
    return reader->work <= MAX_WORK ||
           mfs_fail(&reader->error, MFS_ERROR_LIMIT,
                    "its tables, names and strings are past the limit of %d bytes", MAX_WORK);
}

static bool read_bytes(MfsFlatReader *reader, uint64_t at, uint8_t *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        uint64_t start = (at + done) / MFS_FLAT_PAGE * MFS_FLAT_PAGE;
        MfsFlatPage *page = &reader->pages[start / MFS_FLAT_PAGE % MFS_FLAT_PAGES];
        if (page->start != start || page->size == 0) {
            page->start = start;
            page->size = mfs_file_size_up_to(reader->file, start + MFS_FLAT_PAGE) - start;
            if (!count_work(reader, PAGE_COST) ||
                !mfs_file_read(reader->file, start, page->bytes, page->size, &reader->error))
                return false;
        }
        piece = MIN(size - done, start + MFS_FLAT_PAGE - (at + done));
        memcpy(bytes + done, page->bytes + (at + done - start), piece);
    }
    return true;
}

static uint64_t read_number(MfsFlatReader *reader, uint64_t at, size_t width)
{
    uint8_t bytes[8];
    if (!reach_to(reader, at, width) || !count_work(reader, 1) ||
        !read_bytes(reader, at, bytes, width))
        return 0;
    MfsCursor cursor = mfs_cursor(bytes, width);
    return mfs_cursor_uint(&cursor, width);
}

static uint64_t follow(MfsFlatReader *reader, uint64_t pointer)
{
    uint64_t target = pointer + read_number(reader, pointer, MFS_FLAT_POINTER);
    return reach_to(reader, target, MFS_FLAT_POINTER) ? target : 0;
}

uint64_t mfs_flat_root(MfsFlatReader *reader)
{
    return follow(reader, 0);
}

uint64_t mfs_flat_field(MfsFlatReader *reader, uint64_t table, unsigned slot)
{
    if (!table)
        return 0;
    int64_t vtable = (int64_t)table - (int32_t)read_number(reader, table, 4);
    if (vtable < 0)
        return mfs_damaged(&reader->error, "the table at byte %" PRIu64 " is damaged", table);
    uint64_t vtable_size = read_number(reader, (uint64_t)vtable, 2);
    uint64_t entry = 4 + 2 * (uint64_t)slot;
    if (!reach_to(reader, (uint64_t)vtable, vtable_size) ||
        !reach_to(reader, table, read_number(reader, (uint64_t)vtable + 2, 2)) ||
        entry >= vtable_size)
        return 0;
    uint64_t place = read_number(reader, (uint64_t)vtable + entry, 2);
    return place ? table + place : 0;
}

uint64_t mfs_flat_scalar(MfsFlatReader *reader, uint64_t table, unsigned slot, size_t width)
{
    uint64_t field = mfs_flat_field(reader, table, slot);
    return field ? read_number(reader, field, width) : 0;
}

uint64_t mfs_flat_target(MfsFlatReader *reader, uint64_t table, unsigned slot)
{
    uint64_t field = mfs_flat_field(reader, table, slot);
    return field ? follow(reader, field) : 0;
}

MfsFlatVector mfs_flat_vector(MfsFlatReader *reader, uint64_t table, unsigned slot, size_t width)
{
    uint64_t at = mfs_flat_target(reader, table, slot);
    MfsFlatVector vector = {at + 4, at ? read_number(reader, at, 4) : 0, width};
    return at && reach_to(reader, vector.start, vector.count * width) ? vector : (MfsFlatVector){0};
}

uint64_t mfs_flat_number_at(MfsFlatReader *reader, MfsFlatVector vector, uint64_t index)
{
    return read_number(reader, vector.start + index * vector.width, vector.width);
}

uint64_t mfs_flat_table_at(MfsFlatReader *reader, MfsFlatVector vector, uint64_t index)
{
    if (index >= vector.count && !reader->error)
        return mfs_damaged(&reader->error, "it refers to item %" PRIu64 " of a list of %" PRIu64,
                           index, vector.count);
    return follow(reader, vector.start + index * MFS_FLAT_POINTER);
}

GString *mfs_flat_load(MfsFlatReader *reader, MfsFlatVector vector)
{
    GString *bytes = g_string_new(NULL);
    size_t size = vector.count * vector.width;
    if (reader->error || !count_work(reader, size))
        return bytes;
    g_string_set_size(bytes, size);
    return read_bytes(reader, vector.start, (uint8_t *)bytes->str, size)
               ? bytes
               : g_string_truncate(bytes, 0);
}

GString *mfs_flat_string(MfsFlatReader *reader, uint64_t table, unsigned slot)
{
    return mfs_flat_load(reader, mfs_flat_vector(reader, table, slot, 1));
}
