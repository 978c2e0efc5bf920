/* The text view: line N is element N - 1, right-aligned. Python and NumPy read each line back. */
#include "modelfs/values/view.h"

#include "kernels.h"
#include "records.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum {
    FLOAT_COLUMNS = sizeof "-1.23456789e-45" - 1,
    DOUBLE_COLUMNS = sizeof "-1.2345678901234567e-308" - 1,
    LEAST_EXPONENT = -46, /* of a float, in decimal, with one to spare */
    GREATEST_EXPONENT = 38,
};

static size_t line_size(const MfsDtypeInfo *type)
{
    static const size_t integer_columns[] = {[1] = 4, [2] = 6, [4] = 11, [8] = 20};
    if (type->kind == MFS_KIND_INTEGER)
        return integer_columns[type->block_bytes] + 1;
    size_t columns = type->scalar == MFS_SCALAR_F64 ? DOUBLE_COLUMNS : FLOAT_COLUMNS;
    return type->kind == MFS_KIND_COMPLEX ? 2 * columns + strlen("j\n") : columns + 1;
}

/* Lines are written from their end: each of these gives the start of what it has put. */

static char *put_digits(char *end, uint64_t number, int least_digits)
{
    for (int i = 0; i < least_digits || number > 0; i++, number /= 10)
        *--end = (char)('0' + number % 10);
    return end;
}

static char *put_printed(char *end, const char *format, double magnitude)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    size_t size = strlen(g_ascii_formatd(text, sizeof text, format, magnitude));
    return memcpy(end - size, text, size);
}

/* For each decimal exponent, what brings a number to nine digits before the point. */
static double scales[GREATEST_EXPONENT - LEAST_EXPONENT + 1];

static void fill_scales(void)
{
    for (int exponent = LEAST_EXPONENT; exponent <= GREATEST_EXPONENT; exponent++)
        scales[exponent - LEAST_EXPONENT] = pow(10, 8 - exponent);
}

/* As "%.8e", only quicker: a double has digits to spare, except to settle a near tie. */
static char *put_float(char *end, double magnitude)
{
    if (!isfinite(magnitude))
        return put_printed(end, "%.8e", magnitude);
    int exponent = magnitude > 0 ? (int)floor(ilogb(magnitude) * (G_LN2 / G_LN10)) : 0;
    exponent += magnitude * scales[exponent - LEAST_EXPONENT] >= 1e9;
    double scaled = magnitude * scales[exponent - LEAST_EXPONENT];
    uint64_t digits = (uint64_t)llrint(scaled);
    if (fabs(scaled - (double)digits) > 0.4999 || digits >= 1000000000)
        return put_printed(end, "%.8e", magnitude);
    end = put_digits(end, (uint64_t)ABS(exponent), 2);
    *--end = exponent < 0 ? '-' : '+';
    *--end = 'e';
    end = put_digits(end, digits % 100000000, 8);
    *--end = '.';
    return put_digits(end, digits / 100000000, 1);
}

static char *put_real(char *end, const MfsDtypeInfo *type, double value)
{
    end = type->scalar == MFS_SCALAR_F64 ? put_printed(end, "%.16e", fabs(value))
                                         : put_float(end, fabs(value));
    if (signbit(value))
        *--end = '-';
    return end;
}

static void put_complex(char *end, const MfsDtypeInfo *type, const double *parts)
{
    *--end = 'j';
    end = put_real(end, type, parts[1]);
    if (*end != '-')
        *--end = '+';
    put_real(end, type, parts[0]);
}

static void put_integer(char *end, long double value)
{
    end = put_digits(end, (uint64_t)fabsl(value), 1);
    if (value < 0)
        end[-1] = '-';
}

static void make_lines(const MfsDtypeInfo *type, const void *elements, size_t count, void *lines)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_scales);
    double values[2 * MFS_BLOCK];
    mfs_number_widen(type, elements, count, values);
    size_t size = line_size(type);
    memset(lines, ' ', count * size);
    for (size_t i = 0; i < count; i++) {
        char *end = (char *)lines + (i + 1) * size - 1;
        *end = '\n';
        if (mfs_dtype_is_real(type->dtype))
            put_real(end, type, values[i]);
        else if (type->kind == MFS_KIND_COMPLEX)
            put_complex(end, type, &values[2 * i]);
        else if (mfs_number_is_wide(type))
            put_integer(end, mfs_number_wide_at(type, elements, i));
        else
            put_integer(end, values[i]);
    }
}

static uint64_t text_size(const MfsTensor *tensor)
{
    if (tensor->dtype == MFS_DTYPE_STRING)
        return mfs_data_size(&tensor->data);
    return mfs_shape_count(tensor->shape) * line_size(mfs_dtype_info(tensor->dtype));
}

/* A string tensor is text already, an element a line. */
static bool has_text(const MfsTensor *tensor)
{
    return tensor->dtype == MFS_DTYPE_STRING || mfs_number_is_viewable(tensor);
}

static bool read_text(const MfsTensor *tensor, uint64_t offset, void *buffer, size_t size,
                      GError **error)
{
    const MfsDtypeInfo *type = mfs_dtype_info(tensor->dtype);
    if (tensor->dtype == MFS_DTYPE_STRING)
        return mfs_data_read(&tensor->data, offset, buffer, size, error);
    return mfs_records_read(tensor, make_lines, line_size(type), offset, buffer, size, error);
}

const MfsView mfs_view_text = {
    .name = "text",
    .suffix = "",
    .shows = has_text,
    .size = text_size,
    .read = read_text,
};
