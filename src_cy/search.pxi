# The entry point, `find_lines`: it walks the pyramid from coarse to fine and calls each stage in turn.

cdef enum:
    OK = 0
    BAD_ARGUMENT = 1
    OUT_OF_MEMORY = 2

cdef enum Goal:
    ALL_LINES
    FIRST_LINE  # stop once any line is sure
    CANDIDATES  # stop before the second look: training learns from these

cdef enum:
    SHARED_TILE_ROWS = 192  # rows of windows per task when threads share a level; each task repeats a margin
    THREAD_CANDIDATES = 8  # with fewer candidates than this, a thread costs more than it saves

# A line with this score wipes its responses from levels for lines up to this many times lower.
cdef double WIPING_SCORE = 0.92, WIPED_RATIO = 3.5

cdef struct Settings:
    # The model's own: fasttext_det/model.py explains them.
    double ink_height
    int level_stride
    double least_response
    double crowded_response
    double least_support
    double least_logit
    double short_penalty
    double size_bonus
    double sure_score
    double side_padding
    double top_padding
    # The caller's.
    double min_height
    double max_height
    double threshold
    int threads
    bint skip_flat

cdef struct Finder:
    # Read-only during a search, so any number of threads can share one.
    ScannerWeights scanner
    Refiner refiner
    Refiner judge
    Settings settings

cdef struct ThreadMemory:
    ScannerRows rows
    Resampler resampler
    RefinerMemory refiner
    Lines found

cdef struct Workspace:
    # All that a search writes to. It starts zeroed, and serves one finder and one call at a time.
    Octaves source
    Buffer responses
    Lines candidates
    Lines lines
    Buffer boxes  # the result: one Box for each of `lines`
    Buffer[MAX_THREADS] threads  # a ThreadMemory each

cdef struct Search:
    const Finder* finder
    Workspace* workspace
    Level level
    int tile_rows
    int tiles  # of `level`, that are still to be scanned
    bint skip_flat


cdef inline ThreadMemory* memory_of(const Workspace* workspace, int thread) noexcept nogil:
    return <ThreadMemory*>workspace.threads[thread].data


cdef void release_workspace(Workspace* workspace) noexcept nogil:
    cdef ThreadMemory* memory
    cdef int thread
    for thread in range(MAX_THREADS):
        memory = memory_of(workspace, thread)
        if memory != NULL:
            release(&memory.refiner.maps)
            release(&memory.refiner.columns)
            free(memory.refiner.pending.items)
            free(memory.refiner.runs.items)
            free(memory.found.items)
            release(&workspace.threads[thread])
    release(&workspace.source.memory)
    release(&workspace.responses)
    release(&workspace.boxes)
    free(workspace.candidates.items)
    free(workspace.lines.items)


cdef int load_image(Workspace* workspace, const Image* image, int threads) noexcept nogil:
    cdef int thread
    clear(&workspace.candidates)
    clear(&workspace.lines)
    if not is_valid(image):
        return BAD_ARGUMENT
    for thread in range(threads):
        if not reserve(&workspace.threads[thread], sizeof(ThreadMemory)):
            return OUT_OF_MEMORY
    return OK if build_octaves(&workspace.source, image, threads) else OUT_OF_MEMORY


# The pyramid.

cdef double lowest_line(const Settings* settings, int index) noexcept nogil:
    """Where the range of heights that a level covers begins."""
    cdef double height = settings.min_height
    cdef int _step
    for _step in range(index * settings.level_stride):
        height *= LEVEL_RATIO
    return height


cdef int count_levels(const Settings* settings, const Image* image) noexcept nogil:
    # A line may stand a little out of the image, and the narrowest letters are a quarter as wide as high.
    cdef double highest = min(settings.max_height, image.height + 2.0, 4.0 * image.width)
    cdef int count = 0
    while lowest_line(settings, count) <= highest:
        count += 1
    return count


cdef Level level_at(const Settings* settings, const Image* image, int index) noexcept nogil:
    """A level that stands in for skipped ones looks for the middle of their range."""
    cdef double height = lowest_line(settings, index)
    if settings.level_stride > 1:
        height = sqrt(height * lowest_line(settings, index + 1))
    cdef double pitch = WINDOW_STEP * height / settings.ink_height
    cdef int columns = <int>ceil(image.width / pitch), rows = <int>ceil(image.height / pitch)
    return Level(height, pitch, columns, rows, NULL, round_up(columns, WIDEST_VECTOR))


cdef inline size_t bytes_of(Level level) noexcept nogil:
    return <size_t>level.stride * (level.rows + 2)


cdef void scan_task(const Search* search, int task, ThreadMemory* memory) noexcept nogil:
    """Tiles are numbered down, then across, so that the narrow ones come last and even out the threads."""
    cdef const Level* level = &search.level
    cdef int bands = blocks_of(level.rows, search.tile_rows)
    cdef int column = task // bands * TILE_COLUMNS, row = task % bands * search.tile_rows
    cdef Tile tile = Tile(column, row, min(<int>TILE_COLUMNS, level.columns - column),
                          min(search.tile_rows, level.rows - row), search.skip_flat)
    scan_tile(&search.finder.scanner, &memory.rows, &memory.resampler, &search.workspace.source,
              view_of(level), tile, level.responses + row * level.stride + column, level.stride)


cdef bint plan_level(Search* search, int index) noexcept nogil:
    """Set `search.level`, and cut it into tiles for the next batch. Returns false if memory ran out."""
    cdef const Settings* settings = &search.finder.settings
    cdef const Image* image = &search.workspace.source.image
    cdef Level* level = &search.level
    cdef int bands = 1
    if not reserve(&search.workspace.responses, bytes_of(level_at(settings, image, 0))):
        return False
    level[0] = level_at(settings, image, index)
    level.responses = search.workspace.responses.data + level.stride
    memset(level.responses - level.stride, 0, level.stride)
    memset(level.responses + level.rows * level.stride, 0, level.stride)
    if settings.threads > 1 and 8 * WINDOW_STEP * WINDOW_STEP * bytes_of(level[0]) > THREAD_PIXELS:
        bands = round_up(blocks_of(level.rows, SHARED_TILE_ROWS), settings.threads)
    search.tile_rows = round_up(blocks_of(level.rows, bands), N1_ROWS)
    search.tiles = blocks_of(level.rows, search.tile_rows) * blocks_of(level.columns, TILE_COLUMNS)
    return True


# The second look: the refiner's, or the paper's verification in a model without one.

cdef void check_task(const Search* search, int task, ThreadMemory* memory) noexcept nogil:
    cdef const Finder* finder = search.finder
    cdef const Settings* settings = &finder.settings
    cdef const Octaves* source = &search.workspace.source
    cdef Line line = search.workspace.candidates.items[task]
    cdef Scoring scoring = Scoring(settings.threshold, settings.least_logit, settings.short_penalty,
                                   settings.size_bonus, settings.sure_score)
    if finder.refiner.layer_count > 0:
        refine(&finder.refiner, &finder.judge, &memory.refiner, &memory.resampler, source, line, scoring,
               &memory.found)
    else:
        line.slope = 0
        line = verified(&finder.scanner, &memory.rows, &memory.resampler, source, settings.ink_height, line)
        if line.score >= settings.threshold:
            append(&memory.found, line)


cdef void keep_lines(Workspace* workspace, const Settings* settings, Lines* found) noexcept nogil:
    """Move what a thread has found into `lines`."""
    cdef const Line* line
    cdef int n
    for n in range(found.count):
        line = &found.items[n]
        # Heights are estimates, so the limits are loose rather than lose a line that lies on one.
        if (settings.min_height / 2 <= line.height <= settings.max_height * LEVEL_RATIO
                and is_inside(line, &workspace.source.image)):
            append(&workspace.lines, line[0])
    workspace.lines.out_of_memory |= found.out_of_memory
    clear(found)


# One level's tiles go in a batch with the last level's candidates. Those are short tasks, so they fill the
# time in which a thread would wait for another's last tile.

cdef void batch_task(void* context, int task, int thread) noexcept nogil:
    cdef const Search* search = <const Search*>context
    if task < search.tiles:
        scan_task(search, task, memory_of(search.workspace, thread))
    else:
        check_task(search, task - search.tiles, memory_of(search.workspace, thread))


cdef void run_batch(Search* search, bint checking) noexcept nogil:
    """Scan the tiles that are planned and, if `checking`, turn the candidates into `lines`."""
    cdef const Settings* settings = &search.finder.settings
    cdef Workspace* workspace = search.workspace
    cdef int checks = workspace.candidates.count if checking else 0, thread
    cdef int threads = min(settings.threads, max(search.tiles, 1) + checks // THREAD_CANDIDATES)
    run_tasks(batch_task, search, search.tiles + checks, threads)
    search.tiles = 0
    workspace.candidates.count -= checks
    for thread in range(threads):
        keep_lines(workspace, settings, &memory_of(workspace, thread).found)


cdef void wipe_known_lines(Search* search) noexcept nogil:
    cdef const Line* line
    cdef int n
    for n in range(search.workspace.lines.count):
        line = &search.workspace.lines.items[n]
        if (line.score >= WIPING_SCORE and not line.lifted
                and line.height < WIPED_RATIO * search.level.line_height):
            wipe_line(&search.level, line)


cdef void find_candidates(Search* search) noexcept nogil:
    cdef const Settings* settings = &search.finder.settings
    cdef int least = response_byte(settings.least_response), strict = response_byte(settings.crowded_response)
    wipe_known_lines(search)
    if is_crowded(&search.level, least, strict):
        least = strict
    find_tracks(&search.level, least, settings.least_support, &search.workspace.candidates)


cdef void tidy(Lines* lines) noexcept nogil:
    join_lines(lines)
    suppress_overlaps(lines)
    sort_for_reading(lines)


cdef int find_lines(const Finder* finder, Workspace* workspace, const Image* image, Goal goal) noexcept nogil:
    """Search an image, leaving `workspace.lines.count` boxes in `workspace.boxes`. Returns a status."""
    cdef const Settings* settings = &finder.settings
    cdef int index, n
    cdef Search search
    cdef bint refining = finder.refiner.layer_count > 0 and goal != CANDIDATES
    cdef int status = load_image(workspace, image, settings.threads)
    if status != OK:
        return status
    search.finder, search.workspace, search.skip_flat = finder, workspace, settings.skip_flat
    search.tiles = 0
    for index in reversed(range(count_levels(settings, image))):
        if not plan_level(&search, index):
            return OUT_OF_MEMORY
        run_batch(&search, refining)
        find_candidates(&search)
        if goal == FIRST_LINE:  # a line here would spare the next level
            run_batch(&search, refining)
            if workspace.lines.count > 0:
                break
    if goal != CANDIDATES:
        if not refining:
            join_lines(&workspace.candidates)  # the paper's grouping in scale
        run_batch(&search, True)
        if refining and workspace.lines.count == 0:
            sweep(image, settings.min_height, settings.max_height, &workspace.candidates)
            run_batch(&search, True)

    tidy(&workspace.lines)
    if (workspace.candidates.out_of_memory or workspace.lines.out_of_memory
            or not reserve(&workspace.boxes, workspace.lines.capacity * sizeof(Box))):
        return OUT_OF_MEMORY
    for n in range(workspace.lines.count):
        (<Box*>workspace.boxes.data)[n] = box_round(&workspace.lines.items[n], image, settings.side_padding,
                                                    settings.top_padding)
    return OK
