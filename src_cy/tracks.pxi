# From one level's responses to candidate lines: each is a track of peaks, followed left and right.

cdef enum:
    WIDEST_GAP = 3  # windows without a peak that a track may cross: about one line height
    LEAST_CROWD = 500  # windows: fewer are quick to check, whatever share of their level they are

# Of a level's windows. In harsh noise a tenth respond weakly, and in photos a few in a hundred at most.
cdef double CROWDED_SHARE = 0.06

# A known line wipes responses this far from its centre line and past its ends, in its own heights.
cdef double WIPED_REACH = 0.5, WIPED_OVERHANG = 0.4

cdef struct Level:
    # Window (row, column) is centred on ((column + 0.5) * pitch, (row + 0.5) * pitch) in the image.
    double line_height  # of the text that this level looks for, in pixels of the image
    double pitch
    int columns
    int rows
    uint8_t* responses  # with a row of zeros above and below
    ptrdiff_t stride


cdef inline View view_of(const Level* level) noexcept nogil:
    cdef double step = level.pitch / WINDOW_STEP
    return View((WINDOW_STEP - WINDOW_WIDTH) // 2 * step, (WINDOW_STEP - WINDOW_HEIGHT) // 2 * step,
                step, step)


cdef inline int response_byte(double response) noexcept nogil:
    return max(1, <int>ceil((response + 1) * RESPONSE_ZERO))


cdef bint is_crowded(const Level* level, int least, int strict) noexcept nogil:
    """Whether so many responses lie from `least` to under `strict` that they say nothing."""
    cdef const uint8_t* responses
    cdef int64_t weak = 0
    cdef int row, column, in_row, columns = level.columns
    if strict <= least:
        return False
    for row in range(level.rows):
        responses, in_row = level.responses + row * level.stride, 0
        for column in range(columns):
            in_row += <uint8_t>(responses[column] - least) < <uint8_t>(strict - least)
        weak += in_row
    return weak >= LEAST_CROWD and weak > CROWDED_SHARE * level.rows * columns


cdef inline bint is_peak(const Level* level, int row, int column, int least) noexcept nogil:
    cdef const uint8_t* at = level.responses + row * level.stride + column
    return (0 <= row < level.rows and at[0] >= least and at[0] >= at[-level.stride]
            and at[0] >= at[level.stride])


cdef int take_peak(Level* level, int row, int column, Fit* fit) noexcept nogil:
    """Add a peak to a track and wipe it, with its slopes, from the level. Returns its response."""
    cdef uint8_t* at = level.responses + row * level.stride + column
    cdef int peak = at[0], above = at[-level.stride], below = at[level.stride]
    cdef double y = row + 0.5 + <double>(below - above) / (above + peak + below)
    add_point(fit, (column + 0.5) * level.pitch, y * level.pitch, <double>peak / RESPONSE_TOP)
    at[0] = at[-level.stride] = at[level.stride] = 0
    return peak


cdef int follow(Level* level, int row, int column, int direction, int least, Fit* fit,
                int* highest) noexcept nogil:
    """Follow a track from a peak in one direction. Returns its last column."""
    cdef int[3] turns = [0, -1, 1]
    cdef int last = column, turn
    column += direction
    while 0 <= column < level.columns and abs(column - last) <= WIDEST_GAP + 1:
        for turn in range(3):
            if is_peak(level, row + turns[turn], column, least):
                row, last = row + turns[turn], column
                highest[0] = max(highest[0], take_peak(level, row, column, fit))
                break
        column += direction
    return last


cdef void find_tracks(Level* level, int least, double least_support, Lines* out) noexcept nogil:
    """Append the tracks of responses from `least` up, using up the level's responses."""
    cdef const uint8_t* responses
    cdef int row, column, first, last, highest
    cdef Fit fit
    cdef Line line
    for row in range(level.rows):
        responses = level.responses + row * level.stride
        for column in range(level.columns):
            if responses[column] < least or not is_peak(level, row, column, least):
                continue
            fit = Fit(0, 0, 0, 0, 0)
            highest = take_peak(level, row, column, &fit)
            first = follow(level, row, column, -1, least, &fit, &highest)
            last = follow(level, row, column, 1, least, &fit, &highest)
            if fit.weight >= least_support:
                line = fitted_line(&fit, first * level.pitch, (last + 1) * level.pitch, level.line_height)
                line.score = <double>highest / RESPONSE_TOP
                append(out, line)


cdef void wipe_line(Level* level, const Line* line) noexcept nogil:
    """Wipe the responses that a line found on a coarser level explains, so that it is refined once."""
    cdef double y, reach = WIPED_REACH * line.height / level.pitch, spare = WIPED_OVERHANG * line.height
    cdef int column, row
    for column in range(max(0, <int>((line.left - spare) / level.pitch)),
                        min(level.columns, <int>((line.right + spare) / level.pitch) + 1)):
        y = centre_at(line, (column + 0.5) * level.pitch) / level.pitch - 0.5
        for row in range(max(0, <int>ceil(y - reach)), min(level.rows, <int>floor(y + reach) + 1)):
            level.responses[row * level.stride + column] = 0
