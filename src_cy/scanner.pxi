# The 2,319-weight network over a whole view, on bytes. Rows stream through small rings and stay in the cache.
#
#   pixels  3 maps        --6x6, stride 2 (C1 and S1 folded)-->  S1  12 maps
#   S1      4 triplets    --4x4, stride 2 (C2 and S2 folded)-->  S2  14 maps
#   S2      one map each  --7x14-->  N1  14 neurons  --1x1-->  N2, the response
#
# Every neuron is clamp(scale(start + sum of weight * input, gain), 0, top), summed in 16 bits. Partial sums
# may wrap round; fasttext_det/scanner.py rounds the weights so that the whole sum always fits.

cdef enum:
    WINDOW_WIDTH = 64
    WINDOW_HEIGHT = 36
    WINDOW_STEP = 4
    S1_TOP = 63
    S2_TOP = 63
    N1_TOP = 127
    RESPONSE_TOP = 254
    RESPONSE_ZERO = RESPONSE_TOP / 2

    TILE_COLUMNS = 448  # windows across: as many whole vectors as fit in MAX_VIEW_WIDTH
    PART_WINDOWS = PART_WIDTH / WINDOW_STEP
    N1_ROWS = 4  # rows of windows that share their loads
    # Each map's row is a little over a power of two long, so that rows do not collide in the cache.
    PIXEL_ROW = MAX_VIEW_WIDTH + CACHE_LINE
    S1_ROW = MAX_VIEW_WIDTH / 2 + CACHE_LINE
    S2_ROW = MAX_VIEW_WIDTH / 4 + CACHE_LINE
    S2_RING = N1_ROWS + 6

cdef struct Neuron:
    int32_t start
    int32_t gain

cdef struct ScannerWeights:
    # Each entry fills a 32-bit lane: a word twice, or the weights of two neighbouring bytes twice.
    int32_t[3][6][3][4] c1  # channel, row, pair of columns, map
    int32_t[4][3][4][2][5] c2  # triplet, channel, row, pair of columns, reader
    int32_t[4][5] c2_readers  # the five S2 maps that read each triplet
    int32_t[14][7][7] n1  # map, pair of columns, row
    int32_t[14] n2
    Neuron[12] s1_neurons  # 4 * channel + map
    Neuron[14] s2_neurons
    Neuron[14] n1_neurons
    Neuron n2_neuron

cdef struct ScannerRows:
    uint8_t[6][3][PIXEL_ROW] pixels
    uint8_t[4][12][S1_ROW] s1
    uint8_t[14][S2_RING][S2_ROW] s2

cdef struct Tile:
    # A rectangle of windows.
    int column
    int row
    int columns
    int rows
    bint skip_flat  # answer -1 where the view is flat, without computing it


cdef inline vec add_products(vec total, vec inputs, vec weights) noexcept nogil:
    return v_settled(v_add16(total, v_dot_bytes(inputs, weights)))


cdef inline vec fire(vec total, const Neuron* neuron, int top) noexcept nogil:
    """The sigmoid's upper half; packing into bytes, or the caller, cuts off what is below zero."""
    return v_min16(v_scale16(total, v_splat32(neuron.gain)), v_splat16(top))


# A vector of bytes takes two vectors of sums, its halves. Next to a flat part or at the end of a row only one
# is needed, which in a small level saves much of the work.

cdef inline int halves_at(uint32_t spans, Py_ssize_t x, int width, int pixels_each) noexcept nogil:
    """How many halves in a row are wanted from output `x` on, up to two."""
    if not is_wanted(spans, pixels_each * x, pixels_each * VECTOR_WORDS):
        return 0
    x += VECTOR_WORDS
    return 1 + (x < width and is_wanted(spans, pixels_each * x, pixels_each * VECTOR_WORDS))


cdef inline void store_fired(uint8_t* out, const vec* sums, int halves, const Neuron* neuron,
                             int top) noexcept nogil:
    cdef vec fired = v_pack_bytes(fire(sums[0], neuron, top), fire(sums[halves - 1], neuron, top))
    memcpy(out, &fired, halves * VECTOR_WORDS)


cdef inline void compute_s1_vector(const ScannerWeights* weights, const uint8_t** inputs, Py_ssize_t channel,
                                   Py_ssize_t x, uint8_t* out, Count* _halves) noexcept nogil:
    cdef const Neuron* neurons = &weights.s1_neurons[4 * channel]
    cdef vec[4][2] sums
    cdef vec[2] pixels
    cdef vec pair
    cdef Py_ssize_t row, column, m, half, halves = sizeof(Count)
    for m in range(4):
        sums[m][0] = sums[m][1] = v_splat32(neurons[m].start)
    for row in range(6):
        for column in range(3):
            for half in range(halves):
                pixels[half] = v_load(inputs[row] + 2 * (x + column) + half * VECTOR_BYTES)
            for m in range(4):
                pair = v_splat32(weights.c1[channel][row][column][m])
                for half in range(halves):
                    sums[m][half] = add_products(sums[m][half], pixels[half], pair)
    for m in range(4):
        store_fired(out + m * S1_ROW + x, sums[m], halves, &neurons[m], S1_TOP)


cdef void compute_s1_row(const ScannerWeights* weights, ScannerRows* rows, int y, int width,
                         uint32_t spans) noexcept nogil:
    cdef const uint8_t* inputs[6]
    cdef uint8_t* out
    cdef Py_ssize_t channel, x, row, halves
    for channel in range(3):
        out = rows.s1[y % 4][4 * channel]
        for row in range(6):
            inputs[row] = rows.pixels[(2 * y + row) % 6][channel]
        x = 0
        while x < width:
            halves = halves_at(spans, x, width, 2)
            if halves == 2:
                compute_s1_vector(weights, inputs, channel, x, out, TWO)
            elif halves == 1:
                compute_s1_vector(weights, inputs, channel, x, out, ONE)
            x += max(halves, 1) * VECTOR_WORDS


cdef void repeat_s1_row(ScannerRows* rows, int y, int width) noexcept nogil:
    cdef Py_ssize_t m, n
    for m in range(12):
        for n in range(blocks_of(width, VECTOR_BYTES)):
            v_store(&rows.s1[y % 4][m][n * VECTOR_BYTES], v_load(&rows.s1[(y - 1) % 4][m][n * VECTOR_BYTES]))


cdef inline void compute_s2_vector(const ScannerWeights* weights, ScannerRows* rows, int y, Py_ssize_t x,
                                   Count* _halves) noexcept nogil:
    cdef const uint8_t* corner
    cdef const int32_t* readers
    cdef vec[14][2] totals
    cdef vec[5][2] sums
    cdef vec[2] inputs
    cdef vec pair
    cdef Py_ssize_t triplet, channel, row, column, m, half, halves = sizeof(Count)
    for m in range(14):
        totals[m][0] = totals[m][1] = v_splat32(weights.s2_neurons[m].start)
    for triplet in range(4):
        readers = weights.c2_readers[triplet]
        for m in range(5):
            sums[m][0], sums[m][1] = totals[readers[m]][0], totals[readers[m]][1]
        for channel in range(3):
            for row in range(4):
                corner = &rows.s1[(2 * y + row) & 3][4 * channel + triplet][2 * x]
                for column in range(2):
                    for half in range(halves):
                        inputs[half] = v_load(corner + 2 * column + half * VECTOR_BYTES)
                    for m in range(5):
                        pair = v_splat32(weights.c2[triplet][channel][row][column][m])
                        for half in range(halves):
                            sums[m][half] = add_products(sums[m][half], inputs[half], pair)
        for m in range(5):
            totals[readers[m]][0], totals[readers[m]][1] = sums[m][0], sums[m][1]
    for m in range(14):
        store_fired(&rows.s2[m][y % S2_RING][x], totals[m], halves, &weights.s2_neurons[m], S2_TOP)


cdef void compute_s2_row(const ScannerWeights* weights, ScannerRows* rows, int y, int width,
                         uint32_t spans) noexcept nogil:
    cdef Py_ssize_t x, halves
    x = 0
    while x < width:
        halves = halves_at(spans, x, width, 4)
        if halves == 2:
            compute_s2_vector(weights, rows, y, x, TWO)
        elif halves == 1:
            compute_s2_vector(weights, rows, y, x, ONE)
        x += max(halves, 1) * VECTOR_WORDS


cdef inline void compute_response_vectors(const ScannerWeights* weights, const ScannerRows* rows,
                                          const Py_ssize_t* ring, Py_ssize_t x, int count, uint8_t* out,
                                          ptrdiff_t stride, Count* _halves) noexcept nogil:
    """Here one vector of sums has the even windows and one the odd, or else a single one has both."""
    cdef vec[N1_ROWS][2] n2
    cdef vec[N1_ROWS] n1
    cdef vec[7] pairs
    cdef vec inputs, zero = v_splat16(0)
    cdef const uint8_t* corner
    cdef const uint8_t* at
    cdef Py_ssize_t odd, m, column, row, window, halves = sizeof(Count)
    for window in range(N1_ROWS):
        n2[window][0] = n2[window][1] = v_splat32(weights.n2_neuron.start)
    for m in range(14):
        for odd in range(halves):
            for window in range(N1_ROWS):
                n1[window] = v_splat32(weights.n1_neurons[m].start)
            for column in range(7):
                corner = &rows.s2[m][0][x + odd + 2 * column]
                for row in range(7):
                    pairs[row] = v_splat32(weights.n1[m][column][row])
                for row in range(S2_RING):
                    at = corner + ring[row]
                    inputs = v_settled(v_load(at) if halves == 2 else v_load_halves(at, at + 1))
                    for window in range(N1_ROWS):
                        if 0 <= row - window < 7:
                            n1[window] = add_products(n1[window], inputs, pairs[row - window])
            for window in range(N1_ROWS):
                inputs = v_max16(fire(n1[window], &weights.n1_neurons[m], N1_TOP), zero)
                n2[window][odd] = add_products(n2[window][odd], inputs, v_splat32(weights.n2[m]))
    for window in range(count):
        for odd in range(2):
            n2[window][odd] = v_max16(fire(n2[window][odd], &weights.n2_neuron, RESPONSE_TOP), zero)
        at = <const uint8_t*>n2[window] + halves * VECTOR_WORDS  # the odd windows
        inputs = v_add16(n2[window][0], v_shift_left16(v_load(at), 8))
        memcpy(out + window * stride + x, &inputs, halves * VECTOR_WORDS)


cdef void compute_responses(const ScannerWeights* weights, const ScannerRows* rows, int y, int count,
                            int width, uint32_t spans, uint8_t* out, ptrdiff_t stride) noexcept nogil:
    """N1 and N2 for `count` rows of windows from row `y`."""
    cdef Py_ssize_t[S2_RING] ring
    cdef Py_ssize_t x, n, row, halves
    for row in range(S2_RING):
        ring[row] = (y + row) % S2_RING * S2_ROW
    x = 0
    while x < width:
        halves = halves_at(spans, x, width, 4)
        if halves == 2:
            compute_response_vectors(weights, rows, ring, x, count, out, stride, TWO)
        elif halves == 1:
            compute_response_vectors(weights, rows, ring, x, count, out, stride, ONE)
        x += max(halves, 1) * VECTOR_WORDS
    for n in range(blocks_of(width, PART_WINDOWS)):
        if not is_wanted(spans, n * PART_WIDTH, PART_WIDTH):
            for row in range(count):
                memset(out + row * stride + n * PART_WINDOWS, 0, PART_WINDOWS)


cdef uint32_t busy_spans(const Resampler* resampler, Tile tile, int row) noexcept nogil:
    """The spans in which windows start that are worth computing, for N1_ROWS rows from `row` on."""
    if row >= tile.rows:
        return 0
    if not tile.skip_flat:
        return ALL_SPANS
    return ~flat_spans(resampler, WINDOW_WIDTH // 2, WINDOW_STEP * (tile.row + row) + WINDOW_HEIGHT // 2,
                       blocks_of(tile.columns, PART_WINDOWS), WINDOW_STEP * (N1_ROWS - 1))


cdef void scan_tile(const ScannerWeights* weights, ScannerRows* rows, Resampler* resampler,
                    const Octaves* source, View view, Tile tile, uint8_t* out,
                    ptrdiff_t stride) noexcept nogil:
    """Write the responses of up to TILE_COLUMNS columns of windows, in whole vectors, from `out` on."""
    cdef int s2_width = tile.columns + 13, s1_width = 2 * s2_width + 2
    cdef int pixel_rows = 0, s1_rows = 0, s2_rows = 0, done = 0, blank_rows = 0, count, y
    cdef uint32_t busy, next_busy, last_busy, inputs
    cdef uint32_t own_spans = ALL_SPANS >> (32 - 2 * blocks_of(tile.columns, PART_WINDOWS))
    aim(resampler, source, view, WINDOW_STEP * tile.column, 2 * s1_width + 4)
    next_busy, last_busy = busy_spans(resampler, tile, 0), busy_spans(resampler, tile, N1_ROWS)
    while done < tile.rows:
        count = min(<int>N1_ROWS, tile.rows - done)
        # Rows made for these windows also serve the next two sets, and windows reach into the next span.
        busy, next_busy, last_busy = next_busy, last_busy, busy_spans(resampler, tile, done + 2 * N1_ROWS)
        inputs = (busy | next_busy | last_busy) & own_spans
        inputs |= inputs << 1
        if inputs & ~resampler.spans:  # the last rows lack these spans, so they cannot be repeated
            blank_rows = 0
        want_spans(resampler, inputs)
        while s2_rows < done + count + 6:
            while s1_rows < 2 * s2_rows + 4:
                while pixel_rows < 2 * s1_rows + 6:
                    y = WINDOW_STEP * tile.row + pixel_rows
                    blank_rows = blank_rows + 1 if is_blank_row(resampler, y) else 0
                    if blank_rows <= 6:  # after that, the ring holds the same row already
                        resample_row(resampler, y, rows.pixels[pixel_rows % 6][0], PIXEL_ROW)
                    pixel_rows += 1
                if blank_rows >= 8:  # this row's pixels and the last one's: margins are much of a small level
                    repeat_s1_row(rows, s1_rows, s1_width)
                else:
                    compute_s1_row(weights, rows, s1_rows, s1_width, inputs)
                s1_rows += 1
            compute_s2_row(weights, rows, s2_rows, s2_width, inputs)
            s2_rows += 1
        compute_responses(weights, rows, done, count, tile.columns, busy, out + done * stride, stride)
        done += count
