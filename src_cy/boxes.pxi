# From lines to what the caller gets: padded, clipped boxes in reading order.

cdef struct Box:
    int32_t x0
    int32_t y0
    int32_t x1
    int32_t y1
    float score
    float[8] quad  # x and y of four corners, clockwise from the top left


cdef inline double clipped(double value, int size) noexcept nogil:
    return max(0.0, min(value, <double>size))


cdef bint is_inside(const Line* line, const Image* image) noexcept nogil:
    """Whether at least a pixel of the line lies in the image, so that its box is not empty."""
    return (clipped(line.right, image.width) - clipped(line.left, image.width) >= 1
            and clipped(line.y + line.height / 2, image.height)
            - clipped(line.y - line.height / 2, image.height) >= 1)


cdef Box box_round(const Line* line, const Image* image, double side_padding,
                   double top_padding) noexcept nogil:
    """The paddings are in line heights."""
    cdef double half = (0.5 + top_padding) * line.height, x, y, top = image.height, bottom = 0
    cdef double side = (side_padding + fabs(line.slope) / 4) * line.height  # tilted letters lean out
    cdef Box box
    cdef int corner
    for corner in range(4):
        x = clipped(line.right + side if corner == 1 or corner == 2 else line.left - side, image.width)
        y = clipped(centre_at(line, x) + (half if corner >= 2 else -half), image.height)
        box.quad[2 * corner], box.quad[2 * corner + 1] = <float>x, <float>y
        top, bottom = min(top, y), max(bottom, y)
    # Rounding outwards gives small text, whose edges are the least sure, more padding for its size.
    box.x0, box.x1 = <int32_t>box.quad[0], <int32_t>ceil(box.quad[2])
    box.y0, box.y1 = <int32_t>top, <int32_t>ceil(bottom)
    box.score = <float>line.score
    return box


cdef int by_centre(const void* first, const void* second) noexcept nogil:
    return compare((<const Line*>first).y, (<const Line*>second).y) or by_top(first, second)


cdef int by_left(const void* first, const void* second) noexcept nogil:
    return compare((<const Line*>first).left, (<const Line*>second).left) or by_top(first, second)


cdef void sort_for_reading(Lines* lines) noexcept nogil:
    """Top to bottom, then left to right among lines whose centres are within half a line height."""
    cdef const Line* first
    cdef int start = 0, stop
    if lines.count > 1:
        qsort(lines.items, lines.count, sizeof(Line), by_centre)
    while start < lines.count:
        first, stop = &lines.items[start], start + 1
        while stop < lines.count and lines.items[stop].y - first.y < min(first.height,
                                                                         lines.items[stop].height) / 2:
            stop += 1
        qsort(lines.items + start, stop - start, sizeof(Line), by_left)
        start = stop
