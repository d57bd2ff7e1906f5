# The paper's last step: look at a candidate at step 1 on a small pyramid, and take its mean activation.

cdef enum:
    VERIFY_LEVELS = 3
    VERIFY_ROWS = 3  # rows of windows per shift: 6 px above and below the centre line

cdef double LEVEL_RATIO = 1.2


cdef Line verified(const ScannerWeights* weights, ScannerRows* rows, Resampler* resampler,
                   const Octaves* source, double ink_height, Line line) noexcept nogil:
    """The line with its score, and with the height and centre at which it responds most."""
    cdef uint8_t[VERIFY_ROWS][TILE_COLUMNS] responses
    cdef double height = line.height / LEVEL_RATIO, step, top, total = 0, y_total = 0, height_total = 0
    cdef int64_t windows = 0, row_total
    cdef int _level, shift, columns, row, column
    cdef View view
    cdef Tile tile
    for _level in range(VERIFY_LEVELS):
        step = height / ink_height
        columns = max(1, <int>(length_of(&line) / (WINDOW_STEP * step) + 0.5))
        for shift in range(WINDOW_STEP * WINDOW_STEP):  # sixteen scans at step 4 make one at step 1
            top = line.y + (shift // WINDOW_STEP + 0.5 - VERIFY_ROWS * WINDOW_STEP // 2) * step
            view = View(line.left + (shift % WINDOW_STEP + 0.5 - WINDOW_WIDTH // 2) * step,
                        top - WINDOW_HEIGHT // 2 * step, step, step)
            tile = Tile(0, 0, 0, VERIFY_ROWS, False)
            while tile.column < columns:
                tile.columns = min(<int>TILE_COLUMNS, columns - tile.column)
                scan_tile(weights, rows, resampler, source, view, tile, responses[0], TILE_COLUMNS)
                for row in range(VERIFY_ROWS):
                    row_total = 0
                    for column in range(tile.columns):
                        row_total += max(0, responses[row][column] - RESPONSE_ZERO)
                    total += row_total
                    y_total += row_total * (top + row * WINDOW_STEP * step)
                    height_total += row_total * height
                windows += VERIFY_ROWS * tile.columns
                tile.column += tile.columns
        height *= LEVEL_RATIO
    line.score = total / (windows * RESPONSE_ZERO)
    if total > 0:
        line.y, line.height = y_total / total, height_total / total
    return line
