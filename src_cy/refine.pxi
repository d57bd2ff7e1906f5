# From a candidate to lines: the refiner marks text along its strip, and each run of marks is a line.
# A line that sat badly in its strip, or ran out of it, is looked at again in a strip of its own.

cdef enum:
    # A column's answers: whether each of its cells is text, as logits, then the line's top and bottom.
    CELLS = 4
    CELL_WIDTH = COLUMN_WIDTH / CELLS
    EDGE_UNIT = 4  # pixels of the strip per unit of a top or bottom answer
    CONTEXT_COLUMNS = 5  # how far the refiner sees: pieces of a long strip overlap by this much

# These were chosen on validation images; accuracy is flat around them.
cdef enum:
    MAX_PASSES = 4
    WIDEST_RUN_GAP = 6  # cells: three quarters of a line height
    LARGEST_JUMP = 5  # pixels of the strip that a run's centre may move between columns
    RIM_CELLS = 2  # at each end of a run: text fades out there, so its score leaves them out
    OPEN_END = 2  # a run that stops fewer cells than this from the strip's end may go on beyond it

cdef double FAINT_LOGIT = -0.5  # cells under this have little say in where a line's edges lie
cdef double SURE_LOGIT = 6  # no cell counts for more, so a few sure ones cannot carry a doubtful run
cdef double SECOND_CHANCE = 2.6  # a line this many times as far from 1 as the threshold may still pass
# A line taller than a speck, in pixels, loses at most this for being short; with more, a lone "1" is lost.
cdef double TALLEST_SPECK = 20, TALL_PENALTY = 0.6
cdef double LARGE_LINE = 0.2  # of the image's mean side: the height that earns the whole size bonus
# In line heights:
cdef double SPARE = 1.1  # of strip at each end of a line
cdef double GROWTH = 4  # added at an open end, times the passes so far
cdef double LEVEL_RISE = 0.15  # a line that rises less from end to end gets a level strip, which is cheaper
cdef double WELL_CENTRED = 0.22
cdef double WELL_SCALED = 1.25  # a ratio

cdef struct Column:
    int16_t[CELLS] logits
    int16_t top
    int16_t bottom

cdef struct Scoring:
    double threshold
    double least_logit  # fasttext_det/model.py explains these four
    double short_penalty
    double size_bonus
    double sure_score

cdef struct RefinerMemory:
    StripPixels pixels
    Buffer maps
    Buffer columns
    Lines pending
    Lines runs


cdef bint read_strip(const Refiner* refiner, RefinerMemory* memory, Resampler* resampler,
                     const Octaves* source, const Strip* strip, int count) noexcept nogil:
    """Put the refiner's answers for `count` columns in `memory.columns`. Returns false if memory ran out."""
    cdef const int16_t* answers
    cdef int done = 0, first, stop, width, n
    if not (reserve(&memory.maps, refiner.memory_bytes)
            and reserve(&memory.columns, round_up(count, 256) * sizeof(Column))):
        return False
    while done < count:
        first = max(0, done - CONTEXT_COLUMNS)
        stop = min(count, first + MAX_COLUMNS)
        width = (stop - first) * COLUMN_WIDTH
        cut_strip(&memory.pixels, resampler, source, strip, first * COLUMN_WIDTH, width)
        even_contrast(&memory.pixels, width, memory.maps.data + MAP_MARGIN)
        answers = run_refiner(refiner, memory.maps.data, stop - first)
        if stop < count:
            stop -= CONTEXT_COLUMNS
        for n in range(done, stop):
            memcpy(<Column*>memory.columns.data + n, answers + (n - first) * ANSWER_CHANNELS, sizeof(Column))
        done = stop
    return True


cdef int strip_along(const Line* line, double stretch, int image_width, Strip* strip) noexcept nogil:
    """Lay a strip over a line, with room at each end for it to grow. Returns its number of columns."""
    cdef double row_step = line.height / STRIP_INK, step = row_step / stretch, spare = SPARE * line.height
    cdef double left = max(line.left - spare, -line.height)
    cdef double right = min(line.right + spare, image_width + line.height)
    cdef int columns = max(1, <int>((right - left) / (COLUMN_WIDTH * step) + 0.5))
    cdef Line axis = line[0]
    if fabs(axis.slope) * length_of(line) < LEVEL_RISE * line.height:
        axis.slope = 0
    left = (left + right - columns * COLUMN_WIDTH * step) / 2
    strip.view = View(left, centre_at(&axis, left) - STRIP_HEIGHT // 2 * row_step, step, row_step)
    strip.slope = axis.slope / stretch
    return columns


cdef inline double logit_at(const Column* columns, int cell) noexcept nogil:
    return <double>columns[cell // CELLS].logits[cell % CELLS] / ANSWER_ONE


cdef inline double edge_at(int16_t answer, int side) noexcept nogil:
    """A top (side -1) or bottom (side 1) edge, in pixels of the strip from its middle."""
    return side * (STRIP_INK // 2) + <double>(answer * EDGE_UNIT) / ANSWER_ONE


cdef int end_of_run(const Column* columns, int cells, int first, double least_logit) noexcept nogil:
    """The cell after a run's last. A run crosses short gaps, but not a jump to another line."""
    cdef const Column* last
    cdef const Column* here
    cdef int stop = first + 1, cell = stop, jump
    while cell < cells and cell - stop <= WIDEST_RUN_GAP:
        if logit_at(columns, cell) > least_logit:
            last, here = &columns[(stop - 1) // CELLS], &columns[cell // CELLS]
            jump = abs(here.top + here.bottom - last.top - last.bottom)
            if jump * EDGE_UNIT > 2 * LARGEST_JUMP * ANSWER_ONE:
                break
            stop = cell + 1
        cell += 1
    return stop


cdef double mean_logit(const Column* columns, int first, int stop) noexcept nogil:
    cdef int cell, rim = min(<int>RIM_CELLS, (stop - first - 1) // 3)
    cdef double total = 0
    for cell in range(first + rim, stop - rim):
        total += min(logit_at(columns, cell), SURE_LOGIT)
    return total / (stop - first - 2 * rim)


cdef Line line_of_run(const Column* columns, const Strip* strip, int first, int stop) noexcept nogil:
    """Its score is the run's mean logit."""
    cdef double step = strip.view.step, top, bottom, x, weight, heights = 0
    cdef Fit fit = Fit(0, 0, 0, 0, 0)
    cdef Line line
    cdef int cell
    for cell in range(first, stop):
        weight = max(min(logit_at(columns, cell), SURE_LOGIT) - FAINT_LOGIT, 0) + 0.1
        top, bottom = edge_at(columns[cell // CELLS].top, -1), edge_at(columns[cell // CELLS].bottom, 1)
        x = (cell + 0.5) * CELL_WIDTH
        add_point(&fit, x, (top + bottom) / 2, weight)
        heights += weight * (bottom - top)
    heights = max(<double>(STRIP_INK // 3), min(heights / fit.weight, <double>STRIP_HEIGHT))
    line = fitted_line(&fit, first * CELL_WIDTH, stop * CELL_WIDTH, heights)

    # From the strip back to the image.
    line.y = strip.view.y + (STRIP_HEIGHT // 2 + line.y + strip.slope * (line.left + line.right) / 2) * step
    line.slope = max(-STEEPEST_SLOPE, min(line.slope + strip.slope, STEEPEST_SLOPE))
    line.left, line.right = strip.view.x + line.left * step, strip.view.x + line.right * step
    line.height *= step
    line.support *= step
    line.score = mean_logit(columns, first, stop)
    return line


cdef inline double mean_side(const Image* image) noexcept nogil:
    return sqrt(<double>image.width * image.height)


cdef double score_of(const Line* line, const Image* image, Scoring scoring) noexcept nogil:
    """From a line's mean logit to a score from 0 to 1, allowing for how often its shape is a false alarm."""
    cdef double penalty = scoring.short_penalty * line.height / (length_of(line) + line.height)
    if line.height >= TALLEST_SPECK:
        penalty = min(penalty, TALL_PENALTY)
    cdef double size = line.height / mean_side(image)
    cdef double evidence = line.score - penalty + scoring.size_bonus * min(size / LARGE_LINE, 1.0)
    return 0.5 + 0.5 * evidence / sqrt(evidence * evidence + 4)  # a sigmoid that is the same everywhere


cdef inline bint has_a_chance(double score, Scoring scoring) noexcept nogil:
    return 1 - score <= SECOND_CHANCE * (1 - scoring.threshold)


cdef bint sits_well(const Line* line, const Strip* strip) noexcept nogil:
    """Whether a strip of the line's own would show the refiner much the same."""
    cdef double ink = STRIP_INK * strip.view.step
    cdef double middle = strip.view.y + ink + strip.slope * ((line.left + line.right) / 2 - strip.view.x)
    cdef double drift = fabs(line.y - middle) + fabs(line.slope - strip.slope) * length_of(line) / 2
    return drift < WELL_CENTRED * ink and ink / WELL_SCALED < line.height < ink * WELL_SCALED


cdef bint find_runs(const Refiner* refiner, RefinerMemory* memory, Resampler* resampler,
                    const Octaves* source, Line candidate, Scoring scoring) noexcept nogil:
    """Put a candidate's lines in `memory.runs`, with logits for scores. Returns false if memory ran out."""
    cdef const Column* columns
    cdef Strip strip
    cdef Line line
    cdef int cells, first, stop, width = source.image.width
    cdef double growth, score
    cdef bint open_left, open_right, unsure
    clear(&memory.runs)
    clear(&memory.pending)
    append(&memory.pending, candidate)
    while memory.pending.count > 0:
        memory.pending.count -= 1
        candidate = memory.pending.items[memory.pending.count]
        cells = CELLS * strip_along(&candidate, 1, width, &strip)
        if not read_strip(refiner, memory, resampler, source, &strip, cells // CELLS):
            return False
        columns = <const Column*>memory.columns.data
        stop = 0
        while stop < cells:
            first = stop
            if logit_at(columns, first) <= scoring.least_logit:
                stop += 1
                continue
            stop = end_of_run(columns, cells, first, scoring.least_logit)
            line = line_of_run(columns, &strip, first, stop)
            line.passes = candidate.passes + 1
            score = score_of(&line, &source.image, scoring)
            if shared_length(&line, &candidate) <= 0 or not has_a_chance(score, scoring):
                continue
            open_left = first < OPEN_END and line.left > 0
            open_right = stop > cells - OPEN_END and line.right < width
            unsure = (line.passes == 1 and score < scoring.threshold) or not sits_well(&line, &strip)
            if line.passes < MAX_PASSES and (open_left or open_right or unsure):
                growth = GROWTH * line.passes * line.height
                set_ends(&line, line.left - open_left * growth, line.right + open_right * growth)
                append(&memory.pending, line)
            else:
                append(&memory.runs, line)
    return not (memory.pending.out_of_memory or memory.runs.out_of_memory)
