# Single stages, for training, for drawing and for the tests. fasttext_det/stages.py describes each.


def backdrop_of(Pixels pixels):
    return choose_backdrop(&pixels.image)


def cut_views(Scratch scratch, Pixels pixels, const double[:, ::1] views, int width, int height):
    if not 0 < width <= MAX_VIEW_WIDTH or height <= 0:
        raise ValueError(f"a view is 1 to {MAX_VIEW_WIDTH} pixels wide")
    padded = np.empty((len(views), 3, height, round_up(width, WIDEST_VECTOR)), np.uint8)
    cdef uint8_t[:, :, :, ::1] out = padded
    cdef int n, y
    cdef View view
    scratch.load(pixels, 1)
    cdef Resampler* resampler = &memory_of(&scratch.workspace, 0).resampler
    for n in range(len(views)):
        view = View(views[n, 0], views[n, 1], views[n, 2], views[n, 2])
        aim(resampler, &scratch.workspace.source, view, 0, width)
        for y in range(height):
            resample_row(resampler, y, &out[n, 0, y, 0], out.strides[1])
    return padded[..., :width]


cdef Strip strip_from(const double[::1] row, double stretch) except *:
    if not fabs(row[3]) <= 0.5 * stretch:
        raise ValueError("a strip's slope is at most a half, once it is stretched")
    return Strip(View(row[0], row[1], row[2] / stretch, row[2]), row[3] / stretch)


def cut_strips(Scratch scratch, Pixels pixels, const double[:, ::1] strips, int columns, double stretch):
    if not 0 < columns <= MAX_COLUMNS:
        raise ValueError(f"a strip has 1 to {MAX_COLUMNS} columns")
    cdef int n, width = columns * COLUMN_WIDTH
    out = np.empty((len(strips), 3, STRIP_HEIGHT, width), np.int8)
    planes = np.empty((3, STRIP_HEIGHT, STRIP_ROW), np.int8)
    cdef int8_t[:, :, ::1] evened = planes
    cdef Strip strip
    scratch.load(pixels, 1)
    cdef ThreadMemory* memory = memory_of(&scratch.workspace, 0)
    for n in range(len(strips)):
        strip = strip_from(strips[n], stretch)
        cut_strip(&memory.refiner.pixels, &memory.resampler, &scratch.workspace.source, &strip, 0, width)
        even_contrast(&memory.refiner.pixels, width, <uint8_t*>&evened[0, 0, MAP_MARGIN])
        out[n] = planes[..., MAP_MARGIN:MAP_MARGIN + width]
    out -= STRIP_ZERO
    return out


def refiner_answers(Scratch scratch, Searcher searcher, Pixels pixels, const double[::1] place, int columns,
                    double stretch):
    if columns <= 0 or searcher.finder.refiner.layer_count == 0:
        raise ValueError("reading a strip takes a refiner and at least one column")
    cdef Strip strip = strip_from(place, stretch)
    scratch.load(pixels, 1)
    cdef ThreadMemory* memory = memory_of(&scratch.workspace, 0)
    if not read_strip(&searcher.finder.refiner, &memory.refiner, &memory.resampler, &scratch.workspace.source,
                      &strip, columns):
        raise_for(OUT_OF_MEMORY)
    return copy_of(memory.refiner.columns.data, columns * sizeof(Column), np.int16).reshape(columns, -1)


def tracks_in(Scratch scratch, responses, double pitch, double line_height, int least):
    cdef uint8_t[:, ::1] framed = np.pad(responses, ((1, 1), (0, 0)))
    cdef int rows = framed.shape[0] - 2, columns = framed.shape[1]
    cdef Level level = Level(line_height, pitch, columns, rows, &framed[1, 0], columns)
    clear(&scratch.workspace.lines)
    find_tracks(&level, least, 0, &scratch.workspace.lines)
    return lines_to_array(&scratch.workspace.lines)


def tidied(Scratch scratch, lines, lifted):
    clear(&scratch.workspace.lines)
    for n, (left, right, y, slope, height, score) in enumerate(lines):
        append(&scratch.workspace.lines,
               Line(left, right, y, slope, height, score, right - left, 0, 0, n in lifted, False, False))
    tidy(&scratch.workspace.lines)
    return lines_to_array(&scratch.workspace.lines)
