# The last word on a line that the refiner is unsure of. The judge is a network of the refiner's shape that
# sees the line closer up, where a bird on a branch no longer looks like a character.

cdef double JUDGE_INK = 28  # the line's height in the judge's strip
cdef double JUDGE_SHARE = 0.75  # of the line's logit; the rest is the refiner's
# It sees the line squeezed and then, if doubt remains, stretched. Letters stay letters in any width, while a
# look-alike seldom survives both.
cdef double SQUEEZED = 0.75, STRETCHED = 1.8
cdef double SETTLED_SCORE = 0.9  # a line that scores this much when squeezed needs no second look
cdef double STRETCH_ALLOWANCE = 1.8  # added to a stretched line's logit, since even text loses by stretching


cdef double verdict_on(const Line* line, double stretch, const Refiner* judge, RefinerMemory* memory,
                       Resampler* resampler, const Octaves* source, bint* out_of_memory) noexcept nogil:
    """The judge's mean logit along a line."""
    cdef Line middle = line[0]  # the part of the line that would fit a refiner's strip at this scale
    cdef Strip strip
    middle.height *= STRIP_INK / JUDGE_INK
    cdef int cells = CELLS * strip_along(&middle, stretch, source.image.width, &strip)
    if not read_strip(judge, memory, resampler, source, &strip, cells // CELLS):
        out_of_memory[0] = True
        return 0
    cdef double cell_width = CELL_WIDTH * strip.view.step
    cdef int first = max(0, min(<int>((line.left - strip.view.x) / cell_width + 0.5), cells - 1))
    cdef int stop = max(first + 1, min(<int>((line.right - strip.view.x) / cell_width + 0.5), cells))
    return mean_logit(<const Column*>memory.columns.data, first, stop)


cdef void hear_judge(const Refiner* judge, RefinerMemory* memory, Resampler* resampler, const Octaves* source,
                     Line* line, Scoring scoring, bint* out_of_memory) noexcept nogil:
    """Blend the judge's logits into the line's."""
    cdef double squeezed = verdict_on(line, SQUEEZED, judge, memory, resampler, source, out_of_memory)
    line.score += JUDGE_SHARE * (squeezed - line.score)
    cdef double stretched, score = score_of(line, &source.image, scoring)
    if score < SETTLED_SCORE and has_a_chance(score, scoring):
        stretched = verdict_on(line, STRETCHED, judge, memory, resampler, source, out_of_memory)
        line.score += JUDGE_SHARE * (stretched + STRETCH_ALLOWANCE - squeezed) / 2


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
        if score_of(&line, &source.image, without_bonus) < scoring.sure_score:
            hear_judge(judge, memory, resampler, source, &line, scoring, &out.out_of_memory)
        line.lifted = score_of(&line, &source.image, without_bonus) < scoring.threshold
        line.score = score_of(&line, &source.image, scoring)
        if line.score >= scoring.threshold:
            append(out, line)
