# Bilinear resampling of a view of the image, one row at a time.

cdef enum:
    MAX_VIEW_WIDTH = 2048
    BLOCK_PIXELS = GATHER_BYTES / 2  # outputs that are gathered from one block of source bytes
    MAX_BLOCKS = MAX_VIEW_WIDTH / BLOCK_PIXELS
    BLEND_BITS = 6
    POINT_BITS = 32  # positions are fixed-point, so a pixel does not depend on which tile it falls in
    NO_ROW = -2
    SPAN_BITS = 6  # a row is 32 spans of 64 pixels, which can be left out one by one

cdef uint32_t ALL_SPANS = 0xFFFFFFFFU
# Larger steps go to the next octave. Under 2, a block's sources fit in one gather; 1.7 also limits aliasing.
cdef double LARGEST_STEP = 1.7

cdef struct View:
    # The top left corner of the view, and the width and height of one of its pixels, in pixels of the image.
    double x
    double y
    double step
    double row_step

cdef struct Resampler:
    int16_t[2][3][MAX_VIEW_WIDTH] stretched  # the last even and odd source rows, resampled along x
    uint8_t[2 * MAX_VIEW_WIDTH] sources  # each output's two bytes within its block
    int8_t[2 * MAX_VIEW_WIDTH] blends  # and their weights
    int32_t[MAX_BLOCKS] block_starts
    int[2] stretched_rows
    const Octave* octave
    int channels
    int width
    uint32_t spans  # a bit for each span that is wanted
    int64_t left
    int64_t top
    int64_t step
    int64_t row_step


cdef inline int64_t to_fixed(double value) noexcept nogil:
    return <int64_t>floor(value * <double>(<int64_t>1 << POINT_BITS) + 0.5)


cdef inline int64_t within_frame(int64_t position, int size) noexcept nogil:
    return max(-(<int64_t>1 << POINT_BITS), min(position, <int64_t>size << POINT_BITS))


cdef inline bint is_wanted(uint32_t spans, Py_ssize_t pixel, int count) noexcept nogil:
    """Whether any is wanted of `count` pixels, which lie in one span or fill whole ones."""
    return (spans >> (pixel >> SPAN_BITS)) & ((1 << blocks_of(count, 1 << SPAN_BITS)) - 1) != 0


cdef inline void want_spans(Resampler* resampler, uint32_t spans) noexcept nogil:
    if spans & ~resampler.spans:
        resampler.stretched_rows[0] = resampler.stretched_rows[1] = NO_ROW
    resampler.spans = spans


cdef void plan_gathers(Resampler* resampler) noexcept nogil:
    """Fill `sources`, `blends` and `block_starts`, in loops that the compiler can vectorise."""
    cdef int32_t[MAX_VIEW_WIDTH] places  # with BLEND_BITS of fraction
    cdef int64_t origin = resampler.left + (<int64_t>1 << (POINT_BITS - BLEND_BITS - 1))
    cdef int64_t step = resampler.step
    cdef Py_ssize_t width = resampler.width, x, block, n
    cdef int size = resampler.octave.width, start, left, blend
    for x in range(width):
        places[x] = within_frame(origin + x * step, size) >> (POINT_BITS - BLEND_BITS)
    for block in range(width // BLOCK_PIXELS):
        start = resampler.block_starts[block] = places[block * BLOCK_PIXELS] >> BLEND_BITS
        for n in range(BLOCK_PIXELS):
            x = block * BLOCK_PIXELS + n
            left, blend = (places[x] >> BLEND_BITS) - start, places[x] & ((1 << BLEND_BITS) - 1)
            resampler.sources[2 * x], resampler.sources[2 * x + 1] = left, left + 1
            resampler.blends[2 * x], resampler.blends[2 * x + 1] = (1 << BLEND_BITS) - blend, blend


cdef void aim(Resampler* resampler, const Octaves* source, View view, int first_column,
              int width) noexcept nogil:
    """Prepare to resample `width` columns of a view. Rows are written in whole vectors."""
    cdef int index = 0
    while max(view.step, view.row_step) >= LARGEST_STEP and index + 1 < source.count:
        view = View(view.x / 2, view.y / 2, view.step / 2, view.row_step / 2)
        index += 1
    resampler.octave = &source.octaves[index]
    resampler.channels = source.channels
    resampler.width = round_up(width, VECTOR_BYTES)
    resampler.step, resampler.row_step = to_fixed(view.step), to_fixed(view.row_step)
    resampler.top = to_fixed(view.y + view.row_step / 2 - 0.5)
    resampler.left = to_fixed(view.x + view.step / 2 - 0.5) + first_column * resampler.step
    resampler.stretched_rows[0] = resampler.stretched_rows[1] = NO_ROW
    resampler.spans = ALL_SPANS
    plan_gathers(resampler)


cdef void stretch_row(Resampler* resampler, int y) noexcept nogil:
    cdef const uint8_t* rows[3]
    cdef int32_t[2] starts
    cdef vec sources, blends
    cdef Py_ssize_t x = 0, width = resampler.width, channel, block, slot = y & 1
    cdef uint32_t spans = resampler.spans
    cdef ptrdiff_t ahead = 2 * resampler.octave.stride  # rows are too short for the processor to see coming
    cdef bint colour = resampler.channels == 3
    if resampler.stretched_rows[slot] == y:
        return
    resampler.stretched_rows[slot] = y
    for channel in range(3):
        rows[channel] = resampler.octave.planes[channel] + y * resampler.octave.stride
    while x < width:
        if not is_wanted(spans, x, VECTOR_WORDS):
            x += 1 << SPAN_BITS
            continue
        sources, blends = v_load(&resampler.sources[2 * x]), v_load(&resampler.blends[2 * x])
        for block in range(VECTOR_WORDS // BLOCK_PIXELS):
            starts[block] = resampler.block_starts[<size_t>x // BLOCK_PIXELS + block]
        for channel in range(3):
            if colour or channel == 0:
                prefetch(rows[channel] + starts[0], ahead)
                v_store(&resampler.stretched[slot][channel][x],
                        v_dot_bytes(v_gather(rows[channel], starts, sources), blends))
        x += VECTOR_WORDS


cdef inline bint is_blank_row(const Resampler* resampler, int y) noexcept nogil:
    """Whether a row of the view lies beyond the image, and so is all background."""
    cdef int64_t position = resampler.top + y * resampler.row_step, one = <int64_t>1 << POINT_BITS
    return position <= -one or position >= resampler.octave.height * one


cdef void resample_row(Resampler* resampler, int y, uint8_t* out, ptrdiff_t plane_stride) noexcept nogil:
    """Write row `y` of the view into three planes."""
    cdef int64_t position = within_frame(resampler.top + y * resampler.row_step, resampler.octave.height)
    cdef int upper = position >> POINT_BITS
    cdef int16_t fraction = (position >> (POINT_BITS - 15)) & 0x7FFF
    cdef int lower = upper + (fraction != 0)
    cdef vec blend = v_splat16(fraction), to_byte = v_splat16(1 << (15 - BLEND_BITS)), above
    cdef vec[2] mixed
    cdef const int16_t* upper_row
    cdef const int16_t* lower_row
    cdef Py_ssize_t channel, x, half, width = resampler.width
    cdef uint32_t spans = resampler.spans
    stretch_row(resampler, upper)
    stretch_row(resampler, lower)
    for channel in range(resampler.channels):
        upper_row = resampler.stretched[upper & 1][channel]
        lower_row = resampler.stretched[lower & 1][channel]
        x = 0
        while x < width:
            if not is_wanted(spans, x, VECTOR_BYTES):
                x += 1 << SPAN_BITS
                continue
            for half in range(2):
                above = v_load(upper_row + x + half * VECTOR_WORDS)
                mixed[half] = v_sub16(v_load(lower_row + x + half * VECTOR_WORDS), above)
                mixed[half] = v_scale16(v_add16(above, v_scale16(mixed[half], blend)), to_byte)
            v_store(out + channel * plane_stride + x, v_pack_bytes(mixed[0], mixed[1]))
            x += VECTOR_BYTES
    for channel in range(resampler.channels, 3):
        memcpy(out + channel * plane_stride, out, width)
