/* The patches of some images: what each window covers, in the order of the filter's taps. */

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
                global const float *x, long x_at, long count)
{
    D0_FIND_GROUP(group);
    const int depth = by.down.size * by.across.size * by.channels;
    EACH_PIXEL (number, count, depth) {
        const spot place = spot_of(number, by.down.places, by.across.places);
        global float *patch = patches + patches_at + number * depth;
#if D0_GROUP == 1
        cut_patch(patch, x + x_at, by, place);
#else
        EACH_CHANNEL (index, number, depth)
            patch[index] = patch_value(x + x_at, by, place, index);
#endif
    }
}
