/* What the kernels of convolutions and pooling share. Images lie channels last, one after the
 * other, and their pixels are numbered through. */

/* As in lib/nn/layers/windows.h. */
typedef struct {
    int extent, places, size, stride, padding;
} slide;

typedef struct {
    slide down, across;
    int channels;
} sliding;

typedef struct {
    int first, end;
} span;

typedef struct {
    long image;
    int down, across;
} spot;

D0_INLINE spot spot_of(long pixel, int height, int width)
{
    const long line = pixel / width;
    spot found;
    found.image = line / height;
    found.down = line - found.image * height;
    found.across = pixel - line * width;
    return found;
}

/* Where the window at `place` starts, which may be in the padding. */
D0_INLINE int start_of(slide axis, int place)
{
    return place * axis.stride - axis.padding;
}

/* The part of the image under that window. */
D0_INLINE span covered_by(slide axis, int place)
{
    const int start = start_of(axis, place);
    span found;
    found.first = max(start, 0);
    found.end = min(start + axis.size, axis.extent);
    return found;
}

/* The places of the windows that cover `at`. */
D0_INLINE span covering(slide axis, int at)
{
    const int padded = at + axis.padding;
    span found;
    found.first = padded < axis.size ? 0 : (padded - axis.size) / axis.stride + 1;
    found.end = min(padded / axis.stride + 1, axis.places);
    return found;
}

#define EACH_IN(i, range) for (int i = (range).first; i < (range).end; i++)

/* EACH_PIXEL, with EACH_CHANNEL inside it, shares out a launch's values. A CPU's group takes a run
 * of pixels, and their channels in vectors while so many are left. A GPU's neighbours take
 * neighbouring values. `left` is the number of channels from the one at hand on. */
#if D0_GROUP == 1

typedef float8 floats;
typedef int8 ints;

#define EACH_PIXEL(pixel, pixels, channels)                                                        \
    for (long pixel = (pixels)*group / d0_groups, last = (pixels) * (group + 1) / d0_groups - 1;   \
         pixel <= last; pixel++)
#define EACH_CHANNEL(channel, pixel, channels)                                                     \
    for (int channel = 0, left = (channels); left > 0;                                             \
         channel += left >= 8 ? 8 : 1, left = (channels)-channel)
#define LOAD(type, from) (left >= 8 ? vload8(0, (from)) : (type)(*(from)))
#define STORE(to, values) (left >= 8 ? vstore8((values), 0, (to)) : (void)(*(to) = (values).s0))

#else

typedef float floats;
typedef int ints;

#define EACH_PIXEL(pixel, pixels, channels)                                                        \
    for (long cell = group * D0_GROUP + D0_MEMBER, pixel = 0;                                      \
         pixel = cell / (channels), pixel < (pixels); cell += d0_groups * D0_GROUP)
#define EACH_CHANNEL(channel, pixel, channels)                                                     \
    for (int channel = cell - pixel * (channels), left = 1; left > 0; left--)
#define LOAD(type, from) (*(from))
#define STORE(to, values) (*(to) = (values))

#endif
