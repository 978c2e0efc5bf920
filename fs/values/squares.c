#include "modelfs/values/compare.h"

#include <math.h>

void mfs_squares_add(MfsSquares *total, MfsSquares part)
{
    total->a += part.a;
    total->b += part.b;
    total->gap += part.gap;
}

double mfs_squares_relative(MfsSquares squares)
{
    if (isnan(squares.gap))
        return NAN;
    return squares.gap == 0 ? 0 : (double)sqrtl(squares.gap / squares.a);
}

double mfs_squares_cosine(MfsSquares squares)
{
    if (isnan(squares.gap))
        return NAN;
    if (squares.gap == 0 || squares.a == 0 || squares.b == 0)
        return squares.gap == 0;
    /* The law of cosines. */
    long double cosine =
        (squares.a + squares.b - squares.gap) / (2 * sqrtl(squares.a) * sqrtl(squares.b));
    return (double)CLAMP(cosine, -1, 1);
}
