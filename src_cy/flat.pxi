# Finds the parts of a view that are too smooth to hold text, so that the scanner can pass over them.

cdef enum:
    # A part is flat if no two neighbouring pairs of pixels differ by this much in their sum, in any colour.
    # That is a contrast of 9 grey levels, at which the scanner has stopped responding.
    FLAT_STEP = 18
    FLAT_MARGIN = 6  # pixels of the view round a part that count too
    FLAT_ROW_STEP = 3  # every letter is higher than this in its octave
    PART_WIDTH = 2 << SPAN_BITS
    MAX_PARTS = MAX_VIEW_WIDTH / PART_WIDTH


cdef inline int source_pixel(int64_t start, int64_t step, int index, int size) noexcept nogil:
    return max(0, min((start + index * step) >> POINT_BITS, size - 1))


cdef inline vec steepest(vec so_far, const uint8_t* pixels, Py_ssize_t length,
                         ptrdiff_t ahead) noexcept nogil:
    cdef vec ones = v_splat16(0x0101), left, right
    cdef Py_ssize_t x = 0
    while x < length:
        prefetch(pixels + x, ahead)
        left, right = v_dot_bytes(v_load(pixels + x), ones), v_dot_bytes(v_load(pixels + x + 2), ones)
        so_far = v_max16(so_far, v_max16(v_sub16(left, right), v_sub16(right, left)))
        x += VECTOR_BYTES
    return so_far


cdef uint32_t flat_spans(const Resampler* resampler, int left, int top, int parts, int height) noexcept nogil:
    """Two bits for each flat one among `parts` parts of the view, side by side from (left, top)."""
    cdef const Octave* octave = resampler.octave
    cdef int y = source_pixel(resampler.top, resampler.row_step, top - FLAT_MARGIN, octave.height)
    cdef int last_y = source_pixel(resampler.top, resampler.row_step, top + height + FLAT_MARGIN,
                                   octave.height)
    cdef int[MAX_PARTS] starts, lengths
    cdef vec[MAX_PARTS] steps
    cdef int16_t[VECTOR_WORDS] lanes
    cdef const uint8_t* row
    cdef ptrdiff_t ahead = 2 * FLAT_ROW_STEP * octave.stride
    cdef int part, channel, lane, stop
    cdef int16_t largest
    cdef uint32_t spans = 0
    if octave.width < 2 * WIDEST_VECTOR:  # reads run on into the next row, which must be long enough
        return 0
    for part in range(parts):
        starts[part] = source_pixel(resampler.left, resampler.step, left - FLAT_MARGIN, octave.width) - 1
        left += PART_WIDTH
        stop = source_pixel(resampler.left, resampler.step, left + FLAT_MARGIN, octave.width)
        lengths[part], steps[part] = round_up(stop - starts[part], WIDEST_VECTOR), v_splat16(0)
    while y <= last_y:
        for channel in range(resampler.channels):
            row = octave.planes[channel] + y * octave.stride
            for part in range(parts):
                steps[part] = steepest(steps[part], row + starts[part], lengths[part], ahead)
        y += FLAT_ROW_STEP
    for part in range(parts):
        v_store(lanes, steps[part])
        largest = 0
        for lane in range(VECTOR_WORDS):
            largest = max(largest, lanes[lane])
        if largest < FLAT_STEP:
            spans |= 3U << (2 * part)
    return spans
