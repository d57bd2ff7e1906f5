# What the refiner sees: a strip along a candidate, levelled and with its contrast evened out.
# Its planes are brightness, red against green, and yellow against blue.

cdef enum:
    STRIP_HEIGHT = 32
    STRIP_INK = 16  # the height of a line that fits its strip
    COLUMN_WIDTH = 8  # pixels of a strip per answer of the refiner
    MAX_COLUMNS = 96  # longer strips are cut in pieces, which then stay in the cache
    MAX_STRIP_WIDTH = MAX_COLUMNS * COLUMN_WIDTH
    STRIP_ROW = MAX_STRIP_WIDTH + WIDEST_VECTOR
    SHEAR_WIDTH = 64  # a tilted strip is cut from upright patches this wide
    SHEAR_ROWS = STRIP_HEIGHT + SHEAR_WIDTH / 2 + 2  # enough for any slope up to a half

    # Contrast is measured over the line's own rows, and this far to each side.
    CONTRAST_TOP = 6
    CONTRAST_ROWS = STRIP_HEIGHT - 2 * CONTRAST_TOP
    CONTRAST_REACH = 24
    TARGET_DEVIATION = 16
    NOISE_DEVIATION = 3  # added to what is measured, so that a flat patch stays flat
    MAP_TOP = 127  # the strip and the refiner's maps are bytes up to this
    STRIP_ZERO = 64  # stands for the local mean

cdef struct Strip:
    View view
    double slope  # the top edge falls by this much per pixel, in pixels of the strip

cdef struct StripPixels:
    uint8_t[3][STRIP_HEIGHT][MAX_STRIP_WIDTH] raw
    uint8_t[3][SHEAR_ROWS][SHEAR_WIDTH] patch
    int16_t[3][MAX_STRIP_WIDTH] means
    int16_t[MAX_STRIP_WIDTH] gains
    uint16_t[MAX_STRIP_WIDTH] column_sums
    float[MAX_STRIP_WIDTH] local_means


cdef inline int drop_at(const Strip* strip, int x) noexcept nogil:
    return <int>floor(strip.slope * (x + 0.5) + 0.5)


cdef void cut_strip(StripPixels* pixels, Resampler* resampler, const Octaves* source, const Strip* strip,
                    int first, int width) noexcept nogil:
    """Fill `raw` with the strip's pixels from `first` on. Columns of a tilted strip move by whole pixels."""
    cdef int start = 0, stop, x, y, channel, top, bottom, drop
    if strip.slope == 0:
        aim(resampler, source, strip.view, first, width)
        for y in range(STRIP_HEIGHT):
            resample_row(resampler, y, pixels.raw[0][y], STRIP_HEIGHT * MAX_STRIP_WIDTH)
        return
    while start < width:
        stop = min(start + SHEAR_WIDTH, width)
        top, bottom = drop_at(strip, first + start), drop_at(strip, first + stop - 1)
        top, bottom = min(top, bottom), max(top, bottom) + STRIP_HEIGHT
        aim(resampler, source, strip.view, first + start, stop - start)
        for y in range(top, bottom):
            resample_row(resampler, y, pixels.patch[0][y - top], SHEAR_ROWS * SHEAR_WIDTH)
        x = start
        while x < stop:  # four columns move together: the staircase is under a pixel high
            drop = max(top, min(drop_at(strip, first + x + 2), bottom - STRIP_HEIGHT)) - top
            for channel in range(3):
                for y in range(STRIP_HEIGHT):
                    memcpy(&pixels.raw[channel][y][x], &pixels.patch[channel][y + drop][x - start], 4)
            x += 4
        start = stop


cdef void average_locally(StripPixels* pixels, int width, int samples_per_column) noexcept nogil:
    """Turn `column_sums` into `local_means`."""
    cdef int32_t[MAX_STRIP_WIDTH + 2 * CONTRAST_REACH + 1] running
    cdef int32_t total = 0
    cdef int x, columns
    for x in range(CONTRAST_REACH + 1):
        running[x] = 0
    for x in range(width):
        total += pixels.column_sums[x]
        running[CONTRAST_REACH + 1 + x] = total
    for x in range(CONTRAST_REACH):
        running[CONTRAST_REACH + 1 + width + x] = total
    for x in range(width):
        columns = min(x + CONTRAST_REACH + 1, width) - max(x - CONTRAST_REACH, 0)
        pixels.local_means[x] = (<float>(running[x + 2 * CONTRAST_REACH + 1] - running[x])
                                 / <float>(columns * samples_per_column))


cdef inline void store_map_bytes(uint8_t* out, vec words, int count) noexcept nogil:
    cdef vec clipped = v_min16(words, v_splat16(MAP_TOP))
    clipped = v_pack_bytes(clipped, clipped)
    memcpy(out, &clipped, count)


cdef inline void store_opponents(uint8_t* out, vec red, vec green, vec blue) noexcept nogil:
    cdef vec yellow = v_add16(red, green), redness = v_sub16(red, green), third = v_splat16(10923)
    cdef vec[3] planes
    cdef Py_ssize_t n
    planes[0] = v_add16(yellow, blue)
    planes[1] = v_add16(redness, redness)
    planes[2] = v_sub16(yellow, v_add16(blue, blue))
    for n in range(3):
        store_map_bytes(out + n * STRIP_HEIGHT * STRIP_ROW,
                        v_add16(v_scale16(planes[n], third), v_splat16(STRIP_ZERO)), VECTOR_WORDS)


cdef void even_contrast(StripPixels* pixels, int width, uint8_t* out) noexcept nogil:
    """Write `raw`, less its local mean and over its local deviation, into planes of rows STRIP_ROW apart."""
    cdef Py_ssize_t channel, x, y
    cdef int16_t difference
    cdef int16_t[3][MAX_STRIP_WIDTH] differences
    cdef uint8_t* row
    cdef vec gains
    cdef Py_ssize_t padded = round_up(width, VECTOR_BYTES)  # a loop's odd end costs more than whole vectors
    for channel in range(3):
        memset(pixels.column_sums, 0, width * sizeof(uint16_t))
        for y in range(CONTRAST_TOP, CONTRAST_TOP + CONTRAST_ROWS):
            for x in range(padded):
                pixels.column_sums[x] += pixels.raw[channel][y][x]
        average_locally(pixels, width, CONTRAST_ROWS)
        for x in range(width):
            pixels.means[channel][x] = <int16_t>(pixels.local_means[x] + <float>0.5)

    memset(pixels.column_sums, 0, width * sizeof(uint16_t))
    for channel in range(3):
        for y in range(CONTRAST_TOP, CONTRAST_TOP + CONTRAST_ROWS):
            for x in range(padded):
                difference = pixels.raw[channel][y][x] - pixels.means[channel][x]
                pixels.column_sums[x] += max(difference, <int16_t>-difference)
    average_locally(pixels, width, 3 * CONTRAST_ROWS)
    for x in range(width):  # 8 bits of fraction here and 7 on the differences make v_scale16's 15
        pixels.gains[x] = <int16_t>(<float>(TARGET_DEVIATION << 8)
                                    / (pixels.local_means[x] + NOISE_DEVIATION))

    for y in range(STRIP_HEIGHT):
        for channel in range(3):
            for x in range(padded):
                differences[channel][x] = (pixels.raw[channel][y][x] - pixels.means[channel][x]) * 128
        x = 0
        while x < width:
            gains = v_load(&pixels.gains[x])
            store_opponents(out + y * STRIP_ROW + x, v_scale16(v_load(&differences[0][x]), gains),
                            v_scale16(v_load(&differences[1][x]), gains),
                            v_scale16(v_load(&differences[2][x]), gains))
            x += VECTOR_WORDS
        for channel in range(3):
            row = out + (channel * STRIP_HEIGHT + y) * STRIP_ROW
            (row - 1)[0] = row[width] = STRIP_ZERO  # the first layer's padding
