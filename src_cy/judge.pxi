# The last word on a line that the refiner is unsure of. The judge is a network of the refiner's shape that
# sees the line closer up, where a bird on a branch no longer looks like a character.

cdef double JUDGE_INK = 28  # the line's height in the judge's strip
cdef double JUDGE_SHARE = 0.7  # of the line's logit; the rest is the refiner's


cdef bint hear_judge(const Refiner* judge, RefinerMemory* memory, Resampler* resampler,
                     const Octaves* source, Line* line) noexcept nogil:
    """Blend the judge's logit into the line's. Returns false if memory ran out."""
    cdef Line middle = line[0]  # the part of the line that would fit a refiner's strip at this scale
    cdef Strip strip
    middle.height *= STRIP_INK / JUDGE_INK
    cdef int cells = CELLS * strip_along(&middle, source.image.width, &strip)
    if not read_strip(judge, memory, resampler, source, &strip, cells // CELLS):
        return False
    cdef double cell_width = CELL_WIDTH * strip.view.step
    cdef int first = max(0, min(<int>((line.left - strip.view.x) / cell_width + 0.5), cells - 1))
    cdef int stop = max(first + 1, min(<int>((line.right - strip.view.x) / cell_width + 0.5), cells))
    line.score += JUDGE_SHARE * (mean_logit(<const Column*>memory.columns.data, first, stop) - line.score)
    return True


cdef void refine(const Refiner* refiner, const Refiner* judge, RefinerMemory* memory, Resampler* resampler,
                 const Octaves* source, Line candidate, Scoring scoring, Lines* out) noexcept nogil:
    """Append the lines at a candidate that reach the threshold."""
    cdef Line line
    cdef int n
    cdef Scoring without_bonus = scoring
    without_bonus.size_bonus = 0
    out.out_of_memory |= not find_runs(refiner, memory, resampler, source, candidate, scoring)
    for n in range(memory.runs.count):
        line = memory.runs.items[n]
        if score_of(&line, &source.image, scoring) < scoring.sure_score:
            out.out_of_memory |= not hear_judge(judge, memory, resampler, source, &line)
        line.lifted = score_of(&line, &source.image, without_bonus) < scoring.threshold
        line.score = score_of(&line, &source.image, scoring)
        if line.score >= scoring.threshold:
            append(out, line)
