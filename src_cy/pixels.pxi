# The caller's pixels: their formats, their transparency, and the colour that lies beyond their edge.

cdef enum:
    GREY, RGB, BGR, RGBA, BGRA

cdef enum:
    MAX_SIDE = 1 << 20
    OPAQUE = -1  # the backdrop of an image that needs none
    ROWS_AHEAD = 16
    LEAST_CONTRAST = 48  # ink that is closer than this to the backdrop counts as lost

cdef struct Image:
    const uint8_t* pixels
    int width
    int height
    ptrdiff_t stride
    int format


cdef inline int bytes_per_pixel(int format) noexcept nogil:
    return 1 if format == GREY else 3 if format <= BGR else 4


cdef bint is_valid(const Image* image) noexcept nogil:
    cdef ptrdiff_t row_bytes = <ptrdiff_t>image.width * bytes_per_pixel(image.format)
    return (image.pixels != NULL and GREY <= image.format <= BGRA
            and 0 < image.width <= MAX_SIDE and 0 < image.height <= MAX_SIDE
            and (image.height == 1 or image.stride >= row_bytes or image.stride <= -row_bytes))


cdef inline uint8_t laid_on(int backdrop, uint8_t value, uint8_t alpha) noexcept nogil:
    cdef uint16_t mixed = value * alpha + backdrop * (255 - alpha) + 128
    return (mixed + (mixed >> 8)) >> 8


cdef bint is_opaque(const uint8_t* row, int width) noexcept nogil:
    cdef uint8_t[4] common
    cdef int32_t bits = -1
    cdef Py_ssize_t x
    for x in range(width):
        bits &= read32(row + 4 * x)
    memcpy(common, &bits, 4)
    return common[3] == 255


cdef int[3] BACKDROPS = [255, 0, 128]

cdef struct Outlines:
    # Sums over the steps in transparency between neighbouring pixels, weighted by their size.
    int64_t length
    int64_t brightness
    int64_t[3] lost  # on each of BACKDROPS


cdef inline void add_step(Outlines* outlines, const uint8_t* pixel, const uint8_t* neighbour) noexcept nogil:
    if pixel[3] == neighbour[3]:
        return
    cdef const uint8_t* ink = pixel if pixel[3] > neighbour[3] else neighbour
    cdef int size = abs(pixel[3] - neighbour[3]), choice
    cdef int lightest = max(ink[0], ink[1], ink[2]), darkest = min(ink[0], ink[1], ink[2])
    outlines.length += size
    outlines.brightness += size * (ink[0] + 2 * ink[1] + ink[2])
    for choice in range(3):
        if max(lightest - BACKDROPS[choice], BACKDROPS[choice] - darkest) < LEAST_CONTRAST:
            outlines.lost[choice] += size


cdef int choose_backdrop(const Image* image) noexcept nogil:
    """The grey level to lay a transparent image on: the one that hides the least of its shapes' outlines.

    That is white under dark ink, black under light ink, and mid-grey where there is both.
    """
    cdef Outlines outlines
    cdef const uint8_t* row
    cdef const uint8_t* above = image.pixels
    cdef int x, y, choice, best
    cdef bint transparent = False, opaque = True, was_opaque
    if image.format < RGBA:
        return OPAQUE
    memset(&outlines, 0, sizeof(Outlines))
    for y in range(image.height):
        row = image.pixels + y * image.stride
        was_opaque, opaque = opaque, is_opaque(row, image.width)
        if not (opaque and was_opaque):
            transparent = True
            for x in range(image.width):
                add_step(&outlines, row + 4 * x, row + 4 * max(x - 1, 0))
                add_step(&outlines, row + 4 * x, above + 4 * x)
        above = row
    if not transparent:
        return OPAQUE
    best = outlines.brightness > 4 * 128 * outlines.length
    for choice in range(3):  # a few stray pixels are no reason to change
        if outlines.lost[choice] + outlines.length // 200 < outlines.lost[best]:
            best = choice
    return BACKDROPS[best]


cdef inline int plane_of(int format, int channel) noexcept nogil:
    """Planes are in RGB order."""
    return 2 - channel if format == BGR or format == BGRA else channel


cdef void find_background(const Image* image, int backdrop, uint8_t* colour) noexcept nogil:
    """The image is continued in this colour, so that text which touches the edge stands on its background.

    It is the median over the two diagonals. The border would not do: round tight capitals it is ink.
    """
    cdef int[3][256] counts
    cdef const uint8_t* pixel
    cdef int size = bytes_per_pixel(image.format), length = image.width + image.height
    cdef int channels = min(size, 3), side, channel, value, seen
    cdef int x = 0, y = 0, x_rest = 0, y_rest = 0, _step
    # Each row's pixel is a miss in the cache, so ask for the one that comes some rows later.
    cdef ptrdiff_t down = ROWS_AHEAD * image.stride, across = ROWS_AHEAD * image.width // image.height * size
    memset(counts, 0, sizeof(counts))
    for _step in range(length):
        for side in range(2):
            pixel = image.pixels + y * image.stride + (image.width - 1 - x if side else x) * size
            prefetch(pixel, down - across if side else down + across)
            for channel in range(channels):
                value = pixel[channel] if backdrop == OPAQUE else laid_on(backdrop, pixel[channel], pixel[3])
                counts[channel][value] += 1
        x_rest, y_rest = x_rest + image.width, y_rest + image.height
        if x_rest >= length:
            x, x_rest = x + 1, x_rest - length
        if y_rest >= length:
            y, y_rest = y + 1, y_rest - length
    for channel in range(channels):
        seen = value = 0
        while seen + counts[channel][value] < length:
            seen += counts[channel][value]
            value += 1
        colour[plane_of(image.format, channel)] = value


cdef void split_row(const Image* image, int backdrop, int y, uint8_t* first, uint8_t* second,
                    uint8_t* third) noexcept nogil:
    """Copy one row into a plane per channel. Each case is its own loop, which the compiler vectorises."""
    cdef const uint8_t* row = image.pixels + y * image.stride
    cdef Py_ssize_t x, width = image.width
    if image.format == GREY:
        memcpy(first, row, width)
    elif image.format <= BGR:
        for x in range(width):
            first[x], second[x], third[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
    elif backdrop == OPAQUE:
        for x in range(width):
            first[x], second[x], third[x] = row[4 * x], row[4 * x + 1], row[4 * x + 2]
    else:
        for x in range(width):
            first[x], second[x], third[x] = (laid_on(backdrop, row[4 * x], row[4 * x + 3]),
                                             laid_on(backdrop, row[4 * x + 1], row[4 * x + 3]),
                                             laid_on(backdrop, row[4 * x + 2], row[4 * x + 3]))
