/* Convolution by patches. A patch is what one window covers, in the order of the filter's taps.
 * The kernels take a slice of `count` patches, from number `first` of the first image on. */

#if D0_GROUP == 1

D0_INLINE void clear_run(global float *to, int count)
{
    int i = 0;
    for (; count - i >= 8; i += 8)
        vstore8((float8)(0.0f), 0, to + i);
    for (; i < count; i++)
        to[i] = 0.0f;
}

D0_INLINE void copy_run(global float *to, global const float *from, int count)
{
    if (count < 8) {
        for (int i = 0; i < count; i++)
            to[i] = from[i];
        return;
    }
    for (int i = 0; i < count - 8; i += 8)
        vstore8(vload8(0, from + i), 0, to + i);
    vstore8(vload8(0, from + count - 8), 0, to + count - 8);
}

/* Each line of a window is one run of the image. */
D0_INLINE void cut_patch(global float *patch, global const float *x, sliding by, spot place)
{
    const span down = covered_by(by.down, place.down), across = covered_by(by.across, place.across);
    const int top = start_of(by.down, place.down), side = start_of(by.across, place.across);
    const int width = by.across.size * by.channels;
    if (down.end - down.first < by.down.size || across.end - across.first < by.across.size)
        clear_run(patch, by.down.size * width);
    if (across.end <= across.first)
        return;
    EACH_IN (i, down)
        copy_run(patch + (i - top) * width + (across.first - side) * by.channels,
                 x + ((place.image * by.down.extent + i) * by.across.extent + across.first) *
                         by.channels,
                 (across.end - across.first) * by.channels);
}

#else

D0_INLINE float patch_value(global const float *x, sliding by, spot place, int index)
{
    const int tap = index / by.channels, line = tap / by.across.size;
    const int i = start_of(by.down, place.down) + line;
    const int j = start_of(by.across, place.across) + (tap - line * by.across.size);
    if (i < 0 || i >= by.down.extent || j < 0 || j >= by.across.extent)
        return 0.0f;
    return x[((place.image * by.down.extent + i) * by.across.extent + j) * by.channels +
             (index - tap * by.channels)];
}

#endif

D0_PIECE_KERNEL(cut_patches, sliding by, global float *patches, long patches_at,
                global const float *x, long x_at, long first, long count)
{
    D0_FIND_GROUP(group);
    const int depth = by.down.size * by.across.size * by.channels;
    EACH_PIXEL (number, count, depth) {
        const spot place = spot_of(first + number, by.down.places, by.across.places);
        global float *patch = patches + patches_at + number * depth;
#if D0_GROUP == 1
        cut_patch(patch, x + x_at, by, place);
#else
        EACH_CHANNEL (index, number, depth)
            patch[index] = patch_value(x + x_at, by, place, index);
#endif
    }
}

/* Each of some pixels sums its shares of the patches' gradients. It takes the patches in order, so
 * a sum that `goes_on` from earlier slices has the bits of one that was never cut. */
D0_PIECE_KERNEL(gather_patches, sliding by, global const float *patches, long patches_at,
                global float *dx, long dx_at, long first, long count, long first_pixel, long pixels,
                int goes_on)
{
    D0_FIND_GROUP(group);
    const int depth = by.down.size * by.across.size * by.channels;
    EACH_PIXEL (pixel, pixels, by.channels) {
        const spot at = spot_of(first_pixel + pixel, by.down.extent, by.across.extent);
        const span down = covering(by.down, at.down), across = covering(by.across, at.across);
        global float *to = dx + dx_at + (first_pixel + pixel) * by.channels;
        EACH_CHANNEL (channel, pixel, by.channels) {
            floats sum = 0.0f;
            if (goes_on)
                sum = LOAD(floats, to + channel);
            EACH_IN (i, down) {
                const long line = (at.image * by.down.places + i) * by.across.places - first;
                const int taps_above = (at.down - start_of(by.down, i)) * by.across.size;
                EACH_IN (j, across) {
                    const int tap = taps_above + (at.across - start_of(by.across, j));
                    if (line + j >= 0 && line + j < count)
                        sum += LOAD(floats, patches + patches_at + (line + j) * depth +
                                                (tap * by.channels + channel));
                }
            }
            STORE(to + channel, sum);
        }
    }
}
