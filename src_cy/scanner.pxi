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


cdef inline void store_fired(uint8_t* out, vec left, vec right, const Neuron* neuron, int top) noexcept nogil:
    v_store(out, v_pack_bytes(fire(left, neuron, top), fire(right, neuron, top)))


cdef void compute_s1_row(const ScannerWeights* weights, ScannerRows* rows, int y, int width,
                         uint32_t spans) noexcept nogil:
    cdef const uint8_t* inputs[6]
    cdef vec[4] left, right
    cdef vec left_inputs, right_inputs, pair
    cdef const Neuron* neurons
    cdef Py_ssize_t channel, x, row, column, m
    for channel in range(3):
        neurons = &weights.s1_neurons[4 * channel]
        for row in range(6):
            inputs[row] = rows.pixels[(2 * y + row) % 6][channel]
        x = 0
        while x < width:
            if not is_wanted(spans, 2 * x, 2 * VECTOR_BYTES):
                x += VECTOR_BYTES
                continue
            for m in range(4):
                left[m] = right[m] = v_splat32(neurons[m].start)
            for row in range(6):
                for column in range(3):
                    left_inputs = v_load(inputs[row] + 2 * (x + column))
                    right_inputs = v_load(inputs[row] + 2 * (x + column) + VECTOR_BYTES)
                    for m in range(4):
                        pair = v_splat32(weights.c1[channel][row][column][m])
                        left[m] = add_products(left[m], left_inputs, pair)
                        right[m] = add_products(right[m], right_inputs, pair)
            for m in range(4):
                store_fired(&rows.s1[y % 4][4 * channel + m][x], left[m], right[m], &neurons[m], S1_TOP)
            x += VECTOR_BYTES


cdef void compute_s2_row(const ScannerWeights* weights, ScannerRows* rows, int y, int width,
                         uint32_t spans) noexcept nogil:
    cdef const uint8_t* inputs
    cdef const int32_t* readers
    cdef vec[14] lefts, rights
    cdef vec[5] left, right
    cdef vec left_inputs, right_inputs, pair
    cdef Py_ssize_t x = 0, triplet, channel, row, column, m
    while x < width:
        if not is_wanted(spans, 4 * x, 4 * VECTOR_BYTES):
            x += VECTOR_BYTES
            continue
        for m in range(14):
            lefts[m] = rights[m] = v_splat32(weights.s2_neurons[m].start)
        for triplet in range(4):
            readers = weights.c2_readers[triplet]
            for m in range(5):
                left[m], right[m] = lefts[readers[m]], rights[readers[m]]
            for channel in range(3):
                for row in range(4):
                    inputs = &rows.s1[(2 * y + row) & 3][4 * channel + triplet][2 * x]
                    for column in range(2):
                        left_inputs = v_load(inputs + 2 * column)
                        right_inputs = v_load(inputs + 2 * column + VECTOR_BYTES)
                        for m in range(5):
                            pair = v_splat32(weights.c2[triplet][channel][row][column][m])
                            left[m] = add_products(left[m], left_inputs, pair)
                            right[m] = add_products(right[m], right_inputs, pair)
            for m in range(5):
                lefts[readers[m]], rights[readers[m]] = left[m], right[m]
        for m in range(14):
            store_fired(&rows.s2[m][y % S2_RING][x], lefts[m], rights[m], &weights.s2_neurons[m], S2_TOP)
        x += VECTOR_BYTES


cdef void compute_responses(const ScannerWeights* weights, const ScannerRows* rows, int y, int count,
                            int width, uint32_t spans, uint8_t* out, ptrdiff_t stride) noexcept nogil:
    """N1 and N2 for `count` rows of windows from row `y`. A load serves even windows or odd ones."""
    cdef Py_ssize_t[S2_RING] ring
    cdef vec[2][N1_ROWS] n2
    cdef vec[N1_ROWS] n1
    cdef vec[7] pairs
    cdef vec inputs, zero = v_splat16(0)
    cdef const uint8_t* corner
    cdef Py_ssize_t x = 0, odd, m, column, row, window
    for row in range(S2_RING):
        ring[row] = (y + row) % S2_RING * S2_ROW
    while x < width:
        if not is_wanted(spans, 4 * x, 4 * VECTOR_BYTES):
            x += VECTOR_BYTES
            continue
        for odd in range(2):
            for window in range(N1_ROWS):
                n2[odd][window] = v_splat32(weights.n2_neuron.start)
        for m in range(14):
            for odd in range(2):
                for window in range(N1_ROWS):
                    n1[window] = v_splat32(weights.n1_neurons[m].start)
                for column in range(7):
                    corner = &rows.s2[m][0][x + odd + 2 * column]
                    for row in range(7):
                        pairs[row] = v_splat32(weights.n1[m][column][row])
                    for row in range(S2_RING):
                        inputs = v_settled(v_load(corner + ring[row]))
                        for window in range(N1_ROWS):
                            if 0 <= row - window < 7:
                                n1[window] = add_products(n1[window], inputs, pairs[row - window])
                for window in range(N1_ROWS):
                    inputs = v_max16(fire(n1[window], &weights.n1_neurons[m], N1_TOP), zero)
                    n2[odd][window] = add_products(n2[odd][window], inputs, v_splat32(weights.n2[m]))
        for window in range(count):
            for odd in range(2):
                n2[odd][window] = v_max16(fire(n2[odd][window], &weights.n2_neuron, RESPONSE_TOP), zero)
            v_store(out + window * stride + x, v_add16(n2[0][window], v_shift_left16(n2[1][window], 8)))
        x += VECTOR_BYTES
    for column in range(blocks_of(width, PART_WINDOWS)):  # a wide vector may have run over a flat part
        if not is_wanted(spans, column * PART_WIDTH, PART_WIDTH):
            for window in range(count):
                memset(out + window * stride + column * PART_WINDOWS, 0, PART_WINDOWS)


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
    cdef int pixel_rows = 0, s1_rows = 0, s2_rows = 0, done = 0, count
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
        want_spans(resampler, inputs)
        while s2_rows < done + count + 6:
            while s1_rows < 2 * s2_rows + 4:
                while pixel_rows < 2 * s1_rows + 6:
                    resample_row(resampler, WINDOW_STEP * tile.row + pixel_rows,
                                 rows.pixels[pixel_rows % 6][0], PIXEL_ROW)
                    pixel_rows += 1
                compute_s1_row(weights, rows, s1_rows, s1_width, inputs)
                s1_rows += 1
            compute_s2_row(weights, rows, s2_rows, s2_width, inputs)
            s2_rows += 1
        compute_responses(weights, rows, done, count, tile.columns, busy, out + done * stride, stride)
        done += count
