# The image as colour planes, halved again and again. Every level, patch and strip is resampled from the
# nearest octave, so these 4/3 of the image's bytes are the only pixels that the engine holds whole.

cdef enum:
    MAX_OCTAVES = 21  # halves MAX_SIDE down to one pixel
    BAND_OCTAVES = 6  # a band of rows goes through this many octaves while it is in the cache
    BAND_ROWS = 1 << (BAND_OCTAVES - 1)
    THREAD_PIXELS = 1 << 19  # with fewer pixels than this, a thread costs more than it saves

cdef struct Octave:
    # Each plane has a frame one pixel thick in the background colour: rows and columns run from -1.
    uint8_t* planes[3]
    int width
    int height
    ptrdiff_t stride

cdef struct Octaves:
    Buffer memory
    Image image
    int backdrop
    int channels  # 1 for grey, whose three planes are the same
    uint8_t[3] background
    int count
    Octave[MAX_OCTAVES] octaves


cdef void halve_row(const uint8_t* above, const uint8_t* below, uint8_t* out, int width) noexcept nogil:
    cdef vec ones = v_splat16(0x0101), quarter = v_splat16(1 << 13)
    cdef vec[2] sums
    cdef Py_ssize_t x = 0, half, at
    while x < width and width >= VECTOR_BYTES:
        x = min(x, width - VECTOR_BYTES)  # the last vector overlaps the one before
        for half in range(2):
            at = 2 * x + half * VECTOR_BYTES
            sums[half] = v_add16(v_dot_bytes(v_load(above + at), ones), v_dot_bytes(v_load(below + at), ones))
        v_store(out + x, v_pack_bytes(v_scale16(sums[0], quarter), v_scale16(sums[1], quarter)))
        x += VECTOR_BYTES
    for x in range(x, width):
        out[x] = (above[2 * x] + above[2 * x + 1] + below[2 * x] + below[2 * x + 1] + 2) >> 2


cdef void fill_octave_rows(const Octaves* source, int index, int start, int stop) noexcept nogil:
    cdef const Octave* octave = &source.octaves[index]
    cdef const Octave* larger = &source.octaves[max(index - 1, 0)]
    cdef const uint8_t* above
    cdef uint8_t* rows[3]
    cdef int y, channel, format = source.image.format
    for y in range(start, min(stop, octave.height)):
        for channel in range(3):
            rows[channel] = octave.planes[channel] + y * octave.stride
        if index == 0:
            split_row(&source.image, source.backdrop, y, rows[plane_of(format, 0)], rows[1],
                      rows[plane_of(format, 2)])
        for channel in range(source.channels):
            if index > 0:
                above = larger.planes[channel] + 2 * y * larger.stride
                halve_row(above, above + larger.stride, rows[channel], octave.width)
            (rows[channel] - 1)[0] = rows[channel][octave.width] = source.background[channel]


cdef void fill_band(void* context, int band, int _thread) noexcept nogil:
    cdef const Octaves* source = <const Octaves*>context
    cdef int index
    for index in range(min(source.count, BAND_OCTAVES)):
        fill_octave_rows(source, index, band * (BAND_ROWS >> index), (band + 1) * (BAND_ROWS >> index))


cdef bint build_octaves(Octaves* source, const Image* image, int threads) noexcept nogil:
    """Returns false if memory ran out."""
    cdef Octave* octave
    cdef uint8_t* free_space
    cdef int width = image.width, height = image.height, index, channel
    cdef int64_t plane_bytes = 0
    source.image = image[0]
    source.channels = 1 if image.format == GREY else 3
    source.backdrop = choose_backdrop(image)
    find_background(image, source.backdrop, source.background)

    source.count = 0
    while True:
        octave = &source.octaves[source.count]
        octave.width, octave.height, octave.stride = width, height, width + 2
        plane_bytes += <int64_t>octave.stride * (height + 2)
        source.count += 1
        if width == height == 1:
            break
        width, height = (width + 1) // 2, (height + 1) // 2
    if not reserve(&source.memory, source.channels * plane_bytes + WIDEST_VECTOR):  # gathers read ahead
        return False

    free_space = source.memory.data
    for index in range(source.count):
        octave = &source.octaves[index]
        for channel in range(source.channels):
            octave.planes[channel] = free_space + octave.stride + 1
            memset(free_space, source.background[channel], octave.stride)
            free_space += octave.stride * (octave.height + 2)
            memset(free_space - octave.stride, source.background[channel], octave.stride)
        if source.channels == 1:
            octave.planes[1] = octave.planes[2] = octave.planes[0]

    run_tasks(fill_band, source, blocks_of(image.height, BAND_ROWS),
              min(threads, 1 + plane_bytes // THREAD_PIXELS))
    for index in range(BAND_OCTAVES, source.count):
        fill_octave_rows(source, index, 0, source.octaves[index].height)
    return True
