/* Pooling. Forward, `pixels` counts the output's; backward, the input's, each of which gathers from
 * the windows that cover it. `choices` holds the position in its image of each maximum. */

D0_INLINE long pixel_at(long image, int i, int j, int height, int width)
{
    return (image * height + i) * width + j;
}

#define INPUT_AT(image, i, j)                                                                      \
    (pixel_at(image, i, j, by.down.extent, by.across.extent) * by.channels)
#define OUTPUT_AT(image, i, j)                                                                     \
    (pixel_at(image, i, j, by.down.places, by.across.places) * by.channels)

/* As in PyTorch, the first of equal values wins, and the last NaN. If it `masks`, a maximum
 * that is not above 0 gives its gradient to no pixel. */
D0_PIECE_KERNEL(take_maxima, sliding by, long pixels, global const float *x, long x_at,
                global float *y, long y_at, global int *choices, long choices_at, int masks)
{
    D0_FIND_GROUP(group);
    EACH_PIXEL (pixel, pixels, by.channels) {
        const spot at = spot_of(pixel, by.down.places, by.across.places);
        const span down = covered_by(by.down, at.down), across = covered_by(by.across, at.across);
        EACH_CHANNEL (channel, pixel, by.channels) {
            floats best = -INFINITY;
            ints choice = down.first * by.across.extent + across.first;
            EACH_IN (i, down)
                EACH_IN (j, across) {
                    const floats value =
                        LOAD(floats, x + x_at + INPUT_AT(at.image, i, j) + channel);
                    const ints wins = (value > best) | (value != value);
                    best = wins ? value : best;
                    choice = wins ? (ints)(i * by.across.extent + j) : choice;
                }
            if (masks)
                choice = best <= 0.0f ? (ints)(-1) : choice;
            STORE(y + y_at + pixel * by.channels + channel, best);
            STORE(choices + choices_at + pixel * by.channels + channel, choice);
        }
    }
}

D0_PIECE_KERNEL(gather_maxima, sliding by, long pixels, global const float *dy, long dy_at,
                global float *dx, long dx_at, global const int *choices, long choices_at)
{
    D0_FIND_GROUP(group);
    EACH_PIXEL (pixel, pixels, by.channels) {
        const spot at = spot_of(pixel, by.down.extent, by.across.extent);
        const span down = covering(by.down, at.down), across = covering(by.across, at.across);
        const ints own = at.down * by.across.extent + at.across;
        EACH_CHANNEL (channel, pixel, by.channels) {
            floats sum = 0.0f;
            EACH_IN (i, down)
                EACH_IN (j, across) {
                    const long from = OUTPUT_AT(at.image, i, j) + channel;
                    const ints choice = LOAD(ints, choices + choices_at + from);
                    const floats share = LOAD(floats, dy + dy_at + from);
                    sum += choice == own ? share : (floats)(0.0f);
                }
            STORE(dx + dx_at + pixel * by.channels + channel, sum);
        }
    }
}

D0_INLINE float area_of(sliding by)
{
    return (float)((long)by.down.size * by.across.size);
}

D0_PIECE_KERNEL(take_means, sliding by, long pixels, global const float *x, long x_at,
                global float *y, long y_at)
{
    D0_FIND_GROUP(group);
    EACH_PIXEL (pixel, pixels, by.channels) {
        const spot at = spot_of(pixel, by.down.places, by.across.places);
        const span down = covered_by(by.down, at.down), across = covered_by(by.across, at.across);
        EACH_CHANNEL (channel, pixel, by.channels) {
            /* Line by line, so that the mean of a whole large image stays accurate. */
            floats sum = 0.0f;
            EACH_IN (i, down) {
                floats line = 0.0f;
                EACH_IN (j, across)
                    line += LOAD(floats, x + x_at + INPUT_AT(at.image, i, j) + channel);
                sum += line;
            }
            sum /= area_of(by);
            STORE(y + y_at + pixel * by.channels + channel, sum);
        }
    }
}

D0_PIECE_KERNEL(gather_means, sliding by, long pixels, global const float *dy, long dy_at,
                global float *dx, long dx_at)
{
    D0_FIND_GROUP(group);
    EACH_PIXEL (pixel, pixels, by.channels) {
        const spot at = spot_of(pixel, by.down.extent, by.across.extent);
        const span down = covering(by.down, at.down), across = covering(by.across, at.across);
        EACH_CHANNEL (channel, pixel, by.channels) {
            floats sum = 0.0f;
            EACH_IN (i, down)
                EACH_IN (j, across)
                    sum += LOAD(floats, dy + dy_at + OUTPUT_AT(at.image, i, j) + channel);
            sum /= area_of(by);
            STORE(dx + dx_at + pixel * by.channels + channel, sum);
        }
    }
}
