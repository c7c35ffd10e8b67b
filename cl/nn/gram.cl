/* A group sums the products of an image's two Gram matrices, which lie side by side. */
D0_PIECE_KERNEL(join_grams, global float *squares, long squares_at, global const float *grams,
                long grams_at, int size)
{
    D0_TEAM float sums[D0_GROUP];
    D0_FIND_GROUP(image);
    global const float *of_patches = grams + grams_at + 2 * image * size * size;
    global const float *of_gradients = of_patches + size * size;
    float sum = 0.0f;
    D0_EACH (column, size) {
        float part = 0.0f;
        for (int i = column; i < size * size; i += size)
            part += of_patches[i] * of_gradients[i];
        sum += part;
    }
    sums[D0_MEMBER] = sum;
    d0_sync();
    if (D0_MEMBER == 0) {
        for (int i = 1; i < D0_GROUP; i++)
            sum += sums[i];
        /* Terms that cancel can leave less than 0. */
        squares[squares_at + image] = sum < 0.0f ? 0.0f : sum;
    }
}
